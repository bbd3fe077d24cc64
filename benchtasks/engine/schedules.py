"""What to measure next. A schedule is pure: measurements go in, and rounds come out."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from benchtasks.results.model import Process

T = TypeVar("T")  # whatever stands for a variant
Orders = Mapping[tuple[T, ...], Sequence[tuple[T, ...]]]  # for each group, its order in each round


class Round(Struct, Generic[T], frozen=True):
    """One process of each member, back to back. They are kept or discarded together."""

    members: tuple[T, ...]
    index: int
    total: int
    interleaved: bool  # its processes are to be compared with each other


class Conclusion(Struct, Generic[T], frozen=True):
    """These members have been measured enough."""

    members: tuple[T, ...]


class Schedule(Protocol[T]):
    def next(self) -> Round[T] | Conclusion[T] | None:
        """What is due, or None at the end."""

    def observe(self, measured: Mapping[T, Process]) -> None:
        """Take the last round's processes. A member without one has failed."""


class Fixed(Generic[T]):
    """A fixed number of rounds. The groups take turns, so that drift falls on all alike.

    `taken` names the members to measure, each with the processes that it has already. With
    `orders`, a group's members are interleaved in those orders, until one of them fails.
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

    def observe(self, measured: Mapping[T, Process]) -> None:
        for member in self._due:
            if member in measured:
                self._taken[member] += 1
            else:
                del self._taken[member]

    def _walk(
        self, groups: Sequence[tuple[T, ...]], rounds: int, orders: Orders[T] | None
    ) -> Iterator[Round[T] | Conclusion[T]]:
        for index in range(rounds):
            for group in groups:
                if orders and not all(member in self._taken for member in group):
                    continue
                order = orders[group][index] if orders else group
                self._due = tuple(one for one in order if self._taken.get(one) == index)
                if self._due:
                    yield Round(self._due, index, rounds, interleaved=bool(orders))
                left = tuple(member for member in group if member in self._taken)
                if index == rounds - 1 and left and (left == group or not orders):
                    yield Conclusion(left)


def random_orders(groups: Sequence[tuple[T, ...]], rounds: int, seed: int) -> Orders[T]:
    """Shuffle each group anew for each round."""
    draw = random.Random(seed).random  # unlike `shuffle`, it gives the same in every Python

    def shuffled(group: tuple[T, ...]) -> tuple[T, ...]:
        left = list(group)
        picked = [left.pop(-1 - int(draw() * len(left))) for _ in group[1:]]
        return (*picked, *left)

    return {group: [shuffled(group) for _ in range(rounds)] for group in groups}
