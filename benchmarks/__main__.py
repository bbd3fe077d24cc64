"""Measure, and print the rows of the docs' tables."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import fidelity, overhead, regressions, scaling, sustained, verdicts
from benchmarks.bench import ROOT
from tests import rig, wheelhouse


def main() -> None:
    measures = {
        "script": lambda: overhead.against_script(asked.baseline, asked.rounds),
        "push": lambda: overhead.first_push(asked.rounds),
        "latency": lambda: fidelity.against_bare_loop(asked.rounds),
        "devices": lambda: scaling.many_devices(asked.rounds),
        "scaling": lambda: scaling.ten_times(asked.rounds),
        "verdicts": verdicts.right_and_soon,
        "smallest": verdicts.smallest_change,
        "turns": lambda: verdicts.cost_of_turns(asked.rounds),
        "sensors": sustained.cost_of_readings,
        "steps": regressions.steps_in_simulation,
        "year": regressions.a_year,
        "bisect": regressions.planted_commit,
        "hour": sustained.memory_of_an_hour,
    }
    parser = argparse.ArgumentParser("nox -s speed --", description=__doc__)
    parser.add_argument("--baseline", type=os.path.abspath, help="benchmark_android.sh")
    parser.add_argument("--rounds", type=int, default=9, help="timed runs of each command")
    parser.add_argument("--only", action="append", choices=measures)
    asked = parser.parse_args()
    chosen = asked.only or [name for name in measures if name != "hour"]
    if "script" in chosen and not (asked.baseline and Path(asked.baseline).is_file()):
        parser.error("give --baseline the script's path, or choose other measures with --only")
    if reason := rig.unavailable():
        parser.error(reason)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            wheelhouse.env(),
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            PYTHONPATH=str(ROOT),
            BENCHTASKS_CACHE_DIR=f"{folder}/cache",
            BENCHTASKS_LOCK_DIR=folder,
        )
        print("| Measure | Found | Target | Met |\n|---|---|---|---|")
        for name in chosen:
            for *cells, met in measures[name]():
                print(f"| {' | '.join(cells)} | {'yes' if met else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
