"""How many iterations a compared process runs, and in how many turns. Pure arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

from benchtasks.results import stats
from benchtasks.results.model import Process

_PROCESS_MS = 24.0  # of timed iterations, unless loading and warming up take longer
_LONGEST_PROCESS_MS = 1000.0
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 6, 500
_FEWEST_GENERATIONS = 2  # in a process or a pilot, as each is many calls
_TURN_MS, _LONG_TURN = 8.0, 60  # or so many iterations, however short they are
_LEAD_IN_MS, _MOST_LEAD_IN = 1.0, 100
_NEEDS_NO_LEAD_IN_MS = 250.0  # beside this, refilling the caches takes no time

_FIRST_PILOT_MS, _SHORTEST_PILOT_MS = 120.0, 25.0
_FEWEST_IN_PILOT, _MOST_IN_PILOT = 4, 20_000
_LONG_PILOT = 1000  # iterations that are enough, however short
_STILL_FALLING, _SETTLED = 1.10, 1.05
_WINDOW = 5


class Size(Struct, frozen=True):
    """One variant's processes."""

    warmup: int
    iterations: int
    latency_ms: float | None = None  # these two from its pilot
    peak_bytes: int | None = None
    no_turns: str | None = None  # why it runs as whole processes


def first_pilot(first_run_ms: float | None, generates: bool = False) -> int:
    """The iterations of a variant's first pilot: a process that only serves to size the others."""
    wanted = _FIRST_PILOT_MS / first_run_ms if first_run_ms else 0
    return _within(wanted, _FEWEST_GENERATIONS if generates else _FEWEST_IN_PILOT, _LONG_PILOT)


def next_pilot(pilot: Process, iterations: int) -> int | None:
    """The iterations of a longer pilot, if this one was too short or had not settled."""
    latency = latency_of(pilot)
    if not latency or iterations >= _MOST_IN_PILOT:
        return None
    if latency * iterations < _SHORTEST_PILOT_MS and iterations < _LONG_PILOT:
        return _within(2 * _SHORTEST_PILOT_MS / latency, _FEWEST_IN_PILOT, _LONG_PILOT)
    return None if has_settled(pilot) else min(3 * iterations, _MOST_IN_PILOT)


def latency_of(pilot: Process) -> float | None:
    """The time of one of its iterations, by the end."""
    if done := pilot.generation:
        return (done.prefill_ms + done.decode_ms) / done.count
    if samples := pilot.samples_ms:
        return stats.median(_thirds(samples)[2])
    reported = pilot.reported
    return (reported.median_ms or reported.mean_ms) if reported else None


def has_settled(pilot: Process) -> bool:
    """Whether its latency had stopped falling."""
    if len(pilot.samples_ms or ()) < 3:
        return True
    first, middle, last = map(stats.median, _thirds(pilot.samples_ms or ()))
    return not first > middle > _STILL_FALLING * last


def warmup(pilot: Process) -> int:
    """Enough iterations to reach the latency that the pilot ended with."""
    if len(samples := pilot.samples_ms or ()) < 3:
        return 1
    end = sorted(_thirds(samples)[2])
    bar = max(_SETTLED * stats.percentile(end, 50), stats.percentile(end, 75))
    window = min(_WINDOW, len(end))
    settled = (
        at
        for at in range(len(samples))
        if samples[at] <= bar and stats.median(samples[at : at + window]) <= bar
    )
    return max(1, math.ceil(1.25 * next(settled, len(samples))))


def iterations(pilot: Process, warmup: int, otherwise: int) -> int:
    """Enough iterations that starting a process isn't most of its cost."""
    if not (latency := latency_of(pilot)):
        return otherwise
    starting = (pilot.load_ms or 0) + warmup * latency
    wanted = min(max(_PROCESS_MS, starting), _LONGEST_PROCESS_MS) / latency
    fewest = _FEWEST_GENERATIONS if pilot.generation else _FEWEST_ITERATIONS
    return _within(wanted, fewest, _MOST_ITERATIONS)


def turns(sizes: Sequence[Size]) -> int:
    """The number of turns that each of a round's processes gets. None is too short for any."""
    return max(1, round(min(size.iterations / _shortest_turn(size) for size in sizes)))


def _shortest_turn(size: Size) -> float:
    """In iterations."""
    return max(2, min(_TURN_MS / size.latency_ms, _LONG_TURN)) if size.latency_ms else math.inf


def lead_in(size: Size) -> int:
    """The untimed iterations that start a turn, and win the caches and the threads back."""
    if not size.latency_ms or size.latency_ms >= _NEEDS_NO_LEAD_IN_MS:
        return 0
    return _within(_LEAD_IN_MS / size.latency_ms, 1, _MOST_LEAD_IN)


def _thirds(samples: Sequence[float]) -> list[Sequence[float]]:
    edges = [len(samples) * part // 3 for part in range(4)]
    return [samples[edges[part] : edges[part + 1]] for part in range(3)]


def _within(wanted: float, least: int, most: int) -> int:
    return max(least, math.ceil(min(wanted, most)))
