"""From processes to statistics.

Iterations of one process share its memory layout, its cores and its moment, so they say little
about the next process. Hence every interval counts one process as one observation.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.results import distributions
from benchtasks.results.model import Process, Stats

ALPHA = 0.05


class Estimate(Struct, frozen=True):
    """A quantity whose error follows Student's t."""

    value: float
    error: float
    df: float
    any_time: bool = False  # the number of observations depended on what they showed

    @property
    def p_value(self) -> float:
        if self.error == 0:
            return float(self.value == 0)
        chance = distributions.any_time_p_value if self.any_time else distributions.p_value
        return chance(self.value / self.error, self.df)

    def exp_interval(self, alpha: float) -> tuple[float, float]:
        """The interval of an estimated logarithm, on the plain scale."""
        half = distributions.critical(alpha, self.df, self.any_time) * self.error
        return exp(self.value - half), exp(self.value + half)


def exp(value: float) -> float:
    """The exponential, kept finite: two processes can give an astronomically wide interval."""
    return math.exp(min(value, 700.0))


def mean(values: Sequence[float]) -> float:
    # Measured from the first, so that equal values give exactly that value and no variance.
    first = values[0]
    return first + math.fsum(value - first for value in values) / len(values)


def variance(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Linear interpolation between sorted values, as NumPy does by default."""
    index, fraction = divmod((len(ordered) - 1) * percent / 100, 1)
    below = ordered[int(index)]
    return below + (ordered[int(index) + 1] - below) * fraction if fraction else below


def median(values: Iterable[float]) -> float:
    return percentile(sorted(values), 50)


def estimate_mean(values: Sequence[float], any_time: bool = False) -> Estimate:
    error = math.sqrt(variance(values) / len(values))
    return Estimate(mean(values), error, len(values) - 1, any_time)


def margin(logarithm: Estimate) -> float:
    """How far the further end of the 95% interval lies from the estimate, as a fraction of it."""
    return logarithm.exp_interval(ALPHA)[1] / exp(logarithm.value) - 1


def estimate_change(
    before: Sequence[float], after: Sequence[float], paired: bool, any_time: bool
) -> Estimate:
    """The mean of `after` less that of `before`: pair by pair, or else by Welch's method."""
    if paired:
        return estimate_mean([new - old for old, new in zip(before, after, strict=True)], any_time)
    a, b = variance(before) / len(before), variance(after) / len(after)
    share = a / (a + b) if a + b else 0.5
    df = 1 / (share**2 / (len(before) - 1) + (1 - share) ** 2 / (len(after) - 1))
    return Estimate(mean(after) - mean(before), math.sqrt(a + b), df)


def estimate_slope(values: Sequence[float]) -> Estimate:
    """The change from one value to the next, by least squares."""
    count, centre = len(values), mean(values)
    points = [(index - (count - 1) / 2, value - centre) for index, value in enumerate(values)]
    span = math.fsum(x * x for x, _ in points)
    slope = math.fsum(x * y for x, y in points) / span
    residue = math.fsum((y - slope * x) ** 2 for x, y in points)
    return Estimate(slope, math.sqrt(residue / (count - 2) / span), count - 2)


def has_median(process: Process) -> bool:
    return bool(process.samples_ms) or (process.reported or Stats()).median_ms is not None


def log_centres(processes: Sequence[Process]) -> list[float] | None:
    """The logarithm of each process's median, or of each one's mean if some have no median.

    A language model's is always its mean, which its tokens a second follow from. None unless
    every process has one above zero.
    """
    medians = all(map(has_median, processes))
    centres = []
    for process in processes:
        if process.generation:
            centres.append(process.generation.latency_ms)
        elif process.samples_ms:
            centres.append((median if medians else mean)(process.samples_ms))
        else:
            reported = process.reported or Stats()
            centres.append((reported.median_ms if medians else reported.mean_ms) or 0)
    return logarithms(centres)


def logarithms(values: Iterable[float | None]) -> list[float] | None:
    """The values' logarithms, or None unless every one is known, finite and above zero."""
    logs = [math.log(value) if value and 0 < value < math.inf else None for value in values]
    return None if None in logs else all_known(logs)


def summarise(processes: Sequence[Process], any_time: bool = False) -> Stats:
    """A case's statistics. With `any_time`, its interval may be what ended the measuring."""
    if not processes:
        return Stats()
    if any(process.sustained and process.sustained.histogram for process in processes):
        stats = _of_histograms(processes)
    elif all(process.samples_ms for process in processes):
        stats = _of_samples([ms for process in processes for ms in process.samples_ms or ()])
    else:
        stats = _pooled([_aggregates(process) for process in processes])
    if any(process.generation for process in processes):  # of means, they would pass for a token's
        stats = replace(stats, min_ms=None, max_ms=None, p90_ms=None, p99_ms=None)
    rates = all_known(p.throughput_fps or (p.reported or Stats()).throughput_fps for p in processes)
    logs = log_centres(processes)
    typical = estimate_mean(logs, any_time) if logs and len(logs) > 1 else None
    return replace(
        stats,
        # Each process did the same work, so it is their times that average.
        throughput_fps=1 / mean([1 / rate for rate in rates]) if rates and all(rates) else None,
        typical_ms=exp(mean(logs)) if logs else None,
        ci_ms=typical.exp_interval(ALPHA) if typical else None,
    )


def _of_samples(samples: Sequence[float]) -> Stats:
    ordered = sorted(samples)
    return Stats(
        count=len(ordered),
        mean_ms=mean(ordered),
        median_ms=percentile(ordered, 50),
        min_ms=ordered[0],
        max_ms=ordered[-1],
        p90_ms=percentile(ordered, 90),
        p99_ms=percentile(ordered, 99),
        stdev_ms=math.sqrt(variance(ordered)) if len(ordered) > 1 else None,
    )


def _of_histograms(processes: Sequence[Process]) -> Stats:
    """The statistics of every inference, where some processes kept only a part of their samples."""
    counts: Counter[float] = Counter()
    for process in processes:
        binned = dict(process.sustained.histogram) if process.sustained else None
        counts.update(binned or process.samples_ms or ())
    exact = _pooled([process.reported or _aggregates(process) for process in processes])
    values = sorted(counts)
    reached = list(accumulate(counts[value] for value in values))

    def at(percent: float) -> float:
        value = values[bisect_left(reached, reached[-1] * percent / 100)]
        return min(max(value, exact.min_ms or 0), exact.max_ms or value)

    return replace(exact, median_ms=at(50), p90_ms=at(90), p99_ms=at(99))


def _aggregates(process: Process) -> Stats:
    return _of_samples(process.samples_ms) if process.samples_ms else process.reported or Stats()


def _pooled(parts: Sequence[Stats]) -> Stats:
    """What follows exactly from several processes' aggregates. Percentiles don't."""
    if len(parts) == 1:
        return parts[0]
    counts = all_known(part.count or None for part in parts)
    means = all_known(part.mean_ms for part in parts)
    stdevs = all_known(part.stdev_ms for part in parts)
    centre = stdev = None
    if counts and means:
        centre = math.fsum(n * ms for n, ms in zip(counts, means, strict=True)) / sum(counts)
        if stdevs:
            squares = math.fsum(
                (n - 1) * spread**2 + n * (ms - centre) ** 2
                for n, ms, spread in zip(counts, means, stdevs, strict=True)
            )
            stdev = math.sqrt(squares / (sum(counts) - 1))
    return Stats(
        count=int(sum(counts)) or None,
        mean_ms=centre,
        min_ms=min(all_known(part.min_ms for part in parts), default=None),
        max_ms=max(all_known(part.max_ms for part in parts), default=None),
        stdev_ms=stdev,
    )


def all_known(values: Iterable[float | None]) -> list[float]:
    """All the values, or none of them if any is unknown."""
    given = list(values)
    return [] if None in given else [value for value in given if value is not None]
