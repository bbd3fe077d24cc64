"""Where OpenVINO's runner comes from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from benchtasks.build import prebuilt, stage, toolchain
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.recipe import Recipe
from benchtasks.build.source import SourceBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.openvino import OpenVino, tuning, wheel_runner

SDK_VERSION = "2026.5.1"

_TOOL = "benchmark_app"
_LIBRARY_DIRS = (".", "../lib")  # from the folder of an installed tool
_INCLUDED = "checkouts/openvino.cmake"
# What is opened by name at run time, so that no list of linked libraries shows it.
_READERS = r"libopenvino_(ir|onnx|tensorflow|tensorflow_lite)_frontend\."
_THREADING = r"libtbb(bind|malloc\.)"
_PLUGINS = {
    "CPU": r"libopenvino_\w+_cpu_plugin\.",
    "GPU": r"libopenvino_intel_gpu_plugin\.|cache\.json",
    "NPU": r"libopenvino_intel_npu",
    "AUTO": r"libopenvino_auto_plugin\.",
    "MULTI": r"libopenvino_auto_plugin\.",
    "BATCH": r"libopenvino_auto_batch_plugin\.",
    "HETERO": r"libopenvino_hetero_plugin\.",
}
_OF_A_BUILD = r"libopenvino.*(_plugin|_frontend)\.|libtbb|plugins\.xml"
_SUBMODULES = (
    *("thirdparty/gflags/gflags", "thirdparty/json/nlohmann_json", "thirdparty/zlib/zlib"),
    *("thirdparty/flatbuffers/flatbuffers", "thirdparty/ittapi/ittapi", "thirdparty/onnx/onnx"),
    *("thirdparty/protobuf/protobuf", "thirdparty/pugixml", "thirdparty/snappy"),
    "thirdparty/xbyak",
    *(f"src/plugins/intel_cpu/thirdparty/{name}" for name in ("onednn", "mlas", "libxsmm")),
)
_ARM_SUBMODULES = tuple(
    f"src/plugins/intel_cpu/thirdparty/{name}" for name in ("ComputeLibrary", "kleidiai")
)


def choose(settings: Settings, target: Target, installed: frozenset[str]) -> Build:
    names = (_TOOL, wheel_runner.EXECUTABLE)
    if supplied := prebuilt.supplied(settings, target, names, _beside, _LIBRARY_DIRS):
        return supplied
    if origins.from_checkout(settings, "OpenVINO"):
        return SourceBuild(_recipe(settings, target), settings, target)
    if OpenVino.INSTALLED[0] in installed and not settings.sdk_version:
        return prebuilt.OnDevice(OpenVino.INSTALLED[0], _LIBRARY_DIRS)
    how = f"Build {_TOOL} from a checkout with --source DIR"
    origins.require_wheel(target, "OpenVINO", how, OpenVino.INSTALLED[0], settings.upstream_tool)
    # The plugins are most of a bundle, so it holds only those that the device's name needs.
    device = tuning.of(settings).device
    named = {*re.findall(r"[A-Z]+", device), *(("GPU", "NPU") if device == "AUTO" else ())}
    plugins = [name for name in _PLUGINS if name == "CPU" or name in named]
    wanted = "|".join([_READERS, _THREADING, *(_PLUGINS[name] for name in plugins)])
    return HarnessBuild(
        "openvino",
        Wheel("openvino", settings.sdk_version or SDK_VERSION, target),
        target,
        settings,
        defines=lambda sdk: {"OpenVINO_DIR": sdk / "openvino/cmake"},
        extra=lambda sdk: _matching(wanted, [sdk / "openvino/libs"]),
        variant="+".join(plugins),
    )


def _matching(pattern: str, folders: Iterable[Path]) -> dict[str, Path]:
    files = (path for folder in folders for path in sorted(folder.glob("*")))
    return {path.name: path for path in files if re.match(pattern, path.name) and path.is_file()}


def _beside(executable: Path) -> dict[str, Path]:
    """The plugins near a runner: in a build's output, an OVMobileBench package or a release."""
    folder = executable.resolve().parent
    releases = [above / "runtime" for above in list(folder.parents)[:3]]
    installed = [
        each for top in releases for each in (*top.glob("lib/*"), top / "3rdparty/tbb/lib")
    ]
    return _matching(_OF_A_BUILD, [*installed, folder.parent / "lib", folder / "lib", folder])


def _recipe(settings: Settings, target: Target) -> Recipe:
    device = tuning.of(settings).device
    switches = {
        "ENABLE_SAMPLES": True,
        "ENABLE_INTEL_GPU": "GPU" in device,
        "ENABLE_INTEL_NPU": "NPU" in device,
        **dict.fromkeys(("ENABLE_PYTHON", "ENABLE_JS", "ENABLE_TESTS"), False),
    }
    defines = {name: "ON" if on else "OFF" for name, on in switches.items()}
    defines["CMAKE_PROJECT_OpenVINO_INCLUDE"] = f"{stage.OURS}/{_INCLUDED}"
    if target.system == "android":
        defines["ANDROID_STL"] = "c++_shared"
    # oneTBB's package lies in PREFIX/lib/cmake/TBB.
    tbb = [Path(folder).parent.parent] if (folder := settings.defines.get("TBB_DIR")) else []
    return Recipe(
        name="openvino",
        cmake_targets=(_TOOL,),
        defines=defines,
        own_files={_INCLUDED: str(toolchain.CMAKE_DIR / _INCLUDED)},
        marker=OpenVino.MARKER,
        submodules=_SUBMODULES + (_ARM_SUBMODULES if target.cpu in ("aarch64", "armv7") else ()),
        generated=("bin", "temp"),
        build_cost="A first build of OpenVINO can take an hour.",
        extra=lambda source, build_dir: _matching(_OF_A_BUILD, [*tbb, *build_dir.glob("bin/*/*")]),
    )
