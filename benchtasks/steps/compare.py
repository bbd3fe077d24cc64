"""compare: variants in interleaved rounds on one locked device, until there is a verdict."""

from __future__ import annotations

import time
from itertools import chain
from pathlib import Path

from benchtasks.engine import racing, schedules
from benchtasks.engine.schedules import Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.request import gates
from benchtasks.results import compare, journal, merge, metrics, pairs
from benchtasks.steps import device_work, measuring
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    if run.files:
        _stored(run)
    elif run.request.pairs:
        measure(run, _fixed(run, run.request.pairs))
    else:
        measure(run, _races(run))


def measure(run: Run, scheduler: measuring.Scheduler) -> None:
    """Measure each group's variants in the same rounds."""
    device_work.prepare(run)
    for group in run.plan.groups:
        # A resumed comparison's rounds count only if all were measured in one sitting.
        if any(len(run.results[case].processes) < (run.request.pairs or 1) for case in group):
            for case in group:
                if run.is_pending(case) and run.results[case].processes:
                    run.set_aside(case, "the comparison was interrupted")
                    run.recorder.case(run.results[case])
    measuring.measure(run, scheduler)
    for case in filter(run.is_abandoned, run.plan.cases):
        others = "sides" if len(run.plan.group_of[case]) > 2 else "side"
        run.case_task(case).finish("skipped", f"the other {others} failed")


def rule(run: Run) -> racing.Rule:
    """When each of the run's races is over."""
    threshold, gated = run.request.threshold / 100, gates.thresholds(run.request.metrics)
    generates = any(case.reading and case.reading.model.workload for case in run.plan.cases)
    awaited = [name for name in metrics.LEADING if generates and name not in gated]
    return racing.Rule(
        threshold=threshold,
        alpha=pairs.level(map(len, run.plan.groups)),
        seconds=run.request.max_time,
        gated=run.request.fail_on_regression,
        also_gated=[
            (metrics.REGISTRY[name], threshold if own is None else own)
            for name, own in gated.items()
        ],
        awaited=[(metrics.REGISTRY[name], threshold) for name in awaited],
    )


def _races(run: Run) -> measuring.Scheduler:
    def schedule(batch: list[Group]) -> Schedule[Variant]:
        return racing.InSequence(
            racing.Race(earlier, rule(run), time.monotonic, run.seed)
            for group in batch
            if (earlier := measuring.so_far(run, group))
        )

    return schedule


def _fixed(run: Run, rounds: int) -> measuring.Scheduler:
    drawn = schedules.random_orders(run.plan.groups, rounds, run.seed)

    def schedule(batch: list[Group]) -> Schedule[Variant]:
        orders = {
            group: [
                device_work.variants(run, order, run.is_pending)
                for order in drawn[run.plan.group_of[group[0].planned]]
            ]
            for group in batch
        }
        taken = {one: len(own) for one, own in measuring.so_far(run, chain(*batch)).items()}
        return schedules.Fixed(batch, rounds, taken, orders)

    return schedule


def _stored(run: Run) -> None:
    with run.attempt(task := run.task(" against ".join(reversed(run.files))), ()):
        baseline, candidate = (journal.load(Path(path)) for path in run.files)
        gated = gates.thresholds(run.request.metrics)
        comparisons = compare.stored(baseline, candidate, run.request.threshold / 100, gated)
        both = merge.merge([baseline, candidate], run.result.run_id)
        run.result.cases, run.result.runs = both.cases, both.runs
        run.result.comparisons = comparisons
        task.finish("ran", "two stored runs, not interleaved")
