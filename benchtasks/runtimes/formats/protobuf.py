"""Reading Protocol Buffers without generated code, from files that may be damaged."""

from __future__ import annotations

import mmap
from collections import defaultdict

from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.formats.modelfile import Malformed

VARINT, BYTES, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


class Message:
    """One level of a message. What it nests is parsed only when asked for."""

    def __init__(self, data: mmap.mmap, at: int, end: int) -> None:
        self._data = data
        self.numbers: dict[int, int] = {}
        self._spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        while at < end:
            key, at = self._varint(at, end)
            field, kind = divmod(key, 8)
            if field and kind == VARINT:
                self.numbers[field], at = self._varint(at, end)
            elif field and kind == BYTES:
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

    def all(self, field: int) -> list[Message]:
        return [Message(self._data, *span) for span in self._spans.get(field, ())]

    def one(self, field: int) -> Message:
        """An absent one reads as empty."""
        return Message(self._data, *self._spans.get(field, [(0, 0)])[-1])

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


def root(path: str, data: mmap.mmap, kind: str, first: int) -> Message:
    """The message in a file of that `kind`, whose field 1 comes first and has this wire type."""
    if data[0] != 1 << 3 | first:
        raise modelfile.foreign(path, data, kind)
    return Message(data, 0, len(data))
