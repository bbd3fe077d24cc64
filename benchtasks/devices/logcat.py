"""One process's lines in Android's log, as they stream. The log is everyone's: never clear it."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Callable

from benchtasks import interrupts
from benchtasks.devices import shell
from benchtasks.devices.base import Chunk, Device, Exit

_ENTRY = re.compile(r"^\S+ +\S+ +\d+ +\d+ [A-Z] .*?: ?(.*)$", re.MULTILINE)
_LAG_SECONDS = 0.03  # waiting this long for the last line is cheaper than asking for it
_SILENCE_SECONDS = 2.0
_DUMP_SECONDS = 30.0
_LIVE = "@live"  # between the dump and the stream


class Follower:
    """Made while the process exists but doesn't run yet, so all that the log has under its pid
    is an earlier process's. `on_entries` gets the raw lines and their messages."""

    def __init__(
        self, device: Device, pid: int, tag: str, on_entries: Callable[[str, list[str]], None]
    ) -> None:
        self._device = device
        self._on_entries = on_entries
        self._options = f"-v threadtime --pid={pid} -s {shlex.quote(tag)}"
        self._rest = b""
        self._last = ""
        started = time.monotonic()
        self._channel = device.start(
            f"{shell.TETHER}; exec </dev/null; logcat -d {self._options}; echo {_LIVE}; "
            f"exec logcat {self._options}"
        )
        with shell.on_failure(self.close):
            self._old = self._read_old()
        # Nothing may come to show that it is attached, but the dump took as long as attaching does.
        self.attach_seconds = 0 if self._rest else max(0.1, 3 * (time.monotonic() - started))

    def read(self, timeout: float) -> bool:
        """Pass on what has come. False if nothing has."""
        event = self._channel.read(timeout)
        if not isinstance(event, Chunk):
            return False
        if event.stream == "stdout":
            block, _, self._rest = (self._rest + event.data).rpartition(b"\n")
            entries = _ENTRY.finditer(block.decode(errors="replace"))
            if new := [entry for entry in entries if entry[0] not in self._old]:
                self._last = new[-1][0]
                self._on_entries("".join(f"{e[0]}\n" for e in new), [e[1] for e in new])
        return True

    def catch_up(self, done: Callable[[], bool]) -> None:
        """After the process has ended: read on until `done`, or up to the log's last line."""
        while self.read(_LAG_SECONDS if not done() else 0):
            interrupts.check()
        if done():
            return
        newest = [line for line in self._newest() if line not in self._old]
        silence = interrupts.Stopwatch()
        while newest and self._last != newest[-1] and not done():
            interrupts.check()
            if self.read(interrupts.POLL):
                silence = interrupts.Stopwatch()
            elif silence.seconds() > _SILENCE_SECONDS:
                return

    def close(self) -> None:
        self._channel.close()

    def _read_old(self) -> set[str]:
        """The entries of the dump that comes before the stream."""
        said, divider = b"\n", f"\n{_LIVE}\n".encode()
        waited = interrupts.Stopwatch()
        while divider not in said:
            interrupts.check()
            event = self._channel.read(interrupts.POLL)
            if isinstance(event, Exit):
                break
            if waited.seconds() > _DUMP_SECONDS:
                raise shell.timed_out(self._device, _DUMP_SECONDS)
            if event and event.stream == "stdout":
                said += event.data
        dump, _, self._rest = said.partition(divider)
        return {entry[0] for entry in _ENTRY.finditer(dump.decode(errors="replace"))}

    def _newest(self) -> list[str]:
        output = shell.run(self._device, f"logcat -d {self._options} | tail -n 1").stdout
        return [entry[0] for entry in _ENTRY.finditer(output)]
