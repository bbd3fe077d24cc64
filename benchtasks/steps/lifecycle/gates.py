"""Whether a run passes: its budgets, and the verdicts that --fail-on-regression looks at."""

from __future__ import annotations

from collections.abc import Collection

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.results import accuracy, budgets, findings, metrics, naming
from benchtasks.results.model import CaseResult, Comparison, Notice
from benchtasks.steps.run import Run

_MOST_NAMED = 3


def of_budgets(run: Run) -> BenchError | None:
    """Judge the measured cases by their budgets, and give the error if that fails the run.

    In a comparison a baseline fails nothing, as its candidate may be what mends it. In a search
    only the settings to use do.
    """
    result = run.result
    limits = {id(own): case.case.settings.budgets for case, own in run.results.items()}
    if run.files:
        limits = {id(case): run.request.settings.get("budgets", {}) for case in result.cases}
    baselines = {sides.baseline for sides in findings.sides(result)}
    chosen = {one.use.case for one in result.tuned}
    unmet: list[tuple[int, CaseResult]] = []
    for index, case in enumerate(result.cases):
        if case.status != "ok" or not (own := limits[id(case)]):
            continue
        is_exempt = case.id not in chosen if chosen else index in baselines
        if is_exempt and not case.accuracy:  # it is the reference itself
            own = {name: limit for name, limit in own.items() if name not in accuracy.METRICS}
        case.budgets = budgets.judge(case, own)
        if (doubt := budgets.doubt(case)) and doubt not in case.warnings:
            case.warnings.append(doubt)
        if not all(one.met for one in case.budgets):
            unmet += [] if is_exempt else [(index, case)]
            if is_exempt and not chosen:
                run.warn(None, [Notice("baseline-over-budget", _unmet(run, [(index, case)]))])
    if not unmet:
        return None
    if all(one.met or one.unproven for _, case in unmet for one in case.budgets):
        hint = "Measure what the budget needs, or leave that budget out."
        return BenchError("budget-not-measured", _unmet(run, unmet), hint)
    hint = "The numbers are kept. Mend the model or its settings, or change the budget."
    return BenchError("over-budget", _unmet(run, unmet), hint)


def _unmet(run: Run, cases: list[tuple[int, CaseResult]]) -> str:
    labels = naming.labels(run.result.cases)
    sentences = [
        f"For {labels[index]}, {budgets.sentence(one)}."
        for index, case in cases
        for one in case.budgets
        if not one.met
    ]
    return units.first_few(sentences, _MOST_NAMED, " ", " And {:,} more.")


def of_comparisons(
    comparisons: list[Comparison], gated: Collection[str] = ()
) -> tuple[Notice | None, BenchError | None]:
    """A warning if a regression may have gone unseen, and an error if there is one."""
    judged = [comparison for comparison in comparisons if not comparison.error]
    watched = [*gated, *metrics.LEADING]

    def having(verdict: str) -> list[str]:
        own = ((name, one.metrics.get(name)) for one in judged for name in watched)
        return list(dict.fromkeys(name for name, one in own if one and one.verdict == verdict))

    notice = error = None
    unclear = sum(
        one.verdict == "inconclusive"
        or any(one.metrics[name].verdict == "inconclusive" for name in one.metrics.keys() & watched)
        for one in judged
        if not any(one.metrics[name].verdict == "worse" for name in one.metrics.keys() & watched)
    )
    if unclear:
        option = "--pairs" if judged[0].interleaved else "--repeats"
        on = f" on {' and '.join(names)}" if (names := having("inconclusive")) else ""
        message = (
            f"{unclear} of {len(judged)} comparisons passed without a verdict{on}, so a regression "
            f"may have gone unseen. Raise {'--max-time' if judged[0].open_ended else option}."
        )
        notice = Notice("inconclusive", message)
    worse = having("worse")
    if count := sum(one.verdict == "slower" for one in judged):
        also = f", and worse in {' and '.join(worse)}" if worse else ""
        message = f"The candidate is slower in {count} of {len(judged)} comparisons{also}."
        profiled = any(comparison.operators for comparison in judged)
        look = "See the operators that changed" if profiled else "Add --etdump to see what changed"
        hint = f"{look}, or raise --threshold to accept it."
        if not profiled and any("prefill" in one.metrics for one in judged):
            hint = "Raise --threshold to accept it. For a .pte, --etdump shows what changed."
        hint += " That also loosens each --metric without a threshold of its own." if gated else ""
        error = BenchError("regression", message, hint)
    elif worse:
        hint = f"To accept some of that, give it a threshold, as in --metric {worse[0]}=10%."
        if worse[0] in accuracy.METRICS:
            hint = f"To accept some of that, set a --budget for {worse[0]} in place of --metric."
        error = BenchError("regression", f"The candidate is worse in {' and '.join(worse)}.", hint)
    elif absent := [name for name in gated if any(name not in one.metrics for one in judged)]:
        cause = f"--metric names {' and '.join(absent)}, which wasn't measured on both sides."
        hint = "See what each metric needs in docs/gates.md, or leave it out."
        error = BenchError("metric-not-measured", cause, hint)
    return notice, error
