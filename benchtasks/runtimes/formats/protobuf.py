"""Reading Protocol Buffers without generated code, from files that may be damaged."""

from __future__ import annotations

import mmap
from collections import defaultdict
from collections.abc import Iterator

from benchtasks.runtimes.formats.modelfile import Malformed

_VARINT, _BYTES, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


class Message:
    """One level of a message. What it nests is parsed only when asked for."""

    def __init__(self, data: mmap.mmap | bytes, at: int = 0, end: int | None = None) -> None:
        end = len(data) if end is None else end
        self._data = data
        self.numbers: dict[int, int] = {}
        self._spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        # Every value's bytes, whatever its wire type: a list of numbers may be packed or not.
        self._values: dict[int, list[tuple[int, int]]] = defaultdict(list)
        while at < end:
            key, start = self._varint(at, end)
            field, kind = divmod(key, 8)
            if field and kind == _VARINT:
                self.numbers[field], at = self._varint(start, end)
            elif field and kind == _BYTES:
                size, start = self._varint(start, end)
                self._spans[field].append((start, at := start + size))
            elif field and kind in _FIXED_WIDTHS:
                at = start + _FIXED_WIDTHS[kind]
            else:
                raise Malformed(f"byte {at:,} starts no field")
            self._values[field].append((start, at))
        if at > end:
            raise Malformed(f"a field runs to byte {at:,}, past the end at {end:,}")

    def has(self, field: int) -> bool:
        return field in self._spans

    def fields(self) -> set[int]:
        return set(self._values)

    def all(self, field: int) -> list[Message]:
        return [Message(self._data, *span) for span in self._spans.get(field, ())]

    def one(self, field: int) -> Message:
        """An absent one reads as empty."""
        return Message(self._data, *self._spans.get(field, [(0, 0)])[-1])

    def text(self, field: int) -> str:
        start, end = self._spans.get(field, [(0, 0)])[-1]
        return self._data[start:end].decode(errors="replace")

    def each(self, field: int) -> list[bytes]:
        """A repeated field of bytes."""
        return [self._data[start:end] for start, end in self._values.get(field, ())]

    def raw(self, field: int) -> bytes:
        """A field of bytes, or a list of numbers of a fixed width."""
        return b"".join(self.each(field))

    def varints(self, field: int) -> Iterator[int]:
        """A list of integers, each as its unsigned 64 bits."""
        for at, end in self._values.get(field, ()):
            while at < end:
                value, at = self._varint(at, end)
                yield value % 2**64

    def _varint(self, at: int, end: int) -> tuple[int, int]:
        value = 0
        for index, byte in enumerate(self._data[at : min(at + 10, end)]):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                return value, at + index + 1
        raise Malformed(f"the number at byte {at:,} doesn't end")
