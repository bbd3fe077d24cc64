"""Running a few shell commands on the device before a tool, for one that is fussy about files."""

from __future__ import annotations

import shlex
from collections.abc import Sequence


def after(steps: Sequence[str], argv: Sequence[str]) -> tuple[str, ...]:
    """A command that runs the shell's `steps` in its folder, and then becomes `argv`."""
    if not steps:
        return tuple(argv)
    return ("sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *argv)


def link(path: str, name: str) -> str:
    """A step that gives a file the name that the tool dictates."""
    return shlex.join(["ln", "-s", path, name])
