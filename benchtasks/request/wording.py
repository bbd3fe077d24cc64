"""Naming options as the user wrote them. Messages are made with the command line's flags."""

from __future__ import annotations

import re

from benchtasks.errors import BenchError
from benchtasks.request.base import Request
from benchtasks.request.table import OPTIONS

_FLAG = r"(?<![\w-])(?:--[a-z][\w-]*|-D\b)"
# A flag overrides a file, so only the advice to do without one can't be followed as it stands.
_REMOVAL = rf"(?i:(?<=leave out )|(?<=leave ))({_FLAG})"


def name(key: str, request: Request, model: str | None = None) -> str:
    """What the user calls an option, for the model at that path."""
    written = request.written.get((key, model)) or request.written.get((key, None))
    flag = OPTIONS[key].flag
    return written or (f"{flag} (a default in the noxfile)" if key in request.defaulted else flag)


def sentence(text: str, request: Request, model: str | None = None) -> str:
    """The text, with a file's keys in place of the flags that they stand for."""
    names = _written(request, model)
    return re.sub(_FLAG, lambda flag: names.get(flag[0], flag[0]), text)


def error(raised: BenchError, request: Request, model: str | None = None) -> BenchError:
    """The error, with a cause and a remedy that name the keys of the user's file."""
    if not (names := _written(request, model)):
        return raised
    hint = re.sub(_REMOVAL, lambda flag: names.get(flag[0], flag[0]), raised.hint)
    others = dict.fromkeys(re.findall(_FLAG, re.sub(_REMOVAL, "", raised.hint)))
    if overridden := [f"{flag} overrides {names[flag]}" for flag in others if flag in names]:
        hint += f" On the command line, {' and '.join(overridden)}."
    cause = sentence(raised.message, request, model)
    return BenchError(raised.code, cause, hint, raised.detail, raised.options)


def _written(request: Request, model: str | None) -> dict[str, str]:
    """The names of the options that weren't given directly, by their flags."""
    keys = request.defaulted | {key for key, owner in request.written if owner in (None, model)}
    return {flag: name(key, request, model) for key in keys for flag in OPTIONS[key].flags}
