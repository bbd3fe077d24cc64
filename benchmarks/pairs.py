"""Two ways to time one model, in pairs that follow each other closely.

A machine's speed changes within a second. So these use the engine, and not whole commands.
"""

from __future__ import annotations

import math
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchtasks.engine import Engine
from benchtasks.engine.schedules import Round
from benchtasks.request import arguments
from benchtasks.request.compose import compose
from benchtasks.results import stats
from benchtasks.results.model import Process

Measure = Callable[[int], Process]

_order = random.Random(0)


@contextmanager
def measuring(*words: object, comparing: bool = False) -> Iterator[Measure]:
    """Gives a function that runs a round of the first N cases, and returns the first's process."""
    given = arguments.parse([*map(str, words), "--device=local"], Path.cwd())
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(compose(given, Path.cwd(), {}), Path(folder)) as engine,
    ):
        plan = engine.plan(comparing=comparing)
        for build in plan.builds:
            engine.configure(build)
            engine.build(build)
        variants = tuple(map(engine.prepare, plan.cases))
        with engine.lease(plan.devices, "the speed benchmark") as held:
            held.push(variants)

            def measure(count: int) -> Process:
                others = len(variants) - count
                due = Round(variants[:count], _order.randrange(1000), None, comparing, others)
                return held.measure(due)[variants[0]]

            measure(len(variants))  # sizes them
            yield measure


def log_ratios(ours: Callable[[], float], other: Callable[[], float], count: int) -> list[float]:
    """Of so many pairs, each in a random order."""
    pairs = ({side: side() for side in _order.sample([ours, other], 2)} for _ in range(count))
    return [math.log(took[ours] / took[other]) for took in pairs]


def change(logs: Sequence[float]) -> tuple[float, bool, str]:
    """The mean change, whether its 95% interval includes none, and both in words."""
    estimate = stats.estimate_mean(logs)
    low, high = (end - 1 for end in estimate.exp_interval(stats.ALPHA))
    mean = math.expm1(estimate.value)
    words = f"{mean:+.1%} (95% interval {low:+.1%} to {high:+.1%}, {len(logs)} pairs)"
    return mean, low <= 0 <= high, words
