"""TensorFlow Lite models, and ONE's Circle models, whose schema has the same slots."""

from __future__ import annotations

from collections.abc import Mapping
from mmap import mmap

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Signature
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table
from benchtasks.runtimes.formats.modelfile import Malformed

TFLITE = {b"TFL3": ".tflite"}
CIRCLE = {b"CIR0": ".circle"}

_MODEL = Slots(operator_codes=1, subgraphs=2, description=3, buffers=4)
_CODE = Slots(deprecated_builtin_code=0, custom_code=1, builtin_code=3)
_BUFFER = Slots(data=0, offset=1, size=2)
_GRAPH = Slots(tensors=0, inputs=1, outputs=2, operators=3)
_TENSOR = Slots(shape=0, type=1, name=3, shape_signature=7)
_OPERATOR = Slots(inputs=1)
# By TensorType.
_DTYPES = (
    *("float32", "float16", "int32", "uint8", "int64", None, "bool", "int16", None, "int8"),
    *("float64", None, "uint64", None, None, "uint32", "uint16", None, "bfloat16"),
)


def read(path: str, formats: Mapping[bytes, str]) -> tuple[str, Signature]:
    """The suffix that its format goes by, and its first graph's signature."""
    with modelfile.mapped(path) as data:
        modelfile.require_size(data, 8)
        if (suffix := formats.get(data[4:8])) is None:
            raise modelfile.foreign(path, data, f"a {' or '.join(formats.values())} model")
        model = flatbuffer.root(data)
        _visit_all(model, data)
        if not len(graphs := model.tables(_MODEL.subgraphs)):
            raise Malformed("it holds no graph")
        values = graphs[0].tables(_GRAPH.tensors)
        inputs = [values[index] for index in graphs[0].scalars(_GRAPH.inputs, "i")]
        outputs = [values[index] for index in graphs[0].scalars(_GRAPH.outputs, "i")]
        names = tuple(tensor.string(_TENSOR.name) or "" for tensor in inputs)
        return suffix, Signature(_specs(inputs), _specs(outputs), names)


def _visit_all(model: Table, data: mmap) -> None:
    """Read all that can lie last in the file: runtimes trust it, and crash on a short one."""
    model.string(_MODEL.description)
    for code in model.tables(_MODEL.operator_codes):
        code.scalar(_CODE.deprecated_builtin_code, "b")
        code.string(_CODE.custom_code)
        code.scalar(_CODE.builtin_code, "i")
    for buffer in model.tables(_MODEL.buffers):
        buffer.length(_BUFFER.data)
        end = buffer.scalar(_BUFFER.offset, "Q") + buffer.scalar(_BUFFER.size, "Q")
        modelfile.require_size(data, end)
    for graph in model.tables(_MODEL.subgraphs):
        for tensor in graph.tables(_GRAPH.tensors):
            tensor.scalars(_TENSOR.shape, "i")
            tensor.string(_TENSOR.name)
        for operator in graph.tables(_GRAPH.operators):
            operator.scalars(_OPERATOR.inputs, "i")


def _specs(tensors: list[Table]) -> tuple[TensorSpec, ...] | None:
    specs = []
    for tensor in tensors:
        if not (dtype := dict(enumerate(_DTYPES)).get(tensor.scalar(_TENSOR.type, "b"))):
            return None
        shape = tensor.scalars(_TENSOR.shape_signature, "i") or tensor.scalars(_TENSOR.shape, "i")
        specs.append(TensorSpec(dtype, shape))
    return tuple(specs)
