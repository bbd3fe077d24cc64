"""ONNX models, read without their weights, and ONNX tensors. The fields follow onnx.proto."""

from __future__ import annotations

import math
import mmap
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace as Fields

from msgspec import Struct

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Dimension, Signature
from benchtasks.runtimes.formats import modelfile, npy
from benchtasks.runtimes.formats.modelfile import Malformed
from benchtasks.runtimes.formats.protobuf import Message

_MODEL = Fields(ir_version=1, graph=7, opset_import=8, functions=25)
_GRAPH = Fields(node=1, initializer=5, input=11, output=12, sparse_initializer=15)
_FUNCTION = Fields(node=7)
_NODE = Fields(attribute=5)
_ATTRIBUTE = Fields(t=5, g=6, tensors=10, graphs=11, sparse_tensor=22, sparse_tensors=23)
_SPARSE = Fields(values=1, indices=2)
_TENSOR = Fields(
    dims=1, data_type=2, string_data=6, name=8, raw_data=9, external_data=13, data_location=14
)
_FLOAT_LISTS, _INTEGER_LISTS = (4, 10), (5, 7, 11)  # a tensor's values, unless they are raw
_ENTRY = Fields(key=1, value=2)
_VALUE = Fields(name=1, type=2)
_TYPE = Fields(tensor_type=1, sequence_type=4, map_type=5, optional_type=9)
_CONTAINER_TYPE = Fields(elem_type=1)
# A SequenceProto and an OptionalProto have the same numbers for these.
_CONTAINER = Fields(name=1, elem_type=2, tensors=3, sequence=5)
_TENSOR_TYPE = Fields(elem_type=1, shape=2)
_SHAPE = Fields(dim=1)
_DIMENSION = Fields(dim_value=1, dim_param=2)
_EXTERNAL = 1
_STRING = 8  # among the data types
_FIRST_WITH_OPSETS = 3  # of the IR's versions
_MAX_RANK = 32
_MOST_TEXT = 10**8
# For each kind of message on the way to a tensor: its fields that lead on, and their kinds.
_LEADS = {
    "model": {_MODEL.graph: "graph", _MODEL.functions: "function"},
    "function": {_FUNCTION.node: "node"},
    "graph": {
        _GRAPH.node: "node",
        _GRAPH.initializer: "tensor",
        _GRAPH.sparse_initializer: "sparse",
    },
    "node": {_NODE.attribute: "attribute"},
    "attribute": {
        **dict.fromkeys((_ATTRIBUTE.t, _ATTRIBUTE.tensors), "tensor"),
        **dict.fromkeys((_ATTRIBUTE.g, _ATTRIBUTE.graphs), "graph"),
        **dict.fromkeys((_ATTRIBUTE.sparse_tensor, _ATTRIBUTE.sparse_tensors), "sparse"),
    },
    "sparse": dict.fromkeys((_SPARSE.values, _SPARSE.indices), "tensor"),
}
# By TensorProto.DataType.
_DTYPES = (
    *(None, "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", None, "bool"),
    *("float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
)


class Input(Struct, frozen=True):
    """What kind of value a model takes, also where that is no plain tensor of numbers."""

    name: str
    dtype: str | None  # of its elements; None for a type that can't be given
    is_sequence: bool
    is_optional: bool


def read(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    """The model's signature, and the least size of each file of weights that it names."""
    try:
        model = Message(data)
        is_early = model.numbers.get(_MODEL.ir_version, _FIRST_WITH_OPSETS) < _FIRST_WITH_OPSETS
        if not (model.has(_MODEL.graph) and (model.has(_MODEL.opset_import) or is_early)):
            raise Malformed("it lacks its graph or its list of operator sets")
    except Malformed:
        # Writers put the version first.
        if (instead := identify(data)) or data[0] != _MODEL.ir_version << 3:
            raise modelfile.foreign(path, "an ONNX model", instead=instead) from None
        raise
    return _signature(model.one(_MODEL.graph)), _external_files(model)


def inputs(data: mmap.mmap) -> list[Input]:
    """The inputs of a model that `read` has accepted."""
    found = []
    for value in _inputs(Message(data).one(_MODEL.graph)):
        kind, within = value.one(_VALUE.type), set()
        for field in (_TYPE.optional_type, _TYPE.sequence_type):
            if kind.has(field):
                within.add(field)
                kind = kind.one(field).one(_CONTAINER_TYPE.elem_type)
        code = kind.one(_TYPE.tensor_type).numbers.get(_TENSOR_TYPE.elem_type, 0)
        dtype = "string" if code == _STRING else _dtype(code)
        is_in = (_TYPE.sequence_type in within, _TYPE.optional_type in within)
        found.append(Input(value.text(_VALUE.name), dtype, *is_in))
    return found


def identify(data: mmap.mmap) -> tuple[str, str] | None:
    """What the file is and what to do with it, if it is a whole ONNX model or tensor."""
    with suppress(Malformed, ValueError):
        message = Message(data)
        if message.has(_MODEL.graph) and message.one(_MODEL.graph).has(_GRAPH.node):
            return ("an ONNX model", "Name it .onnx.") if message.has(_MODEL.opset_import) else None
        _tensor(message)
        return "an ONNX tensor", "Name it .pb, and give it to --input or --expect."
    return None


def holds_tensor(path: str) -> bool:
    """Whether a file of values is meant as a TensorProto, as those of ONNX's test data are."""
    if not path.lower().endswith(".pb"):
        return False
    with open(path, "rb") as file:
        return file.read(1) in (b"\x08", b"\x0a", b"\x10")  # its shape, or a scalar's type


def members(path: str) -> list[str] | None:
    """The places of the tensors in a file that holds a sequence or an optional value; else None."""
    with suppress(Malformed, OSError):
        if holds_tensor(path) and (held := _held(Message(Path(path).read_bytes()))) is not None:
            return [str(place) for place in range(len(held))]
    return None


def _held(message: Message) -> list[Message] | None:
    """A container's tensors. It starts with its name, where a tensor has its dimensions."""
    is_named = message.has(_CONTAINER.name) and message.text(_CONTAINER.name).isprintable()
    if not is_named or message.fields().difference(vars(_CONTAINER).values()):
        return None
    inner = message.one(_CONTAINER.sequence) if message.has(_CONTAINER.sequence) else message
    return inner.all(_CONTAINER.tensors)


def read_tensor(path: str, member: str | None = None) -> tuple[TensorSpec, bytes]:
    """A TensorProto's type, shape and raw values. A ValueError completes "The file ...".

    Strings are padded with zeros to the longest, whose length becomes a last dimension.
    """
    try:
        message = Message(Path(path).read_bytes())
        return _tensor(message if member is None else (_held(message) or ())[int(member)])
    except Malformed as error:
        raise ValueError(f"is no whole ONNX tensor: {error}") from error


def _tensor(tensor: Message) -> tuple[TensorSpec, bytes]:
    dtype = _dtype(tensor.numbers.get(_TENSOR.data_type, 0))
    shape = tuple(tensor.varints(_TENSOR.dims))
    if tensor.numbers.get(_TENSOR.data_type) == _STRING:
        texts = tensor.each(_TENSOR.string_data)
        longest = max(map(len, texts), default=0)
        if len(texts) != math.prod(shape) or len(texts) * longest > _MOST_TEXT:
            raise ValueError(
                f"must hold a string for each element, in at most {_MOST_TEXT:,} bytes"
            )
        padded = b"".join(text.ljust(longest, b"\0") for text in texts)
        return TensorSpec("string", (*shape, longest)), padded
    if dtype is None or len(shape) > _MAX_RANK or max(shape, default=0) >= 2**31:
        raise ValueError("is no ONNX tensor of plain numbers")
    spec, width = TensorSpec(dtype, shape), npy.width(dtype)
    values = b"".join(map(tensor.raw, (_TENSOR.raw_data, *_FLOAT_LISTS))) + b"".join(
        number.to_bytes(8, "little")[:width]
        for field in _INTEGER_LISTS
        for number in tensor.varints(field)
    )
    if len(values) != npy.size(spec):
        raise ValueError(f"holds {len(values):,} bytes of values, but describes {spec}")
    return spec, values


def _external_files(model: Message) -> dict[str, int]:
    files: dict[str, int] = {}
    for tensor in _tensors(model):
        entries = tensor.all(_TENSOR.external_data)
        place = {entry.text(_ENTRY.key): entry.text(_ENTRY.value) for entry in entries}
        if "location" in place and tensor.numbers.get(_TENSOR.data_location) == _EXTERNAL:
            sizes = (place.get(key, "") for key in ("offset", "length"))
            end = sum(int(size) for size in sizes if size.isdecimal() and len(size) < 19)
            name = posixpath.normpath(place["location"])
            files[name] = max(files.get(name, 0), end)
    return files


def _tensors(model: Message) -> Iterator[Message]:
    """Every constant: those of branches, loops, functions and nodes' attributes too."""
    pending = [("model", model)]
    while pending:
        kind, message = pending.pop()
        if kind == "tensor":
            yield message
        for field, inner in _LEADS.get(kind, {}).items():
            pending += ((inner, part) for part in message.all(field))


def _inputs(graph: Message) -> list[Message]:
    # Older exporters list the weights among the inputs.
    weights = {constant.text(_TENSOR.name) for constant in graph.all(_GRAPH.initializer)}
    return [value for value in graph.all(_GRAPH.input) if value.text(_VALUE.name) not in weights]


def _signature(graph: Message) -> Signature:
    values = _inputs(graph)
    names = tuple(value.text(_VALUE.name) for value in values)
    outputs = graph.all(_GRAPH.output)
    # A sequence stands for any number of tensors, so no name then keeps its place.
    kinds = {field for value in outputs for field in value.one(_VALUE.type).fields()}
    is_plain = kinds.isdisjoint((_TYPE.sequence_type, _TYPE.map_type, _TYPE.optional_type))
    output_names = tuple(value.text(_VALUE.name) for value in outputs) if is_plain else ()
    specs, named = [], {}
    for index, value in enumerate(values):
        tensor = value.one(_VALUE.type).one(_TYPE.tensor_type)
        dtype = _dtype(tensor.numbers.get(_TENSOR_TYPE.elem_type, 0))
        if dtype is None or not tensor.has(_TENSOR_TYPE.shape):
            return Signature(names=names, output_names=output_names)
        dimensions = tensor.one(_TENSOR_TYPE.shape).all(_SHAPE.dim)
        lengths = [dimension.numbers.get(_DIMENSION.dim_value, -1) for dimension in dimensions]
        specs.append(TensorSpec(dtype, tuple(n if n < 2**63 else -1 for n in lengths)))
        for axis, dimension in enumerate(dimensions):
            if name := dimension.text(_DIMENSION.dim_param):
                named[index, axis] = Dimension(name)
    return Signature(tuple(specs), None, names, named, output_names=output_names)


def _dtype(code: int) -> str | None:
    return _DTYPES[code] if code < len(_DTYPES) else None
