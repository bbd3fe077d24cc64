"""The defaults and output files of the scripts that benchtasks replaces.

They are IREE's benchmark_modules_on_android.sh and ONE's one_benchmark.sh. The options of
ExecuTorch's benchmark_android.sh are the general ones.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.runtimes import iree
from benchtasks.runtimes.base import Model, Settings

# These stand for a script's whole run, so they can't differ from case to case.
KEYS = frozenset({"iree_model", "targets", "benchmark_key", "git_hash", "nnpackage", "num_runs"})

_TOGETHER = {"iree_model": "--model", "targets": "--targets", "benchmark_key": "--benchmark_key"}
# Google Benchmark's default, which the history of IREE's script was measured with.
_SECONDS_PER_REPETITION = 0.5


def translate(values: Mapping[str, Any], cwd: Path) -> list[dict[str, Any]]:
    """For each script whose options are among `values`, the general values that they stand for."""
    return [found for found in (_of_iree(values, cwd), _of_one(values)) if found]


def without_partners(values: Mapping[str, Any]) -> dict[str, str]:
    """The scripts' options that do nothing among these values, each with the reason."""
    return {} if "benchmark_key" in values else {"git_hash": "there is no --benchmark_key"}


def exports(runtime: str, settings: Settings, model: Model) -> dict[str, str]:
    """What a script leaves in the user's folder: {path there: a file of the case, or "log"}."""
    if runtime == "iree" and "iree_model" in settings.extra:
        return {f"test_output_files/{model.entry.removesuffix('.vmfb')}_output.txt": "log"}
    if runtime == "onert" and "nnpackage" in settings.extra and settings.etdump:
        return {"trace.json": "trace.json"}
    return {}


def _of_one(values: Mapping[str, Any]) -> dict[str, Any]:
    general: dict[str, Any] = {}
    if package := values.get("nnpackage"):
        general = {"models": (package,), "iterations": 3, "etdump": True}
        if not values.get("models"):  # only the host can see that a path is a folder
            general["runtime"] = ("onert",)
    if runs := values.get("num_runs"):
        general["iterations"] = runs
    return general


def _of_iree(values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
    missing = [flag for key, flag in _TOGETHER.items() if key not in values]
    if missing and ("iree_model" in values or "targets" in values):
        raise BenchError(
            "bad-option",
            f"--model, --targets and --benchmark_key go together; {missing[0]} is missing.",
            "Add it, or name the model's file without --model.",
        )
    if "benchmark_key" not in values:
        return {}
    git_hash = values.get("git_hash", "UNKNOWN").replace("/", "_")
    targets = values.get("targets", ())
    return {
        "models": tuple(_module(values["iree_model"], target, cwd) for target in targets),
        "cpus": ("fastest",),
        "warmup": 0,
        "iterations": 10,
        "min_time": (_SECONDS_PER_REPETITION,),
        "sinks": (("mako", str(cwd / f"mako-{{serial}}-{git_hash}.log")),),
    }


def _module(model: str, target: str, cwd: Path) -> str:
    """The host's file under any of the target's names, or else the script's on the device."""
    synonyms = [name for name, today in iree.TARGETS.items() if today == iree.TARGETS[target]]
    for name in (target, *synonyms):
        if os.path.exists(path := options.PATH.parse(f"{model}-{name}.vmfb", cwd)):
            return str(path)
    return f"{options.ON_DEVICE}{iree.FOLDER}/{model}-{target}.vmfb"
