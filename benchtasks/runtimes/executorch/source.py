"""Building a runner from a checkout: ours or `executor_runner` with CMake, or that with Buck."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from msgspec.structs import replace

from benchtasks.build import ndk, stage, toolchain
from benchtasks.build.archives import SourceArchive
from benchtasks.build.base import Build, RunnerChoice
from benchtasks.build.buck import BuckBuild
from benchtasks.build.harness import own_files
from benchtasks.build.recipe import Recipe, collected, missing_program
from benchtasks.build.source import SourceBuild
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import MARKER
from benchtasks.runtimes.executorch.backends import PORTABLE, checked
from benchtasks.runtimes.executorch.wheel_runner import EXECUTABLE, SDK_VERSION, upstream

RELEASE = SDK_VERSION  # the wheel's, so that what runs on this machine also runs on a phone
TORCH = "2.15.0"  # that release's pin, for as long as there is no checkout to read it from

_TOOL = "executor_runner"
_LLM = "EXECUTORCH_BUILD_KERNELS_LLM"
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
_EXTENSIONS = (  # of either runner, so that one build directory makes both
    *("DATA_LOADER", "EVALUE_UTIL", "FLAT_TENSOR", "MODULE"),
    *("NAMED_DATA_MAP", "RUNNER_UTIL", "TENSOR"),
)
_RUNNER = ("EXECUTOR_RUNNER", *(f"EXTENSION_{name}" for name in _EXTENSIONS))
# The presets turn these on. The runner links none of them, and JNI downloads from Maven.
_UNUSED = (
    "ANDROID_JNI",
    *(f"EXTENSION_{name}" for name in ("ASR_RUNNER", "LLM", "LLM_RUNNER", "TRAINING")),
)
# What the other presets give. Upstream's for macOS wants Xcode's generator.
_WITHOUT_PRESET = ("KERNELS_OPTIMIZED", "KERNELS_QUANTIZED")


def wanted(settings: Settings, target: Target) -> bool:
    """Whether to build from a checkout: on Android, which has no wheel, or if the options ask."""
    asked = settings.source or settings.ref or settings.upstream_tool
    return bool(asked) or settings.build_tool == "buck" or target.system == "android"


def build(settings: Settings, target: Target, traced: bool) -> Build:
    if settings.build_tool == "buck":
        return _buck(settings, target, traced)
    chosen = _with_source(settings)
    is_release = not settings.source and chosen.source == upstream()
    recipe = replace(_recipe(settings, target, traced), is_release=is_release)
    return SourceBuild(recipe, chosen, target)


def _with_source(settings: Settings) -> Settings:
    if settings.source:
        return settings
    here = Path(os.path.abspath(settings.invoked_from))
    if not settings.sdk_version:
        if named := os.environ.get("EXECUTORCH_ROOT"):
            return replace(settings, source=os.path.abspath(here / os.path.expanduser(named)))
        for folder in (here, *here.parents):
            if (folder / MARKER).is_file():
                return replace(settings, source=str(folder))
    release = f"v{settings.sdk_version or RELEASE}"
    return replace(settings, source=upstream(), ref=settings.ref or release)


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
        "CMAKE_PROJECT_executorch_INCLUDE": f"{stage.OURS}/checkouts/executorch.cmake",
    }
    # They need a newer CPU than the rest, so only a model that uses them gets them.
    llm = _is_on(settings, _LLM, default=bool(settings.operators))
    problems = _schema_compiler_problems()
    if llm and target.cpu not in ("aarch64", "x86_64"):
        cause = f"ExecuTorch's LLM kernels can't be built for {target}."
        hint = "Use a 64-bit target, or export the model without the custom attention operators."
        problems.append(BenchError("missing-operator", cause, hint))
    libraries: dict[str, Path] = {}
    if "vulkan" in backends:
        with collected(problems):
            defines["GLSLC_PATH"] = settings.defines.get("GLSLC_PATH") or _glslc()
    if "qnn" in backends:
        with collected(problems):
            sdk = settings.defines.get("QNN_SDK_ROOT") or os.environ.get("QNN_SDK_ROOT", "")
            libraries = _qnn_libraries(sdk, target)
            defines["QNN_SDK_ROOT"] = os.path.abspath(sdk)
    optimized = _is_on(settings, "EXECUTORCH_BUILD_KERNELS_OPTIMIZED", default=True)
    kleidi = "xnnpack" in backends and target.cpu == "aarch64"
    kleidi &= _is_on(settings, "EXECUTORCH_XNNPACK_ENABLE_KLEIDI", default=True)
    marks = {"LLM kernels": llm, "traced": traced, _TOOL: settings.upstream_tool}
    return Recipe(
        name="executorch",
        cmake_targets=(_TOOL,) if settings.upstream_tool else (EXECUTABLE, _TOOL),
        variant=", ".join(["+".join(backends or [PORTABLE]), *filter(marks.get, marks)]),
        defines=defines,
        switches={_LLM: "ON" if llm else "OFF"},
        own_files=own_files("executorch"),
        preset=preset,
        android_api=26,
        marker=MARKER,
        submodules=(
            *_SUBMODULES,
            *(_OPTIMIZED_SUBMODULES if optimized else ()),
            *(("third-party/ao",) if llm else ()),
            *(name for backend in backends for name in _BACKENDS[backend]),
        ),
        generated=("third-party/flatcc/bin", "third-party/flatcc/lib"),
        torch=_pinned_torch,
        archives=lambda source: _kleidiai(source) if kleidi else [],
        clone_cost="With its submodules that takes about 1 GB and a few minutes.",
        build_cost="A first build takes ten minutes or more on two cores.",
        host_problems=problems,
        check_source=_check_source,
        extra=lambda source, build_dir: libraries,
    )


def _is_on(settings: Settings, define: str, default: bool) -> bool:
    if define not in settings.defines:
        return default
    return settings.defines[define].upper() not in ("OFF", "0", "NO", "N", "FALSE", "")


def _schema_compiler_problems() -> list[BenchError]:
    """What this machine lacks to build flatc and flatcc, which run here and are built with Make."""
    purpose = "to build ExecuTorch's schema compilers"
    problems = missing_program("make", purpose)
    try:
        toolchain.select(toolchain.host(), RunnerChoice())
    except BenchError as error:
        cause = f"{error.message} One for this machine is needed {purpose}."
        problems.append(BenchError(error.code, cause, error.hint))
    return problems


def _pinned_torch(source: Path) -> str:
    pin = re.search(r"^TORCH_VERSION *= *.(\d+\.\d+\.\d+)", _text(source / "torch_pin.py"), re.M)
    return pin[1] if pin else TORCH


def _kleidiai(source: Path) -> list[SourceArchive]:
    """XNNPACK's Arm kernels, from where its own download script would take them."""
    script = _text(source / _XNNPACK / "XNNPACK/cmake/DownloadKleidiAI.cmake")
    found = re.search(r"URL +(https?://\S+\.zip)\s+URL_HASH +SHA256=([0-9a-f]{64})", script)
    return [SourceArchive("KleidiAI", found[1], found[2], "KLEIDIAI_SOURCE_DIR")] if found else []


def _text(path: Path) -> str:
    return path.read_text("latin-1") if path.is_file() else ""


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
    """The libraries that the backend opens by name, which the runner's own list doesn't show."""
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
    version = re.match(r"(\d+)\.(\d+)\S*", _text(source / "version.txt"))
    if version and (int(version[1]), int(version[2])) < _OLDEST:
        cause = f"This checkout is ExecuTorch {version[0]}, whose runner times no iterations."
        return [BenchError("runner-too-old", cause, "Use v1.3.0 or later.")]
    return []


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
