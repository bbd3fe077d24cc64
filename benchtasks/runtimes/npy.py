"""Element types, and the header of a `.npy` file, without the cost of importing NumPy."""

from __future__ import annotations

import math
import os
import re

from msgspec import Struct

from benchtasks.results.model import TensorSpec

_MAGIC = b"\x93NUMPY"
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex", "V": "void"}
_HEADER = (
    r"(?=.*'descr': *'([<>|=])([biufcV])(\d{1,2})')"
    r"(?=.*'fortran_order': *(True|False))"
    r"(?=.*'shape': *\(((?:\d{1,18}(?:, *|(?=\))))*)\))"
)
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
    """In bytes."""
    return math.prod(spec.shape or ()) * width(spec.dtype)


class Header(Struct, frozen=True):
    dtype: str  # NumPy's name, such as float32 or void16
    shape: tuple[int, ...]
    offset: int  # of the values
    plain: bool  # the values are in C order and little-endian


def header(path: str) -> Header | None:
    """None if the file is no `.npy`. A ValueError's text completes "The file ..."."""
    with open(path, "rb") as file:
        start = file.read(8)
        if not start.startswith(_MAGIC):
            if path.lower().endswith(".npy"):
                raise ValueError("is not in NumPy's .npy format")
            return None
        length = int.from_bytes(file.read(2 if start[6:7] == b"\1" else 4), "little")
        text = file.read(min(length, 4096)).decode("latin-1")
        offset, total = file.tell() - len(text) + length, os.fstat(file.fileno()).st_size
    if offset > total:
        raise ValueError("is truncated")
    if not (found := re.match(_HEADER, text)):
        raise ValueError("holds no plain array of numbers")
    order, kind, item, fortran, sizes = found.groups()
    dtype = "bool" if kind == "b" else f"{_KINDS[kind]}{int(item) * 8}"
    if kind != "V" and (storage(dtype) != dtype or width(dtype) != int(item)):
        raise ValueError(f"holds {dtype}, which no runtime takes")
    shape = tuple(map(int, re.findall(r"\d+", sizes)))
    if (needed := offset + math.prod(shape) * int(item)) != total:
        raise ValueError(f"has {total:,} bytes, but its header describes {needed:,}")
    return Header(dtype, shape, offset, plain=order != ">" and fortran == "False")
