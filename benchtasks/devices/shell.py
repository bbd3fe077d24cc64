"""Running a script to its end, and pieces of script that suit every device's shell."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.devices.base import Channel, Device, Exit, Facts
from benchtasks.errors import BenchError

# Kills the script's process group once the host hangs up or dies, which ends standard input.
# It forks twice, so that a program which the script becomes has no child of ours.
TETHER = "( { trap '' HUP; read -r _ <&3; kill -9 0; } >/dev/null 2>&1 & ) 3<&0"

TIMEOUT_SECONDS = 30.0
_LONGEST_COMMAND = 60_000  # adb spells a command's length in four hex digits


class Completed(Struct, frozen=True):
    status: int
    stdout: str
    stderr: str


def run(
    device: Device,
    script: str,
    timeout: float | None = TIMEOUT_SECONDS,
    meanwhile: Callable[[], None] = lambda: None,
) -> Completed:
    """Run a script to its end. `meanwhile` is work for this machine while the device does that."""
    with closing(device.start(script)) as channel:
        meanwhile()
        return finish(device, channel, timeout)


def finish(
    device: Device, channel: Channel, timeout: float | None, into: BinaryIO | None = None
) -> Completed:
    """Wait for a script that was started earlier. With `into`, its stdout goes to that file."""
    stdout, stderr = bytearray(), bytearray()
    keep_stdout = into.write if into else stdout.extend
    waited = interrupts.Stopwatch()
    while not isinstance(event := channel.read(interrupts.POLL), Exit):
        interrupts.check()
        if event and event.stream == "stdout":
            keep_stdout(event.data)
        elif event:
            stderr += event.data
        if timeout is not None and waited.seconds() > timeout:
            raise timed_out(device, timeout)
    return Completed(event.status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def timed_out(device: Device, seconds: float) -> BenchError:
    return BenchError(
        "device-timeout",
        f"{device.id} didn't finish a command in {seconds:g} s.",
        "Check that it is awake and not overloaded, or restart it.",
    )


@contextmanager
def on_failure(undo: Callable[[], None]) -> Iterator[None]:
    """Call `undo` if the block raises or is interrupted."""
    try:
        yield
    except BaseException:
        undo()
        raise


def start_any_length(start: Callable[[bytes], Channel], script: str) -> Channel:
    """For a transport that limits a command's length: a long one goes through standard input."""
    text = os.fsencode(script)
    if len(text) <= _LONGEST_COMMAND:
        return start(text)
    # In braces, half a script is a syntax error and not half an `rm`.
    text = b"{ unset n s l; %s\n}\n" % text
    load = b'n=%d s=; while [ $((n -= 1)) -ge 0 ] && IFS= read -r l; do s="$s$l\n"; done; eval "$s"'
    channel = start(load % text.count(b"\n"))
    with on_failure(channel.close):
        channel.write(text)
    return channel


def on_one_line(script: str) -> str:
    """The script as one quoted word, for a shell whose $n is a newline."""
    # sdb hangs up on "~." at the start of a line.
    text = script.replace("'", "'\\''").replace("\n", "'\"$n\"'").replace("~", "~''")
    return f"'{text}'"


def sha256(facts: Facts) -> str:
    """The command that hashes its standard input."""
    return "sha256sum" if "sha256sum" in facts.tools else "shasum -a 256"


def stat(facts: Facts) -> str:
    """The stat command. On a Mac, the one on PATH may be GNU's, whose options differ."""
    return "/usr/bin/stat" if facts.target.system == "macos" else "stat"
