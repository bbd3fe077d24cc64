"""Where `iree-benchmark-module` comes from."""

from __future__ import annotations

import posixpath

from benchtasks.build import prebuilt, toolchain
from benchtasks.build.base import Build
from benchtasks.build.recipe import Recipe
from benchtasks.build.source import SourceBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.iree import TOOL, Iree

SDK_VERSION = "3.14.0"

_PROGRAM = posixpath.basename(TOOL)
_TOOLS_IN_WHEEL = "iree/_runtime_libs"  # the one on PATH is a Python shim
_SUBMODULES = ("benchmark", "cpuinfo", "flatcc", "googletest", "printf", "vulkan_headers")
_HOST_TOOLS = "IREE_HOST_BIN_DIR"


def choose(settings: Settings, target: Target, installed: frozenset[str]) -> Build:
    if supplied := prebuilt.supplied(settings, target, (_PROGRAM,)):
        return supplied
    if origins.from_checkout(settings, "IREE"):
        return _checkout(settings, target)
    scripted = "iree_model" in settings.extra and not settings.sdk_version
    if TOOL in installed and (scripted or target.system == "android"):
        return prebuilt.OnDevice(TOOL, (".", ".."))
    origins.require_wheel(
        target, "IREE", f"Build {_PROGRAM} from a checkout with --source DIR", TOOL
    )
    wheel = _wheel(settings, target)
    return prebuilt.WheelTools(wheel, f"{_TOOLS_IN_WHEEL}/{_PROGRAM}", target, settings)


def _wheel(settings: Settings, target: Target) -> Wheel:
    return Wheel("iree-base-runtime", settings.sdk_version or SDK_VERSION, target)


def _checkout(settings: Settings, target: Target) -> Build:
    unwanted = ("COMPILER", "PYTHON_BINDINGS", "SAMPLES", "TESTS")
    defines = {f"IREE_BUILD_{name}": "OFF" for name in unwanted}
    defines["IREE_ERROR_ON_MISSING_SUBMODULES"] = "OFF"  # it asks for more than the tool needs
    wheels: tuple[Wheel, ...] = ()
    # A cross build runs IREE's code generators on this machine. Its wheel has them.
    if target != toolchain.host() and _HOST_TOOLS not in settings.defines:
        wheels = (_wheel(settings, toolchain.host()),)
        defines[_HOST_TOOLS] = str(wheels[0].folder / _TOOLS_IN_WHEEL)
    recipe = Recipe(
        name="iree",
        cmake_targets=(_PROGRAM,),
        defines=defines,
        wheels=wheels,
        android_api=29,
        marker=Iree.MARKER,
        submodules=tuple(f"third_party/{name}" for name in _SUBMODULES),
    )
    return SourceBuild(recipe, settings, target)
