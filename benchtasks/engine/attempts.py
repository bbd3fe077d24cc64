"""Keeps track of which variants have failed while a lease is held."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from benchtasks.engine.found import FoundDevice
from benchtasks.engine.observer import Observer, Task
from benchtasks.engine.processes import Launcher
from benchtasks.engine.variants import Variant


class Attempts:
    def __init__(self, launchers: Mapping[FoundDevice, Launcher], observer: Observer) -> None:
        self._launchers, self._observer = launchers, observer
        self._failed: set[Variant] = set()

    @contextmanager
    def of(self, variants: Sequence[Variant], task: Task) -> Iterator[None]:
        """Have a failure inside be these variants', and tell the observer of it."""
        lease = self._launchers[variants[0].planned.device].lease
        with (
            self._observer.attempt(task, [variant.planned for variant in variants]),
            lease.blamed(),
        ):
            yield
            return
        self._failed.update(variants)  # the observer has taken a failure

    def working(self, variants: Iterable[Variant]) -> list[Variant]:
        """Those that haven't failed."""
        return [variant for variant in variants if variant not in self._failed]
