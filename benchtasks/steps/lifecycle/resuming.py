"""Going on with an interrupted run: finished cases stay as they are, and the rest start again."""

from __future__ import annotations

from benchtasks.errors import BenchError
from benchtasks.steps.run import Run

# Failures that say nothing about a case: what it had measured by then still counts.
MISHAPS = frozenset(
    {
        *("interrupted", "device-lost", "device-not-found", "lease-lost"),
        *("store-changed", "device-full", "host-disk-full"),
    }
)


def take_over(run: Run) -> None:
    stored = {case.id: case for case in run.result.cases}
    planned = {item.result.id for item in run.plan.items}
    if any(case.device.kind and case.id not in planned for case in stored.values()):
        raise BenchError(
            "cannot-resume",
            "The run's command no longer gives the cases it began with.",
            "Undo the change to its experiment file or model folders, or start a new run.",
        )
    partner = {item: other for pair in run.plan.comparisons for item, other in (pair, pair[::-1])}
    traced = {item.result.id for item in run.plan.items if not item.error and item.traced}
    finished = {
        key
        for key, case in stored.items()
        if case.status == "ok" and (case.profile or key not in traced)
    }
    for item in run.plan.items:
        if not (earlier := stored.get(item.result.id)):
            continue
        if earlier.id in finished and partner.get(item, item).result.id in finished:
            item.result = earlier
            continue
        # Its warnings come anew, from the processes that are kept.
        item.result.processes, item.result.discarded = earlier.processes, earlier.discarded
        item.result.model.sha256, item.result.runner = earlier.model.sha256, earlier.runner
        item.result.files = earlier.files
        if earlier.error and earlier.error.code not in MISHAPS:
            run.set_aside(item, f"the case then failed ({earlier.error.code})")
    run.result.cases = [item.result for item in run.plan.items]
