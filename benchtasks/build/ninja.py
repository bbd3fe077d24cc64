"""What Ninja has made in a build directory, read from its log."""

from __future__ import annotations

import os
import re
from pathlib import Path

_LOG = ".ninja_log"
_BINARY = re.compile(r"\.(o|a|dylib|so[.\d]*)$|/[^/.]+$")


def has_run(build_dir: Path) -> bool:
    return (build_dir / _LOG).exists()


def binaries(build_dir: Path) -> list[str]:
    """The objects, libraries and programs made so far, also those outside the build directory."""
    text = os.fsdecode((build_dir / _LOG).read_bytes()) if has_run(build_dir) else ""
    rows = (line.split("\t") for line in text.split("\n"))
    outputs = (row[3] for row in rows if len(row) == 5 and "\0" not in row[3])
    paths = {os.path.normpath(os.path.join(build_dir, output)) for output in outputs}
    return sorted(path for path in paths if _BINARY.search(path) and os.path.isfile(path))
