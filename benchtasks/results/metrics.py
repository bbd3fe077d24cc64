"""The quantities that are measured of a case. One that wasn't measured is absent, never zero.

A new one is a line in `REGISTRY`, and a value under its name in each `Process.metrics`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.compat.parameters import holds_flags
from benchtasks.options import ON_DEVICE
from benchtasks.results import accuracy, stats, tokens
from benchtasks.results.model import (
    Better,
    CaseResult,
    DeviceInfo,
    Measurement,
    ModelInfo,
    Process,
    RunnerInfo,
    Stats,
)

_ANY_CASE = CaseResult(
    id="",
    run_id="",
    status="ok",
    model=ModelInfo(name=""),
    runner=RunnerInfo(),
    device=DeviceInfo(id=""),
)


class Metric(Struct, frozen=True):
    name: str
    unit: str
    better: Better
    # Without this, its value is the median of what the processes carry under its name.
    work_out: Callable[[CaseResult], float | None] | None = None
    exact: bool = False  # it is the case's own, and no process would find it different
    leading: bool = False  # like latency it has an interval, and a comparison awaits its verdict

    def value(self, case: CaseResult) -> float | None:
        if self.work_out:
            return self.work_out(case)
        return _median(process.metrics.get(self.name) for process in case.processes)

    def in_process(self, process: Process) -> float | None:
        """Its value in one process. An exact metric has none."""
        return None if self.exact else self.value(of_process(_ANY_CASE, process))

    def logarithms(self, processes: Sequence[Process]) -> list[float] | None:
        return stats.logarithms(map(self.in_process, processes))


class Headline(Struct, frozen=True):
    """The one latency that stands for a case."""

    ms: float
    ci: tuple[float, float] | None
    statistic: Literal["median", "mean"]  # with an interval, of the typical process


def of(case: CaseResult) -> dict[str, Measurement]:
    """A case's metrics: none unless it is ok. Those that it holds already stay as they are."""
    if case.status != "ok":
        return {}
    found = {}
    for name, metric in REGISTRY.items():
        if name in case.metrics:
            found[name] = case.metrics[name]
        elif (value := metric.value(case)) is not None and math.isfinite(value):
            ci = _interval(metric, value, case)
            found[name] = Measurement(value, metric.unit, metric.better, ci)
    return found | case.metrics


def _interval(metric: Metric, value: float, case: CaseResult) -> tuple[float, float] | None:
    if metric is LATENCY:
        return top.ci if (top := headline(case)) else None
    if not (metric.leading or metric is DECODE) or len(case.processes) < 2:
        return None
    if not (logs := metric.logarithms(case.processes)):
        return None
    spread = stats.estimate_mean(logs, any_time="margin" in case.params)
    return replace(spread, value=math.log(value)).exp_interval(stats.ALPHA)


def of_process(case: CaseResult, process: Process) -> CaseResult:
    """The case as it would be with that process alone.

    A metric from a later release has the process's own value if it carries one, else the case's.
    """
    unknown = {
        name: replace(stored, value=process.metrics.get(name, stored.value), ci=None)
        for name, stored in case.metrics.items()
        if name not in REGISTRY
    }
    return replace(case, processes=[process], stats=stats.summarise([process]), metrics=unknown)


def headline(case: CaseResult) -> Headline | None:
    """The typical process's median with its interval, or else the median, or else the mean."""
    found = case.stats
    if case.status != "ok" or found is None:
        return None
    if not case.processes and (stored := case.metrics.get("latency")):  # from a history
        is_mean = "prefill" in case.metrics or (found.median_ms is None and not stored.ci)
        return Headline(stored.value, stored.ci, "mean" if is_mean else "median")
    if tokens.generations(case) and found.mean_ms and found.typical_ms:
        # The inverse of its rate, so over all its time and not that of the typical process.
        low, high = (end * found.mean_ms / found.typical_ms for end in found.ci_ms or (0, 0))
        return Headline(found.mean_ms, (low, high) if found.ci_ms else None, "mean")
    if found.typical_ms is not None and found.ci_ms is not None:
        medians = all(map(stats.has_median, case.processes))
        return Headline(found.typical_ms, found.ci_ms, "median" if medians else "mean")
    if found.median_ms is not None:
        return Headline(found.median_ms, None, "median")
    return None if found.mean_ms is None else Headline(found.mean_ms, None, "mean")


def are_means(case: CaseResult) -> bool:
    """Whether each of its samples averages many calls, which hides the first and the slowest."""
    return any(process.sample_kind == "mean" for process in case.processes)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return stats.median(known) if known else None


def _latency(case: CaseResult) -> float | None:
    return found.ms if (found := headline(case)) else None


def _of_calls(case: CaseResult) -> Stats:
    return Stats() if are_means(case) or not case.stats else case.stats


def _load(case: CaseResult) -> float | None:
    return _median(process.load_ms for process in case.processes)


def _first_run(case: CaseResult) -> float | None:
    """The first inference. It is the first sample only if it is known that none came before."""
    if generations := tokens.generations(case):
        return _median(one.cold_ms for one in generations)
    starts = (p.samples_ms if p.warmup_ms == [] else p.warmup_ms for p in case.processes)
    return None if are_means(case) else _median(times[0] for times in starts if times)


def _cold_start(case: CaseResult) -> float | None:
    load, first_run = _load(case), _first_run(case)
    return None if load is None or first_run is None else load + first_run


def _cpu_time(case: CaseResult) -> float | None:
    usages = (process.usage for process in case.processes)
    return _median(one.cpu_ms / one.inferences for one in usages if one and one.inferences)


def _memory(case: CaseResult) -> int | None:
    return max((p.peak_rss_bytes for p in case.processes if p.peak_rss_bytes), default=None)


def _size(case: CaseResult) -> int | None:
    if (case.model.path or "").startswith(ON_DEVICE):  # its weights may lie unseen beside it
        return None
    weights = [f for f in case.files.get("data", ()) if not holds_flags(f.name, case.params)]
    sizes = [file.bytes for file in (case.model, *weights)]
    return None if None in sizes else sum(filter(None, sizes))


def _missed(case: CaseResult) -> float | None:
    paced = [p.sustained for p in case.processes if p.sustained]
    due = sum(run.due or 0 for run in paced)
    return sum(run.missed or 0 for run in paced) / due if due else None


def _accuracy(name: str, unit: str, better: Better) -> Metric:
    def worst(case: CaseResult) -> float | None:
        return getattr(accuracy.worst(case.accuracy), name, None)

    return Metric(name, unit, better, worst, exact=True)


LATENCY = Metric("latency", "ms", "lower", _latency)
DECODE = Metric("decode", "tokens/s", "higher", tokens.decode)  # the latency, as a rate
REGISTRY = {
    metric.name: metric
    for metric in (
        LATENCY,
        Metric("p90", "ms", "lower", lambda case: _of_calls(case).p90_ms),
        Metric("p99", "ms", "lower", lambda case: _of_calls(case).p99_ms),
        Metric("max", "ms", "lower", lambda case: _of_calls(case).max_ms),
        Metric("load", "ms", "lower", _load),
        Metric("first_run", "ms", "lower", _first_run),
        Metric("cold_start", "ms", "lower", _cold_start),
        Metric("cpu_time", "ms", "lower", _cpu_time),
        Metric("throughput", "1/s", "higher", lambda case: (case.stats or Stats()).throughput_fps),
        Metric("memory", "bytes", "lower", _memory),
        Metric("size", "bytes", "lower", _size, exact=True),
        _accuracy("cosine", "1", "higher"),
        _accuracy("snr", "dB", "higher"),
        _accuracy("max_error", "1", "lower"),
        Metric("missed", "share", "lower", _missed),
        Metric("prefill", "tokens/s", "higher", tokens.prefill, leading=True),
        DECODE,
        Metric("first_token", "ms", "lower", tokens.first_token),
    )
}
LEADING = [name for name, metric in REGISTRY.items() if metric.leading]
