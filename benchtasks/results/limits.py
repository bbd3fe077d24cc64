"""What a stored result may hold beyond its types, so that no reader has to doubt it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks import units
from benchtasks.errors import BenchError

VARIABLE = "BENCHTASKS_MAX_RESULT_MB"
_MEGABYTES = 200  # reading takes up to eight times the file's size in memory
_DEPTH = 40
_MEASURED = 2**63 - 1  # fits SQLite, and can be squared and summed
_ANY = 1e305
# Fields that hold what a user or a tool said, and estimates, which two processes can make vast.
_WIDE = frozenset(
    {"params", "effective", "facts", "build", "request", "provenance", "seed", "shape"}
    | {"threshold", "ratio", "ci", "ci_ms", "detectable"}
    | {"value", "limit", "max_error", "baseline", "candidate", "before", "after", "position"}
)
_SERIES = ("samples_ms", "warmup_ms", "sample_times_s")
_PATHS = ("path", "cwd")


def largest() -> int:
    """The size in bytes of the largest result or journal that is read."""
    text = os.environ.get(VARIABLE, "")
    return (int(text) if text.isdecimal() and len(text) < 10 else _MEGABYTES) * 1_000_000


def remedy(size: int) -> str:
    """How to read a file of this size after all."""
    return f"With {units.size(8 * size)} of memory free, set {VARIABLE}={size // 10**6 + 1}."


def require_size(file: Path, size: int) -> None:
    """Raise if that much of the file is too much to read."""
    if size > largest():
        cause = f"{file} holds {units.size(size)}; the limit is {units.size(largest())}."
        raise BenchError("result-too-large", cause, remedy(size))


def out_of_memory() -> BenchError:
    return BenchError(
        "result-too-large",
        "These results don't fit in the memory that is available.",
        "Give fewer runs at a time, or use a machine with more memory.",
    )


def check(value: Any, name: str = "", bound: float = _MEASURED, depth: int = 0) -> None:
    """Raise ValueError for a number out of range, an impossible path or endless nesting."""
    if isinstance(value, str):
        if name in _PATHS and not _is_path(value):
            raise ValueError(f"{value[:80]!a} is no path")
    elif isinstance(value, int | float):
        if not -bound <= value <= bound:
            raise ValueError(f"a number in {name[:80]!a} is out of range")
    elif depth > _DEPTH:
        raise ValueError(f"{name[:80]!a} is nested too deeply")
    elif isinstance(value, Struct):
        for field in value.__struct_fields__:
            if own := getattr(value, field):
                own = (min(own), max(own)) if field in _SERIES else own
                check(own, field, _ANY if field in _WIDE else _MEASURED, depth + 1)
    elif isinstance(value, dict):
        for key, own in value.items():
            check(key, name, bound, depth + 1)
            check(own, key if (name, key) == ("request", "cwd") else name, bound, depth + 1)
    elif isinstance(value, list | tuple):
        for own in value:
            check(own, name, bound, depth + 1)


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False
