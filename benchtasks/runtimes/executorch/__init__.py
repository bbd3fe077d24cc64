"""ExecuTorch: our harness, on the makers' wheel or a checkout, or upstream's `executor_runner`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option
from benchtasks.runtimes.base import Model, Settings, Tool
from benchtasks.runtimes.executorch import backends
from benchtasks.runtimes.executorch.model import read_model as read_model

NAME = "executorch"
OPTIONS: tuple[Option, ...] = ()
SUFFIXES: tuple[str, ...] = (".pte",)
BACKEND_SETS: tuple[str, ...] = ("xnnpack", "vulkan", "qnn", "xnnpack+vulkan", "portable")
INSTALLED: tuple[str, ...] = ()


def translate(values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
    """Nothing: the options of benchmark_android.sh are the general ones."""
    return {}


def runner(settings: Settings, target: Target, traced: bool, installed: frozenset[str]) -> Build:
    from benchtasks.build import prebuilt
    from benchtasks.runtimes.executorch import source, wheel_runner

    if supplied := prebuilt.supplied(
        settings, target, ("executor_runner", wheel_runner.EXECUTABLE)
    ):
        return supplied
    settings = replace(settings, backends=backends.checked(settings.backends or ("xnnpack",)))
    if source.wanted(settings, target):
        return source.build(settings, target, traced)
    return wheel_runner.build(settings, target)


def tool(bundle: Bundle) -> Tool:
    from benchtasks.runtimes.executorch import identify, wheel_runner

    traits = identify.traits(bundle)
    if traits.harness:
        return wheel_runner.WheelRunner(bundle)
    from benchtasks.runtimes.executorch.executor_runner import ExecutorRunner

    return ExecutorRunner(traits)


def exports(settings: Settings, model: Model) -> dict[str, str]:
    """Nothing: the ETDump stays in the case's folder, where no other case overwrites it."""
    return {}
