"""Steps and their tasks as events: each says whether it ran, and why."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.progress import Progress

Status = Literal["failed", "ran", "cached", "skipped"]
_PRECEDENCE: tuple[Status, ...] = ("failed", "ran", "cached", "skipped")
_MOST_REASONS = 5


class Speaker(Progress):
    """Progress that reaches the log and the screen. `slot` is the line it is drawn on."""

    def __init__(self, log: Log, slot: str = "host", name: str = "") -> None:
        self.log, self.slot, self.name = log, slot, name

    def update(
        self, text: str, done: float | None = None, total: float | None = None, unit: str = ""
    ) -> None:
        spell = units.size if unit == "B" else "{:,.0f}".format
        parts = [f"{self.name}:" if self.name else "", text]
        if done is not None:
            amount = spell(done) + (f" of {spell(total)}" if total else "")
            parts += [amount, "" if unit == "B" else unit]
            if total:
                parts.insert(0, f"[{'#' * int(10 * min(done / total, 1)):<10}]")
        self.log.progress(self.slot, " ".join(filter(None, parts)))

    def note(self, text: str) -> None:
        self.log.logger.info("note", message=text)


class Task(Speaker):
    """One build, push or case within a step."""

    def __init__(self, step: StepLog, name: str, slot: str, fields: dict[str, Any]) -> None:
        super().__init__(step.log, slot, name)
        self._step, self._fields = step, fields
        self._seconds = 0.0
        self._since: float | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """Add the time within to its duration: cases take turns, so a task works several times."""
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._seconds, self._since = self._spent(), None
            self.log.progress(self.slot, None)

    def finish(self, status: Status, reason: str, **fields: Any) -> None:
        fields = self._fields | self._step.count(status, reason, fields)
        _announce(self.log, "task", status, reason, self._spent(), task=self.name, **fields)

    def fail(self, error: BenchError) -> None:
        self.finish("failed", error.code, **error_fields(error))

    def _spent(self) -> float:
        return self._seconds + (0 if self._since is None else time.monotonic() - self._since)


class StepLog:
    """Adds a step's tasks up to its `step.finished`."""

    def __init__(self, log: Log, name: str) -> None:
        self.log, self.name = log, name
        self._started = time.monotonic()
        self._finished: list[tuple[Status, str, int]] = []
        self._idle_reason = "nothing to do"
        log.enter(name)
        log.logger.info("step.started")

    def task(self, name: str, slot: str = "host", **fields: Any) -> Task:
        return Task(self, name, slot, fields)

    def skip(self, reason: str) -> None:
        """The step's reason, should no task follow."""
        self._idle_reason = reason

    def count(self, status: Status, reason: str, fields: dict[str, Any]) -> dict[str, Any]:
        self._finished.append((status, reason, fields.get("bytes_pushed", 0)))
        return {"bytes_pushed": 0} | fields if self.name == "push" else fields

    def finish(self, cut_short_by: str | None = None) -> None:
        if cut_short_by:
            self.count("failed", cut_short_by, {})
        finished = self._finished or [("skipped", self._idle_reason, 0)]
        status = min((status for status, _, _ in finished), key=_PRECEDENCE.index)
        reasons = list(dict.fromkeys(reason for own, reason, _ in finished if own == status))
        pushed = sum(count for _, _, count in finished)
        total = {"bytes_pushed": pushed} if pushed or self.name == "push" else {}
        reason = units.first_few(reasons, _MOST_REASONS, "; ", "; and {} more")
        _announce(self.log, "step", status, reason, time.monotonic() - self._started, **total)


def _announce(log: Log, what: str, status: Status, reason: str, took: float, **more: Any) -> None:
    say = log.logger.error if status == "failed" else log.logger.info
    duration = round(took * 1000, 3)
    say(f"{what}.finished", status=status, reason=reason, duration_ms=duration, **more)


def error_fields(error: BenchError) -> dict[str, str]:
    return {key: getattr(error, key) for key in ("code", "message", "hint", "detail")}
