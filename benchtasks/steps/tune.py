"""tune: race a model's settings on a device, and confirm the winner in fresh rounds."""

from __future__ import annotations

import time

from msgspec.structs import replace

from benchtasks.engine import racing
from benchtasks.engine.schedules import Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.results import stats
from benchtasks.steps import compare, measuring
from benchtasks.steps.run import Run

_RACE_SHARE = 2 / 3  # of --max-time; the rest is for confirming


def perform(run: Run) -> None:
    def schedule(batch: list[Group]) -> Schedule[Variant]:
        whole = compare.rule(run)
        race = replace(whole, seconds=_RACE_SHARE * whole.seconds)
        alpha = stats.ALPHA / len(run.plan.groups)
        confirming = replace(whole, seconds=whole.seconds - race.seconds, alpha=alpha)
        return racing.InSequence(
            racing.Tuning(earlier, race, confirming, time.monotonic, run.seed)
            for group in batch
            if (earlier := measuring.so_far(run, group))
        )

    compare.measure(run, schedule)
