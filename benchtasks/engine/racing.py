"""Schedules that go on until there is an answer, or until the time is up.

They look after every round, which the intervals that they use allow. They are pure too: even the
time comes from a clock that they are given.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.engine.schedules import Conclusion, Round, Schedule, T, shuffled
from benchtasks.results import pairs, stats
from benchtasks.results.metrics import Metric
from benchtasks.results.model import Process

FEWEST_ROUNDS = 6
MOST_ROUNDS = 1000  # which bounds a result's size

Clock = Callable[[], float]  # in seconds


class Rule(Struct, frozen=True, kw_only=True):
    """When a race is over."""

    threshold: float  # 0.03 is 3%
    alpha: float  # for one pair of members
    seconds: float
    gated: bool = False  # each member also needs a verdict against the first
    also_gated: Sequence[tuple[Metric, float]] = ()  # and one on these, at their thresholds
    awaited: Sequence[tuple[Metric, float]] = ()  # it needs one on these even if it isn't gated


class Race(Generic[T]):
    """Rounds of the fastest member with those that are not yet known to be slower or equivalent.

    So a clear loser sits out, unless another takes the lead. `earlier` names the members, the
    baseline first, each with the processes that it has.
    """

    def __init__(
        self,
        earlier: Mapping[T, Sequence[Process]],
        rule: Rule,
        clock: Clock,
        seed: int,
        first_index: int = 0,
    ) -> None:
        self._rule, self._clock = rule, clock
        self._baseline = next(iter(earlier))
        self.members = list(earlier)  # less those that fail
        self.tally = pairs.Tally(earlier, rule.threshold, rule.alpha, any_time=True)
        self._of_gates = [
            pairs.Tally(earlier, threshold, rule.alpha, True, metric.logarithms)
            for metric, threshold in (*(rule.also_gated if rule.gated else ()), *rule.awaited)
        ]
        indices = [process.pair or 0 for own in earlier.values() for process in own]
        self.index = max(indices, default=first_index - 1) + 1  # of the next round
        self._draw = random.Random(seed).random
        self._due: tuple[T, ...] = ()
        self._deadline: float | None = None
        self._asked_at = self._round_seconds = 0.0
        self._is_over = False

    def next(self) -> Round[T] | Conclusion[T] | None:
        if self._is_over or len(self.members) < 2:
            return None
        self._asked_at = self._clock()
        if self._deadline is None:
            self._deadline = self._asked_at + self._rule.seconds
        left = self._deadline - self._asked_at
        if self.tally.rounds < FEWEST_ROUNDS:
            running = self.members
        elif self.tally.rounds < MOST_ROUNDS and self._round_seconds < left:
            running = self._undecided()
        else:
            running = []
        if not running:
            self._is_over = True
            return Conclusion(tuple(self.members))
        self._due = shuffled(running, self._draw)
        sitting_out = len(self.members) - len(running)
        return Round(self._due, self.index, None, True, sitting_out, seconds_left=left)

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        self._round_seconds = self._clock() - self._asked_at
        if measured is None:
            return
        self.members = [one for one in self.members if one in measured or one not in self._due]
        for tally in (self.tally, *self._of_gates):
            tally.add(measured)
        self.index += 1

    def _undecided(self) -> list[T]:
        """Both members of each pair that matters, and whose verdict is not settled yet."""
        references = [(self.tally, self.tally.leader(self.members))]
        if self._baseline in self.members:
            tallies = [self.tally] if self._rule.gated else []
            references += [(tally, self._baseline) for tally in (*tallies, *self._of_gates)]
        wanted: set[T] = set()
        for tally, reference in references:
            for member in self.members:
                # Where no round has told of a pair, its runners give no such figure.
                is_told = member != reference and tally.shared(reference, member) > 0
                if is_told and not tally.is_settled(reference, member):
                    wanted |= {reference, member}
        return [member for member in self.members if member in wanted]


class Tuning(Generic[T]):
    """A race, and then fresh rounds of its winner against the first member, the default.

    The race's own figure for the winner's gain is too good: luck helped it win.
    """

    def __init__(
        self,
        earlier: Mapping[T, Sequence[Process]],
        racing: Rule,
        confirming: Rule,
        clock: Clock,
        seed: int,
    ) -> None:
        self._default = next(iter(earlier))
        self._confirming, self._clock, self._seed = confirming, clock, seed
        self._fresh = {one: [p for p in own if p.confirms] for one, own in earlier.items()}
        raced = {one: [p for p in own if not p.confirms] for one, own in earlier.items()}
        if any(self._fresh.values()):  # the race was over
            racing = replace(racing, seconds=0)
        self._race = Race(raced, racing, clock, seed)
        self._duel: Race[T] | None = None
        self._is_over = False

    def next(self) -> Round[T] | Conclusion[T] | None:
        if self._is_over:
            return None
        if not self._duel:
            step = self._race.next()
            if not isinstance(step, Conclusion) or not (duel := self._confirmation()):
                return step
            self._duel = duel
        others = [one for one in self._race.members if one not in self._duellists]
        if isinstance(step := self._duel.next(), Round):
            return replace(step, confirms=True, sitting_out=len(others))
        self._is_over = True
        left = (*self._duel.members, *others)
        return Conclusion(left) if len(left) > 1 else None

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        (self._duel or self._race).observe(measured)

    def _confirmation(self) -> Race[T] | None:
        race = self._race
        self._duellists = default, winner = self._default, race.tally.leader(race.members)
        if default == winner or default not in race.members:
            return None
        if race.tally.verdict(default, winner) == "equivalent":
            return None
        earlier = {member: self._fresh[member] for member in self._duellists}
        return Race(earlier, self._confirming, self._clock, self._seed + 1, race.index)


class UntilPrecise(Generic[T]):
    """Processes of each member in turn, until its interval is within `margin` of its estimate.

    Each gets at least `fewest`, and then at most `seconds` of its own.
    """

    def __init__(
        self,
        earlier: Mapping[T, Sequence[Process]],
        margin: float,
        fewest: int,
        seconds: float,
        clock: Clock,
    ) -> None:
        self._margin, self._fewest, self._clock = margin, max(fewest, FEWEST_ROUNDS), clock
        self._logs = {member: stats.log_centres(own) for member, own in earlier.items()}
        self._counts = {member: len(own) for member, own in earlier.items()}
        self._left = dict.fromkeys(earlier, seconds)
        self._last_seconds = dict.fromkeys(earlier, 0.0)
        self._queue = deque(earlier)
        self._asked_at = 0.0

    def next(self) -> Round[T] | Conclusion[T] | None:
        if not self._queue:
            return None
        member, self._asked_at = self._queue[0], self._clock()
        if self._has_enough(member):
            return Conclusion((self._queue.popleft(),))
        return Round((member,), self._counts[member], None, False, seconds_left=self._left[member])

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        member = self._queue.popleft()
        self._last_seconds[member] = self._clock() - self._asked_at
        self._left[member] -= self._last_seconds[member]
        if measured:
            so_far, new = self._logs[member], stats.log_centres([measured[member]])
            self._logs[member] = None if so_far is None or new is None else so_far + new
            self._counts[member] += 1
        if measured or measured is None:
            self._queue.append(member)

    def _has_enough(self, member: T) -> bool:
        count, logs = self._counts[member], self._logs[member]
        if count < self._fewest:
            return False
        if not logs or count >= MOST_ROUNDS or self._left[member] <= self._last_seconds[member]:
            return True
        return stats.margin(stats.estimate_mean(logs, any_time=True)) <= self._margin


class InSequence(Generic[T]):
    """One schedule after another."""

    def __init__(self, schedules: Iterable[Schedule[T]]) -> None:
        self._left = deque(schedules)

    def next(self) -> Round[T] | Conclusion[T] | None:
        while self._left:
            if step := self._left[0].next():
                return step
            self._left.popleft()
        return None

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        self._left[0].observe(measured)
