"""The Python API's keyword arguments, as the texts that a command line would give."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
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
_KEYWORDS = {
    flag[2:].replace("-", "_"): option
    for option in OPTIONS.values()
    for flag in option.flags
    if flag.startswith("--")
} | OPTIONS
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
    if isinstance(value, Mapping) and value.keys() == {"type", "path"}:  # a sink, as in a file
        value = {value["type"]: value["path"]}
    if isinstance(value, Mapping):
        named = [(name, one) for name, given in value.items() for one in _each(given)]
        return [f"{name}={_text(option, one)}" for name, one in named]
    each = _each(value)
    if not each:
        raise ValueError("one or more values")
    if len(each) > 1 and option.many == "last" and option.key not in CASE_KEYS:
        if option.metavar != "A,B":
            raise ValueError("one value")
        each = [each]
    return [
        text
        for one in each
        for text in (_spelled(option, one) if isinstance(one, Mapping) else [_text(option, one)])
    ]


def _is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple | Mapping) and not value


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _text(option: Option, value: Any) -> str:
    if isinstance(value, list | tuple) and option.many != "list":  # one value with parts
        return ",".join(_text(option, part) for part in value)
    if value is None or isinstance(value, list | tuple | set | Mapping | bytes):
        raise ValueError(f"text, a number or a path, not {type(value).__name__}")
    if isinstance(value, bool) and option.key == "defines":
        return "ON" if value else "OFF"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
