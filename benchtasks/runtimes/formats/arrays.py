"""The work on tensors that takes NumPy. Import it late: most runs have none."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from benchtasks import interrupts
from benchtasks.runtimes.base import Scale, Tensor
from benchtasks.runtimes.formats import npy, onnx
from benchtasks.runtimes.formats.idle_numpy import NDArray, np

Array = NDArray[Any]

_CHUNK = 1 << 20  # elements compared at a time, each widened to 8 or 16 bytes
# The number 1 in the types that NumPy lacks.
_BITS_OF_ONE = {"bfloat16": 0x3F80, "complex32": 0x3C00, "float8_e8m0fnu": 0x7F}
_BITS_OF_ONE |= {"float8_e5m2": 0x3C, "float8_e4m3fn": 0x38}
_BITS_OF_ONE |= {"float8_e5m2fnuz": 0x40, "float8_e4m3fnuz": 0x40}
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
    if not tensor.path:
        return np.full(tensor.spec.shape or (), _BITS_OF_ONE.get(tensor.spec.dtype, 1), dtype)
    if not (tensor.offset or tensor.proto):
        start, size = tensor.part or (0, -dtype.itemsize)
        flat = np.fromfile(tensor.path, dtype, size // dtype.itemsize, offset=start)
        return flat if tensor.spec.shape is None else flat.reshape(tensor.spec.shape)
    saved = _as_saved(tensor)
    if tensor.scale and saved.dtype.kind == "f":
        limits = np.iinfo(dtype)
        return np.asarray(np.nan_to_num(_steps(tensor)).clip(limits.min, limits.max), dtype)
    return saved.view(dtype)


def count_clipped(tensor: Tensor) -> int:
    """How many of a file's floats no integer of the quantised tensor stands for."""
    return int(np.count_nonzero(stored(tensor) != _steps(tensor)))


def dequantised(integers: Array, scale: Scale) -> Array:
    return (integers.astype(np.float64) - scale.zero_point) * scale.step


def _steps(tensor: Tensor) -> Array:
    assert tensor.scale
    floats = _as_saved(tensor).astype(np.float64)
    return np.asarray(np.rint(floats / tensor.scale.step) + tensor.scale.zero_point)


def _as_saved(tensor: Tensor) -> Array:
    """The values of a file that tells their type, little-endian."""
    if tensor.proto:
        spec, values = onnx.read_tensor(tensor.path, tensor.member)
        dtype = np.dtype(npy.storage(spec.dtype)).newbyteorder("<")
        return np.frombuffer(values, dtype).reshape(spec.shape or ())
    with npy.opened(tensor.path, tensor.member) as (file, _):
        array: Array = np.load(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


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


def of_list(values: list[float]) -> Array:
    return np.array(values)


def in_order(tensor: Tensor) -> bytes:
    """The values raw, laid out as the runner stores them."""
    values = stored(tensor)
    return (values.transpose(tensor.order) if tensor.order else values).tobytes()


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


def sums(actual: Array, expected: Array) -> tuple[float, float, float, float, float] | None:
    """The sums of their products, of each one's squares and of squared errors; the largest error.

    A NaN or an infinity that both have in one place is left out. Any other leaves no figures.
    """
    wide = np.result_type(actual.dtype, expected.dtype, np.float64)
    got, wanted = actual.ravel(), expected.ravel()
    totals, largest = np.zeros(4), 0.0
    for start in range(0, got.size, _CHUNK):
        interrupts.check()
        a, b = (values[start : start + _CHUNK].astype(wide) for values in (got, wanted))
        shared = (np.isinf(a) & (a == b)) | (np.isnan(a) & np.isnan(b))
        a[shared] = b[shared] = 0
        with np.errstate(all="ignore"):
            error = a - b
            totals += [
                np.sum(x.conj() * y).real for x, y in ((a, b), (a, a), (b, b), (error, error))
            ]
            largest = max(largest, float(np.abs(error).max()))
    product, of_actual, of_expected, noise = map(float, totals)
    return (product, of_actual, of_expected, noise, largest) if np.isfinite(totals).all() else None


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
