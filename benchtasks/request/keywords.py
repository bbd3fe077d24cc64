"""The Python API's keyword arguments, as the texts that a command line would give."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.options import Option
from benchtasks.request import arguments
from benchtasks.request.base import Texts
from benchtasks.request.table import CASE_KEYS, MODELS, OPTIONS

_HINT = "The keywords are the keys of an experiment file; see docs/python.md."
# An option goes by its key, and by its flags: `devices` or `device`.
_KEYWORDS = (
    {
        flag[2:].replace("-", "_"): option
        for option in OPTIONS.values()
        for flag in option.flags
        if flag.startswith("--")
    }
    | OPTIONS
    | {"model": MODELS}
)
del _KEYWORDS["args"]  # which is split before a command line is read


def texts(models: Sequence[Any], keywords: Mapping[str, Any], base: Path) -> Texts:
    """Check the arguments, and spell them. A value of None counts as not given."""
    found: Texts = {MODELS.key: list(map(path, models))} if models else {}
    for name, value in keywords.items():
        if name not in _KEYWORDS:
            cause = f"There is no option {name}{options.suggest(name, _KEYWORDS)}."
            raise BenchError("unknown-option", cause, _HINT)
        option = _KEYWORDS[name]
        if value is None or (_is_empty(value) and option.many in ("list", "map", "map-axis")):
            continue
        if option.key in found:
            raise BenchError("options-clash", f"{option.key} is given twice.", "Keep one.")
        try:
            said = _spelled(option, value)
            parsed = arguments.shape(option, said, base)
        except ValueError as error:
            raise BenchError("bad-value", f"{name} must be {error}.", _HINT) from None
        found[option.key] = parsed if isinstance(parsed, bool) else said
    return found


def words(said: Texts) -> list[str] | None:
    """The command line that says the same, unless it takes a matrix to say it."""
    line: list[str] = []
    for key, value in said.items():
        flags = OPTIONS[key].flags
        if isinstance(value, bool):
            line.append(flags[0] if value else f"--no-{flags[0][2:]}")
        elif len(value) > 1 and OPTIONS[key].many == "last":
            return None
        elif not flags:
            line += [f"./{text}" if text.startswith("-") else text for text in value]
        else:
            line += [f"{flags[0]}{'=' if flags[0][1] == '-' else ''}{text}" for text in value]
    return line


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        cause = f"A path must be text or a Path, not a {type(value).__name__}."
        raise BenchError("bad-value", cause, "Give each as an argument of its own: *paths.")
    return os.fsdecode(value)


def _spelled(option: Option, value: Any) -> list[str]:
    """One text for each time that the option would be given."""
    each = _each(value)
    if not each:
        raise ValueError("one or more values")
    if option.key == "cpus" and all(isinstance(core, Integral) for core in each):
        return [",".join(f"{core}-{core}" for core in each)]  # a bare number could be a mask
    if len(each) > 1 and option.many == "last" and option.key not in CASE_KEYS:
        raise ValueError("one value")
    said: list[str] = []
    for one in each:
        if not isinstance(one, Mapping):
            said.append(_text(option, one))
        elif option.key == "sinks" and one.keys() == {"type", "path"}:  # as in a file
            said.append(f"{one['type']}={_text(option, one['path'])}")
        else:
            said += [f"{k}={_text(option, v)}" for k, given in one.items() for v in _each(given)]
    return said


def _is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping) and not value


def _each(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)
    return list(value) if several else [value]


def _text(option: Option, value: Any) -> str:
    if isinstance(value, list | tuple) and option.many != "list":  # one value with parts
        return ",".join(_text(option, part) for part in value)
    if isinstance(value, bool) and option.key == "defines":
        return "ON" if value else "OFF"
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, Real) or option.type in (options.PATH, options.LOCATION):
        raise ValueError(f"a path or other plain value, not {type(value).__name__}")
    return str(value)
