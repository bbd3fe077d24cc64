"""Where a series of measurements steps to another level and stays there. It imports NumPy.

The method is binary segmentation (Scott and Knott, 1974), which here also looks through short
windows so that a step and its reversal don't hide each other. Each step must then pass a t-test
against the spread around the levels, with Bonferroni's correction for where it could have been.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchtasks.results import stats

_AT_AN_END, _BETWEEN_STEPS = 2, 3  # the fewest values that make a level
_WINDOWS = (4, 16, 10**9)
# Each place is tried between several neighbours. In simulation that is worth up to 1.6 tests.
_TESTS_PER_PLACE = 2
_SPIKE = 5.0  # standard deviations from its neighbours' median
_DIFFERENCE_PER_STDEV = 0.954  # the median size of a difference of two normal values
_WORTH_A_TEST = 0.7  # of the distance that the test asks for

Values = NDArray[np.float64]


class Level(Struct, frozen=True):
    """A stretch of the series between two steps, less its spikes."""

    first: int  # these two are indices into the series
    last: int
    count: int
    mean: float


class Levels(Struct, frozen=True):
    levels: list[Level]
    spread: float  # of one value around its level
    df: int

    def step(self, before: Level, after: Level) -> stats.Estimate:
        error = self.spread * math.sqrt(1 / before.count + 1 / after.count)
        return stats.Estimate(after.mean - before.mean, error, self.df)


def find(series: Sequence[float], least: float, alpha: float) -> Levels:
    """Split a series at its steps of over `least`. `alpha` bounds the chance of a false one."""
    values, floor = np.array(series, dtype=float), least / 10
    places = np.arange(len(values))
    edges = [0, len(values)]
    if len(values) >= 2 * _AT_AN_END:
        rough = max(float(np.median(np.abs(np.diff(values)))) / _DIFFERENCE_PER_STDEV, floor)
        places = places[~_spikes(values, rough)]
        values, alpha = values[places], alpha / (_TESTS_PER_PLACE * len(series))
        bar = _WORTH_A_TEST * -NormalDist().inv_cdf(alpha / 2) * rough
        edges = [0, *_candidates(values, bar), len(values)]
    while True:
        for at in range(1, len(edges) - 1):  # each to its best place between its neighbours
            start, end = edges[at - 1], edges[at + 1]
            edges[at] = start + _best_split(values[start:end], _WINDOWS[-1:])[0]
        found = _levels(values, places, edges, floor)
        if (weakest := _weakest(found, least, alpha)) is None:
            return found
        del edges[weakest]


def _spikes(values: Values, stdev: float) -> NDArray[np.bool_]:
    """Which values stand alone. Near a step it takes more, as the new level may be noisier."""
    medians = _running_median(values)
    nearby = sliding_window_view(np.pad(medians, _BETWEEN_STEPS, "edge"), 2 * _BETWEEN_STEPS + 1)
    allowed = np.maximum(_SPIKE * stdev, 2 * np.ptp(nearby, axis=1))
    return np.asarray(np.abs(values - medians) > allowed)


def _running_median(values: Values) -> Values:
    """The median of five in a row, and of three near the ends. It keeps a step sharp."""
    medians = np.empty_like(values)
    if len(values) >= 5:
        medians[2:-2] = np.sort(sliding_window_view(values, 5))[:, 2]
    medians[:2], medians[-2:] = sorted(values[:3])[1], sorted(values[-3:])[1]
    return medians


def _candidates(values: Values, bar: float) -> list[int]:
    found, waiting = [], [(0, len(values))]
    while waiting:
        start, end = waiting.pop()
        if end - start >= 2 * _AT_AN_END:
            at, distance = _best_split(values[start:end], _WINDOWS)
            if distance > bar:
                found.append(start + at)
                waiting += [(start, start + at), (start + at, end)]
    return sorted(found)


def _best_split(values: Values, windows: Sequence[int]) -> tuple[int, float]:
    """Where the means before and after differ most for their counts, and by how much."""
    sums = np.concatenate(([0.0], np.cumsum(values - values[0])))
    at = np.arange(_AT_AN_END, len(values) - _AT_AN_END + 1)
    reach = np.array(windows)[:, None]
    before, after = np.minimum(at, reach), np.minimum(len(values) - at, reach)
    change = (sums[at + after] - sums[at]) / after - (sums[at] - sums[at - before]) / before
    distances = (np.abs(change) / np.sqrt(1 / before + 1 / after)).max(axis=0)
    return int(at[distances.argmax()]), float(distances.max())


def _levels(values: Values, places: NDArray[np.int_], edges: list[int], floor: float) -> Levels:
    levels, squares = [], 0.0
    for start, end in pairwise(edges):
        mean = float(values[start:end].mean())
        squares += float(((values[start:end] - mean) ** 2).sum())
        levels.append(Level(int(places[start]), int(places[end - 1]), end - start, mean))
    df = max(len(values) - len(levels), 1)
    return Levels(levels, max(math.sqrt(squares / df), floor), df)


def _weakest(found: Levels, least: float, alpha: float) -> int | None:
    """The number, from 1, of the least clear step among those that don't hold, if any doesn't."""
    ends, failing = (found.levels[0], found.levels[-1]), []
    for number, sides in enumerate(pairwise(found.levels), 1):
        step = found.step(*sides)
        is_brief = any(one.count < _BETWEEN_STEPS and one not in ends for one in sides)
        if is_brief or abs(step.value) <= least or step.p_value > alpha:
            failing.append((abs(step.value) / step.error, number))
    return min(failing)[1] if failing else None
