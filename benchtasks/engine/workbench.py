"""What the verbs of one lease share, and which variants have failed under it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from benchtasks.engine.folders import CaseFolders
from benchtasks.engine.found import FoundDevice
from benchtasks.engine.observer import Observer, Task
from benchtasks.engine.sizing import Size
from benchtasks.engine.variants import Variant
from benchtasks.request.base import Request
from benchtasks.results.model import Process

if TYPE_CHECKING:
    from benchtasks.engine.processes import Launcher


class Workbench(Struct, frozen=True):
    request: Request
    folders: CaseFolders
    observer: Observer
    # What the run has learnt of its variants. These two last from one lease to the next.
    first_runs: dict[Variant, Process] = {}
    sizes: dict[Variant, Size] = {}
    launchers: Mapping[FoundDevice, Launcher] = {}
    failed: set[Variant] = set()

    def launcher(self, variant: Variant) -> Launcher:
        return self.launchers[variant.planned.device]

    @contextmanager
    def attempt(self, variants: Sequence[Variant], task: Task | None = None) -> Iterator[Task]:
        """Have a failure inside be these variants', under `task` or else the first one's own."""
        cases = [variant.planned for variant in variants]
        task = task or self.observer.case_task(cases[0])
        with self.observer.attempt(task, cases), self.launcher(variants[0]).lease.blamed():
            yield task
            return
        self.failed.update(variants)  # the observer has taken a failure

    def working(self, variants: Iterable[Variant]) -> list[Variant]:
        """Those that haven't failed."""
        return [variant for variant in variants if variant not in self.failed]
