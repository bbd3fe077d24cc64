"""A shell that waits on a device for short scripts, which saves starting one for each."""

from __future__ import annotations

import os
from contextlib import suppress

from benchtasks import interrupts
from benchtasks.devices import shell
from benchtasks.devices.base import Channel, Device, Exit
from benchtasks.errors import DeviceLost

_END = f"@end{os.urandom(8).hex()}"


class KeptShell:
    """Runs one thread's scripts in one shell, which it starts whenever there is none."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._idle: Channel | None = None

    def output(self, script: str, timeout: float) -> str:
        """Run a script, and return its standard output whatever its status.

        It gets no input and starts in /. The variables and functions that it sets stay.
        """
        channel = self._waiting() or self._device.start("LC_ALL=C exec sh")
        # No subshell, so that hanging up stops the script. In braces, half a line runs nothing.
        text = f"n=${{IFS#??}}; cd /; {{ eval {shell.on_one_line(script)}; }}"
        said, end, waited = bytearray(), f"{_END}\n".encode(), interrupts.Stopwatch()
        with shell.on_failure(channel.close):
            channel.write(os.fsencode(f"{text} </dev/null 2>/dev/null; echo {_END}\n"))
            while not said.endswith(end):
                interrupts.check()
                if isinstance(event := channel.read(interrupts.POLL), Exit):
                    break
                if event and event.stream == "stdout":
                    said += event.data
                if waited.seconds() > timeout:
                    raise shell.timed_out(self._device, timeout)
        self._idle = channel
        return said.removesuffix(end).decode(errors="replace")

    def close(self) -> None:
        """End the shell, if there is one."""
        if self._idle:
            self._idle.close()
            self._idle = None

    def _waiting(self) -> Channel | None:
        """The shell, unless it has ended, as it does when a cable is plugged in again."""
        with suppress(DeviceLost):
            if self._idle and self._idle.read(0) is None:
                channel, self._idle = self._idle, None
                return channel
        self.close()
        return None
