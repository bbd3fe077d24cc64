"""What a program (.pte) and its external weights (.ptd) hold, read without PyTorch.

The slots follow program.fbs, flat_tensor.fbs and XNNPACK's schema.fbs.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec import Struct

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import methods
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table
from benchtasks.runtimes.formats.modelfile import Malformed, Truncated

KERNEL_CALL, DELEGATE_CALL = 1, 2  # in the union InstructionArguments

_PROGRAM = Slots(execution_plan=1, segments=4, named_data=7)
_PLAN = Slots(
    name=0, meta=1, values=2, inputs=3, outputs=4, chains=5, operators=6, delegates=7, arenas=8
)
_META = Slots(inputs=0)
_UNION = Slots(type=0, body=1)  # an EValue or an Instruction, which holds nothing else
_SCALAR = Slots(value=0)
_TENSOR = Slots(type=0, sizes=2, dim_order=3, data_buffer=5, allocation=6, dynamism=8, extra=9)
_EXTRA = Slots(fully_qualified_name=1, location=2)
_CHAIN = Slots(instructions=2)
_CALL = Slots(index=0, args=1)  # the index is that of its operator or its delegate
_OPERATOR = Slots(name=0, overload=1)
_DELEGATE = Slots(id=0, processed=1)
_REFERENCE = Slots(location=0, index=1)
_SEGMENT = Slots(offset=0, size=1)
_NAMED_DATA = Slots(key=0)
_FLAT_TENSOR = Slots(named_data=2)
_XNN_GRAPH = Slots(constant_data=8)
_XNN_CONSTANT = Slots(named_key=2)
_EXTERNAL = _IN_SEGMENT = 1  # a tensor's location, and that of a delegate's data
# By ScalarType, as in cmake/adapters/executorch.cpp.
_DTYPES = (
    *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
    *("complex32", "complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16"),
    *("quint4x2", "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16"),
    *("float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"),
    *("uint16", "uint32", "uint64"),
)
# By KernelTypes: each kind of value that is no tensor, and how `struct` spells its number.
_KINDS = {1: ("none", ""), 2: ("int", "q"), 3: ("bool", "?"), 4: ("double", "d"), 6: ("string", "")}
_TENSOR_KIND = 5
_MAX_RANK = 16
# The operators that write to a tensor in place, and which of their arguments that is.
_IN_PLACE = {r".*[^_]_": 0, r"llama::update_cache.*": 1, r"llama::sdpa_with_kv_cache": 3}


class Value(Struct, frozen=True):
    """A method's input or output."""

    spec: TensorSpec
    order: tuple[int, ...] | None = None  # a tensor's dim order, unless that is C order
    fixed: bytes = b""  # a scalar as it was exported: the runtime takes no other


class Method(Struct, frozen=True):
    name: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    delegates: tuple[str, ...]  # ids such as XnnpackBackend, each once
    operators: frozenset[str]  # such as aten::add, without the overload
    external: frozenset[str]  # the weights that only a .ptd file can give
    unplanned_outputs: bool  # the caller must provide memory for some
    stateful: bool  # it changes a buffer that outlives the call
    siblings: tuple[str, ...]  # the names of all the program's methods
    input_tree: str = ""  # how PyTorch flattened its arguments, as JSON
    constants: dict[str, float] = {}  # the numbers that the program's constant methods give
    arenas: int = 0  # of planned memory


def read_method(path: str, name: str | None = None) -> Method:
    """The method called `name`, or else the first in the file."""
    with _mapped(path, "model", b"ET12", "an ExecuTorch program") as data:
        program, base = _program(data)
        plans = program.tables(_PROGRAM.execution_plan)
        names = program.strings(_PROGRAM.execution_plan, _PLAN.name)
        if not names or not all(names):
            raise Malformed("it holds no method with a name")
        # Without a header nothing gives the size, but a FlatBuffer ends with what was written
        # first: here a method's name, with its terminator and padding.
        if not base and (len(data) % 4 or data[-len(last := names[0].encode()) :] == last):
            raise Truncated("its last bytes are missing")
        if name is not None and name not in names:
            hint = "Pass one of those to --method."
            raise methods.unknown(os.path.basename(path), name, names, hint)
        index = 0 if name is None else names.index(name)
        plan = plans[index]
        values = plan.tables(_PLAN.values)
        inputs, outputs = plan.scalars(_PLAN.inputs, "i"), plan.scalars(_PLAN.outputs, "i")
        external = _external_tensors(plan) | _delegated_weights(data, program, base, plan)
        return Method(
            names[index],
            tuple(_value(values[i]) for i in inputs),
            tuple(_value(values[i]) for i in outputs),
            tuple(dict.fromkeys(plan.strings(_PLAN.delegates, _DELEGATE.id))),
            frozenset(plan.strings(_PLAN.operators, _OPERATOR.name)),
            frozenset(external),
            any(_unplanned(values[i]) for i in set(outputs) - set(inputs)),
            _is_stateful(plan),
            tuple(names),
            ((meta := plan.table(_PLAN.meta)) and meta.string(_META.inputs)) or "",
            dict(_constants(names, plans)),
            plan.length(_PLAN.arenas) - 1,  # the first place is reserved
        )


def read_weights(path: str) -> frozenset[str]:
    """The names of the weights in a .ptd file."""
    with _mapped(path, "data", b"FT01", "a file of ExecuTorch weights") as data:
        if len(data) < 48:
            raise Truncated("it ends inside its header")
        base, size = struct.unpack_from("<QQ", data, 32)
        _require_size(data, base + size)
        return frozenset(flatbuffer.root(data).strings(_FLAT_TENSOR.named_data, _NAMED_DATA.key))


def read_plans(path: str | None) -> list[Table]:
    """A program's methods for `callee`, or none if it can't be read."""
    with suppress(OSError, ValueError, Malformed), open(path or "", "rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return list(flatbuffer.root(data).tables(_PROGRAM.execution_plan))
    return []


def callee(plans: Sequence[Table], call: int, index: int) -> str | None:
    """The operator or delegate that an instruction calls, if all the methods that fit agree."""
    names = set()
    for plan in plans:
        with suppress(Malformed):
            instruction = plan.tables(_PLAN.chains)[0].tables(_CHAIN.instructions)[index]
            if not (arguments := _body(instruction, call)):
                continue
            called = arguments.scalar(_CALL.index, "i")
            if call == DELEGATE_CALL:
                names.add(plan.tables(_PLAN.delegates)[called].string(_DELEGATE.id))
            else:
                operator = plan.tables(_PLAN.operators)[called]
                parts = operator.string(_OPERATOR.name), operator.string(_OPERATOR.overload)
                names.add(".".join(filter(None, parts)).removeprefix("aten::"))
    return names.pop() if len(names) == 1 else None


def xnnpack_graph(data: mmap.mmap, program: Table, base: int, delegate: Table) -> Table | None:
    """A delegate's graph, if it has XNNPACK's header and lies in the segments from `base` on."""
    place = delegate.table(_DELEGATE.processed)
    if not place or place.scalar(_REFERENCE.location, "b") != _IN_SEGMENT:
        return None
    segment = program.tables(_PROGRAM.segments)[place.scalar(_REFERENCE.index, "I")]
    start = base + segment.scalar(_SEGMENT.offset, "Q")
    header = data[start : start + 18]
    if len(header) < 18 or header[4:8] != b"XH00":
        return None
    offset, size = struct.unpack_from("<II", header, 10)
    return flatbuffer.root(data, start + offset, start + offset + size)


@contextmanager
def _mapped(path: str, noun: str, magic: bytes, kind: str) -> Iterator[mmap.mmap]:
    with modelfile.mapped(path, noun) as data:
        if len(data) >= 8 and data[4:8] != magic:
            raise modelfile.foreign(path, kind, noun)
        try:
            yield data
        except Malformed as error:
            # Only a header tells short from damaged.
            if isinstance(error, Truncated) or data[8:12] not in (b"eh00", b"FH01"):
                raise
            raise modelfile.refusal(path, "corrupt", f"is damaged: {error}", noun=noun) from error


def _require_size(data: mmap.mmap, size: int) -> None:
    if len(data) < size:
        raise Truncated(f"it has {len(data):,} of {size:,} bytes")


def _program(data: mmap.mmap) -> tuple[Table, int]:
    """The root table, and where the segments start (0 without any)."""
    if data[8:12] != b"eh00":
        return flatbuffer.root(data), 0
    if len(data) < 40:
        raise Truncated("it ends inside its header")
    length, size, base, segments = struct.unpack_from("<IQQQ", data, 12)
    # Older headers end before the size of the segments.
    _require_size(data, max(size, base + segments if length >= 32 else 0))
    program = flatbuffer.root(data, 0, size)
    listed = program.tables(_PROGRAM.segments)
    if len(listed) and (last := listed[len(listed) - 1]).scalar(_SEGMENT.size, "Q"):
        end = last.scalar(_SEGMENT.offset, "Q") + last.scalar(_SEGMENT.size, "Q")
        _require_size(data, base + end)
    return program, base or size


def _body(union: Table, kind: int) -> Table | None:
    """What a value or an instruction holds, if it is of that kind."""
    return union.table(_UNION.body) if union.scalar(_UNION.type, "B") == kind else None


def _value(value: Table) -> Value:
    kind, body = value.scalar(_UNION.type, "B"), value.table(_UNION.body)
    if body is None:
        raise Malformed("an input or output has no value")
    if kind != _TENSOR_KIND:
        name, code = _KINDS.get(kind, ("list", ""))
        fixed = struct.pack(f"<{code}", body.scalar(_SCALAR.value, code)) if code else b""
        return Value(TensorSpec(name, None), fixed=fixed)
    dtype, shape = body.scalar(_TENSOR.type, "B"), body.scalars(_TENSOR.sizes, "i")
    order, plain = body.scalars(_TENSOR.dim_order, "B"), tuple(range(len(shape)))
    if dtype >= len(_DTYPES) or len(shape) > _MAX_RANK or min(shape, default=0) < 0:
        raise Malformed("a tensor has an impossible type or shape")
    order = order or plain
    if tuple(sorted(order)) != plain:
        raise Malformed("a tensor has an impossible dim order")
    spec = TensorSpec(_DTYPES[dtype], shape, dynamic=body.scalar(_TENSOR.dynamism, "b") != 0)
    return Value(spec, None if order == plain else order)


def _constants(names: Sequence[str], plans: Iterable[Table]) -> Iterator[tuple[str, float]]:
    for name, plan in zip(names, plans, strict=True):
        outputs = plan.scalars(_PLAN.outputs, "i")
        if len(outputs) == 1 and not plan.length(_PLAN.inputs):
            value = _value(plan.tables(_PLAN.values)[outputs[0]])
            if code := {"int": "<q", "double": "<d"}.get(value.spec.dtype):
                yield name, struct.unpack(code, value.fixed)[0]


def _unplanned(value: Table) -> bool:
    """Whether it is a tensor with values, but with neither planned memory nor constant data."""
    if not (tensor := _body(value, _TENSOR_KIND)):
        return False
    has_data = tensor.scalar(_TENSOR.data_buffer, "I") or tensor.table(_TENSOR.extra)
    is_empty = 0 in tensor.scalars(_TENSOR.sizes, "i")
    return not (tensor.table(_TENSOR.allocation) or has_data or is_empty)


def _is_stateful(plan: Table) -> bool:
    """Whether it writes in place to a tensor that is no input and that no earlier call gave."""
    targets = {
        index: position
        for index, name in enumerate(plan.strings(_PLAN.operators, _OPERATOR.name))
        for pattern, position in _IN_PLACE.items()
        if re.fullmatch(pattern, name)
    }
    fresh = set(plan.scalars(_PLAN.inputs, "i"))
    for chain in plan.tables(_PLAN.chains) if targets else ():
        for instruction in chain.tables(_CHAIN.instructions):
            kernel = _body(instruction, KERNEL_CALL)
            if call := kernel or _body(instruction, DELEGATE_CALL):
                arguments = call.scalars(_CALL.args, "i")
                at = targets.get(call.scalar(_CALL.index, "i")) if kernel else None
                if at is not None and not fresh.issuperset(arguments[at : at + 1]):
                    return True
                fresh.update(arguments[-1:])  # a call's result comes last
    return False


def _external_tensors(plan: Table) -> set[str]:
    names = set()
    for value in plan.tables(_PLAN.values):
        extra = (tensor := _body(value, _TENSOR_KIND)) and tensor.table(_TENSOR.extra)
        if extra and extra.scalar(_EXTRA.location, "b") == _EXTERNAL:
            names.add(extra.string(_EXTRA.fully_qualified_name) or "")
    return names


def _delegated_weights(data: mmap.mmap, program: Table, base: int, plan: Table) -> set[str]:
    """The weights that XNNPACK's graphs name and the program doesn't hold."""
    names: set[str] = set()
    for delegate in plan.tables(_PLAN.delegates):
        is_xnnpack = delegate.string(_DELEGATE.id) == "XnnpackBackend"
        if is_xnnpack and (graph := xnnpack_graph(data, program, base, delegate)):
            keys = graph.strings(_XNN_GRAPH.constant_data, _XNN_CONSTANT.named_key)
            names.update(filter(None, keys))
    return names.difference(program.strings(_PROGRAM.named_data, _NAMED_DATA.key) if names else ())
