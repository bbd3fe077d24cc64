"""Waiting for what a script or a process does. The limits only keep a failure from hanging."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from benchtasks.devices.base import Exit

PATIENCE = 60


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def read_until(channel, ending: bytes) -> bytes:
    output = b""
    while ending not in output:
        event = channel.read(PATIENCE)
        assert event is not None, output
        assert not isinstance(event, Exit), (event, output)
        output += event.data
    return output


def finish(channel) -> int:
    while not isinstance(event := channel.read(PATIENCE), Exit):
        assert event is not None
    return event.status


def processes(text: str) -> list[str]:
    """This machine's command lines that hold `text`."""
    if sys.platform == "linux":  # which may have no ps
        lines = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                lines.append(path.read_text(errors="replace").replace("\0", " "))
    else:
        lines = subprocess.check_output(["ps", "-Aww", "-o", "args="], errors="replace").split("\n")
    return [line for line in lines if text in line]
