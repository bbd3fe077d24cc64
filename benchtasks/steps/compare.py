"""compare: two variants in interleaved pairs on one locked device, and a verdict."""

from __future__ import annotations

from pathlib import Path

from benchtasks.engine import schedules
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.results import compare, journal, merge
from benchtasks.steps import device_work, measuring
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    if run.files:
        _stored(run)
        return
    device_work.prepare(run)
    pairs = run.request.pairs
    for group in run.plan.groups:
        # A resumed comparison's pairs count only if all were measured in one sitting.
        if any(len(run.results[case].processes) < pairs for case in group):
            for case in group:
                if run.is_pending(case) and run.results[case].processes:
                    run.set_aside(case, "the comparison was interrupted")
                    run.recorder.case(run.results[case])

    drawn = schedules.random_orders(run.plan.groups, pairs, int(run.result.request["seed"]))

    def schedule(batch: list[Group], taken: dict[Variant, int]) -> schedules.Fixed[Variant]:
        of_variants = {
            group: [
                device_work.variants(run, order, run.is_pending)
                for order in drawn[run.plan.group_of[group[0].planned]]
            ]
            for group in batch
        }
        return schedules.Fixed(batch, pairs, taken, of_variants)

    measuring.measure(run, schedule)
    for case in filter(run.is_abandoned, run.plan.cases):
        run.case_task(case).finish("skipped", "the other side failed")


def _stored(run: Run) -> None:
    with run.attempt(task := run.task(" against ".join(reversed(run.files))), ()):
        baseline, candidate = (journal.load(Path(path)) for path in run.files)
        comparisons = compare.stored(baseline, candidate, run.request.threshold / 100)
        both = merge.merge([baseline, candidate], run.result.run_id)
        run.result.cases, run.result.runs = both.cases, both.runs
        run.result.comparisons = comparisons
        task.finish("ran", "two stored runs, not interleaved")
