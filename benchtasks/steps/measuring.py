"""Following a schedule: what bench, compare and tune share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from benchtasks import units
from benchtasks.engine import fairness, records
from benchtasks.engine.held import Held
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.schedules import Round, Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.results import metrics, stats, tokens
from benchtasks.results.model import Process
from benchtasks.steps import device_work, warmup
from benchtasks.steps.run import Run

Scheduler = Callable[[list[Group]], Schedule[Variant]]  # makes the schedule for a batch


def measure(run: Run, scheduler: Scheduler) -> None:
    """Measure the unfinished cases, a batch at a time."""

    def work(held: Held, groups: list[Group]) -> None:
        for batch in held.batches(groups):
            _get_ready(run, held, batch)
            schedule = scheduler(batch)
            while step := schedule.next():
                if isinstance(step, Round):
                    schedule.observe(held.measure(step))
                else:
                    for variant in step.members:
                        _conclude(run, variant.planned)

    device_work.on_devices(run, partial(_is_due, run), work)


def so_far(run: Run, variants: Iterable[Variant]) -> dict[Variant, list[Process]]:
    """Those of the variants that are still to be measured, each with the processes that it has."""
    due = (variant for variant in variants if _is_due(run, variant.planned))
    return {variant: list(run.results[variant.planned].processes) for variant in due}


def _is_due(run: Run, case: PlannedCase) -> bool:
    return run.is_pending(case) and not run.is_abandoned(case)


def _get_ready(run: Run, held: Held, batch: list[Group]) -> None:
    for variant in held.push(list(chain(*batch))):
        if run.plan.wants_check(case := variant.planned) and case not in run.checked:
            with run.attempt(run.case_task(case), [case]):
                warmup.check(run, held, variant)
    for baseline, *candidates in batch:
        for candidate in candidates:
            first, second = baseline.planned, candidate.planned
            if run.is_pending(first) and run.is_pending(second):
                with run.attempt(run.case_task(second), [second]):
                    accuracy, differing = fairness.of_outputs(baseline, candidate, run.checked)
                    run.results[second].accuracy = run.results[second].accuracy or accuracy
                    run.warn(second, [*fairness.of_runners(baseline, candidate), differing])
    for variant in chain(*batch):
        warmup.drop_outputs(run, variant)


def _conclude(run: Run, case: PlannedCase) -> None:
    result = run.results[case]
    with run.attempt(task := run.case_task(case), [case]):
        result.effective = dict(result.processes[-1].effective)
        result.stats = stats.summarise(result.processes, any_time="margin" in result.params)
        run.warn(case, records.warnings(case, result))
        result.status = "ok"
        try:
            run.recorder.case(result)
        except OSError:
            result.status = "pending"  # so that it is the case that fails
            raise
        said = units.plural(len(result.processes), "process")
        if top := metrics.headline(result):
            what = tokens.timed(result) or ("latency" if top.ci else top.statistic)
            said += f", {what} {units.millis(top.ms)} ms"
        task.finish("ran", said)
