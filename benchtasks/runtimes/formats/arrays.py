"""The work on tensors that takes NumPy. Import it late: most runs have none."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchtasks import interrupts
from benchtasks.runtimes.base import Tensor
from benchtasks.runtimes.formats import npy, onnx

Array = NDArray[Any]

_CHUNK = 1 << 20  # elements compared at a time, each widened to 8 or 16 bytes
# Mantissa bits, exponent bias, and the bytes that are NaN.
_FLOAT8 = {
    "float8_e5m2": (2, 15, [0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF]),
    "float8_e4m3fn": (3, 7, [0x7F, 0xFF]),
    "float8_e5m2fnuz": (2, 16, [0x80]),
    "float8_e4m3fnuz": (3, 8, [0x80]),
}


def stored(tensor: Tensor) -> Array:
    """The tensor's bits, little-endian, in its own shape."""
    dtype = np.dtype(npy.storage(tensor.spec.dtype)).newbyteorder("<")
    if tensor.proto:
        spec, values = onnx.read_tensor(tensor.path)
        return np.frombuffer(values, dtype).reshape(spec.shape or ())
    if not tensor.offset:
        flat = np.fromfile(tensor.path, dtype)
        return flat if tensor.spec.shape is None else flat.reshape(tensor.spec.shape)
    array: Array = np.load(tensor.path, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("<"), copy=False).view(dtype)


def numbers(tensor: Tensor) -> Array:
    """The tensor's values, also where NumPy has no type for them."""
    bits, dtype = stored(tensor), tensor.spec.dtype
    if dtype == "bfloat16":
        return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)
    if dtype == "complex32":
        halves = bits.ravel().view(np.float16)
        return halves.astype(np.float32).view(np.complex64).reshape(bits.shape)
    if dtype == "float8_e8m0fnu":  # nothing but an exponent
        return np.where(bits == 0xFF, np.nan, np.exp2(bits - 127.0))
    if dtype in _FLOAT8:
        return np.asarray(_float8_values(dtype)[bits])
    return bits


def write_in_order(tensor: Tensor, path: Path) -> None:
    """Write the values raw, laid out as the runner stores them."""
    values = stored(tensor)
    path.write_bytes((values.transpose(tensor.order) if tensor.order else values).tobytes())


def restore_c_order(tensor: Tensor) -> None:
    """Rewrite a file that a runner laid out in `tensor.order`."""
    order, shape = tensor.order or (), tensor.spec.shape or ()
    laid_out = stored(tensor).reshape([shape[dim] for dim in order])
    Path(tensor.path).write_bytes(laid_out.transpose(np.argsort(order)).tobytes())


def difference(actual: Array, expected: Array, rtol: float, atol: float) -> str | None:
    """How many elements are out of tolerance, and the worst. The sizes must be equal."""
    whole = actual.dtype.kind in "biu"
    if whole:  # token 50,010 is not nearly token 50,000
        rtol = 0
    wide = np.result_type(actual.dtype, expected.dtype, np.float64)
    got, wanted = actual.ravel(), expected.ravel()
    count, worst, worst_at = 0, -math.inf, 0
    for start in range(0, got.size, _CHUNK):
        interrupts.check()
        a, b = got[start : start + _CHUNK], wanted[start : start + _CHUNK]
        with np.errstate(all="ignore"):
            error = np.abs(a.astype(wide) - b.astype(wide))
            if whole and b.dtype.kind in "biu":  # large ones differ by less than a double shows
                error = np.maximum(error, a != b)
            excess = error - (atol + rtol * np.abs(b.astype(wide)))
        excess[np.isnan(excess)] = math.inf
        excess[(a == b) | (np.isnan(a) & np.isnan(b))] = 0
        count += int(np.count_nonzero(excess > 0))
        if excess.max() > worst:
            worst, worst_at = excess.max(), start + int(excess.argmax())
    if not count:
        return None
    index = [int(i) for i in np.unravel_index(worst_at, actual.shape)]
    return (
        f"{count:,} of {got.size:,} elements are out of tolerance (rtol {rtol:g}, atol {atol:g}); "
        f"the worst, at {index}, is {got[worst_at]!s} instead of {wanted[worst_at]!s}"
    )


def _float8_values(dtype: str) -> Array:
    mantissa_bits, bias, nans = _FLOAT8[dtype]
    codes = np.arange(256)
    exponent, mantissa = divmod(codes & 0x7F, 1 << mantissa_bits)
    magnitude = (mantissa / (1 << mantissa_bits) + (exponent > 0)) * 2.0 ** (
        np.maximum(exponent, 1) - bias
    )
    values: Array = np.where(codes & 0x80, -magnitude, magnitude).astype(np.float32)
    values[nans] = np.nan
    if dtype == "float8_e5m2":
        values[[0x7C, 0xFC]] = np.inf, -np.inf
    return values
