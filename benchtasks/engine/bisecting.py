"""The search for the commit that changed a metric. Like any schedule it is pure."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Generic

from benchtasks.engine.racing import FEWEST_ROUNDS, MOST_ROUNDS, Clock
from benchtasks.engine.schedules import Conclusion, Round, T, shuffled
from benchtasks.results import stats
from benchtasks.results.model import Process, Side

_ALPHA = 0.01  # for one commit, of the few that a search tries
_NEAR_AN_END = 0.25  # of the way from one end's figure to the other's
_PAST_AN_END = 0.5
_MOST_IN_VAIN: dict[Side, int] = {"between": 3, "unclear": 3, "beyond": 8}
# To be on a side, a commit must be clearly apart from these positions.
_CLEAR_OF: dict[Side, tuple[float, ...]] = {
    "good": (0.5,),
    "bad": (0.5,),
    "between": (_NEAR_AN_END / 2, 1 - _NEAR_AN_END / 2),
    "beyond": (-_NEAR_AN_END, 1 + _NEAR_AN_END),
}


class Search:
    """Which commit to try next. `parents` has each commit's, the oldest first and the bad end last.

    As in git, the suspects are what the earliest bad commit has and no good one has.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]], good: str) -> None:
        self._commits = list(parents)
        self._bits = {commit: 1 << place for place, commit in enumerate(self._commits)}
        self._has: dict[str, int] = {}  # each commit with its ancestors, as a set of bits
        self._after_good = {good}
        for commit, own in parents.items():
            if self._after_good.intersection(own):
                self._after_good.add(commit)
            self._has[commit] = self._bits[commit]
            for parent in own:
                self._has[commit] |= self._has.get(parent, 0)
        self.bad, self._goods = self._commits[-1], [good]
        self._suspects = self._has[self.bad]
        self._passed_over: dict[str, Side] = {}

    @property
    def suspects(self) -> list[str]:
        return [commit for commit in self._commits if self._suspects & self._bits[commit]]

    @property
    def good(self) -> str:
        """The latest good commit that `bad` has."""
        own = [one for one in self._goods if self._has[self.bad] & self._bits.get(one, 0)]
        return max(own, key=self._bits.__getitem__, default=self._goods[0])

    @property
    def obstacles(self) -> list[Side]:
        """What became of the suspects that were tried in vain."""
        return [side for one, side in self._passed_over.items() if self._suspects & self._bits[one]]

    def next(self) -> str | None:
        suspects = self.suspects
        untried = [one for one in suspects[:-1] if one not in self._passed_over]
        counts = Counter(self.obstacles)
        if not untried or any(counts[side] >= most for side, most in _MOST_IN_VAIN.items()):
            return None
        if not self.obstacles:
            # A branch that forked before the good end may have been slow for an older reason.
            untried = [one for one in untried if one in self._after_good] or untried
            return min(untried, key=lambda one: abs(2 * self._count(one) - len(suspects)))
        # A commit that doesn't build is seldom alone, so go to the middle of the widest gap.
        tried = (place for place, one in enumerate(suspects) if one in self._passed_over)
        start, end = max(pairwise([-1, *tried, len(suspects) - 1]), key=lambda gap: gap[1] - gap[0])
        return suspects[(start + end) // 2]

    def observe(self, commit: str, side: Side) -> None:
        if side == "bad":
            self.bad, self._suspects = commit, self._suspects & self._has[commit]
        elif side == "good":
            self._goods.append(commit)
            self._suspects &= ~self._has[commit]
        else:
            self._passed_over[commit] = side

    def _count(self, commit: str) -> int:
        return (self._has[commit] & self._suspects).bit_count()


def side_of(position: float) -> Side:
    """The side of an exact figure that lies so far from the good end's (0) to the bad end's (1)."""
    if not -_PAST_AN_END <= position <= 1 + _PAST_AN_END:
        return "beyond"  # another change is at work, which a later commit undoes
    if position <= _NEAR_AN_END:
        return "good"
    return "bad" if position >= 1 - _NEAR_AN_END else "between"


class Placing(Generic[T]):
    """Rounds of a commit with both ends, until it is clear where between them it lies.

    `members` are the good end, the commit and the bad end. `figures` gives those of a round's
    three processes on a scale where differences can be averaged, or None if one lacks it.
    """

    def __init__(
        self,
        members: tuple[T, T, T],
        figures: Callable[[Sequence[Process]], Sequence[float] | None],
        seconds: float,
        clock: Clock,
        seed: int,
    ) -> None:
        self._members, self._figures = members, figures
        self._seconds, self._clock, self._draw = seconds, clock, random.Random(seed).random
        self._deadline: float | None = None
        self._gaps: list[float] = []  # the bad end less the good one
        self._offsets: list[float] = []  # the commit less the middle of the two
        self._is_over = False
        self.rounds = 0
        self.side: Side = "unclear"
        self.position: float | None = None

    def next(self) -> Round[T] | Conclusion[T] | None:
        if self._is_over:
            return None
        self._deadline = self._deadline or self._clock() + self._seconds
        left = self._deadline - self._clock()
        has_time = left > 0 and self.rounds < MOST_ROUNDS
        if self.rounds < FEWEST_ROUNDS or (self.side == "unclear" and has_time):
            order = shuffled(self._members, self._draw)
            return Round(order, self.rounds, None, True, seconds_left=left)
        self._is_over = True
        return Conclusion(self._members)

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        if measured is None:
            return
        if len(measured) < len(self._members):
            self._is_over = True
            return
        self.rounds += 1
        if figures := self._figures([measured[member] for member in self._members]):
            good, own, bad = figures
            self._gaps.append(bad - good)
            self._offsets.append(own - (good + bad) / 2)
        if len(self._gaps) >= 2:
            self.side = self._judge()

    def _judge(self) -> Side:
        if stats.estimate_mean(self._gaps, any_time=True).p_value > _ALPHA:
            return "unclear"
        self.position = 0.5 + stats.mean(self._offsets) / stats.mean(self._gaps)
        side = side_of(self.position)
        return side if all(map(self._is_clear_of, _CLEAR_OF[side])) else "unclear"

    def _is_clear_of(self, position: float) -> bool:
        both = zip(self._offsets, self._gaps, strict=True)
        distances = [offset - (position - 0.5) * gap for offset, gap in both]
        return stats.estimate_mean(distances, any_time=True).p_value < _ALPHA
