"""Is the candidate slower than the baseline?

One process is one observation: the logarithm of its median.
Interleaved pairs get a paired t-interval, stored runs get Welch's, and Holm's method widens them
for their number. Pairs that went on until they were clear get an interval that allows for that.
The verdict is on latency; `changes` judges the other metrics beside it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.results import (
    changes,
    matching,
    naming,
    operators,
    pairs,
    ranking,
    setups,
    stats,
    tokens,
)
from benchtasks.results.changes import Gated
from benchtasks.results.distributions import critical
from benchtasks.results.model import CaseResult, Comparison, Failure, Notice, Process, Result
from benchtasks.units import first_few, plural

_POWER = 0.8  # what "likely" means in `detectable` and `pairs_needed`
_MOST_PAIRS = 1_000_000
_OPERATORS = 5

Sides = tuple[CaseResult, CaseResult]  # a baseline and its candidate


class _Evidence(Struct, frozen=True):
    log_ratio: stats.Estimate
    pair_stdev: float  # of one pair's log ratio


def interleaved(
    sides: Sequence[Sides],
    threshold: float,
    seed: int,
    gated: Gated | None = None,
    alpha: float | None = None,
) -> list[Comparison]:
    """Compare each baseline with its candidate, over the pairs of processes that both have.

    `alpha` fixes the level for each, where they are part of a larger family.
    """
    paired = [_paired(baseline, candidate) for baseline, candidate in sides]
    comparisons = [_undecided(old, new, threshold) for old, new in paired]
    for comparison, (old, new) in zip(comparisons, paired, strict=True):
        comparison.interleaved, comparison.pairs, comparison.seed = True, len(old.processes), seed
        comparison.open_ended = ranking.is_open_ended(old)
        both = [*old.processes, *new.processes]
        comparison.turns = bool(both) and all(process.turns for process in both)
        comparison.no_turns = next(filter(None, (process.no_turns for process in both)), None)
        comparison.seconds = _seconds(both)
    _decide(comparisons, paired, gated or {}, alpha)
    return comparisons


def _seconds(processes: Sequence[Process]) -> float | None:
    starts = [(naming.instant(one.started), (one.wall_ms or 0) / 1000) for one in processes]
    known = [(start, start + length) for start, length in starts if start]
    return round(max(end for _, end in known) - min(known)[0], 3) if known else None


def _paired(baseline: CaseResult, candidate: CaseResult) -> Sides:
    """Both cases with only the processes that have a partner, in the same order."""
    others = {p.pair: p for p in candidate.processes if p.pair is not None}
    old = [process for process in baseline.processes if process.pair in others]
    new = [others[process.pair] for process in old if process.pair is not None]
    return replace(baseline, processes=old), replace(candidate, processes=new)


def stored(
    baseline: Result, candidate: Result, threshold: float, gated: Gated | None = None
) -> list[Comparison]:
    """Compare two runs' cases. A warning on the first comparison names those left unmatched."""
    sides = matching.counterparts(baseline.cases, candidate.cases)
    labels = naming.labels([*baseline.cases, *candidate.cases])
    names = labels[: len(baseline.cases)], labels[len(baseline.cases) :]
    if not sides:
        raise BenchError(
            "nothing-to-compare",
            f"No case of run {baseline.run_id} has a clear counterpart in run {candidate.run_id}.",
            "Compare runs of the same models and settings, or runs of one case each.",
            f"baseline: {_listed(names[0])}\ncandidate: {_listed(names[1])}",
        )
    apart = Notice(
        "not-interleaved",
        "The two sides were not interleaved, so any change in the device between the runs counts "
        "as a difference. Give compare the two variants themselves for a verdict to rely on.",
    )
    comparisons = [_undecided(old, new, threshold) for old, new in sides]
    for comparison, (old, new) in zip(comparisons, sides, strict=True):
        comparison.differences = matching.differences(old, new)
        comparison.warnings.insert(0, apart)
        comparison.warnings += filter(None, [tokens.parting_of_stored(old, new)])
    _decide(comparisons, sides, gated or {})
    for side, (role, run) in enumerate((("baseline", baseline), ("candidate", candidate))):
        matched = {id(cases[side]) for cases in sides}
        named = zip(run.cases, names[side], strict=True)
        if alone := [name for case, name in named if id(case) not in matched]:
            message = (
                f"{plural(len(alone), 'case')} of the {role} had no counterpart to be compared "
                f"with: {_listed(alone)}."
            )
            comparisons[0].warnings.append(Notice("unmatched-cases", message))
    return comparisons


def _listed(names: list[str]) -> str:
    return first_few(names, 10, "; ", "; ...") or "no cases"


def _undecided(baseline: CaseResult, candidate: CaseResult, threshold: float) -> Comparison:
    error = _failure(baseline, candidate) or _misfit(baseline, candidate)
    changed = [] if error else operators.changes(baseline, candidate)
    return Comparison(
        baseline=baseline.id,
        candidate=candidate.id,
        baseline_run=baseline.run_id,
        candidate_run=candidate.run_id,
        verdict="inconclusive",
        ratio=None,
        ci=None,
        confidence=1 - stats.ALPHA,
        threshold=threshold,
        pairs=None,
        interleaved=False,
        operators=changed[:_OPERATORS],
        more_operators=len(changed[_OPERATORS:]),
        warnings=list(setups.warnings(baseline, candidate)),
        error=error,
    )


def _failure(baseline: CaseResult, candidate: CaseResult) -> Failure | None:
    blamed = "failed" if "failed" in (baseline.status, candidate.status) else "pending"
    faults = {
        side: f"failed: {case.error.message}" if case.error else "did not finish."
        for side, case in (("The baseline", baseline), ("The candidate", candidate))
        if case.status == blamed
    }
    if not faults:
        return None
    if faults.get("The baseline") == faults.get("The candidate"):
        faults = {"Both sides": faults["The baseline"]}
    hints = dict.fromkeys(case.error.hint for case in (baseline, candidate) if case.error)
    message = " ".join(f"{side} {fault}" for side, fault in faults.items())
    return Failure("side-failed", message, " ".join(hints) or "Measure both sides again.")


def _misfit(baseline: CaseResult, candidate: CaseResult) -> Failure | None:
    """The failure, if the sides' latencies are times of different things."""
    old, new = (tokens.timed(case) or "one call" for case in (baseline, candidate))
    if old == new:
        return None
    cause = f"The baseline's latency is that of {old}, and the candidate's that of {new}."
    return Failure("mixed-workloads", cause, "Measure both with the same --new-tokens.")


def _weigh(comparison: Comparison, old: CaseResult, new: CaseResult) -> _Evidence | None:
    """Fill in the ratio, and return what an interval needs, if the processes allow one."""
    if comparison.error:
        return None

    def warn(code: str, message: str) -> None:
        comparison.warnings.append(Notice(code, message))

    # Where one side has no median, the other's means must be used too.
    if (logs := stats.log_centres([*old.processes, *new.processes])) is None:
        warn("no-latency", "A process gave no latency above zero. Use a runner with a finer timer.")
        return None
    before, after = logs[: len(old.processes)], logs[len(old.processes) :]
    if before and after:
        comparison.ratio = stats.exp(stats.mean(after) - stats.mean(before))
    if min(len(before), len(after)) < 2:
        more = "--pairs 10" if comparison.interleaved else "--repeats 10 in both runs"
        warn("too-few-processes", f"A verdict needs at least two processes a side. Use {more}.")
        return None
    log_ratio = stats.estimate_change(before, after, comparison.interleaved, comparison.open_ended)
    if comparison.interleaved:
        evidence = _Evidence(log_ratio, log_ratio.error * math.sqrt(len(before)))
    else:
        evidence = _Evidence(log_ratio, math.sqrt(stats.variance(before) + stats.variance(after)))
    if not all(map(stats.has_median, [*old.processes, *new.processes])):
        warn("means-compared", "A runner gives no median, so means were compared: spikes count.")
    if evidence.pair_stdev < 1e-12:
        warn(
            "no-variation",
            "The processes did not vary at all, so the interval has no width. The runner's timer "
            "may be too coarse for this model.",
        )
    return evidence


def _decide(
    comparisons: list[Comparison],
    sides: Sequence[Sides],
    gated: Gated,
    fixed_alpha: float | None = None,
) -> None:
    """Give the verdicts, by Holm's steps: the clearest change meets the strictest test, and each
    one that passes relaxes it for the next. After the first that fails the level stays, so that
    an interval excludes no change exactly when Holm's method finds one."""
    both = zip(comparisons, sides, strict=True)
    found = [(one, evidence) for one, own in both if (evidence := _weigh(one, *own))]
    undecided = len(found)
    for comparison, evidence in sorted(found, key=lambda item: item[1].log_ratio.p_value):
        estimate, alpha = evidence.log_ratio, fixed_alpha or stats.ALPHA / undecided
        low, high = comparison.ci = estimate.exp_interval(alpha)
        comparison.ratio = stats.exp(estimate.value)
        if low > 1 or high < 1:
            undecided -= 1
        comparison.verdict = pairs.verdict(estimate, alpha, comparison.threshold)
        comparison.confidence = 1 - alpha
        comparison.p_value = estimate.p_value
        comparison.noise = evidence.pair_stdev / math.sqrt(2)
        reach = _reach(alpha, estimate.df, estimate.any_time)
        comparison.detectable = stats.exp(reach * estimate.error) - 1
        if comparison.verdict == "inconclusive":
            comparison.pairs_needed = _pairs_needed(comparison, evidence, alpha)
    for comparison, own in zip(comparisons, sides, strict=True):
        if not comparison.error:
            comparison.metrics = changes.of(comparison, *own, gated)


def _reach(alpha: float, df: float, any_time: bool) -> float:
    """How many standard errors a true change needs before it is likely to be found."""
    return critical(alpha, df, any_time) + critical(2 * (1 - _POWER), df)


def _pairs_needed(comparison: Comparison, evidence: _Evidence, alpha: float) -> int | None:
    """The pairs that would likely give a verdict, if the change and the noise are as measured."""
    change, threshold = evidence.log_ratio.value, comparison.threshold
    upper, lower = math.log1p(threshold), math.log1p(-threshold) if threshold < 1 else -math.inf
    margin = min(upper - change, change - lower) if lower <= change <= upper else abs(change)

    def needed(df: int) -> float:
        # Past a few hundred, t hardly narrows, and each new value is slow to compute.
        reach = _reach(alpha, min(df, 200), comparison.open_ended)
        return (reach * evidence.pair_stdev / margin) ** 2

    if margin <= 0 or (least := needed(_MOST_PAIRS)) > _MOST_PAIRS:
        return None
    count = max(math.ceil(least), (comparison.pairs or 1) + 1)
    while count < needed(count - 1):
        count += 1
    return count
