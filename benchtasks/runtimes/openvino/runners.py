"""Where OpenVINO's runner comes from, and what our own adds to the harness."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchtasks.build import prebuilt, stage, toolchain
from benchtasks.build.base import Build
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.recipe import Recipe
from benchtasks.build.source import SourceBuild
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Ended, Target
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Profile
from benchtasks.runtimes import failures, origins, profiles
from benchtasks.runtimes.base import Job, Model, Settings
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.openvino import OpenVino, diagnoses, tuning

SDK_VERSION = "2026.5.1"
OURS = "benchtasks-openvino"

_TOOL = "benchmark_app"
_LAYERS = "layers.tsv"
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


class WheelRunner(Harness):
    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.is_sustained and tuning.of(settings).api == "async":
            cause = "--duration and --rate run one inference at a time, so they can't overlap any."
            raise BenchError("options-clash", cause, "Use --api sync.")
        return []

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        # A blank line ends each, so that no other line passes for a part of the adapter's error.
        return diagnoses.explain((f"{line}\n" for line in lines), ended)

    def rounding(self, effective: Mapping[str, Any]) -> str | None:
        if (used := effective.get("infer_precision")) not in ("f16", "bf16"):
            return None
        return (
            f"The likely cause is the precision: OpenVINO computed in {used}. Use "
            "--infer-precision FP32, or accept the rounding with a wider --rtol and --atol."
        )

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        asked = tuning.of(job.settings)
        options = {"device": asked.device, "precision": asked.precision}
        if job.purpose == "profile":  # each stream has counters of its own
            options["nstreams"] = asked.nstreams and "1"
        else:
            requests = str(asked.nireq or "")
            options |= {"api": asked.api, "nireq": requests, "nstreams": asked.nstreams}
        return {key: value for key, value in options.items() if value}

    def accelerator(self, job: Job) -> str | None:
        device = tuning.of(job.settings).device
        return None if device == "CPU" else device

    def obstacle_to_turns(self, job: Job) -> str | None:
        if tuning.of(job.settings).api == "async":
            return "overlapping requests can't be split into turns"
        return super().obstacle_to_turns(job)

    def trace_name(self, job: Job) -> str:
        return _LAYERS

    def complete(self, job: Job, process: Process) -> None:
        tuning.name_device(job.settings, process.effective)
        # One request at a time: the latencies add up to the whole.
        if process.throughput_fps is None and (total_ms := sum(process.samples_ms or ())):
            process.throughput_fps = job.iterations / total_ms * 1000

    def profile(self, job: Job, folder: Path) -> Profile:
        try:
            first, *lines = (folder / _LAYERS).read_text(errors="replace").split("\n")[:-1]
            layers = [
                profiles.Total(f"{name} ({kind})", kernel, float(us) / 1000, kind=kind)
                for us, kind, kernel, name in (line.split("\t", 3) for line in lines)
            ]
            return profiles.from_totals(layers, float(first) / 1000, job.iterations, _LAYERS)
        except (FileNotFoundError, ValueError) as error:
            raise failures.missing_output(f"The runner left no readable {_LAYERS}.") from error


def choose(settings: Settings, target: Target, installed: frozenset[str]) -> Build:
    if supplied := prebuilt.supplied(settings, target, (_TOOL, OURS), _beside, _LIBRARY_DIRS):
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
