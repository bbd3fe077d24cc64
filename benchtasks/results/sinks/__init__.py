"""Writing a result to a file in some format. A sink's module is imported when it is used.

A sink is a module with `write(path, result, shape)`, and with `check(path)` if it adds to an
existing file instead of replacing it. One that makes several files of one path returns them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.results.model import Result

_MODULES = {
    "json": "json",
    "csv": "csv",
    "sqlite": "sqlite",
    "markdown": "markdown",
    "html": "html",
    "github-action-benchmark": "github_action_benchmark",
    "bencher": "bencher",
    "mako": "mako",
}
TYPES = tuple(_MODULES)


class Sink(Struct, frozen=True):
    type: str
    path: str | Path


class Shape(Struct, frozen=True):
    """What the sinks that hold rows put in them."""

    aggregate: bool = True  # a row per case; otherwise per repeat
    include_raw: bool = False


def check(sink: Sink) -> None:
    """Raise now what `write` would raise after the measurements. Leaves nothing behind."""
    from tempfile import TemporaryDirectory

    module = _module(sink)
    with _explained(sink):
        path = _destination(sink)
        # Only trying tells: permissions don't show read-only mounts, quotas or overlong names.
        existing = next(folder for folder in path.parents if folder.exists())
        with TemporaryDirectory(prefix=".benchtasks-", dir=existing) as trial:
            rehearsal = trial / path.relative_to(existing)
            rehearsal.parent.mkdir(parents=True, exist_ok=True)
            rehearsal.write_bytes(b"\n")
        if hasattr(module, "check") and path.exists():
            module.check(path)


def write(
    sink: Sink, result: Result, aggregate: bool = True, include_raw: bool = False
) -> list[Path]:
    """Returns the files written."""
    module = _module(sink)
    with _explained(sink):
        made = module.write(_destination(sink), _encodable(result), Shape(aggregate, include_raw))
    return [Path(sink.path)] if made is None else list(made)


def unwritable(kind: str, path: str | Path, cause: str) -> BenchError:
    return BenchError(
        "sink-unwritable",
        f"Can't write the {kind} sink at {path} ({cause}).",
        "Name a file that you may write, on a disk with room; "
        "the report session writes any sink from a finished run's folder.",
    )


def _module(sink: Sink) -> ModuleType:
    if sink.type not in _MODULES:
        raise BenchError(
            "sink-unknown", f"There is no {sink.type!r} sink.", f"Use one of {', '.join(TYPES)}."
        )
    return import_module(f"{__name__}.{_MODULES[sink.type]}")


def _destination(sink: Sink) -> Path:
    """Files are replaced by renaming, which must not hit a link or a device such as /dev/null."""
    if "\0" in str(sink.path):
        raise unwritable(sink.type, repr(str(sink.path)), "it has a null character")
    path = Path(os.path.realpath(sink.path))
    if path.is_dir() or str(sink.path).endswith("/"):
        raise unwritable(sink.type, sink.path, "it is a folder")
    if os.path.lexists(path) and not path.is_file():
        raise unwritable(sink.type, sink.path, "it is not a regular file")
    if path.exists() and not os.access(path, os.W_OK):
        raise unwritable(sink.type, sink.path, "it is read-only")
    return path


def _encodable(result: Result) -> Result:
    """Spell out the bytes of file names that aren't UTF-8, which no format here can hold."""

    def spelled(value: Any) -> Any:
        if isinstance(value, dict):
            return {spelled(key): spelled(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [spelled(item) for item in value]
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    try:
        msgspec.json.encode(result)
    except UnicodeEncodeError:
        return msgspec.convert(spelled(msgspec.to_builtins(result)), Result)
    return result


@contextmanager
def _explained(sink: Sink) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(sink.type, sink.path, error.strerror or str(error)) from error
