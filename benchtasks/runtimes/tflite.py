"""TensorFlow Lite models, and ONE's Circle models, whose schema has the same slots."""

from __future__ import annotations

from collections.abc import Mapping

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import flatbuffer, modelfile
from benchtasks.runtimes.flatbuffer import Malformed, Table
from benchtasks.runtimes.signature import Signature

TFLITE = {b"TFL3": ".tflite"}
CIRCLE = {b"CIR0": ".circle"}

# By TensorType.
_DTYPES = {
    0: "float32",
    1: "float16",
    2: "int32",
    3: "uint8",
    4: "int64",
    6: "bool",
    7: "int16",
    9: "int8",
    10: "float64",
    12: "uint64",
    15: "uint32",
    16: "uint16",
    18: "bfloat16",
}


def read(path: str, formats: Mapping[bytes, str]) -> tuple[str, Signature]:
    """The suffix that its format goes by, and its first graph's signature.

    Runtimes trust these files and crash on a short one, so all that can lie last is visited.
    """
    with modelfile.mapped(path) as data:
        modelfile.require_size(data, 8)
        if (suffix := formats.get(data[4:8])) is None:
            raise modelfile.foreign(path, data, f"a {' or '.join(formats.values())} model")
        model = flatbuffer.root(data)
        model.string(3)
        for code in model.tables(1):
            code.scalar(0, "b")
            code.string(1)
            code.scalar(3, "i")
        for buffer in model.tables(4):
            buffer.length(0)
            modelfile.require_size(data, buffer.scalar(1, "Q") + buffer.scalar(2, "Q"))
        for graph in model.tables(2):
            for tensor in graph.tables(0):
                tensor.scalars(0, "i")
                tensor.string(3)
            for operator in graph.tables(3):
                operator.scalars(1, "i")
        if not len(graphs := model.tables(2)):
            raise Malformed("it holds no graph")
        values = graphs[0].tables(0)
        inputs, outputs = ([values[i] for i in graphs[0].scalars(slot, "i")] for slot in (1, 2))
        names = tuple(tensor.string(3) or "" for tensor in inputs)
        return suffix, Signature(_specs(inputs), _specs(outputs), names)


def _specs(tensors: list[Table]) -> tuple[TensorSpec, ...] | None:
    if any(tensor.scalar(1, "b") not in _DTYPES for tensor in tensors):
        return None
    return tuple(
        TensorSpec(_DTYPES[tensor.scalar(1, "b")], tensor.scalars(7, "i") or tensor.scalars(0, "i"))
        for tensor in tensors
    )
