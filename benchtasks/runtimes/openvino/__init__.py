"""OpenVINO: our harness on the makers' wheel, or upstream's `benchmark_app`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option, Type
from benchtasks.runtimes.base import Model, Settings, Tool

_PRECISIONS = {"f32": "FP32", "f16": "FP16", "i8": "INT8"}


def _streams(text: str, base: Path) -> str:
    word = text.strip().upper()
    if word != "AUTO" and not re.fullmatch(r"[1-9][0-9]{0,3}", word):
        raise ValueError("a whole number from 1 to 9,999, or AUTO")
    return word


def _device(text: str, base: Path) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_.:,()-]*", name := text.strip().upper()):
        raise ValueError("a device of OpenVINO's, such as CPU, GPU.1 or HETERO:GPU,CPU")
    return name


NAME = "openvino"
OPTIONS: tuple[Option, ...] = (
    Option("api", ("--api",), options.choice("sync", "async"), "NAME",
           "sync (default), or async to overlap requests", "axis"),
    Option("nireq", ("--nireq",), options.integer(1, 1024), "N",
           "requests in flight, with --api async", "axis"),
    Option("nstreams", ("--nstreams",), Type(_streams), "N", "streams, or AUTO", "axis"),
    Option("ov_device", ("--ov-device",), Type(_device), "NAME",
           "CPU (default), GPU, NPU, AUTO, ...", "axis"),
    Option("infer_precision", ("--infer-precision",),
           options.choice("FP32", "FP16", "BF16", "INT8", aliases=_PRECISIONS), "NAME",
           "FP32, FP16 or BF16 (default: the device's choice)", "axis"),
)  # fmt: skip
SUFFIXES: tuple[str, ...] = (".xml", ".onnx", ".pb", ".tflite")
BACKEND_SETS: tuple[str, ...] = ()
INSTALLED: tuple[str, ...] = ("/data/local/tmp/ovmobilebench/bin/benchmark_app",)


def translate(values: Mapping[str, Any], cwd: Path) -> dict[str, Any]:
    """Nothing: OVMobileBench takes experiment files, and no options."""
    return {}


def read_model(path: str, settings: Settings) -> Model:
    from benchtasks.runtimes.openvino import model

    return model.read(path, settings)


def runner(settings: Settings, target: Target, traced: bool, installed: frozenset[str]) -> Build:
    from benchtasks.runtimes.openvino import runners

    return runners.choose(settings, target, installed)


def tool(bundle: Bundle) -> Tool:
    from benchtasks.runtimes.openvino import benchmark_app, wheel_runner

    is_ours = posixpath.basename(bundle.executable) == wheel_runner.EXECUTABLE
    return wheel_runner.WheelRunner() if is_ours else benchmark_app.BenchmarkApp()


def exports(settings: Settings, model: Model) -> dict[str, str]:
    return {}
