"""Making Ninja redo what it would miss, since it looks only at modification times.

A source that changed without a newer time, or an output that something else overwrote, passes for
fresh. Deleting the outputs concerned forces them, and leaves the user's files alone.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchtasks import interrupts

_BINARY = re.compile(r"\.(o|a|dylib|so[.\d]*)$|/[^/.]+$")


def last_active(build_dir: Path) -> int:
    """No output of this build is newer than this, in nanoseconds."""
    log = build_dir / ".ninja_log"
    return log.stat().st_mtime_ns if log.exists() else 0


def binaries(build_dir: Path) -> list[str]:
    """The objects, libraries and programs made so far, also those outside the build directory."""
    log = build_dir / ".ninja_log"
    rows = (line.split("\t") for line in _lines(log.read_bytes() if log.exists() else b""))
    paths = {_absolute(build_dir, row[3]) for row in rows if len(row) == 5 and "\0" not in row[3]}
    return sorted(path for path in paths if _BINARY.search(path) and os.path.isfile(path))


def made_from(build_dir: Path, sources: Iterable[str]) -> set[str]:
    """The outputs that depend directly on these files, headers included."""
    cache = (build_dir / "CMakeCache.txt").read_text(errors="replace")
    (ninja,) = re.findall(r"^CMAKE_MAKE_PROGRAM:\w+=(.*)$", cache, re.MULTILINE)

    def tool(*args: str) -> list[str]:
        interrupts.check()
        argv = [ninja, "-C", build_dir, "-t", *args]
        return _lines(subprocess.run(argv, capture_output=True, start_new_session=True).stdout)

    wanted = set(sources)
    names = {os.path.basename(path) for path in wanted}

    def concerned(path: str) -> bool:
        return path.rpartition("/")[2] in names and _absolute(build_dir, path) in wanted

    outputs, output = set(), ""
    for line in tool("deps"):
        if not line.startswith(" "):
            output = line.rpartition(": #deps ")[0]
        elif concerned(line[4:]):
            outputs.add(output)
    declared = list(filter(concerned, tool("targets", "rule")))
    for start in range(0, len(declared), 500):
        outputs.update(_queried(tool("query", *declared[start : start + 500])))
    return {_absolute(build_dir, path) for path in outputs - {"build.ninja"}}


def _queried(lines: list[str]) -> Iterator[str]:
    section = ""
    for line in lines:
        if not line.startswith("    "):
            section = line.strip()
        elif section == "outputs:":
            yield line[4:]


def _absolute(build_dir: Path, path: str) -> str:
    return os.path.normpath(os.path.join(build_dir, path))


def _lines(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\n")
