"""What a program (.pte) and its external weights (.ptd) hold, read without PyTorch.

The slot numbers follow program.fbs, flat_tensor.fbs and XNNPACK's schema.fbs.
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import flatbuffer, modelfile
from benchtasks.runtimes.flatbuffer import Malformed, Table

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
_TENSOR = 5
_MAX_RANK = 16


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


class _Truncated(Exception):
    pass


def read_method(path: str, name: str | None = None) -> Method:
    """The method called `name`, or else the first in the file."""
    with _mapped(path, "model", b"ET12", "an ExecuTorch program") as data:
        program, base = _program(data)
        plans = program.tables(1)
        names = [plan.string(0) or "" for plan in plans]
        if not names or not all(names):
            raise Malformed("it holds no method with a name")
        # Without a header nothing gives the size, but a FlatBuffer ends with what was written
        # first: here a method's name, with its terminator and padding.
        if not base and (len(data) % 4 or data[-len(last := names[0].encode()) :] == last):
            raise _Truncated("its last bytes are missing")
        if name is not None and name not in names:
            raise BenchError(
                "unknown-method",
                f"{os.path.basename(path)} has no method {name!r}; it has {', '.join(names)}.",
                "Pass one of those to --method.",
            )
        index = 0 if name is None else names.index(name)
        plan = plans[index]
        values, inputs, outputs = plan.tables(2), plan.scalars(3, "i"), plan.scalars(4, "i")
        external = _external_tensors(plan) | _delegated_weights(data, program, base, plan)
        return Method(
            names[index],
            tuple(_value(values[i]) for i in inputs),
            tuple(_value(values[i]) for i in outputs),
            tuple(dict.fromkeys(delegate.string(0) or "" for delegate in plan.tables(7))),
            frozenset(operator.string(0) or "" for operator in plan.tables(6)),
            frozenset(external),
            any(_unplanned(values[i]) for i in set(outputs) - set(inputs)),
        )


def read_weights(path: str) -> frozenset[str]:
    """The names of the weights in a .ptd file."""
    with _mapped(path, "data", b"FT01", "a file of ExecuTorch weights") as data:
        if len(data) < 48:
            raise _Truncated("it ends inside its header")
        base, size = struct.unpack_from("<QQ", data, 32)
        _require_size(data, base + size)
        return frozenset(entry.string(0) or "" for entry in flatbuffer.root(data).tables(2))


@contextmanager
def _mapped(path: str, noun: str, magic: bytes, kind: str) -> Iterator[mmap.mmap]:
    with modelfile.mapped(path, noun) as data:
        if len(data) >= 8 and data[4:8] != magic:
            raise modelfile.foreign(path, data, kind, noun)
        try:
            yield data
        except _Truncated as error:
            raise modelfile.refusal(
                path, "truncated", f"is truncated: {error}", noun=noun
            ) from error
        except Malformed as error:
            if data[8:12] not in (b"eh00", b"FH01"):  # only a header tells short from damaged
                raise
            raise modelfile.refusal(path, "corrupt", f"is damaged: {error}", noun=noun) from error


def _require_size(data: mmap.mmap, size: int) -> None:
    if len(data) < size:
        raise _Truncated(f"it has {len(data):,} of {size:,} bytes")


def _program(data: mmap.mmap) -> tuple[Table, int]:
    """The root table, and where the segments start (0 without any)."""
    if data[8:12] != b"eh00":
        return flatbuffer.root(data), 0
    if len(data) < 40:
        raise _Truncated("it ends inside its header")
    length, size, base, segments = struct.unpack_from("<IQQQ", data, 12)
    # Older headers end before the size of the segments.
    _require_size(data, max(size, base + segments if length >= 32 else 0))
    program = flatbuffer.root(data, 0, size)
    if (count := len(listed := program.tables(4))) and (last := listed[count - 1]).scalar(1, "Q"):
        _require_size(data, base + last.scalar(0, "Q") + last.scalar(1, "Q"))
    return program, base or size


def _value(value: Table) -> Value:
    kind, body = value.scalar(0, "B"), value.table(1)
    if body is None:
        raise Malformed("an input or output has no value")
    if kind != _TENSOR:
        name, code = _KINDS.get(kind, ("list", ""))
        fixed = struct.pack(f"<{code}", body.scalar(0, code)) if code else b""
        return Value(TensorSpec(name, None), fixed=fixed)
    dtype, shape, order = body.scalar(0, "B"), body.scalars(2, "i"), body.scalars(3, "B")
    plain = tuple(range(len(shape)))
    if dtype >= len(_DTYPES) or len(shape) > _MAX_RANK or min(shape, default=0) < 0:
        raise Malformed("a tensor has an impossible type or shape")
    if tuple(sorted(order)) != plain:
        raise Malformed("a tensor has an impossible dim order")
    spec = TensorSpec(_DTYPES[dtype], shape, dynamic=body.scalar(8, "b") != 0)
    return Value(spec, None if order == plain else order)


def _unplanned(value: Table) -> bool:
    """A tensor with values, but neither planned memory nor constant data to hold them."""
    if value.scalar(0, "B") != _TENSOR or not (tensor := value.table(1)):
        return False
    placed = tensor.table(6) or tensor.scalar(5, "I") or tensor.table(9)
    return not placed and 0 not in tensor.scalars(2, "i")


def _external_tensors(plan: Table) -> set[str]:
    names = set()
    for value in plan.tables(2):
        if value.scalar(0, "B") == _TENSOR and (tensor := value.table(1)):
            extra = tensor.table(9)
            if extra and extra.scalar(2, "b") == 1:
                names.add(extra.string(1) or "")
    return names


def _delegated_weights(data: mmap.mmap, program: Table, base: int, plan: Table) -> set[str]:
    """The weights that XNNPACK's graphs name and the program doesn't hold."""
    names = set()
    for delegate in plan.tables(7):
        place = delegate.table(1)
        if delegate.string(0) != "XnnpackBackend" or not place or place.scalar(0, "b") != 1:
            continue
        start = base + program.tables(4)[place.scalar(1, "I")].scalar(0, "Q")
        header = data[start : start + 18]
        if len(header) == 18 and header[4:8] == b"XH00":
            offset, size = struct.unpack_from("<II", header, 10)
            graph = flatbuffer.root(data, start + offset, start + offset + size)
            names |= {name for constant in graph.tables(8) if (name := constant.string(2))}
    return names - {entry.string(0) for entry in program.tables(7)} if names else names
