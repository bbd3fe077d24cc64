"""The lasting steps in a history, and whether its newest runs are worse than those before.

One run is one observation, because nights differ by more than the processes of one night do.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.results import changepoints, metrics, naming, series, stats
from benchtasks.results.changepoints import Level, Levels
from benchtasks.results.changes import Gated
from benchtasks.results.metrics import Metric
from benchtasks.results.model import Result, Shift
from benchtasks.results.rows import Row
from benchtasks.results.rows import of as rows_of
from benchtasks.results.series import Series

FEWEST_EARLIER_RUNS = 3

_THRESHOLD = 0.03
_LEAST_COSINE = 0.0001  # in place of the threshold: a cosine is all but 1 whatever happens
_NO_THRESHOLD = 1e-6
# A report judges the last run on these too. They have no noise, so they cost no false alarm.
_ALSO_REPORTED: Gated = {"size": None, "cosine": None}


class Found(Struct, frozen=True):
    """A shift, with the rows on either side of it."""

    shift: Shift
    before: Row
    after: Row


class _Track(Struct, frozen=True):
    """One metric of one case over time."""

    label: str
    metric: Metric
    rows: list[Row]
    values: list[float]  # logarithms, unless some measurement is zero or below
    are_logs: bool
    least: float  # the smallest change in those that matters


def lasting(every: Sequence[Series], threshold: float, gated: Gated) -> list[Found]:
    """Every step, the newest first. A history without any shows one at most 5% of the time.

    Half of that chance goes to latency, which matters most, and the other metrics share the rest.
    """
    named = [name for name, metric in metrics.REGISTRY.items() if metric is not metrics.DECODE]
    tracks = list(_tracks(every, named, threshold, gated))
    latencies = sum(track.metric is metrics.LATENCY for track in tracks)
    found = []
    for track in tracks:
        interrupts.check()
        peers = latencies if track.metric is metrics.LATENCY else len(tracks) - latencies
        levels = changepoints.find(track.values, track.least, stats.ALPHA / 2 / peers)
        found += [_shift(track, levels, *sides) for sides in pairwise(levels.levels)]
    return sorted(found, key=lambda one: str(one.after["started"]), reverse=True)


def of_result(result: Result) -> tuple[list[Shift], list[Shift]]:
    """A merged result's lasting steps, and where a case's last run is worse than those before."""
    table = sorted(rows_of(result), key=lambda row: naming.instant(row["started"]) or 0)
    every = series.of(table)
    last, _, _ = of_newest(every, {one[-1]["run_id"] for one in every}, _THRESHOLD, _ALSO_REPORTED)
    return [one.shift for one in lasting(every, _THRESHOLD, {})], [one.shift for one in last]


def of_newest(
    every: Sequence[Series], run_ids: Collection[str], threshold: float, gated: Gated
) -> tuple[list[Found], int, int]:
    """Set these runs against the level before them, on latency and the leading and gated metrics.

    Returns what is worse, how many figures were judged, and how many had too short a past for it.
    """
    current = [one for one in every if one[-1]["run_id"] in run_ids]
    names = list(dict.fromkeys([metrics.LATENCY.name, *metrics.LEADING, *gated]))
    tracks = list(_tracks(every, names, threshold, gated, among=current))
    tracks = [track for track in tracks if track.rows[-1]["run_id"] in run_ids]
    judged = [track for track in tracks if len(track.values) > FEWEST_EARLIER_RUNS]
    noisy = sum(not track.metric.exact for track in judged)  # the others raise no false alarm
    worse = []
    for track in judged:
        alpha, last = stats.ALPHA / max(noisy, 1), len(track.values) - 1
        levels = changepoints.find(track.values[:-1], track.least, alpha)
        sides = levels.levels[-1], Level(last, last, 1, track.values[-1])
        step, one = levels.step(*sides), _shift(track, levels, *sides)
        if one.shift.verdict == "worse" and abs(step.value) > track.least and step.p_value < alpha:
            worse.append(one)
    return worse, len(judged), len(tracks) - len(judged)


def _tracks(
    every: Sequence[Series],
    names: Sequence[str],
    threshold: float,
    gated: Gated,
    among: Sequence[Series] | None = None,
) -> Iterator[_Track]:
    wanted = set(map(id, every if among is None else among))
    for label, own in zip(series.labels(every), every, strict=True):
        for name in names if id(own) in wanted else ():
            rows = [row for row in own if _is_number(row.get(name))]
            if not rows:
                continue
            share = _LEAST_COSINE if name == "cosine" else threshold
            share = max(share if (given := gated.get(name)) is None else given, _NO_THRESHOLD)
            values = [row[name] for row in rows]
            if are_logs := min(values) > 0:
                values, least = list(map(math.log, values)), math.log1p(share)
            else:
                least = share * (max(map(abs, values)) or 1)
            yield _Track(label, metrics.REGISTRY[name], rows, values, are_logs, least)


def _is_number(cell: object) -> bool:
    return isinstance(cell, float | int) and abs(cell) < 1e100


def _shift(track: _Track, levels: Levels, old: Level, new: Level) -> Found:
    step, metric = levels.step(old, new), track.metric
    before, after = track.rows[old.last], track.rows[new.first]
    has_ratio = track.are_logs and metric.unit != "dB"
    shift = Shift(
        case=str(after["case_id"]),
        label=track.label,
        metric=metric.name,
        verdict="worse" if (step.value > 0) == (metric.better == "lower") else "better",
        before_run=str(before["run_id"]),
        after_run=str(after["run_id"]),
        before=stats.exp(old.mean) if track.are_logs else old.mean,
        after=stats.exp(new.mean) if track.are_logs else new.mean,
        unit=metric.unit,
        ratio=stats.exp(step.value) if has_ratio else None,
        ci=step.exp_interval(stats.ALPHA) if has_ratio and not metric.exact else None,
        runs=(old.count, new.count),
        differences=series.differences(before, after),
    )
    return Found(shift, before, after)
