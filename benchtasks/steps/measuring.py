"""Following a schedule: what bench and compare share."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

from benchtasks import units
from benchtasks.engine import fairness, records
from benchtasks.engine.held import Held
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.schedules import Round, Schedule
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.results import findings, stats
from benchtasks.steps import device_work, warmup
from benchtasks.steps.run import Run

# Makes the schedule for a batch, given how many processes each variant to be measured has.
Scheduler = Callable[[list[Group], dict[Variant, int]], Schedule[Variant]]


def measure(run: Run, scheduler: Scheduler) -> None:
    """Measure the unfinished cases, a batch at a time."""

    def is_due(case: PlannedCase) -> bool:
        return run.is_pending(case) and not run.is_abandoned(case)

    def work(held: Held, groups: list[Group]) -> None:
        for batch in held.batches(groups):
            _get_ready(run, held, batch)
            due = [variant for variant in chain(*batch) if is_due(variant.planned)]
            schedule = scheduler(batch, {v: len(run.results[v.planned].processes) for v in due})
            while step := schedule.next():
                if isinstance(step, Round):
                    schedule.observe(held.measure(step))
                else:
                    for variant in step.members:
                        _conclude(run, variant.planned)

    device_work.on_devices(run, is_due, work)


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
                    outputs = run.checked[first], run.checked[second]
                    tolerances = baseline.settings.rtol, baseline.settings.atol
                    run.warn(second, fairness.of_runners(baseline, candidate))
                    run.warn(second, fairness.of_outputs(*outputs, *tolerances))
    for variant in chain(*batch):
        warmup.drop_outputs(run, variant)


def _conclude(run: Run, case: PlannedCase) -> None:
    result = run.results[case]
    with run.attempt(task := run.case_task(case), [case]):
        result.effective = dict(result.processes[-1].effective)
        result.stats = stats.summarise(result.processes)
        run.warn(case, records.warnings(case, result))
        result.status = "ok"
        try:
            run.recorder.case(result)
        except OSError:
            result.status = "pending"  # so that it is the case that fails
            raise
        top = findings.headline(result)
        found = [f"{top.statistic} {units.millis(top.ms)} ms"] if top else []
        task.finish("ran", ", ".join([units.plural(len(result.processes), "process"), *found]))
