"""Made-up nightly runs, for the tests and the benchmark of `history`."""

import math
import random
from datetime import UTC, datetime, timedelta

from benchtasks.results import metrics, rows
from benchtasks.results import model as m
from tests.results import examples

NOISE = 0.03  # between nights
FIRST = datetime(2026, 1, 1, 2, tzinfo=UTC)


def logs(seed, *stretches, noise=NOISE):
    """The logarithms of a figure that stays at each (nights, level) in turn."""
    draw = random.Random(seed).gauss
    return [math.log(level) + draw(0, noise) for nights, level in stretches for _ in range(nights)]


def case(ms, name="net.pte", **fields):
    """Its one process agrees with itself far better than nights do with each other."""
    process = m.Process(load_ms=5.0, samples_ms=[ms * 0.999, ms, ms * 1.001])
    return examples.case(name, processes=[process], **fields)


def night(number, *cases, **fields):
    started = (FIRST + timedelta(days=number - 1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    times = {"started": started, "finished": started}
    return examples.run(*cases, run_id=f"night-{number}", **times | fields)


def of(seed, *stretches, noise=NOISE):
    """A run of one case for each night."""
    each = logs(seed, *stretches, noise=noise)
    return [night(number, case(math.exp(value))) for number, value in enumerate(each, 1)]


def as_rows(seed, *stretches):
    """One case's series, with latency and four more metrics whose noise is their own."""
    names = ("latency", "p90", "load", "memory", "cpu_time")
    each = [logs(f"{seed}{name}", *stretches) for name in names]
    (template,) = rows.of(night(1, case(10)))
    blank = template | dict.fromkeys(metrics.REGISTRY)
    return [
        blank | {"run_id": number} | dict(zip(names, map(math.exp, values), strict=True))
        for number, values in enumerate(zip(*each, strict=True))
    ]
