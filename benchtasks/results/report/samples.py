"""A case's samples, reduced to what a plot can show."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from benchtasks.results import naming, tokens
from benchtasks.results.model import CaseResult, Conditions, Process
from benchtasks.results.stats import mean, median, percentile

Point = tuple[float, float]

_BINS, _STEPS = 40, 400


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def thin(points: list[Point], budget: int) -> list[Point]:
    """At most `budget` points: the lowest and highest of each stretch, so that spikes stay."""
    if len(points) <= budget:
        return points
    width = math.ceil(len(points) / (budget // 2))
    kept = []
    for start in range(0, len(points), width):
        stretch = sorted(points[start : start + width], key=lambda point: point[1])
        kept += sorted({stretch[0], stretch[-1]})
    return kept


def hottest(conditions: Conditions | None) -> float | None:
    return max(((conditions or Conditions()).temperatures_c or {}).values(), default=None)


def distribution(case: CaseResult) -> dict[str, Any] | None:
    """A box and a histogram of the kept samples. That ends near p99, lest a spike flatten it."""
    values = sorted(value for process in case.processes for value in process.samples_ms or ())
    if case.status != "ok" or len(values) < 2:
        return None
    shown = values[: bisect_right(values, values[math.ceil((len(values) - 1) * 0.99)])]
    bins = min(_BINS, 2 * math.isqrt(len(shown))) if shown[-1] > shown[0] else 1
    width = (shown[-1] - shown[0]) / bins
    counts = [0] * bins
    for value in shown:
        counts[min(int((value - shown[0]) / width), bins - 1) if width else 0] += 1
    return {
        "box": [rounded(percentile(values, percent)) for percent in (1, 25, 50, 75, 99)],
        "extremes": (rounded(values[0]), rounded(values[-1])),
        "start": shown[0],
        "width": width,
        "counts": counts,
        "beyond": len(values) - len(shown),
    }


def timeline(case: CaseResult, budget: int) -> dict[str, Any] | None:
    """Every process in the order run, its iterations numbered on from the last one's."""
    processes = [("kept", process) for process in case.processes]
    processes += [("discarded", process) for process in case.discarded]
    if not processes:
        return None
    processes.sort(key=lambda entry: naming.instant(entry[1].started) or 0)
    points: dict[str, list[Point]] = {"warmup": [], "kept": [], "discarded": []}
    rows, done = [], 0
    for fate, process in processes:
        first = done + 1
        for kind, values in (("warmup", process.warmup_ms), (fate, process.samples_ms)):
            points[kind] += enumerate(values or (), done + 1)
            done += len(values or ())
        rows.append(_process(process) | {"first": first, "last": done, "kept": fate == "kept"})
    drawn = {
        kind: [(x, rounded(y)) for x, y in thin(own, budget)] for kind, own in points.items() if own
    }
    return {
        "points": drawn,
        "total": done,
        "means": any(process.sample_kind == "mean" for _, process in processes),
        "processes": rows,
    }


def sustained(case: CaseResult) -> Iterator[dict[str, Any]]:
    """Each sustained process over time: its stretches, and the heat and clocks that were read."""
    for run in (process.sustained for process in case.processes if process.sustained):
        clocks = (
            max((one.conditions.cpu_khz or {}).values(), default=None) for one in run.readings
        )
        yield {
            "stretches": run.stretches,
            "length": run.stretch_s,
            "rate": case.params.get("rate"),
            "throttled": run.throttled_at_s,
            "readings": [
                (one.at_s, hottest(one.conditions), khz and khz / 1000)
                for one, khz in zip(run.readings, clocks, strict=True)
            ],
        }


def decode_steps(case: CaseResult) -> list[Point]:
    """A language model's step times by depth. Without each token's, their mean at the middle."""
    done = [one for one in tokens.generations(case) if one.new_tokens > 1]
    if case.status != "ok" or not done:
        return []
    middle = done[0].depth + done[0].prompt_tokens + (done[0].new_tokens - 2) / 2
    points: list[Point] = [*tokens.steps_by_depth(case)]
    points = points or [(middle, mean([one.latency_ms for one in done]))]
    return [(depth, rounded(ms)) for depth, ms in thin(points, _STEPS)]


def _process(process: Process) -> dict[str, Any]:
    samples, reported = process.samples_ms, process.reported
    throttled = [state.throttled for state in process.states]
    return {
        "started": naming.instant(process.started),
        "median": rounded(median(samples)) if samples else reported and reported.median_ms,
        "count": len(samples) if samples else reported and reported.count,
        "load": process.load_ms,
        "memory": process.peak_rss_bytes,
        "heat": [hottest(process.before), hottest(process.after)],
        "note": process.reason or next(filter(None, throttled), None),
    }
