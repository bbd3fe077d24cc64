"""tune: race a model's settings on a device, and confirm the winner in fresh rounds."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks.engine import racing
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.schedules import Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.results import stats
from benchtasks.steps import compare, measuring, warmup
from benchtasks.steps.run import Run

_RACE_SHARE = 2 / 3  # of --max-time; the rest is for confirming


def perform(run: Run) -> None:
    def schedule(batch: list[Group]) -> Schedule[Variant]:
        whole = compare.rule(run)
        race = replace(whole, seconds=_RACE_SHARE * whole.seconds, awaited=())
        alpha = stats.ALPHA / len(run.plan.groups)
        confirming = replace(whole, seconds=whole.seconds - race.seconds, alpha=alpha)
        return racing.InSequence(
            racing.Tuning(earlier, race, confirming, time.monotonic, run.seed)
            for group in batch
            if (earlier := measuring.so_far(run, group))
        )

    if twins := [twin for group in run.plan.groups for twin in _twins(run, group)]:
        for twin in twins:
            run.case_task(twin).finish("skipped", "the runtime uses that many threads by itself")
            warmup.drop_outputs(run, run.variants[twin])
        run.leave_out(twins)
        run.recorder.save()
    compare.measure(run, schedule)


def _twins(run: Run, group: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Those that only spell out the runtime's own thread count, so that no race could part them."""
    if len(group) < 3 or not all(map(run.is_pending, group)):
        return []
    spelled_out = [
        case.case.values | {"threads": run.checked[case].threads}
        for case in group
        if case.case.settings.threads is None and case in run.checked
    ]
    return [c for c in group if c.case.settings.threads and c.case.values in spelled_out]
