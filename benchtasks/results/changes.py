"""How each metric of a candidate stands to its baseline's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from benchtasks.results import accuracy, metrics, pairs, stats
from benchtasks.results.metrics import DECODE, LATENCY, Metric
from benchtasks.results.model import CaseResult, Change, Comparison, MetricChange, Verdict

Gated = Mapping[str, float | None]  # metrics, each with its own threshold if it has one

_CHANGES: dict[Verdict, Change] = {
    "slower": "worse",
    "faster": "better",
    "equivalent": "equivalent",
    "inconclusive": "inconclusive",
}

_Outcome = tuple[Change, float | None, tuple[float, float] | None]  # a verdict, ratio and interval


def of(
    comparison: Comparison, baseline: CaseResult, candidate: CaseResult, gated: Gated
) -> dict[str, MetricChange]:
    """Judge every metric that both sides have. The comparison has its verdict on latency.

    A gated or leading metric is judged at that verdict's level. The others share it, lest one of
    so many be called worse by chance.
    """
    old = {name: one.value for name, one in metrics.of(baseline).items()}
    new = {name: one.value for name, one in metrics.of(candidate).items()}
    if candidate.accuracy and candidate.accuracy.against == "baseline":
        old |= {name: getattr(accuracy.EXACT, name) for name in accuracy.METRICS}
    shared = [one for name, one in metrics.REGISTRY.items() if name in old and name in new]
    first_rank = {LATENCY.name, DECODE.name, *metrics.LEADING, *gated}
    others = sum(not (one.exact or one.name in first_rank) for one in shared)
    are_accurate = all(
        side.accuracy.within_tolerance for side in (baseline, candidate) if side.accuracy
    )

    found = {}
    outcome: _Outcome
    for metric in shared:
        name = metric.name
        # Accuracy has its tolerance in place of a threshold.
        threshold = gated.get(name)
        if threshold is None:
            threshold = 0.0 if name in accuracy.METRICS else comparison.threshold
        if metric is LATENCY:
            outcome = _CHANGES[comparison.verdict], comparison.ratio, comparison.ci
        elif metric is DECODE and gated.get(name) is None:
            outcome = _inverted(comparison)
        elif metric.exact:
            outcome = _of_values(metric, old[name], new[name], threshold)
        else:
            alpha = (1 - comparison.confidence) / (1 if name in first_rank else others)
            outcome = _of_processes(metric, comparison, baseline, candidate, threshold, alpha)
        verdict, ratio, ci = outcome
        # The typical process's values, which the ratio is of.
        logs = [metric.logarithms(side.processes) for side in (baseline, candidate)]
        if ratio and logs[0] and logs[1]:
            old[name], new[name] = stats.exp(stats.mean(logs[0])), stats.exp(stats.mean(logs[1]))
        found[name] = MetricChange(
            verdict="equivalent" if name in accuracy.METRICS and are_accurate else verdict,
            ratio=ratio,
            ci=ci,
            baseline=old[name],
            candidate=new[name],
            unit=metric.unit,
            threshold=threshold,
            gated=name in gated,
        )
    return found


def _inverted(comparison: Comparison) -> _Outcome:
    """For a rate that is the inverse of the latency, and so has its verdict."""
    ratio, ci = comparison.ratio, comparison.ci
    ends = (1 / ci[1], 1 / ci[0]) if ci and ci[0] > 1e-300 else None
    return _CHANGES[comparison.verdict], 1 / ratio if ratio else None, ends


def _of_values(metric: Metric, old: float, new: float, threshold: float) -> _Outcome:
    """For a metric that no second process would find different."""
    ratio = new / old if old > 0 and new > 0 and metric.unit != "dB" else None
    is_near = abs(new - old) <= threshold * abs(old)
    verdict: Change = "equivalent" if is_near else _moved(metric, new - old)
    return verdict, ratio, None if ratio is None else (ratio, ratio)


def _of_processes(
    metric: Metric,
    comparison: Comparison,
    baseline: CaseResult,
    candidate: CaseResult,
    threshold: float,
    alpha: float,
) -> _Outcome:
    def change(values: Sequence[float]) -> stats.Estimate:
        before, after = values[: len(baseline.processes)], values[len(baseline.processes) :]
        return stats.estimate_change(before, after, comparison.interleaved, comparison.open_ended)

    processes = [*baseline.processes, *candidate.processes]
    values = stats.all_known(map(metric.in_process, processes))
    logs, count = stats.logarithms(values), len(baseline.processes)
    if not values or not 0 < count < len(values):
        return "inconclusive", None, None
    if min(count, len(values) - count) < 2:
        ratio = stats.exp(stats.mean(logs[count:]) - stats.mean(logs[:count])) if logs else None
        return "inconclusive", ratio, None
    if logs:
        log_ratio = change(logs)
        verdict = _CHANGES[pairs.verdict(log_ratio, alpha, threshold, metric.better)]
        return verdict, stats.exp(log_ratio.value), log_ratio.exp_interval(alpha)
    # A share of missed deadlines is often zero, which leaves only the difference to judge by.
    difference = change(values)
    if difference.p_value < alpha:
        return _moved(metric, difference.value), None, None
    return "equivalent" if len(set(values)) == 1 else "inconclusive", None, None


def _moved(metric: Metric, difference: float) -> Change:
    return "worse" if (difference > 0) == (metric.better == "lower") else "better"
