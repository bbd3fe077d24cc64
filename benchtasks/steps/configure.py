"""configure: one build directory per distinct build in the plan."""

from __future__ import annotations

from collections.abc import Iterator

from benchtasks.build.base import Build
from benchtasks.engine.planning import PlannedCase
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    for build, users in wanted(run):
        run.unconfigured.add(build.key)
        with run.attempt(task := run.task(build.label), users):
            outcome = run.engine.configure(build, task)
            run.unconfigured.remove(build.key)
            task.finish(outcome.status, outcome.reason)


def wanted(run: Run) -> Iterator[tuple[Build, list[PlannedCase]]]:
    """The builds that cases still wait for, with those cases; in a plan without cases, all."""
    for build in run.plan.builds:
        users = [case for case in run.pending() if build in case.builds.values()]
        if (users or not run.results) and build.key not in run.unconfigured:
            yield build, users
