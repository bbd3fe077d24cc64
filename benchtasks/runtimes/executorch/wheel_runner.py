"""Our harness for ExecuTorch, and building it on the libraries in the makers' wheel."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from benchtasks.build.base import Build, Bundle
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Profile
from benchtasks.runtimes.base import Job, Model, Settings
from benchtasks.runtimes.executorch import backends, diagnoses, dumps
from benchtasks.runtimes.harness import Harness
from benchtasks.urls import without_credentials

SDK_VERSION = "1.6.0"
URL_VARIABLE = "BENCHTASKS_EXECUTORCH_URL"
EXECUTABLE = "benchtasks-executorch"

_UPSTREAM = "https://github.com/pytorch/executorch.git"
_OF_THE_WHEEL = "libexecutorch_backend_xnnpack."
_BACKENDS = ("xnnpack", backends.PORTABLE)


def build(settings: Settings, target: Target) -> Build:
    """The build on the wheel. One serves every backend set, traced or not."""
    version = settings.sdk_version or SDK_VERSION
    if re.match(r"0\.|1\.[0-4](?![0-9])", version):
        raise BenchError(
            "sdk-too-old",
            f"The wheel of executorch {version} holds no C++ SDK; those from 1.5.0 on do.",
            "Choose a newer --sdk-version, or build that release with --source and --ref.",
        )
    if absent := [name for name in settings.backends or () if name not in _BACKENDS]:
        raise _lacks(f"the {' and '.join(absent)} backend", version)
    if settings.operators:
        needed = ", ".join(sorted(settings.operators))
        raise _lacks(f"the LLM kernels ({needed})", version, "operator")
    return HarnessBuild(
        "executorch",
        Wheel("executorch", version, target),
        target,
        settings,
        defines=lambda sdk: {"executorch_DIR": sdk / "executorch/share/cmake"},
    )


def upstream() -> str:
    """The repository that releases are cloned from."""
    return os.environ.get(URL_VARIABLE) or _UPSTREAM


def _lacks(what: str, version: str, kind: str = "backend") -> BenchError:
    return BenchError(
        f"missing-{kind}",
        f"The runner built from the executorch wheel lacks {what}.",
        "Build one from a checkout with --source, which takes ten minutes or more the first time, "
        "or pass your own --runner.",
        options=("--source", without_credentials(upstream()), "--ref", f"v{version}"),
    )


class WheelRunner(Harness):
    """Our harness. Only one that was built on the wheel is known to lack a backend."""

    ON_CPU = ("xnnpack", backends.PORTABLE)

    def __init__(self, bundle: Bundle) -> None:
        self._on_wheel = any(file.name.startswith(_OF_THE_WHEEL) for file in bundle.tree.files)

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        delegates = model.details.delegates if self._on_wheel else ()
        if lacking := [name for name in delegates if backends.of_delegate(name) not in _BACKENDS]:
            raise _lacks(f"{backends.describe(lacking)}, which {model.entry} needs", SDK_VERSION)
        return []

    def environment(self, job: Job) -> dict[str, str]:
        return backends.environment(job)

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        return diagnoses.explain(lines, ended)

    def trace_name(self, job: Job) -> str:
        return dumps.name(job)

    def profile(self, job: Job, folder: Path) -> Profile:
        return dumps.profile(job, folder)
