"""IREE: its own `iree-benchmark-module`, from the makers' wheel, a checkout or the device."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.options import Option, Type
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool

# Where benchmark_modules_on_android.sh keeps the tool and the modules.
FOLDER = "/data/local/tmp/benchmark_tmpdir"
TOOL = f"{FOLDER}/iree-benchmark-module"
# Each name that a target has had, and its name today.
TARGETS = {
    **{name: name for name in ("llvm-cpu", "vmvx", "vulkan-spirv")},
    "dylib-llvm-aot": "llvm-cpu",
    "vmla": "vmvx",
}
# Drivers were once named after the compiler's targets.
_OLD_DRIVERS = {
    **dict.fromkeys(("dylib", "vmla", "vmvx"), "local-task"),
    **dict.fromkeys(("dylib-sync", "vmvx-sync"), "local-sync"),
}


def _driver(text: str, base: Path) -> str:
    name: str = options.TEXT.parse(text, base).strip()
    return _OLD_DRIVERS.get(name, name)


def _targets(text: str, base: Path) -> tuple[str, ...]:
    names: tuple[str, ...] = options.NAMES.parse(text, base)
    if unknown := [name for name in names if name not in TARGETS]:
        raise ValueError(f"a list of {', '.join(TARGETS)}{options.suggest(unknown[0], TARGETS)}")
    return names


class Iree(Runtime):
    NAME = "iree"
    SUFFIXES = (".vmfb",)
    INSTALLED = (TOOL,)
    MARKER = "runtime/src/iree"
    OPTIONS = (
        Option("function", ("--function",), options.TEXT, "NAME",
               "the function to run (default: main, or the only one)", "axis"),
        Option("driver", ("--driver",), Type(_driver), "NAME",
               "local-task, local-sync, vulkan, ... (default: what the module needs)", "axis"),
        Option("iree_inputs", ("--iree-input",), options.TEXT, "LITERAL",
               "an input in IREE's words, such as 1x64xf32=1", "list"),
        Option("flagfile", ("--flagfile",), options.LOCATION, "FILE",
               "more flags for iree-benchmark-module"),
        Option("min_time", ("--min-time",), options.number(0, 3600, "s"), "SECONDS",
               "make each sample the mean of calls that last this long (0: one call)", "axis"),
        Option("iree_model", ("--model",), options.TEXT, "NAME",
               "run NAME-TARGET.vmfb for each of --targets"),
        Option("targets", ("--targets",), Type(_targets), "A,B", "llvm-cpu, vmvx, vulkan-spirv"),
        Option("benchmark_key", ("--benchmark_key",), options.TEXT, "KEY",
               "write a Mako log with this key, measured as IREE's script measures"),
        Option("git_hash", ("--git_hash",), options.TEXT, "HASH", "for the Mako log (UNKNOWN)"),
    )  # fmt: skip
    REPLAYED = ("function", "driver", "iree_inputs", "min_time")

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.iree import call

        return call.read(path, settings)

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.iree import runners

        return runners.choose(settings, target, installed)

    def idle_options(self, settings: Settings, target: Target) -> dict[str, str]:
        building = () if settings.source else ("defines", "cmake", "ninja", "android_api")
        ready = dict.fromkeys(building, "IREE's tool comes ready built")
        idle = ready | super().idle_options(settings, target)
        idle.pop("upstream_tool", None)  # it always is
        if settings.source:  # a cross build takes its code generators from that wheel
            del idle["sdk_version"]
        return idle

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.iree.benchmark_module import BenchmarkModule

        return BenchmarkModule()

    def check_replayed(self, values: Mapping[str, Any]) -> None:
        if any("@" in text for text in values.get("iree_inputs", ())):
            cause = "The original's --iree-input names a file, which a result may not choose."
            raise BenchError("replay-needs-option", cause, "Pass --iree-input again.")
