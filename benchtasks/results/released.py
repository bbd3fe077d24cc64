"""What each format has always called a case's numbers. People's scripts and histories rely on it.

A new metric needs no line here: a format shows those that it doesn't name under their own names.
"""

from __future__ import annotations

from string import Formatter
from typing import Any

from msgspec.structs import asdict

from benchtasks import units
from benchtasks.results import metrics
from benchtasks.results.model import CaseResult, Stats

# Columns of the rows, and the keys of `numbers` that fill them.
COLUMNS = {
    "throughput_fps": "throughput",
    "latency_avg_ms": "mean",
    "latency_med_ms": "median",
    "latency_min_ms": "min",
    "latency_max_ms": "max",
    "latency_p90_ms": "p90",
    "latency_p99_ms": "p99",
    "latency_stdev_ms": "stdev",
    "latency_typical_ms": "typical",
    "latency_ci_low_ms": "low",
    "latency_ci_high_ms": "high",
    "load_ms": "load",
    "peak_rss_bytes": "memory",
}

# Labels, and templates over `numbers`. The formats `ms`, `size` and `percent` are those of `units`.
Labels = dict[str, str]
SUMMARY_LINES: Labels = {
    "Load": "{load:ms} ms",
    "First run": "{first_run:ms} ms",
    "Benchmark": "{count} iteration(s) in {total:ms} ms",
    "Average": "{mean:ms} ms/iteration",
    "Median": "{median_or_typical:ms} ms",
    "Min": "{min:ms} ms",
    "Max": "{max:ms} ms",
    "p90": "{p90:ms} ms",
    "p99": "{p99:ms} ms",
    "Spread": "{stdev:ms} ms standard deviation ({spread:percent} of the average)",
    "Throughput": "{throughput:.1f} inferences/s",
    "Memory": "{memory:size} at its peak",
}
_INTERVAL = {"95% interval": "{low:ms} to {high:ms}"}
SUMMARY_TABLE: Labels = {"Latency ms": "{latency:ms}", **_INTERVAL, "Average": "{mean:ms}"}
SUMMARY_TABLE |= {"Min": "{min:ms}", "p90": "{p90:ms}", "Max": "{max:ms}"}
SUMMARY_TABLE |= {"Per second": "{throughput:.1f}", "Memory": "{memory:size}"}
_SPREAD = {**_INTERVAL, "Mean": "{mean:ms}", "p90": "{p90:ms}"}
_AMOUNTS = {"Per second": "{throughput:,.1f}", "Samples": "{count:,}"}
MARKDOWN_TABLE: Labels = {"Latency (ms)": "**{latency:ms}**", **_SPREAD, **_AMOUNTS}
REPORT_TABLE: Labels = {"Latency, ms": "{latency:ms}", **_INTERVAL, "p99, ms": "{p99:ms}"}
REPORT_REST: Labels = {"Mean, ms": "{mean:ms}", "p90, ms": "{p90:ms}", **_AMOUNTS}


class _WithUnits(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        spell = {"ms": units.millis, "size": units.size, "percent": units.percent}.get(spec)
        return spell(value) if spell else format(value, spec)


def numbers(case: CaseResult) -> dict[str, Any]:
    """What is known of a case: its metrics, its statistics without `_ms`, and a few that follow."""
    stats = case.stats if case.stats and case.status == "ok" else Stats()
    found = {name.removesuffix("_ms"): value for name, value in asdict(stats).items()}
    top = metrics.headline(case)
    found["low"], found["high"] = (top.ci if top else stats.ci_ms) or (None, None)
    if stats.count and stats.mean_ms is not None:
        found["total"] = stats.count * stats.mean_ms
    if stats.stdev_ms is not None and stats.mean_ms:
        found["spread"] = stats.stdev_ms / stats.mean_ms
    if top and top.statistic == "median":
        found["median_or_typical"] = top.ms if stats.median_ms is None else stats.median_ms
    known = {key: value for key, value in found.items() if value is not None}
    return {name: one.value for name, one in metrics.of(case).items()} | known


def keys(template: str) -> list[str]:
    return [key for _, key, _, _ in Formatter().parse(template) if key]


def texts(labels: Labels, known: dict[str, Any], unknown: str = "") -> dict[str, str]:
    """Each label's text, given a case's `numbers`."""
    return {
        label: _WithUnits().format(form, **known) if known.keys() >= {*keys(form)} else unknown
        for label, form in labels.items()
    }


def metrics_of_row(row: dict[str, Any]) -> dict[str, float | None]:
    """The metrics that follow from the released columns, for a row that has only those."""
    known = {key: row.get(column) for column, key in COLUMNS.items()}
    if row.get("sample_kind") == "mean":
        known |= dict.fromkeys(("p90", "p99", "max"))
    centres = ("typical",) if known["low"] is not None else ("median", "mean")
    known["latency"] = next((known[key] for key in centres if known[key] is not None), None)
    return {name: known.get(name) for name in metrics.REGISTRY}
