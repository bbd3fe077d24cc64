"""Starting a run over on a format's own runtime, when the default can run none of its files."""

from __future__ import annotations

import os
import shlex

from benchtasks.engine.planning import PlannedCase
from benchtasks.request import own_runtimes
from benchtasks.results.model import Notice
from benchtasks.runtimes import RUNTIMES
from benchtasks.steps.run import Run


def switch(run: Run) -> bool:
    """Change the run's request where that is due. Returns whether its steps must be taken again.

    Under CI a history must not change its runtime unseen, and no measurement is ever given up.
    """
    request = run.request
    is_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    has_numbers = any(result.processes for result in run.results.values())
    if is_ci or has_numbers or request.resumed or request.shard:
        return False
    waiting: dict[str, list[PlannedCase]] = {}
    for case in run.results:
        if own := own_runtimes.passed_over(case.case.model, request):
            waiting.setdefault(own, []).append(case)
    if not (due := [own for own, cases in waiting.items() if _is_due(run, cases)]):
        return False

    run.request = own_runtimes.switched(request, due)
    run.result.warnings = [one for one in run.result.warnings if one not in request.notices]
    run.result.request["switched"] = [*run.result.request.get("switched", ()), *due]
    run.warn(None, [_notice(run, own, waiting[own][0]) for own in due])
    if run.result.command and (words := own_runtimes.options(request, due)):
        run.result.command += f" {shlex.join(words)}"
    run.results, run.variants, run.checked, run.unconfigured = {}, {}, {}, set()
    return True


def _is_due(run: Run, cases: list[PlannedCase]) -> bool:
    errors = {case: error for case in cases if (error := run.results[case].error)}
    models = {case.case.model.path: case.case.model for case in cases}
    return (
        len(errors) == len(cases)
        and all(own_runtimes.carries_over(model, run.request) for model in models.values())
        and any(own_runtimes.would_mend(c.case, e.code, run.request) for c, e in errors.items())
    )


def _notice(run: Run, own: str, case: PlannedCase) -> Notice:
    error = run.results[case].error
    assert error
    return Notice(
        "runtime-switched",
        f"{case.case.runtime}, the default, ran none of the {RUNTIMES[own].OWN_FORMAT} files, so "
        f"{own} is used; name it with --runtime {own}. For {case.case.name}: {error.message}",
    )
