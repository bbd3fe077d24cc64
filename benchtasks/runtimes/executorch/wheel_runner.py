"""Our harness, on the libraries in ExecuTorch's wheel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Profile
from benchtasks.runtimes.base import Job, Model, Settings
from benchtasks.runtimes.executorch import backends, diagnoses, dumps
from benchtasks.runtimes.harness import Harness

SDK_VERSION = "1.6.0"
EXECUTABLE = "benchtasks-executorch"

_BACKENDS = ("xnnpack", backends.PORTABLE)


def build(settings: Settings, target: Target) -> Build:
    """One build serves every backend set, traced or not."""
    version = settings.sdk_version or SDK_VERSION
    if re.match(r"0\.|1\.[0-4](?![0-9])", version):
        raise BenchError(
            "sdk-too-old",
            f"The wheel of executorch {version} holds no C++ SDK; those from 1.5.0 on do.",
            "Choose a newer --sdk-version, or build that release with --source and --ref.",
        )
    if absent := [name for name in settings.backends or () if name not in _BACKENDS]:
        raise _lacks(f"the {' and '.join(absent)} backend")
    return HarnessBuild(
        "executorch",
        Wheel("executorch", version, target),
        target,
        settings,
        defines=lambda sdk: {"executorch_DIR": sdk / "executorch/share/cmake"},
    )


def _lacks(what: str) -> BenchError:
    return BenchError(
        "missing-backend",
        f"The runner built from the executorch wheel lacks {what}.",
        "Build a runner with it from a checkout (--source DIR), pass your own --runner, "
        "or export the model for XNNPACK.",
    )


class WheelRunner(Harness):
    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        delegates = model.details.delegates
        if lacking := [name for name in delegates if backends.of_delegate(name) not in _BACKENDS]:
            raise _lacks(f"{backends.describe(lacking)}, which {model.entry} needs")
        return []

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        return diagnoses.explain(lines, ended)

    def trace_name(self, job: Job) -> str:
        return dumps.name(job)

    def profile(self, job: Job, folder: Path) -> Profile:
        return dumps.profile(job, folder)
