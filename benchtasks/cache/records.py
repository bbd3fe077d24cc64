"""Small typed files, such as stamps, that are either whole or as good as absent."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from benchtasks import atomic

T = TypeVar("T")


def read(path: Path, type: type[T]) -> T | None:
    """Read a record. None if the file is missing, damaged or of another shape."""
    try:
        body, _, checksum = path.read_bytes().rpartition(b"\n")
        return msgspec.json.decode(body, type=type) if checksum == _checksum(body) else None
    except (OSError, msgspec.DecodeError):
        return None


def write(path: Path, value: object) -> None:
    body = msgspec.json.encode(value)
    atomic.write(path, body + b"\n" + _checksum(body))


def _checksum(body: bytes) -> bytes:
    # A flipped digit in a digest would still be valid JSON.
    return b"%08x" % zlib.crc32(body)
