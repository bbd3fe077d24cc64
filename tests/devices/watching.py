"""Waiting for what a script or a process does. The limits only keep a failure from hanging."""

import subprocess
import time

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
    listing = subprocess.check_output(["ps", "-Aww", "-o", "args="], errors="replace")
    return [line for line in listing.splitlines() if text in line]
