"""What interleaved rounds say about every pair of some variants.

The schedules that stop a race and the ranking that reports it both read this, so they agree.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.results import stats
from benchtasks.results.model import Better, Process, Verdict

T = TypeVar("T")  # whatever stands for a variant


def level(sizes: Iterable[int]) -> float:
    """The level for one pair, so that all pairs within groups of these sizes share 5%."""
    return stats.ALPHA / max(1, sum(math.comb(size, 2) for size in sizes))


def verdict(
    log_ratio: stats.Estimate, alpha: float, threshold: float, better: Better = "lower"
) -> Verdict:
    """Judge a candidate by its log ratio to a baseline. `slower` means worse."""
    ratio, (low, high) = stats.exp(log_ratio.value), log_ratio.exp_interval(alpha)
    if low > 1 and ratio > 1 + threshold:
        return "slower" if better == "lower" else "faster"
    if high < 1 and ratio < 1 - threshold:
        return "faster" if better == "lower" else "slower"
    return "equivalent" if low >= 1 - threshold and high <= 1 + threshold else "inconclusive"


class _Moments(Struct):
    """The mean and spread of a growing series, by Welford's method."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)


class Tally(Generic[T]):
    """The log ratios of the members' latencies, each pair's over the rounds that both were in."""

    def __init__(
        self,
        earlier: Mapping[T, Sequence[Process]],
        threshold: float,
        alpha: float,
        any_time: bool,
        logarithms: Callable[[Sequence[Process]], list[float] | None] = stats.log_centres,
    ) -> None:
        """`earlier` names the members in their order, each with its processes so far.

        With other `logarithms`, it is of another quantity than latency.
        """
        self._logarithms = logarithms
        self._places = {member: place for place, member in enumerate(earlier)}
        self._threshold, self._alpha, self._any_time = threshold, alpha, any_time
        self._moments: defaultdict[tuple[T, T], _Moments] = defaultdict(_Moments)
        self._last_round = dict.fromkeys(earlier, 0)
        self.rounds = 0
        by_round: defaultdict[int, dict[T, Process]] = defaultdict(dict)
        for member, processes in earlier.items():
            for process in processes:
                by_round[process.pair or 0][member] = process
        for index in sorted(by_round):
            self.add(by_round[index])

    def add(self, measured: Mapping[T, Process]) -> None:
        """Count a round. One in which a process gave no latency tells nothing."""
        self.rounds += 1
        members = sorted(measured, key=self._places.__getitem__)
        logs = self._logarithms([measured[member] for member in members]) or []
        for (first, before), (second, after) in itertools.combinations(
            zip(members, logs, strict=False), 2
        ):
            self._moments[first, second].add(after - before)
        self._last_round |= dict.fromkeys(members, self.rounds)

    def shared(self, one: T, other: T) -> int:
        """How many rounds have told of both."""
        return self._moments[self._in_order(one, other)].count

    def log_ratio(self, one: T, other: T) -> stats.Estimate | None:
        """That of `other` over `one`, if two rounds or more have told of it."""
        first, second = self._in_order(one, other)
        so_far = self._moments[first, second]
        if so_far.count < 2:
            return None
        error = math.sqrt(so_far.squares / (so_far.count - 1) / so_far.count)
        value = so_far.mean if first == one else -so_far.mean
        return stats.Estimate(value, error, so_far.count - 1, self._any_time)

    def verdict(self, one: T, other: T) -> Verdict:
        """The verdict on `other`. The threshold is a share of whichever was given first."""
        first, second = self._in_order(one, other)
        if not (log_ratio := self.log_ratio(first, second)):
            return "inconclusive"
        better: Better = "lower" if first == one else "higher"
        return verdict(log_ratio, self._alpha, self._threshold, better)

    def is_settled(self, one: T, other: T) -> bool:
        """Whether there is a verdict that further rounds are unlikely to take back.

        The estimate of a change just under the threshold strays over it now and then. To stop at
        such a moment would fail changes that the threshold accepts.
        """
        found = self.verdict(one, other)
        log_ratio = self.log_ratio(*self._in_order(one, other))
        if found in ("inconclusive", "equivalent") or not log_ratio:
            return found == "equivalent"
        low, high = replace(log_ratio, any_time=False).exp_interval(stats.ALPHA)
        return low > 1 + self._threshold or high < 1 - self._threshold

    def leader(self, members: Sequence[T]) -> T:
        """The fastest so far of those among `members` that were measured last."""
        latest = max(self._last_round[member] for member in members)
        best, *others = (member for member in members if self._last_round[member] == latest)
        for other in others:
            if (log_ratio := self.log_ratio(best, other)) and log_ratio.value < 0:
                best = other
        return best

    def _in_order(self, one: T, other: T) -> tuple[T, T]:
        return (one, other) if self._places[one] < self._places[other] else (other, one)
