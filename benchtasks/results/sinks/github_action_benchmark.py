"""The `customSmallerIsBetter` input of benchmark-action/github-action-benchmark."""

from __future__ import annotations

from pathlib import Path

import msgspec

from benchtasks import atomic, units
from benchtasks.results import findings, naming
from benchtasks.results.model import Result
from benchtasks.results.sinks import Shape


def write(path: Path, result: Result, shape: Shape) -> None:
    entries = []
    for name, case in naming.latest(result).items():
        if latency := findings.headline(case):
            entry = {"name": name, "unit": "ms", "value": latency.ms}
            if latency.ci:
                entry["range"] = " to ".join(map(units.millis, latency.ci))
            notes = [
                f"{latency.statistic}, from {units.plural(len(case.processes), 'process')}",
                f"run {case.run_id} on {naming.device_name(case.device)}",
                *(f"warning: {notice.code}" for notice in case.warnings),
            ]
            entries.append(entry | {"extra": "\n".join(notes)})
    atomic.write(path, msgspec.json.format(msgspec.json.encode(entries)) + b"\n")
