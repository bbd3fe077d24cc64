"""Taking a run's steps, until it has its verdicts."""

from __future__ import annotations

import importlib
from typing import Any

from benchtasks import interrupts
from benchtasks.errors import BenchError, explain
from benchtasks.request import wording
from benchtasks.steps.lifecycle import opening, switching, verdicts
from benchtasks.steps.run import Run, as_failure
from benchtasks.steps.table import Step
from benchtasks.steps.tasks import StepLog, error_fields, report


def take(run: Run, step: Step) -> bool:
    """Do one step. Returns whether a later one has anything to work on."""
    run.step_log = StepLog(run.log, step)
    try:
        run.step_log.start()
        interrupts.check()
        if step.repeats:
            opening.begin(run)
        elif step == run.steps[0]:
            opening.make_plan(run)
        if run.files and not run.at_last_step and step.work != "compare":
            run.step_log.skip("given files in place of models")
        else:
            perform(step, run)
    except BaseException as raised:
        run.step_log.finish(explained(raised).code)
        raise
    run.step_log.finish()
    if not step.repeats and switching.switch(run):
        return all(take(run, again) for again in run.steps[: run.steps.index(step) + 1])
    alive = any(result.status != "failed" for result in run.results.values())
    if not run.at_last_step and (alive if run.results else not run.result.error):
        return True
    verdicts.give(run)
    return False


def stop(run: Run, error: BenchError) -> None:
    """End a run early. What it has finished still gets its verdicts."""
    error = wording.error(error, run.request)
    if not run.has_begun:
        report(error, run.log)
        return
    run.result.error = as_failure(error)
    run.log.logger.error("error", **error_fields(error))
    verdicts.give(run)


def explained(raised: BaseException) -> BenchError:
    """Whatever has stopped a run, as the error that its result records."""
    if isinstance(raised, BenchError | OSError):
        return explain(raised)
    by = raised if isinstance(raised, interrupts.Interrupted) else type(raised).__name__
    return BenchError("interrupted", f"Stopped by {by}.", "What was finished is kept.")


def perform(step: Step, *arguments: Any) -> None:
    """Call the step's `perform`. Its module is imported only now."""
    importlib.import_module(f"benchtasks.steps.{step.name.replace('-', '_')}").perform(*arguments)
