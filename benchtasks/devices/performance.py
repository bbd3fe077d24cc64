"""Android's fixed performance mode, switched off again whatever happens to the run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from benchtasks import interrupts
from benchtasks.devices import shell
from benchtasks.devices.base import Device, Facts
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice

# Outside the store, so that a run with another --push-dir finds it too.
MARKER = "/data/local/tmp/benchtasks.fixed-performance"

_FIRST_API_LEVEL = 30
_SET = "cmd power set-fixed-performance-mode-enabled"
_RESTORE = f"{_SET} false && rm -f {MARKER}"


class FixedMode:
    """The mode on one device. Use it under the device's lease."""

    def __init__(self, device: Device, facts: Facts) -> None:
        self._device = device
        self._exists = (facts.api_level or 0) >= _FIRST_API_LEVEL
        self._is_ours: str | None = None  # while the mode is on: a shell test that it still is ours

    @contextmanager
    def set(self, enable: bool, marked: bool = True) -> Iterator[list[Notice]]:
        """Have the mode on inside the block, or without `enable` only undo what a killed run left.

        `marked` is False if MARKER is known to be absent. A failure to restore is added to the
        list on the way out.
        """
        if not self._exists:
            yield [_unsupported("it needs Android 11 or later")] if enable else []
        elif not enable:
            yield _restore(self._device, f"[ -e {MARKER} ]") if marked else []
        else:
            # If we lose the lease, the mode may by then be another run's: the token tells.
            token = os.urandom(8).hex()
            is_ours = f'read -r by <{MARKER} && [ "$by" = {token} ]'
            notices: list[Notice] = []
            try:
                done = shell.run(self._device, f"echo {token} >{MARKER} && {_SET} true")
                # cmd can exit 0 after "Unknown command"; success is silent.
                said = (done.stderr + done.stdout).strip().partition("\n")[0]
                if done.status or said:
                    notices.append(_unsupported(said or f"cmd exited with status {done.status}"))
                    shell.run(self._device, f"{_SET} false; rm -f {MARKER}")
                else:
                    self._is_ours = is_ours
                yield notices
            finally:
                self._is_ours = None
                with interrupts.shielded():
                    notices += _restore(self._device, is_ours)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the mode for the block, if it is on: it may pin clocks at their highest."""
        if not self._is_ours:
            yield
            return
        shell.run(self._device, f"if {self._is_ours}; then {_SET} false; fi")
        yield
        done = shell.run(self._device, f"if {self._is_ours}; then {_SET} true; fi")
        if done.status:
            raise BenchError(
                "fixed-performance-unsupported",
                f"{self._device.id} would not enter fixed performance mode again after cooling.",
                "Run again, or leave out --fixed-performance.",
                (done.stderr + done.stdout).strip(),
            )


def _restore(device: Device, condition: str) -> list[Notice]:
    try:
        if not shell.run(device, f"if {condition}; then {_RESTORE}; fi", timeout=10).status:
            return []
    except BenchError:
        pass  # it must not hide what ended the run, and the marker stays for the next one
    return [
        Notice(
            "fixed-performance-left-on",
            f"Fixed performance mode may still be on. The next run tries again; or run "
            f"`{_SET} false` on the device.",
        )
    ]


def _unsupported(why: str) -> Notice:
    return Notice("fixed-performance-unsupported", f"--fixed-performance has no effect: {why}.")
