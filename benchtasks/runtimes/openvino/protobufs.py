"""ONNX models and TensorFlow graphs, read without their schemas' code or their weights.

The field numbers follow onnx.proto.
"""

from __future__ import annotations

import mmap
import posixpath
from collections import defaultdict

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import modelfile
from benchtasks.runtimes.flatbuffer import Malformed
from benchtasks.runtimes.signature import Signature

# By TensorProto.DataType.
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
_VARINT, _BYTES, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


class _Message:
    """One level of a message. What it nests is parsed only when asked for."""

    def __init__(self, data: mmap.mmap, at: int, end: int) -> None:
        self._data = data
        self.numbers: dict[int, int] = {}
        self._spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        while at < end:
            key, at = self._varint(at, end)
            field, kind = divmod(key, 8)
            if field and kind == _VARINT:
                self.numbers[field], at = self._varint(at, end)
            elif field and kind == _BYTES:
                size, at = self._varint(at, end)
                self._spans[field].append((at, at := at + size))
            elif field and kind in _FIXED_WIDTHS:
                at += _FIXED_WIDTHS[kind]
            else:
                raise Malformed(f"byte {at - 1:,} starts no field")
        if at > end:
            raise Malformed(f"a field runs to byte {at:,}, past the end at {end:,}")

    def has(self, field: int) -> bool:
        return field in self._spans

    def all(self, field: int) -> list[_Message]:
        return [_Message(self._data, *span) for span in self._spans.get(field, ())]

    def one(self, field: int) -> _Message:
        """An absent one reads as empty."""
        return _Message(self._data, *self._spans.get(field, [(0, 0)])[-1])

    def text(self, field: int) -> str:
        start, end = self._spans.get(field, [(0, 0)])[-1]
        return self._data[start:end].decode(errors="replace")

    def _varint(self, at: int, end: int) -> tuple[int, int]:
        value = 0
        for index, byte in enumerate(self._data[at : min(at + 10, end)]):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                return value, at + index + 1
        raise Malformed(f"the number at byte {at:,} doesn't end")


def onnx(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    if data[0] != 1 << 3 | _VARINT:  # writers start with field 1, the version
        raise modelfile.foreign(path, data, "an ONNX model")
    model = _Message(data, 0, len(data))
    if not (model.has(7) and model.has(8)):
        raise Malformed("it lacks its graph or its list of operator sets")
    graph = model.one(7)
    constants = graph.all(5)
    files: dict[str, int] = {}
    for constant in constants:
        place = {entry.text(1): entry.text(2) for entry in constant.all(13)}
        if "location" in place:
            sizes = (place.get(key, "") for key in ("offset", "length"))
            end = sum(int(size) for size in sizes if size.isdecimal() and len(size) < 19)
            name = posixpath.normpath(place["location"])
            files[name] = max(files.get(name, 0), end)
    # Older exporters list the weights among the inputs.
    weights = {constant.text(8) for constant in constants}
    inputs = [value for value in graph.all(11) if value.text(1) not in weights]
    specs = [spec for spec in map(_spec, inputs) if spec]
    names = tuple(value.text(1) for value in inputs)
    return Signature(tuple(specs) if len(specs) == len(inputs) else None, None, names), files


def graph_def(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    if data[0] != 1 << 3 | _BYTES:  # field 1, a node. A SavedModel starts with a number.
        raise modelfile.foreign(path, data, "a frozen TensorFlow graph")
    _Message(data, 0, len(data))
    return Signature(), {}


def _spec(value: _Message) -> TensorSpec | None:
    tensor = value.one(2).one(1)
    if not tensor.has(2) or (dtype := _DTYPES.get(tensor.numbers.get(1, 0))) is None:
        return None
    lengths = [dimension.numbers.get(1, 0) for dimension in tensor.one(2).all(1)]
    return TensorSpec(dtype, tuple(length if 0 < length < 2**63 else -1 for length in lengths))
