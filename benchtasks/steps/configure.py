"""configure: one build directory per distinct build in the plan."""

from __future__ import annotations

from benchtasks.request.plan import Runner
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    for runner in wanted(run):
        task = run.step.task(runner.build.label)
        with run.attempt(task, runner.items):
            outcome = runner.build.configure(run.request.rebuild, task)
            runner.configured = True
            task.finish(outcome.status, outcome.reason)


def wanted(run: Run) -> list[Runner]:
    """Those that a case still waits for; in a plan without cases, all."""
    return [
        runner
        for runner in run.plan.runners.values()
        if not run.plan.items or any(item.result.status == "pending" for item in runner.items)
    ]
