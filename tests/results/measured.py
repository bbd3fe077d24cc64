"""Cases with known timings, for the tests of the statistics."""

import random

from benchtasks.results import stats
from benchtasks.results.model import CaseResult, DeviceInfo, ModelInfo, Process, RunnerInfo


def case(*series, name="model.pte", **fields):
    """A finished case with one process for each list of samples, numbered as pairs."""
    processes = [
        one if isinstance(one, Process) else Process(samples_ms=list(one), pair=pair)
        for pair, one in enumerate(series)
    ]
    defaults = {
        "id": name,
        "run_id": "run",
        "status": "ok",
        "model": ModelInfo(name=name),
        "runner": RunnerInfo(),
        "device": DeviceInfo(id="local"),
        "processes": processes,
        "stats": stats.summarise(processes),
    }
    return CaseResult(**defaults | fields)


def samples(generator: random.Random, centre: float, count: int = 30, noise: float = 0.03):
    """Iterations as a phone gives them: a little noise, and 2% of spikes."""
    return [
        centre
        * (generator.uniform(1.5, 4) if generator.random() < 0.02 else 1)
        * generator.lognormvariate(0, noise)
        for _ in range(count)
    ]
