"""A model in one of the formats that OpenVINO reads, with the files that belong to it."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice
from benchtasks.runtimes import signature
from benchtasks.runtimes.base import Model, Settings, Signature, unused
from benchtasks.runtimes.formats import modelfile, onnx, protobuf, tflite
from benchtasks.runtimes.openvino import OpenVino, tuning


def read(path: str, settings: Settings) -> Model:
    entry, declared = posixpath.basename(path), Signature()
    files: dict[str, str] = {}
    if not path.startswith(ON_DEVICE):
        file = Path(path)
        entry = file.stem + file.suffix.lower()  # OpenVINO picks its reader by the name
        declared, weights = _contents(path, file.suffix.lower())
        files = {entry: path} | {name: _weights(file, name, size) for name, size in weights.items()}
    device = tuning.of(settings).device
    backends = (device.lower(),)
    keys = ("method", "data") if settings.backends == backends else ("method", "data", "backends")
    warnings = list(unused(settings, "OpenVINO", *keys))
    if settings.threads and "CPU" not in device and device != "AUTO":
        message = (
            f"Only OpenVINO's CPU device has threads, so --num-threads does nothing on {device}."
        )
        warnings.append(Notice("option-unused", message))
    model = Model(
        files=files,
        entry=entry,
        backends=backends,
        inputs=declared.inputs,
        outputs=declared.outputs,
        warnings=tuple(warnings),
        details=declared,
    )
    return signature.settle(model, settings.inputs)


def _contents(path: str, suffix: str) -> tuple[Signature, dict[str, int]]:
    """Its signature, and the least size of each file that it needs beside it."""
    if suffix == ".tflite":
        return tflite.read(path, tflite.TFLITE)[1], {}
    with modelfile.mapped(path) as data:
        if suffix == ".xml":
            from benchtasks.runtimes.openvino import ir

            return ir.read(path, data)
        if suffix == ".onnx":
            return onnx.read(path, data)
        if suffix == ".pb":  # field 1 is a node; in a SavedModel it is a number
            protobuf.root(path, data, "a frozen TensorFlow graph", first=protobuf.BYTES)
            return Signature(), {}
        raise modelfile.foreign(
            path, data, f"one of OpenVINO's formats ({', '.join(OpenVino.SUFFIXES)})"
        )


def _weights(model: Path, name: str, size: int) -> str:
    path = model.parent / name
    if posixpath.isabs(name) or ".." in name.split("/") or not os.path.isfile(path):
        raise BenchError(
            "missing-data",
            f"{model} keeps its weights in {name}, which is not in its folder.",
            "Put the file that was exported with it there, under that name.",
        )
    if (found := path.stat().st_size) < size:
        cause = f"has {found:,} bytes, but {model.name} reads {size:,}"
        hint = "Copy or export both files again."
        raise modelfile.refusal(str(path), "truncated", cause, hint)
    return str(path)
