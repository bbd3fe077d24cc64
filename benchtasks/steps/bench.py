"""bench: the measured processes, and their statistics."""

from __future__ import annotations

import time
from itertools import chain

from benchtasks.engine.racing import UntilPrecise
from benchtasks.engine.schedules import Fixed, Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.steps import device_work, measuring
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    asked = run.request

    def schedule(batch: list[Group]) -> Schedule[Variant]:
        earlier = measuring.so_far(run, chain(*batch))
        if asked.margin is None:
            return Fixed(batch, asked.repeats, {one: len(own) for one, own in earlier.items()})
        margin = asked.margin / 100
        return UntilPrecise(earlier, margin, asked.repeats, asked.max_time, time.monotonic)

    device_work.prepare(run)
    measuring.measure(run, schedule)
