"""A result as flat rows, which the json, csv and sqlite sinks share."""

from __future__ import annotations

from typing import Any

import msgspec

from benchtasks.results import naming
from benchtasks.results.model import CaseResult, Process, Result, Stats
from benchtasks.results.sinks import Shape
from benchtasks.results.stats import median, summarise

Row = dict[str, Any]

# OVMobileBench's matrix columns, and the parameters that fill them.
_MATRIX = {
    "niter": "iterations",
    "api": "api",
    "nireq": "nireq",
    "nstreams": "nstreams",
    "device": "ov_device",
    "infer_precision": "infer_precision",
    "threads": "threads",
}
# The columns of every row. Parameters, effective settings and tags follow as they occur.
COLUMNS = (
    *("run_id", "case_id", "status", "model_name", "runtime", "backends", "device_id", "host"),
    *_MATRIX,
    *("repeat", "processes", "count", "sample_kind", "throughput_fps"),
    *("latency_avg_ms", "latency_med_ms", "latency_min_ms", "latency_max_ms"),
    *("latency_p90_ms", "latency_p99_ms", "latency_stdev_ms"),
    *("latency_typical_ms", "latency_ci_low_ms", "latency_ci_high_ms", "load_ms", "peak_rss_bytes"),
    *("error", "error_message", "warnings", "model_sha256", "runner_sha256"),
    *("device_kind", "runner_label", "project", "run_label", "started"),
)
_RAW = ("warmup_ms", "samples_ms")


def build(result: Result, shape: Shape) -> tuple[list[str], list[Row]]:
    """The columns, and rows that each have all of them."""
    rows = []
    for case, run in zip(result.cases, naming.origins(result), strict=True):
        identity = _identity(case, run)
        if case.status != "ok":
            rows.append(identity | _prefixed("effective", case.effective))
        elif shape.aggregate or not case.processes:
            rows.append(identity | _numbers(case, case.processes, case.stats or Stats(), shape))
        else:
            for repeat, process in enumerate(case.processes):
                own = {"repeat": repeat, "started": process.started or run.started}
                numbers = _numbers(case, [process], summarise([process]), shape)
                rows.append(identity | numbers | own | _prefixed("effective", process.effective))
    varying = {name for row in rows for name in row}.difference(COLUMNS, _RAW)
    columns = [*COLUMNS, *sorted(varying), *(_RAW if shape.include_raw else ())]
    return columns, [{name: row.get(name) for name in columns} for row in rows]


def scalar(value: Any) -> Any:
    """For formats whose cells hold no lists or mappings."""
    return msgspec.json.encode(value).decode() if isinstance(value, list | tuple | dict) else value


def _prefixed(prefix: str, values: dict[str, Any]) -> Row:
    return {f"{prefix}_{key}": value for key, value in values.items()}


def _identity(case: CaseResult, run: Result) -> Row:
    shown = {*_MATRIX.values(), "backends"}
    return {
        "run_id": case.run_id,
        "case_id": case.id,
        "status": case.status,
        "model_name": case.model.name,
        "runtime": case.runtime,
        "backends": ",".join(case.backends) or None,
        "device_id": case.device.id,
        "host": case.device.host,
        **{column: case.params.get(key) for column, key in _MATRIX.items()},
        "error": case.error and case.error.code,
        "error_message": case.error and case.error.message,
        "warnings": ",".join(dict.fromkeys(notice.code for notice in case.warnings)) or None,
        "model_sha256": case.model.sha256,
        "runner_sha256": case.runner.sha256,
        "device_kind": case.device.kind,
        "runner_label": run.runner_label,
        "project": run.name,
        "run_label": run.label,
        "started": run.started,
        **_prefixed("param", {k: v for k, v in case.params.items() if k not in shown}),
        **_prefixed("tags", run.tags | case.tags),
    }


def _numbers(case: CaseResult, processes: list[Process], stats: Stats, shape: Shape) -> Row:
    low, high = stats.ci_ms or (None, None)
    loads = [process.load_ms for process in processes if process.load_ms is not None]
    peaks = [process.peak_rss_bytes for process in processes if process.peak_rss_bytes]
    row = {
        "processes": len(processes),
        "count": stats.count,
        "sample_kind": next((one.sample_kind for one in processes if one.samples_ms), None),
        "throughput_fps": stats.throughput_fps,
        "latency_avg_ms": stats.mean_ms,
        "latency_med_ms": stats.median_ms,
        "latency_min_ms": stats.min_ms,
        "latency_max_ms": stats.max_ms,
        "latency_p90_ms": stats.p90_ms,
        "latency_p99_ms": stats.p99_ms,
        "latency_stdev_ms": stats.stdev_ms,
        "latency_typical_ms": stats.typical_ms,
        "latency_ci_low_ms": low,
        "latency_ci_high_ms": high,
        "load_ms": median(loads) if loads else None,
        "peak_rss_bytes": max(peaks, default=None),
        **_prefixed("effective", case.effective),
    }
    if shape.include_raw:
        for name in _RAW:
            known = [values for one in processes if (values := getattr(one, name)) is not None]
            row[name] = [value for values in known for value in values] if known else None
    return row
