"""What a run concludes from its cases: the comparisons' verdicts, and whether it passes."""

from __future__ import annotations

from benchtasks.request.gates import thresholds
from benchtasks.steps.lifecycle import gates
from benchtasks.steps.run import Run, as_failure, promoted


def give(run: Run) -> None:
    """Judge the comparisons, then apply --fail-on-regression, the budgets and --fail-on."""
    request, result = run.request, run.result
    if run.plan.comparing:
        from benchtasks.steps.lifecycle import judging

        judging.judge(run)
    if request.replayed and any(step.gives_numbers for step in run.steps):
        from benchtasks.steps.lifecycle import replayed

        replayed.conclude(run, request.replayed)
    error = None
    if request.fail_on_regression:
        notice, error = gates.of_comparisons(result.comparisons, thresholds(request.metrics))
        run.warn(None, [notice])
    if any(step.gives_numbers for step in run.steps) and (broken := gates.of_budgets(run)):
        broken.message += f" {error.message}" if error else ""
        error = broken
    notices = [*result.warnings, *(n for one in result.comparisons for n in one.warnings)]
    notices += [n for case in result.cases for n in case.warnings if n.code == "budget-marginal"]
    if not result.error and (error := error or promoted(notices, request)):
        result.error = as_failure(error)
