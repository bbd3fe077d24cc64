"""build-runner: build each runner, and stage it with its libraries as a bundle."""

from __future__ import annotations

from benchtasks.cache import eviction
from benchtasks.steps import configure
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    grown = False
    for runner in configure.wanted(run):
        if "configure" in run.steps and not runner.configured:
            continue
        task = run.step.task(runner.build.label)
        with run.attempt(task, runner.items):
            outcome, runner.bundle = runner.build.build(run.request.rebuild, task)
            task.finish(outcome.status, outcome.reason, sha256=runner.bundle.tree.sha256)
            grown |= outcome.status == "ran"
    if grown:
        eviction.trim()
