"""OpenVINO: our harness on the makers' wheel, or upstream's `benchmark_app`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from benchtasks import options
from benchtasks.build.base import Build, Bundle
from benchtasks.devices.base import Target
from benchtasks.options import Option, Type
from benchtasks.runtimes import precision
from benchtasks.runtimes.base import Model, Runtime, Settings, Tool


def _streams(text: str, base: Path) -> str:
    word = text.strip().upper()
    if word != "AUTO" and not re.fullmatch(r"[1-9][0-9]{0,3}", word):
        raise ValueError("a whole number from 1 to 9,999, or AUTO")
    return word


def _device(text: str, base: Path) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_.:,()-]*", name := text.strip().upper()):
        raise ValueError("a device of OpenVINO's, such as CPU, GPU.1 or HETERO:GPU,CPU")
    return name


class OpenVino(Runtime):
    NAME = "openvino"
    SUFFIXES = (".xml", ".onnx", ".pb", ".tflite")
    INSTALLED = ("/data/local/tmp/ovmobilebench/bin/benchmark_app",)
    MARKER = "src/inference"
    OPTIONS = (
        Option("api", ("--api",), options.choice("sync", "async"), "NAME",
               "sync (default), or async to overlap requests", "axis"),
        Option("nireq", ("--nireq",), options.integer(1, 1024), "N",
               "requests in flight, with --api async", "axis"),
        Option("nstreams", ("--nstreams",), Type(_streams), "N", "streams, or AUTO", "axis"),
        Option("ov_device", ("--ov-device",), Type(_device), "NAME",
               "CPU (default), GPU, NPU, AUTO, ...", "axis"),
        precision.OPTION,
    )  # fmt: skip
    REPLAYED = ("api", "nireq", "nstreams", "ov_device", "infer_precision")
    IN_RUNNER = ("ov_device",)

    def read_model(self, path: str, settings: Settings) -> Model:
        from benchtasks.runtimes.openvino import model_files

        return model_files.read(path, settings)

    def runner(
        self, settings: Settings, target: Target, traced: bool, installed: frozenset[str]
    ) -> Build:
        from benchtasks.runtimes.openvino import runners

        return runners.choose(settings, target, installed)

    def tool(self, bundle: Bundle) -> Tool:
        from benchtasks.runtimes.openvino import benchmark_app, wheel_runner

        is_ours = bundle.name == wheel_runner.EXECUTABLE
        return wheel_runner.WheelRunner() if is_ours else benchmark_app.BenchmarkApp()

    def companions(self, path: str) -> list[str]:
        stem, suffix = os.path.splitext(path)
        return [stem + (".BIN" if suffix.isupper() else ".bin")] if suffix.lower() == ".xml" else []
