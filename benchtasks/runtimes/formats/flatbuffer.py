"""Reading FlatBuffers without generated code, from files that may be damaged.

A field is found by its slot: its place in the schema's table, counted from 0. A union takes
two slots, its type (a "B" scalar, 0 for none) and then its table.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from mmap import mmap
from types import SimpleNamespace
from typing import Any

from msgspec import Struct

from benchtasks.runtimes.formats.modelfile import Malformed

# Names for the slots of one kind of table, as its schema has them: `Slots(name=0, inputs=3)`.
Slots = SimpleNamespace

# Offsets may point to one place many times, so a small file can describe a huge tree. An intact
# file can be read several times over within this many bytes for each of its own.
_WORK_PER_BYTE = 16
_CODES = {code: struct.Struct(f"<{code}") for code in "?bBhHiIqQfd"}


def root(data: bytes | mmap, start: int = 0, end: int | None = None) -> Table:
    """The root table of the buffer in `data[start:end]`, which is never copied."""
    end = len(data) if end is None else min(end, len(data))
    buffer = _Buffer(data, start, end, allowance=_WORK_PER_BYTE * (end - start))
    return Table(buffer, buffer.follow(start))


class _Buffer(Struct):
    data: bytes | mmap
    start: int
    end: int
    allowance: int  # the bytes that may still be read

    def claim(self, at: int, size: int) -> None:
        if at < self.start or at + size > self.end:
            raise Malformed(f"it refers to byte {at + size}, outside its {self.end} bytes")
        self.allowance -= size
        if self.allowance < 0:
            raise Malformed("its offsets describe far more than it holds")

    def read(self, code: str, at: int) -> Any:
        layout = _CODES[code]
        self.claim(at, layout.size)
        return layout.unpack_from(self.data, at)[0]

    def follow(self, at: int) -> int:
        distance: int = self.read("I", at)
        return at + distance


class Table:
    """An absent field reads as its default, as None, or as an empty vector."""

    __slots__ = ("_at", "_buffer", "_slots", "_vtable")

    def __init__(self, buffer: _Buffer, at: int) -> None:
        self._buffer = buffer
        self._at = at
        self._vtable: int = at - buffer.read("i", at)
        self._slots: int = buffer.read("H", self._vtable) // 2 - 2
        if self._slots < 0:
            raise Malformed(f"the table at byte {at} has no list of fields")

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        """A number or a bool. `code` is its type as `struct` spells it: ?bBhHiIqQfd."""
        at = self._field(slot)
        return self._buffer.read(code, at) if at else default

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        at, count = self._vector(slot)
        self._buffer.claim(at, count * _CODES[code].size)
        return struct.unpack_from(f"<{count}{code}", self._buffer.data, at)

    def string(self, slot: int) -> str | None:
        if not self._field(slot):
            return None
        at, count = self._vector(slot)
        self._buffer.claim(at, count)
        return self._buffer.data[at : at + count].decode(errors="replace")

    def table(self, slot: int) -> Table | None:
        at = self._field(slot)
        return Table(self._buffer, self._buffer.follow(at)) if at else None

    def tables(self, slot: int) -> Tables:
        return Tables(self._buffer, *self._vector(slot))

    def strings(self, slot: int, inner: int) -> list[str]:
        """One string of each table in a vector."""
        return [table.string(inner) or "" for table in self.tables(slot)]

    def length(self, slot: int) -> int:
        """How many elements a vector has, without reading them."""
        return self._vector(slot)[1]

    def _field(self, slot: int) -> int:
        if slot >= self._slots:
            return 0
        offset: int = self._buffer.read("H", self._vtable + 4 + 2 * slot)
        return offset and self._at + offset

    def _vector(self, slot: int) -> tuple[int, int]:
        at = self._field(slot)
        if not at:
            return self._at, 0
        at = self._buffer.follow(at)
        count: int = self._buffer.read("I", at)
        if at + 4 + count > self._buffer.end:
            raise Malformed(f"the vector at byte {at} runs past the end")
        return at + 4, count


class Tables(Struct, frozen=True):
    """A vector of tables, read on demand. Indices come from the file, so a bad one is Malformed."""

    _buffer: _Buffer
    _at: int
    _count: int

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Table:
        if not 0 <= index < self._count:
            raise Malformed(f"it refers to entry {index} of a list of {self._count}")
        return Table(self._buffer, self._buffer.follow(self._at + 4 * index))

    def __iter__(self) -> Iterator[Table]:
        return map(self.__getitem__, range(self._count))
