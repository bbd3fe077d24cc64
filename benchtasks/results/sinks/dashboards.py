"""Each series' newest metrics, for the services that keep and draw their history."""

from __future__ import annotations

from pathlib import Path

from benchtasks import atomic, units
from benchtasks.results import journal, metrics, naming
from benchtasks.results.model import CaseResult, Measurement, Result
from benchtasks.results.rows import Shape


def write_bencher(path: Path, result: Result, shape: Shape) -> None:
    """Write Bencher Metric Format, with a measure for each metric."""
    benchmarks = {
        series: {name: _measure(one) for name, one in measured.items()}
        for series, case in naming.latest(result).items()
        if (measured := metrics.of(case))
    }
    atomic.write(path, journal.encode(benchmarks, indent=2))


def _measure(one: Measurement) -> dict[str, float]:
    keys = ("value", "lower_value", "upper_value")
    values = zip(keys, (one.value, *(one.ci or ())), strict=False)
    # Bencher's built-in latency is in nanoseconds, so every time is.
    return {key: round(value * 1e6, 3) if one.unit == "ms" else value for key, value in values}


def write_github_action_benchmark(path: Path, result: Result, shape: Shape) -> None:
    """Write that action's `customSmallerIsBetter` input, which can hold no other metrics."""
    entries = [
        _entry(series, case, name, one)
        for series, case in naming.latest(result).items()
        for name, one in map(_per_token, metrics.of(case).items())
        if one.better == "lower"
    ]
    atomic.write(path, journal.encode(entries, indent=2))


def _per_token(metric: tuple[str, Measurement]) -> tuple[str, Measurement]:
    """A rate of tokens as the time for one, and any other metric as it is."""
    name, one = metric
    if one.unit != "tokens/s" or one.value <= 0:
        return metric
    ci = (1000 / one.ci[1], 1000 / one.ci[0]) if one.ci and min(one.ci) > 0 else None
    return f"{name} per token", Measurement(1000 / one.value, "ms", "lower", ci)


def _entry(series: str, case: CaseResult, name: str, one: Measurement) -> dict[str, object]:
    entry: dict[str, object] = {"name": f"{series} {name}", "unit": one.unit, "value": one.value}
    basis = f"from {units.plural(len(case.processes), 'process')}"
    if name == metrics.LATENCY.name and (top := metrics.headline(case)):
        entry["name"], basis = series, f"{top.statistic}, {basis}"
    if one.ci:
        entry["range"] = " to ".join(units.number(end, one.unit) for end in one.ci)
    notes = [basis, f"run {case.run_id} on {naming.device_name(case.device)}"]
    notes += [f"warning: {notice.code}" for notice in case.warnings]
    return entry | {"extra": "\n".join(notes)}
