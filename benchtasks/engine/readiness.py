"""Waiting until a device is fit to be measured on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from benchtasks import interrupts
from benchtasks.devices import conditions, performance
from benchtasks.engine.found import Connection
from benchtasks.progress import Progress
from benchtasks.request.base import Request
from benchtasks.results.model import Conditions, Notice


class Readiness:
    """One device's thermal state and performance mode, from one lease to the next."""

    def __init__(self, connection: Connection, request: Request) -> None:
        self._facts, self._request = connection.facts, request
        self.sensors = conditions.Sensors(connection.device, connection.facts)
        self._mode = performance.FixedMode(connection.device, connection.facts)
        self._mode_notices: list[Notice] = []
        self._preflight: list[Notice] | None = None
        self._idle_since: float | None = None
        self._is_steady = False
        self.still_hot: Notice | None = None  # it was waited for in vain, and still throttles
        self._stays_warm: Notice | None = None  # likewise, for --max-temperature

    @contextmanager
    def steady(self, marked: bool, warn: Callable[[list[Notice]], None]) -> Iterator[None]:
        """Have the performance mode as requested. `warn` is told if it couldn't be restored."""
        self.sensors.accept_limits()  # the mode moves them
        notices: list[Notice] = []
        try:
            with self._mode.set(self._request.fixed_performance, marked) as notices:
                self._mode_notices, self._is_steady = list(notices), True
                yield
        finally:
            self._is_steady = False
            warn([notice for notice in notices if notice not in self._mode_notices])

    def looking_ahead(self) -> AbstractContextManager[None]:
        """Read the conditions during the block, if a process may be about to start."""
        wanted = self._is_steady and self.sensors.script
        return self.sensors.reading_meanwhile() if wanted else nullcontext()

    def rest(self) -> None:
        """Note that a process has just ended."""
        self.sensors.stop_watching()
        self.sensors.forget_reading()
        self._idle_since = time.monotonic()

    def preflight(self, cooldown: float, progress: Progress) -> list[Notice | None]:
        """The warnings about the device. Only the first call in a run waits for it."""
        if self._preflight is None:
            return self.settle(cooldown, progress)[1]
        return [*self._preflight, *self._mode_notices]

    def settle(self, cooldown: float, progress: Progress) -> tuple[Conditions, list[Notice | None]]:
        """Sit out the cool-down and any heat. Returns the conditions after them, and warnings."""
        if self._idle_since is not None and time.monotonic() - self._idle_since < cooldown:
            self.sensors.forget_reading()
            with self._mode.paused():
                while (idle := time.monotonic() - self._idle_since) < cooldown:
                    progress.update("cooling down", idle, cooldown, "s")
                    interrupts.sleep(min(0.5, cooldown - idle))
        now, notice = conditions.wait_until_cool(
            self.sensors,
            # What outlasted one deadline isn't waited for again: throttling until it has ended,
            # and a temperature that the device doesn't reach at all.
            max_temperature=None if self._stays_warm else self._request.max_temperature,
            deadline=0 if self.still_hot else self._request.cool_timeout,
            progress=progress,
            rest=self._mode.paused,
            known=self.sensors.just_read(),
        )
        gave_up = notice if notice and notice.code == "still-hot" else None
        self.still_hot = (self.still_hot or gave_up) if now.throttled else None
        self._stays_warm = self._stays_warm or (None if now.throttled else gave_up)
        self._preflight = conditions.preflight(self._facts, now)
        heat = [self.still_hot or notice, self._stays_warm]
        return now, [*heat, *self._preflight, *self._mode_notices]
