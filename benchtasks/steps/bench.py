"""bench: the measured processes, and their statistics."""

from __future__ import annotations

from benchtasks.engine.schedules import Fixed
from benchtasks.steps import device_work, measuring
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    device_work.prepare(run)
    measuring.measure(run, lambda batch, taken: Fixed(batch, run.request.repeats, taken))
