"""Upstream's `executor_runner`, built from a checkout with CMake or Buck."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from msgspec.structs import replace

from benchtasks.build import ndk
from benchtasks.build.base import Build
from benchtasks.build.buck import BuckBuild
from benchtasks.build.recipe import Recipe, missing_program
from benchtasks.build.source import SourceBuild
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch.backends import PORTABLE, checked

RELEASE = "1.4.1"
TORCH = "torch==2.13.0"  # that release's own pin
URL_VARIABLE = "BENCHTASKS_EXECUTORCH_URL"

_URL = "https://github.com/pytorch/executorch.git"
_MARKER = "tools/cmake/preset/android.cmake"
_OLDEST = (1, 3)
_BUCK_TARGET = (
    "fbsource//xplat/executorch/examples/portable/executor_runner:executor_runner_optAndroid"
)
_BUCK_MODES = ("fbsource//fbandroid/mode/static_linking", "fbsource//fbandroid/mode/opt")
_BUCK_CPUS = {"aarch64": "arm64"}

_XNNPACK = "backends/xnnpack/third-party"
_VULKAN = "backends/vulkan/third-party"
_SUBMODULES = (
    *(f"third-party/{name}" for name in ("flatbuffers", "flatcc", "gflags", "json")),
    *(f"{_XNNPACK}/{name}" for name in ("FXdiv", "cpuinfo", "pthreadpool")),
)
_OPTIMIZED_SUBMODULES = ("kernels/optimized/third-party/eigen", "third-party/pocketfft")
_BACKENDS = {  # and their submodules
    "xnnpack": (f"{_XNNPACK}/FP16", f"{_XNNPACK}/XNNPACK"),
    "vulkan": (f"{_VULKAN}/Vulkan-Headers", f"{_VULKAN}/VulkanMemoryAllocator", f"{_VULKAN}/volk"),
    "qnn": (),
}
_RUNNER = ("EXECUTOR_RUNNER", "EXTENSION_EVALUE_UTIL", "EXTENSION_RUNNER_UTIL")
# The presets turn these on. The runner links none of them, and JNI downloads from Maven.
_UNUSED = (
    "ANDROID_JNI",
    *(f"EXTENSION_{name}" for name in ("ASR_RUNNER", "LLM", "LLM_RUNNER", "TRAINING")),
)
# What the other presets give. Upstream's for macOS wants Xcode's generator.
_WITHOUT_PRESET = (
    *(f"KERNELS_{name}" for name in ("LLM", "OPTIMIZED", "QUANTIZED")),
    *(f"EXTENSION_{name}" for name in ("DATA_LOADER", "FLAT_TENSOR", "TENSOR")),
)


def wanted(settings: Settings, target: Target) -> bool:
    """Elsewhere than on Android there is a wheel, which only the options can set aside."""
    asked = settings.source or settings.ref or settings.build_tool == "buck"
    return bool(asked) or target.system == "android"


def build(settings: Settings, target: Target, traced: bool) -> Build:
    if settings.build_tool == "buck":
        return _buck(settings, target, traced)
    return SourceBuild(_recipe(settings, target, traced), _with_source(settings), target)


def _with_source(settings: Settings) -> Settings:
    if settings.source:
        return settings
    here = Path(os.path.abspath(settings.invoked_from))
    if not settings.sdk_version:
        if named := os.environ.get("EXECUTORCH_ROOT"):
            return replace(settings, source=os.path.abspath(here / os.path.expanduser(named)))
        for folder in (here, *here.parents):
            if (folder / _MARKER).is_file():
                return replace(settings, source=str(folder))
    release = f"v{settings.sdk_version or RELEASE}"
    url = os.environ.get(URL_VARIABLE) or _URL
    return replace(settings, source=url, ref=settings.ref or release)


def _recipe(settings: Settings, target: Target, traced: bool) -> Recipe:
    asked = checked(settings.backends or ("xnnpack",))
    backends = [name for name in _BACKENDS if name in asked]
    preset = _preset(target)
    switches = {
        **dict.fromkeys(_RUNNER + (() if preset else _WITHOUT_PRESET), True),
        **dict.fromkeys(_UNUSED, False),
        **{name.upper(): name in backends for name in _BACKENDS},
        **({"DEVTOOLS": True} if traced else {}),
    }
    defines = {f"EXECUTORCH_BUILD_{name}": "ON" if on else "OFF" for name, on in switches.items()}
    defines |= {
        "EXECUTORCH_ENABLE_EVENT_TRACER": "ON" if traced else "OFF",
        "EXECUTORCH_ENABLE_LOGGING": "ON",
        "EXECUTORCH_PAL_DEFAULT": "posix",  # the log goes to stderr instead of logcat
    }
    problems = missing_program("make", "to build ExecuTorch's schema compilers")
    libraries: dict[str, Path] = {}
    try:
        if "vulkan" in backends:
            defines["GLSLC_PATH"] = settings.defines.get("GLSLC_PATH") or _glslc()
    except BenchError as problem:
        problems.append(problem)
    try:
        if "qnn" in backends:
            sdk = settings.defines.get("QNN_SDK_ROOT") or os.environ.get("QNN_SDK_ROOT", "")
            libraries = _qnn_libraries(sdk, target)
            defines["QNN_SDK_ROOT"] = os.path.abspath(sdk)
    except BenchError as problem:
        problems.append(problem)
    optimized = settings.defines.get("EXECUTORCH_BUILD_KERNELS_OPTIMIZED", "ON")
    return Recipe(
        name="executorch",
        cmake_target="executor_runner",
        variant="+".join(backends or [PORTABLE]) + (", traced" if traced else ""),
        defines=defines,
        preset=preset,
        android_api=26,
        marker=_MARKER,
        submodules=(
            *_SUBMODULES,
            *(() if optimized.upper() in ("OFF", "0", "NO", "FALSE") else _OPTIMIZED_SUBMODULES),
            *(name for backend in backends for name in _BACKENDS[backend]),
        ),
        generated=("third-party/flatcc/bin", "third-party/flatcc/lib"),
        torch=TORCH,
        clone_cost="With its submodules that takes about 1 GB and a few minutes.",
        build_cost="A first build takes ten minutes or more on two cores.",
        check_host=lambda: problems,
        check_source=_check_source,
        extra=lambda source, build_dir: libraries,
    )


def _preset(target: Target) -> str | None:
    if target.system == "android":  # the toolchain's ANDROID_ABI overrides the preset's
        return "android-x86_64" if ndk.abi(target) == "x86_64" else "android-arm64-v8a"
    return "linux" if target.system == "linux" and os.uname().sysname == "Linux" else None


def _glslc() -> str:
    places = [f"{os.environ['VULKAN_SDK']}/bin"] if os.environ.get("VULKAN_SDK") else []
    for place in (*places, *os.get_exec_path()):
        # The NDK's, in shader-tools, lacks an extension that the shaders use.
        if (program := shutil.which("glslc", path=place)) and "shader-tools" not in program:
            return os.path.abspath(program)
    raise BenchError(
        "glslc-missing",
        "The vulkan backend needs glslc from the Vulkan SDK (the NDK's won't do).",
        "Install the SDK from https://vulkan.lunarg.com/sdk/home and `source` its setup-env.sh.",
    )


def _qnn_libraries(sdk: str, target: Target) -> dict[str, Path]:
    """Those that the backend opens by name, so that the runner's own list doesn't show them."""
    android = target.system == "android"
    lib = Path(os.path.abspath(sdk), "lib")
    folders = sorted(lib.glob(f"{target.cpu}-{'android' if android else '*linux*'}"))
    if not (sdk and folders and (folders[-1] / "libQnnHtp.so").is_file()):
        raise BenchError(
            "qnn-sdk-missing",
            f"{sdk} has no libQnnHtp.so for {target}."
            if sdk
            else "The qnn backend needs Qualcomm's SDK, but QNN_SDK_ROOT is not set.",
            "Install the Qualcomm AI Runtime SDK and `export QNN_SDK_ROOT=` its top folder.",
        )
    names = ("libQnnHtp.so", "libQnnHtpPrepare.so", "libQnnSystem.so", "libQnnHtpV*Stub.so")
    files = [file for name in names for file in folders[-1].glob(name)]
    files += lib.glob("hexagon-v*/unsigned/libQnnHtpV*Skel.so")
    return {file.name: file for file in files}


def _check_source(source: Path) -> list[BenchError]:
    problems = []
    if source.name != "executorch":
        problems.append(
            BenchError(
                "checkout-name",
                f"ExecuTorch builds only in a folder named executorch, not in {source}.",
                "Rename the folder, or pass --ref HEAD to build its last commit in the cache.",
            )
        )
    file = source / "version.txt"
    version = re.match(r"(\d+)\.(\d+)\S*", file.read_text("latin-1") if file.is_file() else "")
    if version and (int(version[1]), int(version[2])) < _OLDEST:
        problems.append(
            BenchError(
                "runner-too-old",
                f"This checkout is ExecuTorch {version[0]}, whose runner times no iterations.",
                "Use v1.3.0 or later.",
            )
        )
    return problems


def _buck(settings: Settings, target: Target, traced: bool) -> Build:
    android = target.system == "android"
    if not (android or settings.buck_target):
        raise BenchError(
            "buck-options",
            f"The default Buck target is for Android, not for {target}.",
            "Name one with --buck-target, or build with CMake.",
        )
    platform = f"android-{_BUCK_CPUS.get(target.cpu, target.cpu)}"
    modes = (_BUCK_MODES if android else ()) if settings.buck_modes is None else settings.buck_modes
    options = [f"@{mode.removeprefix('@')}" for mode in modes]
    options += ["--config", f"cxx.default_platform={platform}"] if android else []
    options += ["-c", "executorch.event_tracer_enabled=true"] if traced else []
    name = settings.buck_target or f"{_BUCK_TARGET}#{platform}"
    variant = ", ".join([*(settings.buck_modes or ()), *(["traced"] if traced else [])])
    return BuckBuild(name, options, variant, settings, target)
