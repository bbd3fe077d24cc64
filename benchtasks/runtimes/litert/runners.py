"""Where LiteRT's runner comes from, and what our own adds to the harness."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks.build import ndk, prebuilt
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.releases import Release
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Process, Profile
from benchtasks.runtimes import origins, precision, wrappers
from benchtasks.runtimes.base import Job, Settings
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.litert import MIRROR, ON_CPU, diagnoses, events

SDK_VERSION = "2.4.1"
OURS = "benchtasks-litert"

_TOOL = "benchmark_model"
_SITE = "https://storage.googleapis.com/litert/binaries"
_PLATFORMS = {  # the site's folders
    "android-aarch64": "android_arm64",
    "android-armv7": "android_arm32",
    "android-x86_64": "android_x86_64",
    "linux-aarch64": "linux_arm64",
    "linux-x86_64": "linux_x86_64",
}
_GPU_PLUGINS = {"android": "libLiteRtClGlAccelerator.so", "linux": "libLiteRtWebGpuAccelerator.so"}


class OwnRunner(Harness):
    SYMPTOMS = diagnoses.SYMPTOMS
    ON_CPU = ON_CPU
    REPORTS_NODES = True

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        backends = job.model.backends
        if "xnnpack" in backends:  # the built-in kernels take what that leaves in any case
            backends = tuple(name for name in backends if name != "builtin")
        options = {"backends": ",".join(backends), "libraries": job.bundle_dir}
        return options | ({"precision": gpu_precision(job)} if "gpu" in backends else {})

    def environment(self, job: Job) -> dict[str, str]:
        return wrappers.dsp_environment(job.bundle_dir) if "npu" in job.model.backends else {}

    def complete(self, job: Job, process: Process) -> None:
        if "gpu" in process.effective.get("nodes", ()):
            process.effective[precision.OPTION.key] = gpu_precision(job)

    def rounding(self, effective: Mapping[str, Any]) -> str | None:
        if effective.get(precision.OPTION.key) != "f16":
            return None
        return (
            "The likely cause is the precision: LiteRT's GPU computed in f16. Use "
            "--infer-precision FP32, or accept the rounding with a --budget for its cosine."
        )

    def trace_name(self, job: Job) -> str:
        return events.DUMP

    def profile(self, job: Job, folder: Path) -> Profile:
        return events.profile(folder)


def gpu_precision(job: Job) -> str:
    return precision.NAMES[job.settings.extra.get(precision.OPTION.key, "FP16")]


def choose(settings: Settings, target: Target) -> Build:
    if supplied := prebuilt.supplied(settings, target, (_TOOL, OURS), _beside):
        return supplied
    if origins.from_checkout(settings, "LiteRT"):
        hint = f"Build {_TOOL} there with Bazel, and name it with --runner."
        raise BenchError("no-runner", "--source can't build LiteRT.", hint)
    version, on_gpu = settings.sdk_version or SDK_VERSION, "gpu" in (settings.backends or ())
    plugins = _plugins if on_gpu else lambda sdk: {}
    if settings.upstream_tool or (target.system == "android" and not _can_have_ours(settings)):
        release = _release(settings, target, version, _TOOL)
        return prebuilt.WheelTools(release, _TOOL, target, settings, plugins)
    if version.split(".")[:2] != SDK_VERSION.split(".")[:2]:
        raise BenchError(
            "unknown-sdk-version",
            f"LiteRT's C API changes between releases, and our runner is for {SDK_VERSION}'s.",
            f"Leave out --sdk-version, or measure {version} with its own tool: --upstream-tool.",
        )
    is_wheel = target.system != "android"
    return HarnessBuild(
        "litert",
        Wheel("ai-edge-litert", version, target)
        if is_wheel
        else _release(settings, target, version),
        target,
        settings,
        defines=lambda sdk: {"LITERT_DIR": sdk / "ai_edge_litert" if is_wheel else sdk},
        extra=plugins,
        variant="gpu" if on_gpu else "",
    )


def _can_have_ours(settings: Settings) -> bool:
    """Whether anything could compile or fetch our runner for Android, or is meant to."""
    return bool(settings.ndk or settings.defines or settings.may_fetch or ndk.is_at_hand())


def _release(settings: Settings, target: Target, version: str, *programs: str) -> Release:
    if not (platform := _PLATFORMS.get(str(target))):
        cause = f"LiteRT publishes no files for {target}."
        raise BenchError("no-runner", cause, f"Build {_TOOL} for it, and name it with --runner.")
    names = [*programs, "libLiteRt.so"]
    names += [_GPU_PLUGINS[target.system]] if "gpu" in (settings.backends or ()) else []
    paths = tuple(f"{version}/{platform}/{name}" for name in names)
    return Release("litert", version, settings.extra.get(MIRROR.key, _SITE), paths, MIRROR.flag)


def _plugins(sdk: Path) -> dict[str, Path]:
    """The accelerators, which LiteRT opens by name."""
    return {path.name: path for path in sorted(sdk.rglob("libLiteRt*Accelerator.*"))}


def _beside(executable: Path) -> dict[str, Path]:
    found = sorted(executable.resolve().parent.glob("libLiteRt*.so"))
    return {path.name: path for path in found}
