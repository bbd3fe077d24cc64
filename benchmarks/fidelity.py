"""Whether the harness colours the latency: benchtasks against a bare loop."""

from __future__ import annotations

import math
import os
import statistics
import subprocess
from collections.abc import Iterator

from benchmarks import bench
from benchmarks.bench import ROOT, Row
from benchtasks.build import toolchain
from benchtasks.build.wheels import Wheel
from benchtasks.engine.schedules import random_orders
from benchtasks.progress import SILENT
from benchtasks.results import distributions
from benchtasks.runtimes.executorch.wheel_runner import SDK_VERSION

MODEL, WARMUP, ITERATIONS = ROOT / "examples/work.pte", 20, 300


def against_bare_loop(rounds: int) -> Iterator[Row]:
    sdk = Wheel("executorch", SDK_VERSION, toolchain.host()).fetch(SILENT) / "executorch"
    defines = (f"-Dexecutorch_DIR={sdk}/share/cmake", "-DCMAKE_BUILD_TYPE=Release", "-GNinja")
    bench.cost("cmake", "-S", ROOT / "benchmarks/bare_loop", "-B", "bare", *defines)
    bench.cost("cmake", "--build", "bare")

    def bare() -> float:
        argv = ["bare/bare_loop", MODEL, str(WARMUP), str(ITERATIONS)]
        env = os.environ | {"LD_LIBRARY_PATH": str(sdk / "lib")}
        return float(subprocess.check_output(argv, env=env, stderr=subprocess.DEVNULL))

    def ours() -> float:
        given = (MODEL, "--device=local", f"--warmup={WARMUP}", f"--iterations={ITERATIONS}")
        return float(bench.result(*given)["cases"][0]["stats"]["median_ms"])

    ours()
    logs = []
    for order in random_orders([(bare, ours)], max(2, 2 * rounds), seed=0)[bare, ours]:
        took = {side: side() for side in order}
        logs.append(math.log(took[ours] / took[bare]))
    error = statistics.stdev(logs) / math.sqrt(len(logs))
    mean, reach = statistics.mean(logs), distributions.critical(0.05, len(logs) - 1) * error
    change, low, high = (math.expm1(value) for value in (mean, mean - reach, mean + reach))
    yield Row(
        "Median latency against a bare loop",
        f"{change:+.1%} (95% interval {low:+.1%} to {high:+.1%}, {len(logs)} pairs)",
        "within 1%, or the noise",
        abs(change) <= 0.01 or low <= 0 <= high,
    )
