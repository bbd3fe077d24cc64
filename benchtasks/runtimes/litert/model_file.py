"""A TensorFlow Lite file, and the signature in it that is to run."""

from __future__ import annotations

import os
import posixpath

from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice
from benchtasks.runtimes import failures, methods, precision, signature
from benchtasks.runtimes.base import Model, Settings, known_backends, unused
from benchtasks.runtimes.formats import tflite
from benchtasks.runtimes.litert import ON_CPU

_BACKENDS = ("xnnpack", "builtin", "gpu", "npu")


def read(path: str, settings: Settings) -> Model:
    backends = _backends(settings)
    warnings = [*unused(settings, "LiteRT", "data", "etrecords"), *_precision(settings, backends)]
    if path.startswith(ON_DEVICE):
        entry, files, contents = posixpath.basename(path), {}, tflite.Contents()
    else:
        entry, contents = os.path.basename(path), _contents(path, backends)
        files = {entry: path}
    method = settings.method or next(iter(contents.methods), None)
    if files and not contents.methods:
        method, warnings = None, [*warnings, *unused(settings, "This model", "method")]
    elif files and method not in contents.methods:
        hint = "Give --method one of those signatures."
        raise methods.unknown(entry, method or "", contents.methods, hint)
    declared = contents.signatures.get(method or "", contents.signature)
    model = Model(
        files=files,
        entry=entry,
        backends=backends,
        method=method,
        warnings=tuple(warnings),
        details=declared,
    )
    if not settings.method:
        model = methods.chosen(model, list(contents.methods))
    return signature.settle(model, declared, settings)


def _contents(path: str, backends: tuple[str, ...]) -> tflite.Contents:
    contents = tflite.read(path, tflite.TFLITE)
    compiled = [name for name in contents.custom_operators if name in tflite.PRECOMPILED]
    if compiled == ["DISPATCH_OP"] and "npu" not in backends:
        cause = f"{os.path.basename(path)} was compiled for an NPU, and runs nowhere else."
        raise BenchError("missing-backend", cause, "Pass --backends npu.")
    if compiled and compiled != ["DISPATCH_OP"]:
        raise tflite.missing_operators(path, compiled, "LiteRT")
    if contents.takes_text:
        cause = f"{os.path.basename(path)} takes strings, which benchtasks can't give LiteRT."
        raise BenchError(*failures.unsupported_type(cause))
    return contents


def _backends(settings: Settings) -> tuple[str, ...]:
    named = ("xnnpack" if name == "cpu" else name for name in settings.backends or ("xnnpack",))
    return known_backends(list(dict.fromkeys(named)), _BACKENDS, "LiteRT")


def _precision(settings: Settings, backends: tuple[str, ...]) -> list[Notice]:
    asked = settings.extra.get(precision.OPTION.key)
    if "gpu" in backends and asked not in (None, "FP16", "FP32"):
        cause = f"LiteRT's GPU doesn't compute in {asked}."
        raise BenchError("bad-value", cause, "Give --infer-precision FP16 or FP32.")
    if "gpu" in backends or asked is None or (asked == "FP32" and set(backends) <= set(ON_CPU)):
        return []
    message = "In LiteRT, --infer-precision is for the GPU alone, so the model's own types ran."
    return [Notice("option-unused", message)]
