"""The options, places and defaults of IREE's benchmark_modules_on_android.sh."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE, Option, Type
from benchtasks.runtimes.base import Model, Settings

FOLDER = "/data/local/tmp/benchmark_tmpdir"
TOOL = f"{FOLDER}/iree-benchmark-module"
# Each name that a target has had, and its name today.
TARGETS = {
    **{name: name for name in ("llvm-cpu", "vmvx", "vulkan-spirv")},
    "dylib-llvm-aot": "llvm-cpu",
    "vmla": "vmvx",
}
# Google Benchmark's default, which the script's history was measured with.
_SECONDS_PER_REPETITION = 0.5


def _targets(text: str, base: Path) -> tuple[str, ...]:
    names: tuple[str, ...] = options.NAMES.parse(text, base)
    if unknown := [name for name in names if name not in TARGETS]:
        raise ValueError(f"a list of {', '.join(TARGETS)}{options.suggest(unknown[0], TARGETS)}")
    return names


OPTIONS = (
    Option("iree_model", ("--model",), options.TEXT, "NAME",
           "run NAME-TARGET.vmfb for each of --targets"),
    Option("targets", ("--targets",), Type(_targets), "A,B", "llvm-cpu, vmvx, vulkan-spirv"),
    Option("benchmark_key", ("--benchmark_key",), options.TEXT, "KEY",
           "write a Mako log with this key, measured as IREE's script measures"),
    Option("git_hash", ("--git_hash",), options.TEXT, "HASH", "for the Mako log (UNKNOWN)"),
)  # fmt: skip


def translate(values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
    if "iree_model" in values or "targets" in values:
        for option in OPTIONS[:3]:
            if option.key not in values:
                raise BenchError(
                    "bad-option",
                    f"--model, --targets and --benchmark_key go together; {option.flags[0]} "
                    "is missing.",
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


def exports(settings: Settings, model: Model) -> dict[str, str]:
    if "iree_model" not in settings.extra:
        return {}
    return {f"test_output_files/{model.entry.removesuffix('.vmfb')}_output.txt": "log"}


def _module(model: str, target: str, cwd: Path) -> str:
    """The host's file under any of the target's names, or else the script's on the device."""
    for name in (target, *(name for name in TARGETS if TARGETS[name] == TARGETS[target])):
        if os.path.exists(path := options.PATH.parse(f"{model}-{name}.vmfb", cwd)):
            return str(path)
    return f"{ON_DEVICE}{FOLDER}/{model}-{target}.vmfb"
