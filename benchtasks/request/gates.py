"""The texts of --budget and --metric."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchtasks import options
from benchtasks.options import Type
from benchtasks.results import metrics
from benchtasks.results.metrics import Metric

# For a metric's unit: what each way to write a value is worth in it, and an example.
_SPELLINGS: dict[str, tuple[dict[str, float], str]] = {
    "ms": ({"ns": 1e-6, "us": 1e-3, "\N{GREEK SMALL LETTER MU}s": 1e-3, "s": 1e3}, "33ms"),
    "tokens/s": ({"/s": 1, "tok/s": 1, "t/s": 1, "tps": 1}, "20/s"),
    "1/s": ({"/s": 1, "fps": 1, "hz": 1}, "30/s"),
    **dict.fromkeys(("1", "share"), ({"%": 0.01}, "0.01 or 1%")),
}
# Limits outside these could never be broken, or never be kept.
_RANGES = {"cosine": (-1.0, 1.0), "snr": (-300.0, 300.0), "missed": (0.0, math.nextafter(1, 0))}
_WORDS_FOR_LATENCY = ("median", "p50")
_PERCENT = options.number(0, 1000, "%")


def _metric(text: str) -> Metric:
    if (name := text.strip().lower().replace("-", "_")) not in metrics.REGISTRY:
        known = ", ".join(metrics.REGISTRY)
        meant = metrics.LATENCY.name if name in _WORDS_FOR_LATENCY else name
        raise ValueError(f"for one of {known}{options.suggest(meant, metrics.REGISTRY)}")
    return metrics.REGISTRY[name]


def _limit(metric: Metric, text: str, base: Path) -> float:
    if metric.unit == "bytes":
        return float(options.SIZE.parse(text, base))
    factors, example = _SPELLINGS.get(metric.unit, ({}, f"30{metric.unit}"))
    factors = factors | {"": 1, metric.unit.casefold(): 1}
    found = re.fullmatch(r"(-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) *(\D*)", text.strip().casefold())
    if not found or found[2] not in factors:
        raise ValueError(f"a limit such as {example} for {metric.name}")
    low, high = _RANGES.get(metric.name, (0.0, 1e15))
    if not low <= (value := float(f"{float(found[1]) * factors[found[2]]:.15g}")) <= high:
        upper = "below 100%" if metric.unit == "share" else f"{high:g}"
        raise ValueError(f"from {low:g} to {upper} for {metric.name}")
    return value


def _budget(name: str) -> tuple[str, Type]:
    metric = _metric(name)
    return metric.name, Type(partial(_limit, metric))


def _gated(text: str, base: Path) -> str:
    name, equals, threshold = text.partition("=")
    metric = _metric(name)
    if equals and metric is metrics.LATENCY:
        raise ValueError("another metric than latency, whose threshold is --threshold")
    if equals and metric.unit == "dB":
        raise ValueError(
            f"{metric.name} alone, as a share of decibels means nothing; or a --budget"
        )
    return f"{metric.name}={_PERCENT.parse(threshold, base)!r}" if equals else metric.name


def thresholds(gated: Iterable[str]) -> dict[str, float | None]:
    """From the values of --metric: each metric's own threshold as a fraction, if it has one."""
    split = (text.partition("=") for text in gated)
    return {name: float(percent) / 100 if percent else None for name, _, percent in split}


BUDGET = Type(options.TEXT.parse, entry=_budget)
GATED = Type(_gated)
