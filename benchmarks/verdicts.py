"""How often, and how soon, `compare` reaches the right verdict on real models."""

from __future__ import annotations

import itertools
import math
import multiprocessing
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from benchmarks import bench, pairs
from benchmarks.bench import ROOT, Row

WORK, PLUS_5, PLUS_30 = (ROOT / f"examples/work{more}.pte" for more in ("", "_plus5", "_plus30"))
LOCAL = ("--device", "local")
TRIALS = 10
_PAIRS_PER_ROUND = 20  # one pair varies by some 20%, so a bound of 3% takes hundreds


def right_and_soon() -> Iterator[Row]:
    with bench.rig() as rig:
        devices = {"local": LOCAL, "adb": bench.devices(rig.serials)}
        for (name, device), is_busy in itertools.product(devices.items(), (False, True)):
            bench.result(WORK, PLUS_5, PLUS_30, *device)  # builds and pushes
            with _neighbour() if is_busy else nullcontext():
                yield from _three_models(f"{name}, {'busy' if is_busy else 'idle'}", device)


def _three_models(where: str, device: Sequence[str]) -> Iterator[Row]:
    def row(measure: str, model: object, right: str, fewest: int, limit: float | None) -> Row:
        trials = [_compared(WORK, model, *device) for _ in range(TRIALS)]
        verdicts = Counter(comparison["verdict"] for comparison, _ in trials)
        seconds = statistics.median(took for _, took in trials)
        found = ", ".join(f"{count} `{verdict}`" for verdict, count in verdicts.most_common())
        target = f"{fewest} `{right}`" + (f" in {limit:g} s" if limit else "")
        met = verdicts[right] >= fewest and seconds <= (limit or math.inf)
        return Row(f"{measure}: {where}", f"{found} in {seconds:.1f} s", target, met)

    yield row("5% more work", PLUS_5, "slower", 9, 15)
    yield row("The same model", WORK, "equivalent", 8, None)
    yield row("30% more work", PLUS_30, "slower", 10, 3)


def smallest_change() -> Iterator[Row]:
    """A threshold of 0 can't be met, so these use their whole minute."""
    found = [_compared(WORK, WORK, *LOCAL, "--threshold=0")[0] for _ in range(3)]
    smallest = statistics.median(comparison["detectable"] for comparison in found)
    count = statistics.median(comparison["pairs"] for comparison in found)
    measure = "The smallest change that a minute would find"
    yield Row(measure, f"{smallest:.1%}, from {count} pairs", "1%", smallest <= 0.01)


def cost_of_turns(rounds: int) -> Iterator[Row]:
    """A small model's latency while it takes turns with a slow one, over its latency alone."""
    tiny, slow = ROOT / "examples/conv.pte", ROOT / "examples/conv_portable.pte"
    sides = ((WORK, PLUS_30), (WORK, slow), (tiny, WORK))
    for threads, (model, other) in itertools.product((1, 2), sides):
        logs = []
        for _ in range(rounds):  # each is sized afresh
            with pairs.measuring(model, other, f"--num-threads={threads}", comparing=True) as run:
                in_turns, alone = partial(_median, run, 2), partial(_median, run, 1)
                logs += pairs.log_ratios(in_turns, alone, _PAIRS_PER_ROUND)
        change, _, found = pairs.change(logs)
        measure = f"`{model.name}` in turns with `{other.name}` against alone, threads={threads}"
        yield Row(measure, found, "within 3%", abs(change) <= 0.03)


def _median(run: pairs.Measure, members: int) -> float:
    process = run(members)
    assert bool(process.turns) == (members > 1), process.no_turns
    return statistics.median(process.samples_ms)


def _compared(*arguments: object) -> tuple[Any, float]:
    """The comparison, and the seconds that the whole command took."""
    started = time.perf_counter()
    result = bench.result(*arguments, session="compare")
    return result["comparisons"][0], time.perf_counter() - started


@contextmanager
def _neighbour() -> Iterator[None]:
    process = multiprocessing.Process(target=_come_and_go, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _come_and_go() -> None:
    """Keep a core busy half of the time, in spells of 0.2 to 2 s."""
    draw = random.Random(0)
    while True:
        until = time.monotonic() + draw.uniform(0.2, 2)
        while time.monotonic() < until:
            pass
        time.sleep(draw.uniform(0.2, 2))
