"""Whether the harness colours the latency: benchtasks against a bare loop."""

from __future__ import annotations

import os
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import bench, pairs
from benchmarks.bench import ROOT, Row
from benchtasks import units
from benchtasks.build import toolchain
from benchtasks.build.wheels import Wheel
from benchtasks.progress import SILENT
from benchtasks.runtimes.executorch.wheel_runner import SDK_VERSION
from tests.standins import bare

MODEL, WARMUP, ITERATIONS = ROOT / "examples/work.pte", 20, 300
_PAIRS_PER_ROUND = 12
_LOOPS = ROOT / "benchmarks/bare_loop"


def against_bare_loop(rounds: int) -> Iterator[Row]:
    sdk = Wheel("executorch", SDK_VERSION, toolchain.host()).fetch(SILENT) / "executorch"
    defines = (f"-Dexecutorch_DIR={sdk}/share/cmake", "-DCMAKE_BUILD_TYPE=Release", "-GNinja")
    bench.cost("cmake", "-S", _LOOPS, "-B", "bare", *defines)
    bench.cost("cmake", "--build", "bare")
    argv = ["bare/bare_loop", MODEL, WARMUP, ITERATIONS]
    env = {"LD_LIBRARY_PATH": str(sdk / "lib")}
    yield _paired("ExecuTorch", argv, env, [MODEL], rounds, 0.01)

    for runtime, file in (("litert", "work.tflite"), ("onnxruntime", "work.onnx")):
        loop = bare.build(runtime, _LOOPS / "loop.c", Path(runtime, "loop").absolute())
        for threads in (1, 2):
            model = ROOT / "tests/data/kinds" / file
            argv = [loop, model, WARMUP, ITERATIONS, threads]
            given = [model, f"--runtime={runtime}", f"--num-threads={threads}"]
            name = f"{runtime}, {units.plural(threads, 'thread')}"
            yield _paired(name, argv, {"ORT_DISABLE_TELEMETRY": "1"}, given, rounds, 0.02)


def _paired(
    name: str,
    argv: Sequence[object],
    env: dict[str, str],
    given: Sequence[object],
    rounds: int,
    allowed: float,
) -> Row:
    """The loop's command `argv`, and benchtasks with the words `given`, in random order."""

    def loop() -> float:
        words = list(map(str, argv))
        return float(
            subprocess.check_output(words, env=os.environ | env, stderr=subprocess.DEVNULL)
        )

    with pairs.measuring(*given, f"--warmup={WARMUP}", f"--iterations={ITERATIONS}") as measure:
        logs = pairs.log_ratios(
            lambda: statistics.median(measure(1).samples_ms), loop, _PAIRS_PER_ROUND * rounds
        )
    change, is_noise, found = pairs.change(logs)
    return Row(
        f"Median latency against a bare loop: {name}",
        found,
        f"within {allowed:.0%}, or the noise",
        abs(change) <= allowed or is_noise,
    )
