"""Keeping a device's lease over the moment between two steps, which saves taking it again."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from benchtasks.devices import lease, shell
from benchtasks.devices.base import Device, Facts
from benchtasks.devices.lease import Lease
from benchtasks.errors import LeaseLost
from benchtasks.progress import Progress

# An idle lease ends by itself. So two runs can't deadlock by each keeping what the other needs.
LINGER_SECONDS = 0.5


class Keeper:
    """Gives one run the lease of one device, as often as it asks."""

    def __init__(self, device: Device, facts: Facts, look_for: str = "") -> None:
        self._device, self._facts, self._look_for = device, facts, look_for
        self._idle: tuple[Lease, threading.Timer] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, holder: str, progress: Progress, linger: bool) -> Iterator[Lease]:
        """Like `lease.hold`. With `linger`, it outlasts a block that ends well, for a moment."""
        held = self._renewed(holder, progress) or lease.take(
            self._device, self._facts, holder, progress, self._look_for
        )
        with shell.on_failure(held.close), held.in_use():
            yield held
        if not linger:
            held.close()
            return
        timer = threading.Timer(LINGER_SECONDS, self.release)
        with self._lock:
            self._idle = held, timer
            timer.start()

    def release(self) -> None:
        """End the lease now, if it is idle."""
        with self._lock:  # to its end, or a step that starts now would wait for its own run
            if held := self._wake():
                held.close()

    def _renewed(self, holder: str, progress: Progress) -> Lease | None:
        """The idle lease under its new holder's name, unless it has ended."""
        with self._lock:
            held = self._wake()
        if held:
            try:
                with shell.on_failure(held.close):
                    held.renew(holder, progress)
            except LeaseLost:
                return None
        return held

    def _wake(self) -> Lease | None:
        if not self._idle:
            return None
        (held, timer), self._idle = self._idle, None
        timer.cancel()
        return held
