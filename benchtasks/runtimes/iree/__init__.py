"""IREE: its own `iree-benchmark-module`, from the makers' wheel, a checkout or the device."""

from __future__ import annotations

from pathlib import Path

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option, Type
from benchtasks.runtimes.base import Model, Settings, Tool
from benchtasks.runtimes.iree import script
from benchtasks.runtimes.iree.script import exports as exports
from benchtasks.runtimes.iree.script import translate as translate

# Drivers were once named after the compiler's targets.
_OLD_DRIVERS = {
    **dict.fromkeys(("dylib", "vmla", "vmvx"), "local-task"),
    **dict.fromkeys(("dylib-sync", "vmvx-sync"), "local-sync"),
}


def _driver(text: str, base: Path) -> str:
    name: str = options.TEXT.parse(text, base).strip()
    return _OLD_DRIVERS.get(name, name)


NAME = "iree"
OPTIONS: tuple[Option, ...] = (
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
    *script.OPTIONS,
)  # fmt: skip
SUFFIXES: tuple[str, ...] = (".vmfb",)
BACKEND_SETS: tuple[str, ...] = ()
INSTALLED: tuple[str, ...] = (script.TOOL,)


def read_model(path: str, settings: Settings) -> Model:
    from benchtasks.runtimes.iree import model

    return model.read(path, settings)


def runner(settings: Settings, target: Target, traced: bool, installed: frozenset[str]) -> Build:
    from benchtasks.runtimes.iree import runners

    return runners.choose(settings, target, installed)


def tool(bundle: Bundle) -> Tool:
    from benchtasks.runtimes.iree.benchmark_module import BenchmarkModule

    return BenchmarkModule()
