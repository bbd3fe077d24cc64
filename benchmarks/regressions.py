"""How often `history` and `bisect` are right, and how long they take."""

from __future__ import annotations

import math
import os
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks import bench
from benchmarks.bench import BENCHTASKS, ROOT, Row
from benchtasks.results import shifts, sinks
from benchtasks.results.model import CaseResult, Process, Usage
from tests.results import examples, nights
from tests.standins import checkout

HISTORIES = 5000
THRESHOLD = 0.03
SEARCHES, COMMITS = 10, 64
WORK = 1_000_000  # steps of the stand-in's kernel


def steps_in_simulation() -> Iterator[Row]:
    alarms = placed = 0
    for seed in range(HISTORIES):
        alarms += bool(shifts.lasting([nights.as_rows(seed, (100, 10))], THRESHOLD, {}))
        at = random.Random(seed).randrange(2, 99)
        found = shifts.lasting([nights.as_rows(seed, (at, 10), (100 - at, 11))], THRESHOLD, {})
        places = [one.after["run_id"] for one in found if one.shift.metric == "latency"]
        placed += len(places) == 1 and abs(places[0] - at) <= 1
    share = alarms / HISTORIES
    yield Row("Flat histories with a step in any metric", f"{share:.1%}", "5%", share <= 0.05)
    share = placed / HISTORIES
    yield Row("Steps of 10% placed within one night", f"{share:.1%}", "90%", share >= 0.9)


def a_year() -> Iterator[Row]:
    """Every tenth case has a step."""
    each = [
        nights.logs(number, (100 + number, 10), (265 - number, 10 if number % 10 else 12))
        for number in range(200)
    ]
    for number, values in enumerate(zip(*each, strict=True), 1):
        cases = [_case(f"net{index}.pte", math.exp(value)) for index, value in enumerate(values)]
        sinks.write(sinks.Sink("sqlite", Path("year.db")), nights.night(number, *cases))
    words = ("history", "year.db", "--fail-on-regression", "--threshold=15")
    for measure, argv in (("", words[:2]), (", with the gate", words)):
        seconds = statistics.median(bench.cost(*BENCHTASKS, *argv).seconds for _ in range(3))
        yield Row(f"365 nights of 200 cases{measure}", f"{seconds:.1f} s", "10 s", seconds < 10)


def _case(name: str, ms: float) -> CaseResult:
    """It has the metrics that our harness gives."""
    process = Process(
        load_ms=ms / 2,
        warmup_ms=[2 * ms],
        samples_ms=[0.99 * ms, ms, 1.02 * ms],
        peak_rss_bytes=int(ms * 1e7),
        usage=Usage(cpu_ms=4 * ms, waiting_ms=0, preemptions=0, wall_ms=4 * ms, inferences=4),
    )
    return examples.case(name, processes=[process], params={"threads": 2, "iterations": 3})


def planted_commit() -> Iterator[Row]:
    """Every commit gives another runner, so each one that is tried is built and measured."""
    right, unchanged, seconds = 0, 0, []
    for seed in range(SEARCHES):
        (folder := Path(f"search-{seed}").absolute()).mkdir()
        top, culprit = checkout.make_checkout(folder), random.Random(seed).randint(1, COMMITS)
        commits = []
        for number in range(COMMITS + 1):
            checkout.set_work(top, round(WORK * (1.1 if number >= culprit else 1)) + number)
            commits.append(checkout.commit(top, f"Change {number}"))
        before, started = checkout.state(top), time.perf_counter()
        words = ("--device=local", "--upstream-tool", "--source", top, "--good", commits[0])
        with mock.patch.dict(os.environ, checkout.environment(folder)):
            found = bench.result(ROOT / "examples/conv.pte", *words, session="bisect")["bisect"]
        seconds.append(time.perf_counter() - started)
        right += found["culprit"] == commits[culprit]
        unchanged += checkout.state(top) == before
    found = f"{right} of {SEARCHES}, in {statistics.median(seconds):.0f} s"
    yield Row(f"Searches that name a commit of +10% among {COMMITS}", found, "9", right >= 9)
    measure = "Of those repositories, unchanged in any file"
    yield Row(measure, f"{unchanged} of {SEARCHES}", "10", unchanged == SEARCHES)
