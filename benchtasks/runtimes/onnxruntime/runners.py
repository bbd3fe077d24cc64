"""Where ONNX Runtime's runner comes from, and what our own adds to the harness."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from benchtasks.build import ndk, prebuilt
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.releases import Release
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Job, Settings
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.onnxruntime import MIRROR, ON_CPU, diagnoses, environment, trace

SDK_VERSION = "1.32.0"
OURS = "benchtasks-onnxruntime"

_TOOL = "onnxruntime_perf_test"
_LIBRARY = "libonnxruntime.so"  # the name that the adapter opens
_SITE = "https://repo1.maven.org/maven2"


class OwnRunner(Harness):
    SYMPTOMS = diagnoses.SYMPTOMS
    ON_CPU = ON_CPU
    REPORTS_NODES = True

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        """The backends, `Details.forms`, and the name of each open dimension by input and axis."""
        details = job.model.details
        options = {"backends": ",".join(job.model.backends), "forms": ",".join(details.forms)}
        for (index, axis), dimension in details.signature.dimensions.items():
            options[f"dimension.{index}.{axis}"] = dimension.name
        return {key: value for key, value in options.items() if value}

    def environment(self, job: Job) -> dict[str, str]:
        return environment(job)

    def trace_name(self, job: Job) -> str:
        return trace.DUMP

    def profile(self, job: Job, folder: Path) -> Profile:
        return trace.profile(folder / trace.DUMP, skipped=job.warmup)


def choose(settings: Settings, target: Target) -> Build:
    if supplied := prebuilt.supplied(settings, target, (_TOOL, OURS), _beside):
        return supplied
    if origins.from_checkout(settings, "ONNX Runtime") or settings.upstream_tool:
        raise BenchError(
            "no-runner",
            f"ONNX Runtime publishes no {_TOOL}, and --source can't build it.",
            "Build it with the checkout's build.sh, and name it with --runner or --build-dir.",
        )
    version = settings.sdk_version or SDK_VERSION
    if target.system != "android":
        wheel = Wheel("onnxruntime", version, target)
        in_wheel = partial(_libraries, "onnxruntime/capi")
        return HarnessBuild("onnxruntime", wheel, target, settings, extra=in_wheel)
    name = "onnxruntime-android" + ("-qnn" if "qnn" in (settings.backends or ()) else "")
    path = f"com/microsoft/onnxruntime/{name}/{version}/{name}-{version}.aar"
    release = Release(name, version, settings.extra.get(MIRROR.key, _SITE), (path,), MIRROR.flag)
    in_archive = partial(_libraries, f"jni/{ndk.abi(target)}")
    return HarnessBuild("onnxruntime", release, target, settings, extra=in_archive)


def _libraries(place: str, sdk: Path) -> dict[str, Path]:
    """The library under the name that the adapter opens, and the providers that it may load."""
    if not (library := next((sdk / place).glob("libonnxruntime.*"), None)):
        cause = f"This release of ONNX Runtime has no library in {place}."
        raise BenchError("unknown-sdk-version", cause, "Choose another --sdk-version.")
    return {_LIBRARY: library} | _providers(library.parent)


def _providers(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(folder.glob("libonnxruntime_providers_*"))}


def _beside(executable: Path) -> dict[str, Path]:
    folder = executable.resolve().parent
    has_library = executable.name == OURS and (folder / _LIBRARY).is_file()
    return _providers(folder) | ({_LIBRARY: folder / _LIBRARY} if has_library else {})
