"""ONNX models, read without their weights. The fields follow onnx.proto."""

from __future__ import annotations

import mmap
import posixpath
from types import SimpleNamespace as Fields

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Signature
from benchtasks.runtimes.formats import protobuf
from benchtasks.runtimes.formats.modelfile import Malformed

_MODEL = Fields(graph=7, opset_import=8)
_GRAPH = Fields(initializer=5, input=11)
_TENSOR = Fields(name=8, external_data=13)
_ENTRY = Fields(key=1, value=2)
_VALUE = Fields(name=1, type=2)
_TYPE = Fields(tensor_type=1)
_TENSOR_TYPE = Fields(elem_type=1, shape=2)
_SHAPE = Fields(dim=1)
_DIMENSION = Fields(dim_value=1)
# By TensorProto.DataType.
_DTYPES = (
    *(None, "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", None, "bool"),
    *("float16", "float64", "uint32", "uint64", None, None, "bfloat16"),
)


def read(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    """The model's signature, and the least size of each file of weights that it names."""
    model = protobuf.root(path, data, "an ONNX model", first=protobuf.VARINT)
    if not (model.has(_MODEL.graph) and model.has(_MODEL.opset_import)):
        raise Malformed("it lacks its graph or its list of operator sets")
    graph = model.one(_MODEL.graph)
    constants = graph.all(_GRAPH.initializer)
    files: dict[str, int] = {}
    for constant in constants:
        entries = constant.all(_TENSOR.external_data)
        place = {entry.text(_ENTRY.key): entry.text(_ENTRY.value) for entry in entries}
        if "location" in place:
            sizes = (place.get(key, "") for key in ("offset", "length"))
            end = sum(int(size) for size in sizes if size.isdecimal() and len(size) < 19)
            name = posixpath.normpath(place["location"])
            files[name] = max(files.get(name, 0), end)
    # Older exporters list the weights among the inputs.
    weights = {constant.text(_TENSOR.name) for constant in constants}
    inputs = [value for value in graph.all(_GRAPH.input) if value.text(_VALUE.name) not in weights]
    specs = [spec for spec in map(_spec, inputs) if spec]
    names = tuple(value.text(_VALUE.name) for value in inputs)
    return Signature(tuple(specs) if len(specs) == len(inputs) else None, None, names), files


def _spec(value: protobuf.Message) -> TensorSpec | None:
    tensor = value.one(_VALUE.type).one(_TYPE.tensor_type)
    dtype = dict(enumerate(_DTYPES)).get(tensor.numbers.get(_TENSOR_TYPE.elem_type, 0))
    if dtype is None or not tensor.has(_TENSOR_TYPE.shape):
        return None
    dimensions = tensor.one(_TENSOR_TYPE.shape).all(_SHAPE.dim)
    lengths = [dimension.numbers.get(_DIMENSION.dim_value, 0) for dimension in dimensions]
    return TensorSpec(dtype, tuple(length if 0 < length < 2**63 else -1 for length in lengths))
