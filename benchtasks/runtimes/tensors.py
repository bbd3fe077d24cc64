"""The files of --input and --expect, and the checks on a model's outputs."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchtasks import interrupts, units
from benchtasks.cache import digests, eviction, records
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import failures
from benchtasks.runtimes.base import Model, Tensor
from benchtasks.runtimes.formats import modelfile, npy, onnx

if TYPE_CHECKING:
    from benchtasks.runtimes.formats.arrays import Array

_CHUNK = 1 << 22
# Files of several tensors, which would otherwise be taken for raw values.
_COLLECTIONS = (".npz", ".pt", ".pth", ".pkl", ".safetensors", ".h5")
# For NaN and the infinities: an element's width, and the bits that are all set in its last two
# bytes, the last first.
_NON_FINITE = {
    **dict.fromkeys(("float16", "complex32"), (2, 0x7C, 0x00)),
    **dict.fromkeys(("float32", "complex64"), (4, 0x7F, 0x80)),
    **dict.fromkeys(("float64", "double", "complex128"), (8, 0x7F, 0xF0)),
    "bfloat16": (2, 0x7F, 0x80),
}


def read_inputs(paths: Sequence[str], specs: Sequence[TensorSpec] | None) -> tuple[Tensor, ...]:
    """Check one file for each of `specs`, or none at all. Without `specs`, take any `.npy`."""
    if specs is None:
        return tuple(_read_input(i, path, None) for i, path in enumerate(paths))
    check_count(paths, list(map(str, specs)))
    return tuple(_read_input(i, path, specs[i]) for i, path in enumerate(paths))


def check_count(paths: Sequence[str], inputs: Sequence[str]) -> None:
    """Raise unless there is a file for each of the inputs that are described, or none."""
    if paths and len(paths) != len(inputs):
        listed = f" ({', '.join(inputs)})" if inputs else ""
        raise BenchError(
            "input-count",
            f"The model takes {units.plural(len(inputs), 'input tensor')}{listed}, "
            f"but --input names {units.plural(len(paths), 'file')}.",
            "Give one --input for each tensor, in order, or none for made-up values.",
        )


def has_shape(path: str) -> bool:
    """Whether a file of --input tells its own type and shape."""
    return _described(path, "--input", "bad-input") is not None


def raw_file(tensor: Tensor, stage: bool = True) -> str:
    """A file with only the values, as the runner takes them. A copy is kept in the cache.

    Without `stage`, nothing is written: the source stands in for a copy not yet made.
    """
    if not (tensor.offset or tensor.proto) and tensor.order is None:
        return tensor.path
    source = digests.tree({"input": tensor.path}, remember=stage).sha256
    find = eviction.entry if stage else eviction.locate
    folder = find("inputs", digests.of([source, tensor.spec, tensor.order]))
    staged, stamp = folder / "input.bin", folder / "stamp"
    if not stage:
        return str(staged) if staged.is_file() else tensor.path
    files = {staged.name: str(staged)}
    if staged.is_file() and digests.tree(files).sha256 == records.read(stamp, str):
        return str(staged)
    with eviction.draft() as draft:
        _write_raw(tensor, draft / staged.name)
        digests.seal(draft / staged.name)
        folder.mkdir(parents=True, exist_ok=True)
        (draft / staged.name).replace(staged)
    records.write(stamp, digests.tree(files).sha256)
    return str(staged)


def check_expected(paths: Sequence[str], model: Model) -> None:
    """Check the files of --expect, as far as that needn't wait for the model to run."""
    for path in paths:
        if _described(path, "--expect", "bad-expect") is None and _is_json(path):
            _read_json(path)
    if model.outputs is not None:
        _check_expect_count(paths, sum(map(_has_values, model.outputs)))


def verify(
    outputs: Sequence[Tensor],
    paths: Sequence[str],
    rtol: float,
    atol: float,
    doubt: str | None = None,
) -> None:
    """Compare the first outputs with the files of --expect. `doubt` is why values may be off."""
    numbered = [(i, output) for i, output in enumerate(outputs) if _has_values(output.spec)]
    _check_expect_count(paths, len(numbered))
    for (index, output), path in zip(numbered, paths, strict=False):
        actual, expected = _numbers(output), _expected(path, output)
        if found := _compare(actual, expected, rtol, atol):
            hint = "Check that --expect belongs to this model, method and inputs"
            if _misfit(actual, expected):
                hint += "."
            else:
                hint = doubt or f"{hint}; a quantised model needs a wider --atol."
            name = os.path.basename(path)
            cause = f"Output {index} ({output.spec}) doesn't match {name}: {found}."
            raise BenchError("output-mismatch", cause, hint)


def have_same_shapes(a: Sequence[Tensor], b: Sequence[Tensor]) -> bool:
    """Whether two models' outputs can be compared value by value."""
    return len(a) == len(b) and not any(map(_misfit, map(_numbers, a), map(_numbers, b)))


def differ(a: Sequence[Tensor], b: Sequence[Tensor], rtol: float, atol: float) -> str | None:
    """How the outputs `b` differ from `a`, as a clause, if they do."""
    if len(a) != len(b):
        return f"there are {len(b)} outputs instead of {len(a)}"
    for index, (first, second) in enumerate(zip(a, b, strict=True)):
        if first.spec == second.spec and _same_bytes(first.path, second.path):
            continue
        if found := _compare(_numbers(second), _numbers(first), rtol, atol):
            return f"in output {index}, {found}"
    return None


def non_finite(outputs: Sequence[Tensor]) -> Notice | None:
    for index, output in enumerate(outputs):
        if count := _count_non_finite(output):
            return Notice(
                "non-finite-output",
                f"Output {index} ({output.spec}) holds {count:,} NaN or infinite "
                f"{'value' if count == 1 else 'values'}, which can also change the timing. "
                "Check the model, or give it real inputs with --input.",
            )
    return None


def _described(path: str, flag: str, code: str) -> Tensor | None:
    """The tensor in a file that tells its type and shape. None for any other file."""
    if not os.path.isfile(path):
        problem = "is not a file" if os.path.exists(path) else "doesn't exist"
        raise BenchError(code, f"{flag} {path} {problem}.", "Check the path.")
    if instead := modelfile.placeholder(path):
        raise BenchError(code, f"{flag} {path} is {instead[0]}.", instead[1])
    if path.lower().endswith(_COLLECTIONS):
        cause = f"{flag} {path} is a collection of tensors, not one."
        raise BenchError(code, cause, "Save each with numpy.save, and give them in order.")
    try:
        if onnx.holds_tensor(path):
            return Tensor(path, onnx.read_tensor(path)[0], proto=True)
        header = npy.header(path)
    except ValueError as error:
        raise BenchError(
            code, f"{flag} {path} {error}.", "Save an array of numbers with numpy.save."
        ) from error
    return Tensor(path, TensorSpec(header.dtype, header.shape), header.offset) if header else None


def _read_input(index: int, path: str, spec: TensorSpec | None) -> Tensor:
    def refuse(found: str, hint: str) -> BenchError:
        wanted = f", but input {index} is {spec}" if spec else ""
        return BenchError("bad-input", f"--input {path} {found}{wanted}.", hint)

    held = _described(path, "--input", "bad-input")
    if held is None:
        if spec is None:
            raise refuse("is raw, and the model doesn't tell its type", "Give a .npy file.")
        if (size := os.path.getsize(path)) != npy.size(spec):
            smaller = "which also sets a smaller shape" if spec.dynamic else "of that type"
            hint = f"Give a raw file of {npy.size(spec):,} bytes, or a .npy {smaller}."
            raise refuse(f"has {size:,} bytes", hint)
        return Tensor(path, TensorSpec(spec.dtype, spec.shape))
    if spec is None:
        return held
    if not _holds(held, spec.dtype):
        raise refuse(f"holds {held.spec}", f"Save it as {npy.storage(spec.dtype)}.")
    if not _fits(held.spec.shape or (), spec):
        raise refuse(f"holds {held.spec}", "Save it in a shape that the model takes.")
    return _as(held, spec.dtype)


def _holds(tensor: Tensor, dtype: str) -> bool:
    """Whether a file holds that type. One that NumPy lacks is saved as its bits."""
    held, bits = tensor.spec.dtype, npy.storage(dtype)
    return held in (dtype, bits) or (bits != dtype and held == f"void{npy.width(dtype) * 8}")


def _as(tensor: Tensor, dtype: str) -> Tensor:
    return replace(tensor, spec=TensorSpec(dtype, tensor.spec.shape))


def _fits(shape: tuple[int, ...], spec: TensorSpec) -> bool:
    declared = spec.shape or ()
    return len(shape) == len(declared) and all(
        # A runtime without upper bounds declares an open size as negative.
        size == limit or limit < 0 or (spec.dynamic and size < limit)
        for size, limit in zip(shape, declared, strict=True)
    )


def _write_raw(tensor: Tensor, path: Path) -> None:
    header = npy.header(tensor.path) if tensor.offset else None
    if tensor.order is None and header and header.plain:
        with open(tensor.path, "rb") as source, path.open("wb") as copy:
            source.seek(tensor.offset)
            shutil.copyfileobj(source, copy)
    else:
        from benchtasks.runtimes.formats import arrays

        arrays.write_in_order(tensor, path)


def _has_values(spec: TensorSpec) -> bool:
    return spec.dtype not in ("none", "list")


def _check_expect_count(paths: Sequence[str], outputs: int) -> None:
    if len(paths) > outputs:
        raise BenchError(
            "expect-count",
            f"The model gives {units.plural(outputs, 'output')}, "
            f"but --expect names {units.plural(len(paths), 'file')}.",
            "Give at most one --expect for each output, in order.",
        )


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def _read_json(path: str) -> list[float]:
    """The numbers in a list, however deeply it nests."""
    try:
        pending, numbers = [json.loads(Path(path).read_bytes())], []
        while pending:
            if isinstance(item := pending.pop(), list):
                pending += reversed(item)
            elif isinstance(item, int | float):
                numbers.append(item if abs(item) < 2**63 else float(item))
            else:
                raise ValueError(f"it holds {json.dumps(item)[:40]}")
    except (ValueError, OverflowError, RecursionError) as error:
        raise BenchError(
            "bad-expect",
            f"--expect {path} is not a JSON list of numbers ({error}).",
            "Write it like [0.25, -1.5], or give a .npy file.",
        ) from error
    return numbers


def _expected(path: str, output: Tensor) -> Array:
    import numpy as np

    from benchtasks.runtimes.formats import arrays

    dtype = output.spec.dtype
    if held := _described(path, "--expect", "bad-expect"):
        if _holds(held, dtype):
            return arrays.numbers(_as(held, dtype))
        if not held.spec.dtype.startswith("void"):
            return arrays.numbers(held)
    elif _is_json(path):
        return np.array(_read_json(path))
    elif os.path.getsize(path) % npy.width(dtype) == 0:
        return arrays.numbers(Tensor(path, TensorSpec(dtype, None)))
    raise BenchError(
        "output-mismatch",
        f"--expect {path} doesn't hold {output.spec.dtype} values, as the output does.",
        "Check that it belongs to this model and method.",
    )


def _numbers(output: Tensor) -> Array:
    from benchtasks.runtimes.formats import arrays

    try:
        return arrays.numbers(output)
    except (FileNotFoundError, ValueError) as error:
        cause = f"The runner's {os.path.basename(output.path)} is missing or isn't {output.spec}."
        raise failures.missing_output(cause) from error


def _compare(actual: Array, expected: Array, rtol: float, atol: float) -> str | None:
    from benchtasks.runtimes.formats import arrays

    return _misfit(actual, expected) or arrays.difference(actual, expected, rtol, atol)


def _misfit(actual: Array, expected: Array) -> str | None:
    # A flat list says nothing of the shape, and dimensions of 1 don't change the order.
    shapes = {tuple(n for n in array.shape if n != 1) for array in (actual, expected)}
    if len(shapes) > 1 and min(actual.ndim, expected.ndim) > 1:
        return f"the shape is {list(actual.shape)} instead of {list(expected.shape)}"
    if actual.size != expected.size:
        return f"there are {actual.size:,} elements instead of {expected.size:,}"
    return None


def _same_bytes(first: str, second: str) -> bool:
    return Path(first).read_bytes() == Path(second).read_bytes()


def _count_non_finite(output: Tensor) -> int:
    if output.spec.dtype not in _NON_FINITE:
        return 0
    width, *masks = _NON_FINITE[output.spec.dtype]
    tables = [bytes(byte & mask == mask for byte in range(256)) for mask in masks]
    count = 0
    with open(output.path, "rb") as file:
        file.seek(output.offset)
        while chunk := file.read(_CHUNK):
            interrupts.check()
            # One byte for each element, 1 where its bits are set: an integer ANDs them all at once.
            last, before = (
                int.from_bytes(chunk[width - back :: width].translate(table), "little")
                for back, table in enumerate(tables, 1)
            )
            count += (last & before).bit_count()
    return count
