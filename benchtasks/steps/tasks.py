"""Steps and their tasks as events: each says whether it ran, and why."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from benchtasks import units
from benchtasks.engine.observer import Status, Task
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.progress import Progress
from benchtasks.results.escaping import SPACES, printable
from benchtasks.results.model import Notice
from benchtasks.steps.table import Step

LINES = SPACES + "\n"  # what text of several lines keeps when it is made printable
_PRECEDENCE: tuple[Status, ...] = ("failed", "ran", "cached", "skipped")
_MOST_REASONS = 5


class LoggedProgress(Progress):
    """Progress that reaches the log and the screen. `slot` is the line it is drawn on."""

    def __init__(self, log: Log, slot: str = "host", name: str = "") -> None:
        self.log, self.slot, self.name = log, slot, name

    def update(
        self, text: str, done: float | None = None, total: float | None = None, unit: str = ""
    ) -> None:
        spell = units.size if unit == "B" else "{:,.0f}".format
        parts = [text]  # the task's name comes last, as it may not fit the line
        if done is not None:
            amount = spell(done) + (f" of {spell(total)}" if total else "")
            parts += [amount, "" if unit == "B" else unit]
            if total:
                parts.insert(0, f"[{'#' * int(10 * min(done / total, 1)):<10}]")
        parts.append(f"({self.name})" if self.name else "")
        self.log.progress(self.slot, " ".join(filter(None, parts)))

    def note(self, text: str) -> None:
        self.log.logger.info("note", message=text)


class _LoggedTask(LoggedProgress, Task):
    def __init__(self, step: StepLog, name: str, slot: str, fields: dict[str, Any]) -> None:
        super().__init__(step.log, slot, name)
        self._step, self._fields = step, fields
        self._seconds = 0.0
        self._since: float | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._seconds, self._since = self._spent(), None
            self.log.progress(self.slot, None)

    def finish(self, status: Status, reason: str, **fields: Any) -> None:
        fields = self._fields | fields
        if not fields.get("in_passing"):
            self._step.count(status, reason, fields.get("bytes_pushed", 0))
        _announce(self.log, "task", status, reason, self._spent(), task=self.name, **fields)

    def _spent(self) -> float:
        return self._seconds + (0 if self._since is None else time.monotonic() - self._since)


class StepLog:
    """Makes a step's tasks, and adds them up to its `step.finished`."""

    def __init__(self, log: Log, step: Step) -> None:
        self.log, self.step = log, step
        self._started = time.monotonic()
        self._always = {"bytes_pushed": 0} if step.work == "push" else {}
        self._tasks: dict[Hashable, Task] = {}
        self._finished: list[tuple[Status, str, int]] = []
        self._idle_reason = "nothing to do"
        self._marks: dict[str, bool] = {}

    def start(self) -> None:
        self.log.enter(self.step.name)
        self.log.logger.info("step.started")

    def task(self, name: str, device: str | None = None, **fields: Any) -> Task:
        where = {"device": device} if device else {}
        return _LoggedTask(
            self, name, device or "host", self._always | where | self._marks | fields
        )

    def task_for(self, key: Hashable, name: str, device: str, **fields: Any) -> Task:
        """The same task for the same key, so that its stretches of work add up."""
        if key not in self._tasks:
            self._tasks[key] = self.task(name, device, **fields)
        return self._tasks[key]

    @contextmanager
    def in_passing(self) -> Iterator[None]:
        """Mark the block's tasks as parts of another: they are logged, but not counted."""
        outer, self._marks = self._marks, {"in_passing": True}
        try:
            yield
        finally:
            self._marks = outer

    def skip(self, reason: str) -> None:
        """Set the step's reason, should no task follow."""
        self._idle_reason = reason

    def count(self, status: Status, reason: str, bytes_pushed: int = 0) -> None:
        self._finished.append((status, reason, bytes_pushed))

    def finish(self, cut_short_by: str | None = None) -> None:
        if cut_short_by:
            self.count("failed", cut_short_by)
        finished = self._finished or [("skipped", self._idle_reason, 0)]
        status = min((status for status, _, _ in finished), key=_PRECEDENCE.index)
        reasons = list(dict.fromkeys(reason for own, reason, _ in finished if own == status))
        pushed = sum(count for _, _, count in finished)
        total = {"bytes_pushed": pushed} if pushed else self._always
        reason = units.first_few(reasons, _MOST_REASONS, "; ", "; and {} more")
        _announce(self.log, "step", status, reason, time.monotonic() - self._started, **total)


def _announce(log: Log, what: str, status: Status, reason: str, took: float, **more: Any) -> None:
    say = log.logger.error if status == "failed" else log.logger.info
    duration = round(took * 1000, 3)
    say(f"{what}.finished", status=status, reason=reason, duration_ms=duration, **more)


def error_fields(error: BenchError) -> dict[str, str]:
    return {key: getattr(error, key) for key in ("code", "message", "hint", "detail")}


def spell_out(error: BenchError) -> str:
    lines = [f"error [{error.code}]: {printable(error.message)}", printable(error.hint, LINES)]
    return "\n  ".join([*lines, *map(printable, error.detail.splitlines())])


def warn(notice: Notice, log: Log) -> None:
    """Give a warning where there is no result to hold it."""
    log.logger.warning("warning", code=notice.code, message=notice.message)
    log.show(f"warning [{notice.code}]: {printable(notice.message)}")


def report(error: BenchError, log: Log) -> None:
    """Tell of a failure that no result holds."""
    log.logger.error("error", **error_fields(error))
    log.show(spell_out(error), failure=True)
    log.failure(error)
