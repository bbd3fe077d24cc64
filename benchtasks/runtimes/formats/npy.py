"""Element types, and the headers of `.npy` and `.npz` files. Only those import NumPy."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from msgspec import Struct

from benchtasks.results.model import TensorSpec

if TYPE_CHECKING:
    from zipfile import ZipFile

_LARGEST_MEMBER = 2 * 10**9
_MAGIC = b"\x93NUMPY"
_NO_ARRAY = "holds no plain array of numbers"
# What holds the values of a type that NumPy has no name for.
_STORAGE = {
    "int": "int64",
    "double": "float64",
    "string": "uint8",
    "none": "uint8",
    "list": "uint8",
    "qint8": "int8",
    "qint32": "int32",
    "complex32": "uint32",
    "bfloat16": "uint16",
    "bits16": "uint16",
}
_NUMPY = r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)"


def storage(dtype: str) -> str:
    """The NumPy type of the same bits: `dtype` itself, where NumPy has it."""
    return dtype if re.fullmatch(_NUMPY, dtype) else _STORAGE.get(dtype, "uint8")


def width(dtype: str) -> int:
    bits = re.search(r"\d+", storage(dtype))
    return int(bits[0]) // 8 if bits else 1


def size(spec: TensorSpec) -> int:
    """How many bytes its values take."""
    return math.prod(spec.shape or ()) * width(spec.dtype)


class Header(Struct, frozen=True):
    dtype: str  # NumPy's name, such as float32 or void16
    shape: tuple[int, ...]
    offset: int  # of the values
    plain: bool  # the values are in C order and little-endian


def members(path: str) -> list[str]:
    """The keys of an `.npz` file, in order. A ValueError completes "The file ..."."""
    with _archive(path) as archive:
        names = archive.namelist()
    if not names or not all(name.endswith(".npy") for name in names):
        raise ValueError("is no archive of NumPy's arrays")
    return [name.removesuffix(".npy") for name in names]


@contextmanager
def opened(path: str, member: str | None) -> Iterator[tuple[IO[bytes], int]]:
    """A `.npy` file, or one within an `.npz`, and its size."""
    if member is None:
        with open(path, "rb") as plain:
            yield plain, os.path.getsize(path)
        return
    with _archive(path) as archive, archive.open(f"{member}.npy") as file:
        yield file, archive.getinfo(file.name).file_size


@contextmanager
def _archive(path: str) -> Iterator[ZipFile]:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, OSError) as error:
        raise ValueError(f"is no whole .npz file ({error})") from error


def header(path: str, member: str | None = None) -> Header | None:
    """Read the header; None if the file is no `.npy`. A ValueError completes "The file ..."."""
    with opened(path, member) as (file, total):
        if file.read(len(_MAGIC)) != _MAGIC:
            if member or path.lower().endswith(".npy"):
                raise ValueError("is not in NumPy's .npy format")
            return None
        from benchtasks.runtimes.formats.idle_numpy import format

        version = file.read(2)
        read = format.read_array_header_1_0 if version == b"\1\0" else format.read_array_header_2_0
        try:
            shape, fortran, dtype = read(file)
        except Exception as error:  # on a damaged header, NumPy raises all sorts
            raise ValueError("is truncated" if file.tell() == total else _NO_ARRAY) from error
        offset = file.tell()
        if member and total > _LARGEST_MEMBER:
            raise ValueError(f"unpacks to {total:,} bytes; the limit is {_LARGEST_MEMBER:,}")
        while member and file.read(1 << 20):  # its checksum is tested at its end
            pass
    if dtype.kind not in "biufcV" or dtype.names or dtype.shape or min(shape, default=0) < 0:
        raise ValueError(_NO_ARRAY)
    if dtype.kind != "V" and storage(dtype.name) != dtype.name:
        raise ValueError(f"holds {dtype.name}, which no runtime takes")
    if (needed := offset + math.prod(shape) * dtype.itemsize) != total:
        raise ValueError(f"has {total:,} bytes, but its header describes {needed:,}")
    return Header(dtype.name, shape, offset, plain=dtype.byteorder != ">" and not fortran)


def offset_of(path: str, spec: TensorSpec) -> int | None:
    """Where the values start, if the file has just the size for `spec`. It needs no NumPy."""
    with open(path, "rb") as file:
        start = file.read(10)  # in version 1.0, these end with the length of the header's rest
    offset = len(start) + int.from_bytes(start[8:], "little")
    return offset if offset + size(spec) == os.path.getsize(path) else None
