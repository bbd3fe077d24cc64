"""What the header of a GGUF file says, read without the model's weights or its vocabulary."""

from __future__ import annotations

import mmap
import struct

from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.formats.modelfile import Malformed, Truncated

Metadata = dict[str, int | float | str]  # a list stands for its length

_VERSIONS = (2, 3)
# How `struct` spells each type of number.
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_MOST_ENTRIES = 4_000_000  # of any list; the largest vocabularies have a tenth of that
_MOST_DIMENSIONS = 4


def read(path: str) -> Metadata:
    """The file's metadata. Raises if it is no GGUF file, or visibly not all there."""
    with modelfile.mapped(path) as data:
        if data[:4] != b"GGUF":
            raise modelfile.foreign(path, "a GGUF model")
        cursor = _Cursor(data, 4)
        if (version := cursor.number("I")) not in _VERSIONS:
            hint = "Convert the model again with a current llama.cpp, on a little-endian machine."
            raise modelfile.refusal(path, "foreign", f"is of GGUF version {version}", hint)
        tensors, entries = cursor.count(), cursor.count()
        metadata = {cursor.string(): cursor.value() for _ in range(entries)}
        last_start = max((cursor.tensor_offset() for _ in range(tensors)), default=-1)
        if len(data) <= cursor.at + last_start:
            raise Truncated(f"it has {len(data):,} bytes, and its last tensor starts after that")
        return metadata


class _Cursor:
    def __init__(self, data: mmap.mmap, at: int) -> None:
        self._data, self.at = data, at

    def number(self, code: str) -> int:
        size = struct.calcsize(f"<{code}")
        value: int = struct.unpack_from(f"<{code}", self._data, self._skip(size))[0]
        return value

    def count(self) -> int:
        if (count := self.number("Q")) > _MOST_ENTRIES:
            raise Malformed(f"it claims a list of {count:,} entries")
        return count

    def string(self) -> str:
        start = self._skip(self.number("Q"))
        return self._data[start : min(self.at, start + 1000)].decode(errors="replace")

    def value(self) -> int | float | str:
        kind = self.number("I")
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self.number(_code(kind))
        kind, length = self.number("I"), self.count()
        if kind == _STRING:
            for _ in range(length):
                self._skip(self.number("Q"))
        else:
            self._skip(length * struct.calcsize(f"<{_code(kind)}"))
        return length

    def tensor_offset(self) -> int:
        """Pass over a tensor's name, shape and type, and give the place of its values."""
        self.string()
        if (rank := self.number("I")) > _MOST_DIMENSIONS:
            raise Malformed(f"a tensor has {rank} dimensions")
        self._skip(8 * rank + 4)
        return self.number("Q")

    def _skip(self, size: int) -> int:
        """Pass over so many bytes, and give the place of the first."""
        start, self.at = self.at, self.at + size
        if self.at > len(self._data):
            raise Truncated("it ends inside its header")
        return start


def _code(kind: int) -> str:
    if kind not in _NUMBERS:
        raise Malformed(f"its metadata has a value of the unknown type {kind}")
    return _NUMBERS[kind]
