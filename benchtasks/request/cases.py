"""Expands a request into cases with stable ids. Needs no device, and reads no model."""

from __future__ import annotations

import glob
import hashlib
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.options import split_named
from benchtasks.private import public
from benchtasks.request.base import ModelSpec, Request, Sweep, Values
from benchtasks.request.table import OPTIONS, RUNTIME_KEYS
from benchtasks.runtimes import RUNTIMES, shapes
from benchtasks.runtimes.base import Settings
from benchtasks.urls import without_credentials

MAX_CASES = 10_000
DEFINE = "-D"  # an axis is named by its option's key, or by this and a definition's name
_PLACES = ("source", "build_dir", "runner")

Axes = dict[str, tuple[Any, ...]]


class Case(Struct, frozen=True, kw_only=True):
    """A model with a runtime and settings. On each device it gives one row of results."""

    model: ModelSpec
    name: str  # the model's, with as much of its path as sets it apart
    runtime: str | None  # None where none knows this kind of file
    values: Values  # one value per axis
    settings: Settings
    key: str  # the same for the same case, on any machine and device
    label: str

    @property
    def open_counts(self) -> list[str]:
        """The counts that nobody has set, and that a comparison may choose."""
        counts = () if self.settings.is_sustained else ("warmup", "iterations")
        return [key for key in counts if key not in self.values]

    def id(self, device: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", os.path.splitext(self.name)[0]).strip("-")
        return f"{stem[-40:].lstrip('-') or 'case'}-{_digest([self.key, device])[:8]}"


def axes(values: Values) -> Axes:
    found: Axes = {}
    for key, value in values.items():
        if key == "defines":
            found |= {DEFINE + name: choices for name, choices in value.items()}
        elif key == "shape":
            found[key] = shapes.combined(value)
        else:
            several = isinstance(value, Sweep) or OPTIONS[key].many == "axis"
            found[key] = tuple(value) if several else (value,)
    return found


def axes_of(model: ModelSpec, request: Request) -> Axes:
    """A model's own settings over the request's. It keeps the budgets that it doesn't name."""
    own = axes(request.settings) | axes(model.values)
    budgets = request.settings.get("budgets", {}) | model.values.get("budgets", {})
    return own | {"budgets": (budgets,)} if budgets else own


def expand(request: Request) -> list[Case]:
    """Every distinct case, in the order asked for."""
    per_model = [(model, axes_of(model, request)) for model in request.models]
    count = sum(math.prod(map(len, own.values())) for _, own in per_model)
    if count * max(len(request.devices), 1) > MAX_CASES:
        raise BenchError(
            "too-many-cases",
            f"The matrix has {count * max(len(request.devices), 1):,} cases; "
            f"the limit is {MAX_CASES:,}.",
            "Take values out of the matrix, or split it into several runs.",
        )
    names = _short_names(model.path for model in request.models if not model.is_from_git)
    cases: dict[str, Case] = {}
    for model, own in per_model:
        places = {key: _short_names(own[key]) for key in _PLACES if key in own}
        for runtime, values in combinations(own, able_to_load(model.path)):
            shown = {k: places[k][v] if k in places else v for k, v in values.items()}
            swept = [key for key in shown if len(own[key]) > 1]
            name = model.name or names[model.path]
            identity = [name, runtime, _identity(shown, swept)]
            while (key := _digest(identity)) in cases and cases[key].model != model:
                identity.append("another model of the same name")
            settings_shown = (public(f"{key}={text(shown[key])}") for key in swept)
            case = Case(
                model=model,
                name=name,
                runtime=runtime,
                values=values,
                settings=settings(values, request.cwd),
                key=key,
                label=" ".join([model.label or name, *settings_shown]),
            )
            cases.setdefault(key, case)
    return list(cases.values())


def name(model: ModelSpec, others: Iterable[ModelSpec]) -> str:
    """The end of a model's path that tells it from the others."""
    paths = (one.path for one in others if not one.is_from_git)
    return _short_names([model.path, *paths])[model.path]


class Exclusions:
    """Rules that leave cases out. Their keys are axes, `models` (a name or path) or `devices`."""

    def __init__(self, rules: Iterable[Values]) -> None:
        self._rules = [frozenset(_conditions(rule)) for rule in rules]
        self._keys = {key for rule in self._rules for key, _ in rule} - {"models"}

    def match(self, case: Case, device: str) -> bool:
        """Whether the case, on that device, meets every condition of some rule."""
        if not self._rules:
            return False
        known = case.values | {"devices": device, "runtime": case.runtime}
        facts = {(key, known.get(key, getattr(case.settings, key, None))) for key in self._keys}
        facts |= {("models", name) for name in aliases(case.name, case.model.path)}
        return any(map(facts.issuperset, self._rules))


def aliases(name: str | None, path: str) -> set[str]:
    """What a rule may call a model."""
    file = os.path.basename(path)
    return {name or path, path, file, os.path.splitext(file)[0]}


def _conditions(rule: Values) -> Iterator[tuple[str, Any]]:
    for key, wanted in rule.items():
        if key == "defines":
            yield from ((DEFINE + name, value) for name, value in wanted.items())
        else:
            yield key, wanted


def shard(keys: Iterable[str], part: tuple[int, int] | None) -> set[str]:
    """Deal the keys out evenly, whatever their order and whichever machine asks."""
    index, count = part or (1, 1)
    return set(sorted(set(keys))[index - 1 :: count])


def digest(keys: Iterable[str]) -> str:
    """Name a set of cases. Shards fit together only if they were dealt from the same one."""
    return _digest(sorted(set(keys)))


def settings(values: Values, cwd: str) -> Settings:
    defines = {k.removeprefix(DEFINE): v for k, v in values.items() if k.startswith(DEFINE)}
    return Settings(
        invoked_from=cwd,
        defines=defines,
        extra={key: value for key, value in values.items() if key in RUNTIME_KEYS},
        **{key: value for key, value in values.items() if key in Settings.__struct_fields__},
    )


def run_files(request: Request) -> tuple[str, ...]:
    """What the request reads or writes as data, which a checkout's build need not watch."""
    paths = [model.path for model in request.models]
    paths += [own for path in paths for one in RUNTIMES.values() for own in one.companions(path)]
    paths += [path for _, path in request.sinks] + ([request.config] if request.config else [])
    for per_device in [path for _, path in request.sinks if "{serial}" in path]:
        paths += glob.glob(glob.escape(per_device).replace("{serial}", "*"), root_dir=request.cwd)
    for own in map(axes, (request.settings, *(model.values for model in request.models))):
        for key in ("inputs", "data", "expect", "etrecords"):
            paths += (split_named(text)[1] for texts in own.get(key, ()) for text in texts)
    return tuple({os.path.join(request.cwd, path): None for path in paths})


def combinations(own: Axes, able: list[str]) -> Iterator[tuple[str | None, Values]]:
    """Each runtime with each choice of values. `able` are those that can load the model."""
    asked = own.get("runtime", ())
    for runtime in runtimes(asked, able):
        its_own = {option.key for option in RUNTIMES[runtime].OPTIONS} if runtime else set()
        mine = {k: v for k, v in own.items() if k not in RUNTIME_KEYS or k in its_own}
        if asked:
            mine["runtime"] = (runtime,)
        for choice in itertools.product(*mine.values()):
            if _is_paired(values := dict(zip(mine, choice, strict=True)), mine):
                yield runtime, values


def _is_paired(values: Values, own: Axes) -> bool:
    """Whether its inputs and outputs go together: equally many of each pair up, in order."""
    inputs, expected = own.get("inputs", ()), own.get("expect", ())
    if len(inputs) < 2 or len(inputs) != len(expected):
        return True
    return (values["inputs"], values["expect"]) in zip(inputs, expected, strict=True)


def runtimes(asked: Sequence[str], able: Sequence[str]) -> Sequence[str | None]:
    """Those that get a model. Each takes the models it can load; with none able, they say why."""
    return [name for name in asked if name in able] or asked or able[:1] or [None]


def able_to_load(path: str) -> list[str]:
    suffix = "" if os.path.isdir(path) else os.path.splitext(path)[1].lower() or "?"
    return [name for name, runtime in RUNTIMES.items() if suffix in runtime.SUFFIXES]


def _identity(shown: Values, swept: list[str]) -> Values:
    """What makes a case another case: not how it is checked, nor where its files lie."""
    default = Settings()
    identity = {}
    for key, value in shown.items():
        if key == "runtime" or value == getattr(default, key, None):
            continue
        if key == "ref" and key not in swept:  # a new commit continues the history
            continue
        if key in ("inputs", "data") and key not in swept:
            identity[key] = list(map(_file_name, value))
        elif (
            key in (*swept, "warmup", "iterations", "build_tool", "upstream_tool")
            or key not in OPTIONS
            or OPTIONS[key].many == "axis"
            or (key in RUNTIME_KEYS and OPTIONS[key].many == "list")
        ):
            identity[key] = value
    return identity


def _short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path, its shortest ending that no other has."""
    parts = {path: without_credentials(path).rstrip("/").split("/") for path in paths}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        endings = {path: "/".join(own[-depth:]) for path, own in parts.items()}
        counts = Counter(endings.values())
        names = {path: end for path, end in endings.items() if counts[end] == 1} | names
    return {path: names.get(path, without_credentials(path)) for path in parts}


def text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(_file_name(str(part)) for part in value)
    return "auto" if value is None else str(value)


def _file_name(text: str) -> str:
    name, path = split_named(text)
    return f"{name}={os.path.basename(path)}" if name else os.path.basename(path)


def _digest(value: Any) -> str:
    plain = msgspec.to_builtins(value, order="sorted")
    return hashlib.sha256(ascii(plain).encode()).hexdigest()
