"""Our harness's runs for a time or at a rate. cmake/harness/sustained.h is the other side."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from benchtasks.results import stats
from benchtasks.results.model import Process, Stats, Stretch, Sustained
from benchtasks.runtimes.base import Job

_Whole = Annotated[int, Meta(ge=0, lt=2**63 - 1)]
_Positive = Annotated[int, Meta(gt=0, lt=2**63 - 1)]
_ENDS_SHARE = 0.1  # of the run: its first and its last stretch


class Record(Struct, frozen=True, tag_field="event", tag="sustained"):
    """What the harness counted of every inference, whether or not it kept its sample."""

    count: _Positive
    kept: _Positive
    late: _Whole
    most_late_ns: _Whole
    elapsed_ns: _Positive
    mean_ns: _Whole
    stdev_ns: _Whole
    min_ns: _Whole
    max_ns: _Whole
    stretch_ns: _Positive
    stretches: list[tuple[_Whole, _Whole, _Whole, _Whole]]  # index, count, late, max_ns
    histogram: list[tuple[_Whole, _Whole]]  # nanoseconds, count


def arguments(job: Job) -> list[str]:
    duration, rate = job.settings.duration, job.settings.rate
    words = ["--iterations", str(_due(job) or 1)]
    words += ["--duration", str(round(duration * 1e9))] if duration else []
    return words + (["--period", str(round(1e9 / rate))] if rate else [])


def complete(process: Process, record: Record, starts: list[float], job: Job) -> None:
    """Give a process the times of its samples, and what the run showed."""
    rate, due = job.settings.rate, _due(job)
    # A paced run isn't over before its last deadline, however soon its last inference ends.
    seconds = max(record.elapsed_ns / 1e9, record.count / rate if rate else 0)
    timed = list(zip(starts, process.samples_ms or (), strict=True))
    stretch_s = record.stretch_ns / 1e9
    within: dict[int, list[float]] = {}
    for start, ms in timed:
        within.setdefault(int(start / stretch_s), []).append(ms)
    process.sample_times_s = [round(start, 6) for start in starts]
    process.throughput_fps = record.count / seconds
    process.sustained = Sustained(
        seconds=seconds,
        count=record.count,
        due=due,
        missed=due and record.late + due - record.count,
        most_late_ms=due and record.most_late_ns / 1e6,
        first_ms=_median([ms for at, ms in timed if at <= _ENDS_SHARE * starts[-1]]),
        last_ms=_median([ms for at, ms in timed if at >= (1 - _ENDS_SHARE) * starts[-1]]),
        stretch_s=stretch_s,
        stretches=[
            Stretch(
                start_s=index * stretch_s,
                count=count,
                missed=late,
                median_ms=_median(within.get(index, [])),
                max_ms=slowest / 1e6,
            )
            for index, count, late, slowest in record.stretches
        ],
        histogram=[(ns / 1e6, count) for ns, count in record.histogram],
    )
    if record.kept < record.count:
        process.reported = Stats(
            count=record.count,
            mean_ms=record.mean_ns / 1e6,
            min_ms=record.min_ns / 1e6,
            max_ms=record.max_ns / 1e6,
            stdev_ms=record.stdev_ns / 1e6,
        )


def _due(job: Job) -> int | None:
    """How many inferences a paced run has to start."""
    duration, rate = job.settings.duration, job.settings.rate
    if not rate:
        return None
    return max(1, math.ceil(round(duration * rate, 6))) if duration else job.iterations


def _median(values: Sequence[float]) -> float | None:
    return stats.median(values) if values else None
