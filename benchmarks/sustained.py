"""Whether reading the sensors shows in a sustained run, and whether a long one stays small."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import bench
from benchmarks.bench import ROOT, Row
from benchtasks.results import stats

_NEAR_S = 0.25  # on either side of a reading


def cost_of_readings() -> Iterator[Row]:
    """One run with every core busy: all its samples, against those that are far from a reading."""
    with bench.rig() as phones:
        for name, device in (("local", "local"), ("adb", phones.serials[0])):
            given = (ROOT / "examples/work.pte", "--device", device, "--duration=2m", "--rate=500")
            (process,) = bench.result(*given, "--warmup=100")["cases"][0]["processes"]
            readings = [one["at_s"] for one in process["sustained"]["readings"]]
            timed = zip(process["sample_times_s"], process["samples_ms"], strict=True)
            far = sorted(ms for at, ms in timed if all(abs(at - r) > _NEAR_S for r in readings))
            whole = sorted(process["samples_ms"])
            median, p99 = (
                stats.percentile(whole, p) / stats.percentile(far, p) - 1 for p in (50, 99)
            )
            yield Row(
                f"Reading the sensors, {name}",
                f"median {median:+.2%}, p99 {p99:+.1%} ({len(readings)} readings)",
                "median within 0.5%, p99 within 5%",
                abs(median) <= 0.005 and abs(p99) <= 0.05,
            )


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
