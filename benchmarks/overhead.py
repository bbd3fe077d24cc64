"""benchtasks against a shell script, and against adb itself."""

from __future__ import annotations

import functools
import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import bench
from benchmarks.bench import BENCHTASKS, NOX, TINY, USB_2, Cost, Row
from tests.rig import Rig
from tests.standins import checkout


@functools.cache
def _runner() -> Path:
    """It has executor_runner's flags and log, which the rig sends to logcat."""
    top = checkout.make_checkout(Path("checkout").absolute())
    # It knows a model by the size of its first MiB; give it an output for the padded ones.
    table, padded = top / "runner/recorded.h", '{1 << 20, "forward", "sixteen letters.", 16},'
    table.write_text(table.read_text().replace("OUTPUTS[] = {", "OUTPUTS[] = {" + padded))
    return checkout.make_runner(top, static=False)


def against_script(baseline: Path, rounds: int) -> Iterator[Row]:
    # The script looks for the checkout that it lies in.
    script = Path("script/devtools/scripts/baseline.sh").absolute()
    script.parent.mkdir(parents=True)
    Path("script/CMakeLists.txt").touch()
    shutil.copy(baseline, script)
    given = ("--build-dir", _runner().parent)

    def overheads(rig: Rig, **models: Path) -> dict[tuple[str, str], float]:
        programs = {
            "script": ("bash", script),
            "nox": (*NOX, "-s", "bench", "--"),
            "benchtasks": (*BENCHTASKS, "bench"),
        }
        commands = {
            (name, size): partial(bench.cost, *program, model, *given)
            for name, program in programs.items()
            for size, model in models.items()
            if (name, size) != ("script", "huge")  # it would push it every time
        }
        inside = _inside_processes(rig)
        return {key: c.seconds - inside for key, c in bench.in_turn(commands, rounds).items()}

    def row(measure: str, ours: float, theirs: float, limit: float) -> Row:
        found = f"{ours:.3f} s / {theirs:.3f} s = {ours / theirs:.2f}"
        return Row(measure, found, f"at most {limit}", ours <= limit * theirs)

    with bench.rig() as rig:
        took = overheads(rig, tiny=TINY, huge=bench.model_of(1000))
    tiny = took["script", "tiny"]
    yield row("`nox -s bench`, tiny model, against the script", took["nox", "tiny"], tiny, 1.0)
    yield row("`benchtasks bench`, likewise", took["benchtasks", "tiny"], tiny, 0.8)
    yield row("`nox -s bench`, 1 GB against tiny", took["nox", "huge"], took["nox", "tiny"], 1.1)
    with bench.rig(mbps=USB_2) as rig:
        took = overheads(rig, medium=bench.model_of(47))
    measure = "`nox -s bench`, 47 MB at 37 MB/s, against the script"
    yield row(measure, took["nox", "medium"], took["script", "medium"], 0.35)


def _inside_processes(rig: Rig) -> float:
    """One warm-up process and one measured one. This runner reads at most 1 MiB of a model."""
    rig.adb("push", _runner(), TINY, "/data/local/tmp")
    runner = f"./executor_runner --model_path={TINY.name} --num_executions"

    def seconds(script: str) -> float:
        started = time.perf_counter()
        rig.shell(0, f"cd /data/local/tmp; for i in $(seq 20); do {script}; done")
        return (time.perf_counter() - started) / 20

    both = f"{runner}=1; {runner}=10"
    return statistics.median(seconds(both) - seconds(":") for _ in range(3))


def first_push(rounds: int) -> Iterator[Row]:
    model = bench.model_of(500)
    with bench.rig(mbps=USB_2) as rig:

        def afresh(*argv: object) -> Cost:
            rig.shell(0, "rm -rf /data/local/tmp/*")
            model.touch()  # so that it is hashed on the host again too
            return bench.cost(*argv)

        ours = partial(afresh, *BENCHTASKS, "push", model, "--runner", _runner())
        adb = partial(afresh, "adb", "push", model, "/data/local/tmp")
        took = bench.in_turn({"ours": ours, "adb": adb}, min(rounds, 2))
    (seconds, peak, _), theirs = took["ours"], took["adb"].seconds
    yield Row(
        "First push of 500 MB at 37 MB/s, against `adb push`",
        f"{seconds:.1f} s / {theirs:.1f} s = {seconds / theirs:.2f}, in {peak:.0f} MB",
        "at most 1.2, under 150 MB",
        seconds <= 1.2 * theirs and peak < 150,
    )
