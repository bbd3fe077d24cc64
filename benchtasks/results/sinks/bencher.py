"""Bencher Metric Format, whose built-in latency measure is in nanoseconds."""

from __future__ import annotations

from pathlib import Path

import msgspec

from benchtasks import atomic
from benchtasks.results import findings, naming
from benchtasks.results.model import Result
from benchtasks.results.sinks import Shape


def write(path: Path, result: Result, shape: Shape) -> None:
    benchmarks = {}
    for name, case in naming.latest(result).items():
        if latency := findings.headline(case):
            keys = ("value", "lower_value", "upper_value")
            values = zip(keys, (latency.ms, *(latency.ci or ())), strict=False)
            benchmarks[name] = {"latency": {key: round(ms * 1e6, 3) for key, ms in values}}
    atomic.write(path, msgspec.json.format(msgspec.json.encode(benchmarks)) + b"\n")
