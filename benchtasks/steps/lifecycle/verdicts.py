"""What a run concludes from its cases: the comparisons' verdicts, and whether it passes."""

from __future__ import annotations

from benchtasks.errors import BenchError
from benchtasks.results.model import Comparison, Notice
from benchtasks.steps.run import Run, as_failure, promoted


def give(run: Run) -> None:
    """Judge the comparisons, then apply --fail-on-regression and --fail-on."""
    request, result = run.request, run.result
    if run.plan.comparing:
        from benchtasks.steps.lifecycle import judging

        judging.judge(run)
    if request.replayed and any(step.gives_numbers for step in run.steps):
        from benchtasks.steps.lifecycle import replayed

        replayed.conclude(run, request.replayed)
    error = None
    if request.fail_on_regression:
        notice, error = gate(result.comparisons)
        run.warn(None, [notice])
    notices = [*result.warnings, *(n for one in result.comparisons for n in one.warnings)]
    if not result.error and (error := error or promoted(notices, request)):
        result.error = as_failure(error)


def gate(comparisons: list[Comparison]) -> tuple[Notice | None, BenchError | None]:
    """A warning if a regression may have gone unseen, and an error if there is one."""
    judged = [comparison for comparison in comparisons if not comparison.error]
    verdicts = [comparison.verdict for comparison in judged]
    notice = error = None
    if count := verdicts.count("inconclusive"):
        option = "--pairs" if judged[0].interleaved else "--repeats"
        message = (
            f"{count} of {len(verdicts)} comparisons passed without a verdict, so a regression "
            f"may have gone unseen. Raise {'--max-time' if judged[0].open_ended else option}."
        )
        notice = Notice("inconclusive", message)
    if count := verdicts.count("slower"):
        message = f"The candidate is slower in {count} of {len(verdicts)} comparisons."
        profiled = any(comparison.operators for comparison in judged)
        look = "See the operators that changed" if profiled else "Add --etdump to see what changed"
        error = BenchError("regression", message, f"{look}, or raise --threshold to accept it.")
    return notice, error
