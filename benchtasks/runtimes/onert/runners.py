"""Where ONE's runner comes from."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from pathlib import Path

from benchtasks.build import prebuilt
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.onert import INSTALLED, wheel_runner

SDK_VERSION = "0.1.0"

_IN_WHEEL = "onert/native"
# From the bin folder of an installed ONE.
_LIBRARY_DIRS = (".", "../lib", "../lib/nnfw", "../lib/nnfw/backend")
_BUILD = "Build onert_run with ONE's `make -f Makefile.template` and pass --build-dir Product/out"


def choose(settings: Settings, target: Target, installed: Sequence[str]) -> Build:
    if settings.runner and settings.runner.startswith(f"{ON_DEVICE}/"):
        return _on_device(settings.runner.removeprefix(ON_DEVICE))
    names = ("onert_run", wheel_runner.EXECUTABLE)
    if supplied := prebuilt.supplied(settings, target, names, _beside):
        return supplied
    if origins.from_checkout(settings, "ONE"):
        message = "ONE builds through its own wrapper, not plain CMake, so --source can't build it."
        raise BenchError("no-runner", message, f"{_BUILD}.")
    if installed and not settings.sdk_version:
        return _on_device(installed[0])
    origins.require_wheel(target, "ONE", _BUILD, INSTALLED[0], settings.upstream_tool)
    if target.system == "macos":
        hint = "Measure a .tflite with --runtime openvino, or use a Linux device."
        raise BenchError("no-runner", "ONE doesn't run on macOS.", hint)
    return HarnessBuild(
        "onert",
        Wheel("onert", settings.sdk_version or SDK_VERSION, target),
        target,
        settings,
        defines=lambda sdk: {"ONERT_DIR": sdk / _IN_WHEEL},
        extra=_backends,
    )


def _on_device(path: str) -> Build:
    return prebuilt.OnDevice(*posixpath.split(path), _LIBRARY_DIRS)


def _backends(sdk: Path) -> dict[str, Path]:
    found = (sdk / _IN_WHEEL).rglob("libbackend_*.so")
    return {path.name: path for path in found if path.stem != "libbackend_train"}


def _beside(executable: Path) -> dict[str, Path]:
    """ONE opens its backends by name, so the runner's own list of libraries lacks them."""
    folder = executable.resolve().parent
    found = [*folder.glob("libbackend_*.so")]
    # Only a folder that is ONE's alone: the runner may as well be in /usr/bin.
    if (lib := folder.parent / "lib").parent.name == "out":
        found += lib.rglob("*.so*")
    else:
        found += [*lib.glob("libbackend_*.so"), *lib.glob("nnfw/**/*.so")]
    return {path.name: path for path in sorted(found) if path.is_file()}
