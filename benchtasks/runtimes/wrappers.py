"""What a tool needs around it on the device: links to its files, and search paths."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

_SYSTEM_DSP_DIRS = "/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/system/lib/rfsa/adsp;/dsp"


def after(steps: Sequence[str], argv: Sequence[str]) -> tuple[str, ...]:
    """A command that runs the shell's `steps` in its folder, and then becomes `argv`."""
    if not steps:
        return tuple(argv)
    return ("sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *argv)


def link(path: str, name: str) -> str:
    """A step that gives a file the name that the tool dictates."""
    return shlex.join(["ln", "-s", path, name])


def dsp_environment(bundle_dir: str) -> dict[str, str]:
    """The variable by which Qualcomm's DSP, which has a search path of its own, finds a bundle."""
    return {"ADSP_LIBRARY_PATH": f"{bundle_dir};{_SYSTEM_DSP_DIRS}"}
