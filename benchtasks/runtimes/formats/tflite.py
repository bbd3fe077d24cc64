"""TensorFlow Lite models, and ONE's Circle models, whose schema has the same slots."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from mmap import mmap

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Scale, Signature
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table
from benchtasks.runtimes.formats.modelfile import Malformed

TFLITE = {b"TFL3": ".tflite"}
CIRCLE = {b"CIR0": ".circle"}
# The custom operators that stand for a graph which was compiled for one accelerator.
PRECOMPILED = ("edgetpu-custom-op", "ethos-u", "NeutronGraph", "DISPATCH_OP")

_MODEL = Slots(operator_codes=1, subgraphs=2, description=3, buffers=4, signature_defs=7)
_SIGNATURE = Slots(inputs=0, outputs=1, signature_key=2, subgraph_index=4)
_NAMED = Slots(name=0, tensor_index=1)
_CODE = Slots(deprecated_builtin_code=0, custom_code=1, builtin_code=3)
_BUFFER = Slots(data=0, offset=1, size=2)
_GRAPH = Slots(tensors=0, inputs=1, outputs=2, operators=3)
_TENSOR = Slots(shape=0, type=1, name=3, quantization=4, is_variable=5, shape_signature=7)
_QUANTIZATION = Slots(scale=2, zero_point=3)
_OPERATOR = Slots(opcode_index=0, inputs=1)
_CUSTOM = 32  # among the builtin codes
_STRING, _RESOURCE = 5, 13  # among the tensor types
# By TensorType.
_DTYPES = (
    *("float32", "float16", "int32", "uint8", "int64", None, "bool", "int16", None, "int8"),
    *("float64", None, "uint64", None, None, "uint32", "uint16", None, "bfloat16"),
)


class Contents(Struct, frozen=True):
    suffix: str = ""  # that its format goes by
    signature: Signature = Signature()  # of its first graph
    methods: dict[str, int] = {}  # the graph that each of its named signatures runs
    signatures: dict[str, Signature] = {}  # of those methods, by the names that they give
    custom_operators: tuple[str, ...] = ()
    takes_text: bool = False  # an input is of strings


def read(path: str, formats: Mapping[bytes, str]) -> Contents:
    with modelfile.mapped(path) as data:
        modelfile.require_size(data, 8)
        if (suffix := formats.get(data[4:8])) is None:
            raise modelfile.foreign(path, f"a {' or '.join(formats.values())} model")
        model = flatbuffer.root(data)
        _visit_all(model, data)
        if not len(graphs := model.tables(_MODEL.subgraphs)):
            raise Malformed("it holds no graph")
        methods, signatures = {}, {}
        for each in model.tables(_MODEL.signature_defs):
            if key := each.string(_SIGNATURE.signature_key):
                methods[key] = each.scalar(_SIGNATURE.subgraph_index, "I")
                signatures[key] = _of_method(each, graphs[methods[key]])
        first = _of_graph(graphs[0])
        if named := next((signatures[key] for key in methods if methods[key] == 0), None):
            first = replace(first, aliases=named.names, output_names=named.output_names)
        inputs = _tensors(graphs[0], _GRAPH.inputs)
        takes_text = any(tensor.scalar(_TENSOR.type, "b") == _STRING for tensor in inputs)
        return Contents(suffix, first, methods, signatures, _custom_operators(model), takes_text)


def missing_operators(path: str, names: Sequence[str], runtime: str) -> BenchError:
    """The error for a model with custom operators that a runtime lacks."""
    hint = "Export the model with builtin operators alone."
    if any(name in PRECOMPILED for name in names):
        hint = "It was compiled for an accelerator: pass the model that it was compiled from."
    listed = ", ".join(names)
    cause = f"{os.path.basename(path)} uses custom operators that {runtime} lacks: {listed}."
    return BenchError("missing-operator", cause, hint)


def _tensors(graph: Table, slot: int) -> list[Table]:
    values = graph.tables(_GRAPH.tensors)
    return [values[index] for index in graph.scalars(slot, "i")]


def _of_graph(graph: Table) -> Signature:
    inputs, outputs = _tensors(graph, _GRAPH.inputs), _tensors(graph, _GRAPH.outputs)
    return Signature(
        _specs(inputs),
        _specs(outputs),
        tuple(tensor.string(_TENSOR.name) or "" for tensor in inputs),
        stateful=any(
            tensor.scalar(_TENSOR.is_variable, "?") or tensor.scalar(_TENSOR.type, "b") == _RESOURCE
            for tensor in graph.tables(_GRAPH.tensors)
        ),
        input_scales=_scales(inputs),
        output_scales=_scales(outputs),
        output_names=tuple(tensor.string(_TENSOR.name) or "" for tensor in outputs),
    )


def _of_method(method: Table, graph: Table) -> Signature:
    """Its graph's inputs and outputs, in that order, under the method's names for them."""

    def renamed(in_method: int, in_graph: int, otherwise: Sequence[str]) -> tuple[str, ...]:
        names = {
            one.scalar(_NAMED.tensor_index, "I"): one.string(_NAMED.name)
            for one in method.tables(in_method)
        }
        places = zip(graph.scalars(in_graph, "i"), otherwise, strict=True)
        return tuple(names.get(at) or name for at, name in places)

    own = _of_graph(graph)
    return replace(
        own,
        names=renamed(_SIGNATURE.inputs, _GRAPH.inputs, own.names),
        aliases=own.names,
        output_names=renamed(_SIGNATURE.outputs, _GRAPH.outputs, own.output_names),
    )


def _custom_operators(model: Table) -> tuple[str, ...]:
    """The names of those that some graph uses."""
    custom = {
        index: code.string(_CODE.custom_code) or "CUSTOM"
        for index, code in enumerate(model.tables(_MODEL.operator_codes))
        if _CUSTOM
        in (code.scalar(_CODE.deprecated_builtin_code, "b"), code.scalar(_CODE.builtin_code, "i"))
    }
    used = {
        operator.scalar(_OPERATOR.opcode_index, "I")
        for graph in (model.tables(_MODEL.subgraphs) if custom else ())
        for operator in graph.tables(_GRAPH.operators)
    }
    return tuple(dict.fromkeys(name for index, name in custom.items() if index in used))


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


def _scales(tensors: list[Table]) -> dict[int, Scale]:
    """By index, for the tensors of integers that have one scale for all their values."""
    scales = {}
    for index, (tensor, spec) in enumerate(zip(tensors, _specs(tensors) or (), strict=False)):
        if "int" in spec.dtype and (how := tensor.table(_TENSOR.quantization)):
            steps = how.scalars(_QUANTIZATION.scale, "f")
            zero_points = how.scalars(_QUANTIZATION.zero_point, "q") or (0,)
            if len(steps) == 1 and 0 < steps[0] < math.inf:
                scales[index] = Scale(steps[0], zero_points[0])
    return scales


def _specs(tensors: list[Table]) -> tuple[TensorSpec, ...] | None:
    specs = []
    for tensor in tensors:
        if not (dtype := dict(enumerate(_DTYPES)).get(tensor.scalar(_TENSOR.type, "b"))):
            return None
        shape = tensor.scalars(_TENSOR.shape_signature, "i") or tensor.scalars(_TENSOR.shape, "i")
        specs.append(TensorSpec(dtype, shape))
    return tuple(specs)
