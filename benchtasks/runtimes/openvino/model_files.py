"""A model in one of the formats that OpenVINO reads, with the files that belong to it."""

from __future__ import annotations

import mmap
import os
import posixpath
from pathlib import Path

from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice
from benchtasks.runtimes import failures, methods, signature
from benchtasks.runtimes.base import Model, Settings, Signature, unused
from benchtasks.runtimes.formats import modelfile, onnx, tflite
from benchtasks.runtimes.formats.modelfile import Malformed
from benchtasks.runtimes.formats.protobuf import Message
from benchtasks.runtimes.openvino import OpenVino, tuning


def read(path: str, settings: Settings) -> Model:
    entry, declared = posixpath.basename(path), Signature()
    files: dict[str, str] = {}
    graphs: dict[str, int] = {}
    if not path.startswith(ON_DEVICE):
        file = Path(path)
        entry = file.stem + file.suffix.lower()  # OpenVINO picks its reader by the name
        weights: dict[str, int] = {}
        if file.suffix.lower() == ".tflite":
            declared, graphs = _tflite(path)
        else:
            declared, weights = _contents(path, file.suffix.lower())
        files = {entry: path} | modelfile.weights_beside(file, weights)
    device = tuning.of(settings).device
    backends = (device.lower(),)
    keys = ("data",) if settings.backends == backends else ("data", "backends")
    warnings = list(unused(settings, "OpenVINO", *keys, "etrecords"))
    if settings.threads and "CPU" not in device and device != "AUTO":
        message = (
            f"Only OpenVINO's CPU device has threads, so --num-threads does nothing on {device}."
        )
        warnings.append(Notice("option-unused", message))
    model = Model(
        files=files,
        entry=entry,
        backends=backends,
        warnings=tuple(warnings),
        details=declared,
    )
    model = methods.of_first_graph(model, graphs, settings, "OpenVINO")
    return signature.settle(model, declared, settings)


def _tflite(path: str) -> tuple[Signature, dict[str, int]]:
    """Its signature, and the graph of each of its methods."""
    contents = tflite.read(path, tflite.TFLITE)
    if lacking := [name for name in contents.custom_operators if name in tflite.PRECOMPILED]:
        raise tflite.missing_operators(path, lacking, "OpenVINO")
    if contents.takes_text:  # which OpenVINO reads, and then fails on with an unrelated message
        cause = f"{os.path.basename(path)} takes strings, which benchtasks can't give OpenVINO."
        raise BenchError(*failures.unsupported_type(cause))
    return contents.signature, contents.methods


def _contents(path: str, suffix: str) -> tuple[Signature, dict[str, int]]:
    """Its signature, and the least size of each file that it needs beside it."""
    with modelfile.mapped(path) as data:
        if suffix == ".xml":
            from benchtasks.runtimes.openvino import ir

            return ir.read(path, data)
        if suffix == ".onnx":
            return onnx.read(path, data)
        if suffix == ".pb":
            _check_frozen_graph(path, data)
            return Signature(), {}
        raise modelfile.foreign(path, f"one of OpenVINO's formats ({', '.join(OpenVino.SUFFIXES)})")


def _check_frozen_graph(path: str, data: mmap.mmap) -> None:
    """Field 1 of a frozen graph holds its nodes. That of a SavedModel is the number 1."""
    instead = None
    try:
        message = Message(data)
    except Malformed:
        if data[:1] == b"\x0a":  # it starts with a node
            raise
    else:
        instead = onnx.identify(data)
        if message.has(1) and not instead:
            return
        if message.numbers == {1: 1} and message.has(2) and not instead:
            instead = modelfile.SAVED_MODEL
    raise modelfile.foreign(path, "a frozen TensorFlow graph", instead=instead)
