"""build-runner: build each runner, and stage it with its libraries as a bundle."""

from __future__ import annotations

from benchtasks.cache import eviction
from benchtasks.steps import configure
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    grown = False
    for build, users in configure.wanted(run):
        with run.attempt(task := run.task(build.label), users):
            outcome, bundle = run.engine.build(build, task)
            task.finish(outcome.status, outcome.reason, sha256=bundle.tree.sha256)
            grown |= outcome.status == "ran"
    if grown:
        eviction.trim()
