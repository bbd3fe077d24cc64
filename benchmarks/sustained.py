"""Whether reading the sensors shows in a sustained run, and whether a long one stays small."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import bench
from benchmarks.bench import ROOT, Row
from benchtasks.results import stats

_NEAR_S = 0.25  # on either side of a reading
_CONTROLS_S = [0.5 * step for step in range(1, 10)]  # after a reading, and before the next


def cost_of_readings() -> Iterator[Row]:
    """A run on every core: what the samples near a reading add, beside those at other moments."""
    with bench.rig() as phones:
        for name, device in (("local", "local"), ("adb", phones.serials[0])):
            given = (ROOT / "examples/work.pte", "--device", device, "--duration=2m", "--rate=300")
            (process,) = bench.result(*given, "--warmup=100")["cases"][0]["processes"]
            median, p99 = (_added(process, percent, 0) for percent in (50, 99))
            controls = sorted(_added(process, 99, offset) for offset in _CONTROLS_S)
            yield Row(
                f"Reading the sensors, {name}",
                f"median {median:+.2%}, p99 {p99:+.1%} "
                f"(at other moments {controls[0]:+.1%} to {controls[-1]:+.1%})",
                "median within 0.5%, p99 within 5%",
                abs(median) <= 0.005 and abs(p99) <= 0.05,
            )


def _added(process: Any, percent: int, offset_s: float) -> float:
    """How much a percentile rises through the samples that lie so long after a reading."""
    moments = [one["at_s"] + offset_s for one in process["sustained"]["readings"]]
    timed = zip(process["sample_times_s"], process["samples_ms"], strict=True)
    others = sorted(ms for at, ms in timed if all(abs(at - one) > _NEAR_S for one in moments))
    whole = sorted(process["samples_ms"])
    return stats.percentile(whole, percent) / stats.percentile(others, percent) - 1


def memory_of_an_hour() -> Iterator[Row]:
    given = (ROOT / "examples/conv.pte", "--device=local", "--num-threads=1", "--rate=1000")
    bench.result(*given)
    for duration in ("1m", "1h"):
        words = (*given, f"--duration={duration}", f"--output={duration}")
        host = bench.cost(*bench.BENCHTASKS, "bench", *words).peak_mb
        (case,) = json.loads(Path(duration, "result.json").read_text())["cases"]
        runner = case["metrics"]["memory"]["value"] / 1e6
        found = f"runner {runner:.1f} MB, benchtasks {host:.0f} MB"
        yield Row(f"{duration} at 1,000 a second", found, "under 200 MB", max(host, runner) < 200)
