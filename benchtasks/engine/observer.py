"""How the engine tells of its work, without knowing who listens."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from benchtasks.engine.planning import PlannedCase
from benchtasks.errors import BenchError, DeviceLost, LeaseLost, explain
from benchtasks.progress import Progress
from benchtasks.results.model import Notice, Process

Status = Literal["failed", "ran", "cached", "skipped"]


class Task(Progress):
    """One build, push or case."""

    @contextmanager
    def working(self) -> Iterator[None]:
        """Mark a stretch of its work. Cases take turns, so a task may have several."""
        yield

    def finish(self, status: Status, reason: str, **fields: Any) -> None:
        """Say what became of it, and why."""


class Observer:
    """Hears of the engine's work, from a thread for each device. This one only raises failures."""

    def task(self, name: str, device: str | None = None, **fields: Any) -> Task:
        return Task()

    def case_task(self, case: PlannedCase) -> Task:
        return Task()

    def warn(self, case: PlannedCase | None, notices: Iterable[Notice | None]) -> None:
        """Take warnings about a case, or about the whole run. Raising fails the case."""

    def measured(self, case: PlannedCase, process: Process) -> None:
        """Take a process as soon as it is known whether it counts. It does without a `reason`."""

    def failed(self, task: Task, cases: Sequence[PlannedCase], error: BenchError) -> None:
        """Take a failure of these cases. Returning lets the others go on."""
        raise error

    @contextmanager
    def attempt(self, task: Task, cases: Sequence[PlannedCase]) -> Iterator[None]:
        """Make a failure inside these cases' alone, unless it took the device or its lease away."""
        with task.working():
            try:
                yield
            except (DeviceLost, LeaseLost):
                raise
            except (BenchError, OSError) as error:
                self.failed(task, cases, explain(error))
