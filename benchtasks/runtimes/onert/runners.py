"""Where ONE's runner comes from, and what our own adds to the harness."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from benchtasks.build import prebuilt
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Job, Settings
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.onert import One, diagnoses, trace

SDK_VERSION = "0.1.0"
OURS = "benchtasks-onert"

_IN_WHEEL = "onert/native"
# From the bin folder of an installed ONE.
_LIBRARY_DIRS = (".", "../lib", "../lib/nnfw", "../lib/nnfw/backend")
_BUILD = "Build onert_run with ONE's `make -f Makefile.template` and pass --build-dir Product/out"


class WheelRunner(Harness):
    SYMPTOMS = diagnoses.SYMPTOMS
    ON_CPU = ("cpu", "ruy", "xnnpack", "acl_neon")

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        return {"backends": ";".join(job.model.backends)}

    def profile(self, job: Job, folder: Path) -> Profile:
        return trace.profile(folder, skipped=0)


def choose(settings: Settings, target: Target, installed: frozenset[str]) -> Build:
    if supplied := prebuilt.supplied(settings, target, ("onert_run", OURS), _beside, _LIBRARY_DIRS):
        return supplied
    if origins.from_checkout(settings, "ONE"):
        message = "ONE builds through its own wrapper, not plain CMake, so --source can't build it."
        raise BenchError("no-runner", message, f"{_BUILD}.")
    for path in One.INSTALLED:
        if path in installed and not settings.sdk_version:
            return prebuilt.OnDevice(path, _LIBRARY_DIRS)
    origins.require_wheel(target, "ONE", _BUILD, One.INSTALLED[0], settings.upstream_tool)
    if target.system == "macos":
        hint = "Measure a .tflite with --runtime litert, or use a Linux device."
        raise BenchError("no-runner", "ONE doesn't run on macOS.", hint)
    return HarnessBuild(
        "onert",
        Wheel("onert", settings.sdk_version or SDK_VERSION, target),
        target,
        settings,
        defines=lambda sdk: {"ONERT_DIR": sdk / _IN_WHEEL},
        extra=_backends,
    )


def _backends(sdk: Path) -> dict[str, Path]:
    found = (sdk / _IN_WHEEL).rglob("libbackend_*.so")
    return {path.name: path for path in found if path.stem != "libbackend_train"}


def _beside(executable: Path) -> dict[str, Path]:
    """The backends near a runner. ONE opens them by name, so its list of libraries lacks them."""
    folder = executable.resolve().parent
    found = [*folder.glob("libbackend_*.so")]
    # Only a folder that is ONE's alone: the runner may as well be in /usr/bin.
    if (lib := folder.parent / "lib").parent.name == "out":
        found += lib.rglob("*.so*")
    else:
        found += [*lib.glob("libbackend_*.so"), *lib.glob("nnfw/**/*.so")]
    return {path.name: path for path in sorted(found) if path.is_file()}
