"""How the cost grows with devices, cases, iterations and the size of a dump."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import bench
from benchmarks.bench import BENCHTASKS, ROOT, TINY, Cost, Row
from tests.e2e import scripted

LOCAL = ("--device", "local")
CPU_MS_PER_CASE = 50  # what commit 1b160e9 takes on the machine of docs/speed.md, rounded up


def many_devices(rounds: int) -> Iterator[Row]:
    runner = scripted.runner(Path("sleeper").absolute(), before="sleep 3")
    given = (*BENCHTASKS, "bench", TINY, "--runner", runner)
    with bench.rig(devices=8) as rig:
        commands = {n: partial(bench.cost, *given, *bench.devices(rig.serials[:n])) for n in (1, 8)}
        took = bench.in_turn(commands, min(rounds, 3))
    one, eight = took[1].seconds, took[8].seconds
    found = f"{eight:.2f} s / {one:.2f} s = {eight / one:.2f}"
    measure = "Eight devices against one, with a runner that sleeps 3 s"
    yield Row(measure, found, "at most 1.3", eight <= 1.3 * one)


def ten_times(rounds: int) -> Iterator[Row]:
    def costs(small: Sequence[object], large: Sequence[object], rounds: int) -> dict[str, Cost]:
        commands = {"small": small, "large": large}
        return bench.in_turn(
            {name: partial(bench.cost, *BENCHTASKS, *words) for name, words in commands.items()},
            rounds,
        )

    def row(measure: str, took: dict[str, Cost]) -> Row:
        (seconds, peak, _), (more_seconds, more_peak, _) = took["small"], took["large"]
        found = (
            f"{more_seconds:.2f} s / {seconds:.2f} s = {more_seconds / seconds:.1f}; "
            f"{more_peak:.0f} MB / {peak:.0f} MB = {more_peak / peak:.1f}"
        )
        met = more_seconds <= 11 * seconds and more_peak <= 11 * peak
        return Row(measure, found, "at most 11 each", met)

    Path("models").mkdir()
    models = [shutil.copy(TINY, f"models/{n}.pte") for n in range(1000)]
    cases = [("bench", *models[:count], *LOCAL) for count in (100, 1000)]
    took = costs(*cases, 1)
    yield row("1,000 cases against 100, each a model of its own", took)
    ms = 1000 * took["large"].cpu_seconds / len(models)
    limit = CPU_MS_PER_CASE
    yield Row(
        "CPU time of a case, in that run of 1,000",
        f"{ms:.1f} ms",
        f"at most {limit} ms",
        ms <= limit,
    )
    iterations = [("bench", TINY, *LOCAL, "--iterations", n) for n in (10_000, 100_000)]
    yield row("100,000 iterations against 10,000", costs(*iterations, rounds))
    dumps = [_dump(runs) for runs in (2_000, 20_000)]
    sizes = " against ".join(f"{dump.stat().st_size / 1e6:.1f} MB" for dump in reversed(dumps))
    inspections = [("etdump-inspect", dump) for dump in dumps]
    yield row(f"An ETDump of {sizes}", costs(*inspections, min(rounds, 3)))


def _dump(runs: int) -> Path:
    """From our runner itself: the sessions trace at most 100 runs."""
    model, dump = ROOT / "examples/conv.pte", Path(f"{runs}.etdump")
    bench.result(model, *LOCAL, "--push-dir", Path("store").absolute())
    (runner,) = Path("store").glob("*/benchtasks-executorch")
    bench.cost(runner, "--model", model, "--warmup", 0, "--iterations", runs, "--trace", dump)
    return dump
