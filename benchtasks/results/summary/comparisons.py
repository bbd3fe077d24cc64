"""A comparison as a sentence, with its evidence beneath."""

from __future__ import annotations

from benchtasks.results.model import CaseResult, Comparison
from benchtasks.results.summary import text
from benchtasks.results.summary.text import millis, percent
from benchtasks.units import plural

_IMPRACTICAL_PAIRS = 1000


def names(
    comparison: Comparison, baseline: CaseResult | None, candidate: CaseResult | None
) -> tuple[str, str]:
    """What to call the baseline and the candidate."""
    old = text.title(baseline) if baseline else comparison.baseline
    new = text.title(candidate) if candidate else comparison.candidate
    if old != new:
        return old, new
    if comparison.baseline_run != comparison.candidate_run:
        return f"in {comparison.baseline_run}", f"{new} in {comparison.candidate_run}"
    return "itself", new


def lines(comparison: Comparison, baseline: str, candidate: str) -> list[str]:
    out = [_sentence(comparison, baseline, candidate)]
    if comparison.ratio is not None and comparison.ci:
        low, high = (percent(end - 1, "+") for end in comparison.ci)
        basis = (
            plural(comparison.pairs or 0, "interleaved pair")
            if comparison.interleaved
            else "stored runs, not interleaved"
        )
        out.append(
            f"  Ratio {comparison.ratio:.3f}; {comparison.confidence * 100:.4g}% interval {low} "
            f"to {high}; threshold {comparison.threshold * 100:g}%; {basis}."
        )
        if comparison.noise and comparison.detectable:
            out.append(
                f"  Noise between processes is {percent(comparison.noise)}, so the smallest "
                f"change this is likely to detect is {percent(comparison.detectable)}."
            )
        if comparison.verdict == "inconclusive":
            out.append(f"  {_remedy(comparison.pairs_needed)}")
    if comparison.differences:
        out += ["  What differs between the runs:", *(f"    {d}" for d in comparison.differences)]
    if comparison.operators:
        rows = [["Operators that changed most", "Backend", "Baseline", "Candidate", "Change ms"]]
        for op in comparison.operators:
            change = op.candidate_ms - op.baseline_ms
            times = millis(op.baseline_ms), millis(op.candidate_ms)
            rows.append([op.name, op.backend, *times, "+-"[change < 0] + millis(abs(change))])
        out += ["", *text.table(rows, "<<>>>")]
    return out


def _sentence(comparison: Comparison, baseline: str, candidate: str) -> str:
    verdict, ratio = comparison.verdict, comparison.ratio
    if comparison.error or ratio is None:
        reason = f" {comparison.error.message}" if comparison.error else ""
        return f"NO VERDICT: {candidate} could not be compared with the baseline.{reason}"
    change = f"{percent(abs(ratio - 1))} {'more' if ratio >= 1 else 'less'} time than {baseline}"
    if ratio >= 2:
        change = f"{ratio:.1f} times as long as {baseline}"
    if verdict == "equivalent":
        limit = f"{comparison.threshold * 100:g}%"
        return f"EQUIVALENT: {candidate} takes at most {limit} more or less time than {baseline}."
    if verdict == "inconclusive":
        return f"INCONCLUSIVE: {candidate} took {change}, but that is too uncertain for a verdict."
    return f"{verdict.upper()}: {candidate} takes {change}."


def _remedy(pairs: int | None) -> str:
    if pairs and pairs <= _IMPRACTICAL_PAIRS:
        return f"--pairs {pairs} would likely settle it."
    return (
        f"Settling it would take over {_IMPRACTICAL_PAIRS} pairs: reduce the noise, or choose "
        "another --threshold."
    )
