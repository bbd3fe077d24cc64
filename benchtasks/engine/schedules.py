"""What to measure next. A schedule is pure: measurements go in, and rounds come out."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from benchtasks.results.model import Process

T = TypeVar("T")  # whatever stands for a variant
Orders = Mapping[tuple[T, ...], Sequence[tuple[T, ...]]]  # for each group, its order in each round


class Round(Struct, Generic[T], frozen=True):
    """One process of each member, back to back. They are kept or discarded together."""

    members: tuple[T, ...]
    index: int
    total: int | None  # None if that depends on what they show
    interleaved: bool  # its processes are to be compared with each other
    sitting_out: int = 0  # how many more of the group could be compared with one that is left
    seconds_left: float | None = None  # of an open-ended schedule's time
    confirms: bool = False  # it follows a race, to confirm the winner


class Conclusion(Struct, Generic[T], frozen=True):
    """These members have been measured enough."""

    members: tuple[T, ...]


class Schedule(Protocol[T]):
    def next(self) -> Round[T] | Conclusion[T] | None:
        """What is due, or None at the end."""

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        """Take the last round's processes. A member without one has failed.

        A round with `seconds_left` can come to None: it was discarded, and there was no time to
        measure it again.
        """


class Fixed(Generic[T]):
    """A fixed number of rounds. The groups take turns, so that drift falls on all alike.

    `taken` names the members to measure, each with the processes that it has already. With
    `orders`, a group's members are interleaved in those orders, for as long as two are left.
    """

    def __init__(
        self,
        groups: Sequence[tuple[T, ...]],
        rounds: int,
        taken: Mapping[T, int],
        orders: Orders[T] | None = None,
    ) -> None:
        self._taken = dict(taken)
        self._due: tuple[T, ...] = ()
        self._steps = self._walk(groups, rounds, orders)

    def next(self) -> Round[T] | Conclusion[T] | None:
        return next(self._steps, None)

    def observe(self, measured: Mapping[T, Process] | None) -> None:
        for member in self._due:
            if measured and member in measured:
                self._taken[member] += 1
            else:
                del self._taken[member]

    def _walk(
        self, groups: Sequence[tuple[T, ...]], rounds: int, orders: Orders[T] | None
    ) -> Iterator[Round[T] | Conclusion[T]]:
        fewest = 2 if orders else 1
        for index in range(rounds):
            for group in groups:
                if sum(member in self._taken for member in group) < fewest:
                    continue
                order = orders[group][index] if orders else group
                self._due = tuple(one for one in order if self._taken.get(one) == index)
                if self._due:
                    yield Round(self._due, index, rounds, interleaved=bool(orders))
                left = tuple(member for member in group if member in self._taken)
                if index == rounds - 1 and len(left) >= fewest:
                    yield Conclusion(left)


def random_orders(groups: Sequence[tuple[T, ...]], rounds: int, seed: int) -> Orders[T]:
    """Shuffle each group anew for each round."""
    draw = random.Random(seed).random
    return {group: [shuffled(group, draw) for _ in range(rounds)] for group in groups}


def shuffled(members: Sequence[T], draw: Callable[[], float]) -> tuple[T, ...]:
    """The members in a random order. Unlike `random.shuffle`, it is the same in every Python."""
    left = list(members)
    picked = [left.pop(-1 - int(draw() * len(left))) for _ in members[1:]]
    return (*picked, *left)
