"""Writing a result to a file in some format. A sink's module is imported when it is used.

A sink is a function of a path, a result and a shape. One that makes several files of the path
returns them. One that adds to an existing file has `check(path)` in its module.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import msgspec
from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.results.model import Result
from benchtasks.results.rows import Shape

# Each sink's module within benchtasks, and its function.
_WRITERS = {
    "json": ("results.sinks.tables", "write_json"),
    "csv": ("results.sinks.tables", "write_csv"),
    "sqlite": ("results.history", "write"),
    "markdown": ("results.sinks.markdown", "write"),
    "html": ("results.report.page", "write"),
    "github-action-benchmark": ("results.sinks.dashboards", "write_github_action_benchmark"),
    "bencher": ("results.sinks.dashboards", "write_bencher"),
    "mako": ("compat.mako", "write"),
}
TYPES = tuple(_WRITERS)


class Sink(Struct, frozen=True):
    type: str
    path: str | Path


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
    """Write the result, and return the files written."""
    writer = getattr(_module(sink), _WRITERS[sink.type][1])
    with _explained(sink):
        made = writer(_destination(sink), _encodable(result), Shape(aggregate, include_raw))
    return [Path(sink.path)] if made is None else list(made)


def unwritable(kind: str, path: str | Path, cause: str) -> BenchError:
    return BenchError(
        "sink-unwritable",
        f"Can't write the {kind} sink at {path} ({cause}).",
        "Name a file that you may write, on a disk with room; "
        "the report session writes any sink from a finished run's folder.",
    )


def _module(sink: Sink) -> ModuleType:
    if sink.type not in _WRITERS:
        raise BenchError(
            "sink-unknown", f"There is no {sink.type!r} sink.", f"Use one of {', '.join(TYPES)}."
        )
    return import_module(f"benchtasks.{_WRITERS[sink.type][0]}")


def _destination(sink: Sink) -> Path:
    """The real path. Files are replaced by renaming, which must not hit a link or /dev/null."""
    if "\0" in str(sink.path):
        raise OSError("it has a null character")
    path = Path(os.path.realpath(sink.path))
    if path.is_dir() or str(sink.path).endswith("/"):
        raise OSError("it is a folder")
    if os.path.lexists(path) and not path.is_file():
        raise OSError("it is not a regular file")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    return path


def _encodable(result: Result) -> Result:
    """Spell out the bytes of file names that aren't UTF-8, which no format here can hold."""
    try:
        msgspec.json.encode(result)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(result), ensure_ascii=False)
        spelled = re.sub("[\ud800-\udfff]", lambda byte: rf"\\u{ord(byte[0]):x}", text)
        return msgspec.convert(json.loads(spelled), Result, str_keys=True)
    return result


@contextmanager
def _explained(sink: Sink) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(sink.type, sink.path, error.strerror or str(error)) from error
