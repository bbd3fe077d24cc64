"""One tensor in a file: what it holds, and a copy of it as a runner takes it."""

from __future__ import annotations

import os
import shutil
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchtasks import interrupts, units
from benchtasks.cache import digests, eviction, records
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes.base import Scale, Tensor
from benchtasks.runtimes.formats import npy, onnx
from benchtasks.runtimes.sources import Source

# Files of several tensors, which would otherwise be taken for raw values.
_COLLECTIONS = (".pt", ".pth", ".pkl", ".safetensors", ".h5")
_LARGEST_MADE_UP = 2 * 10**9


def described(source: Source) -> Tensor | None:
    """The tensor in a file that tells its type and shape. None for any other file."""
    source.require_file()
    if (path := source.path).lower().endswith(_COLLECTIONS):
        hint = "Save each with numpy.save and give them in order, or all with numpy.savez."
        raise source.refusal("is a collection of tensors, not one", hint)
    try:
        if onnx.holds_tensor(path):
            spec = onnx.read_tensor(path, source.member)[0]
            return Tensor(path, spec, proto=True, member=source.member)
        header = npy.header(path, source.member)
    except ValueError as error:
        raise source.refusal(str(error), "Save an array of numbers with numpy.save.") from error
    if not header:
        return None
    return Tensor(path, TensorSpec(header.dtype, header.shape), header.offset, member=source.member)


def read_input(
    source: Source, spec: TensorSpec | None, name: str = "input 0", scale: Scale | None = None
) -> Tensor:
    """Check a file against the input that it is for. Without a `spec`, take any `.npy`."""

    def refuse(found: str, hint: str) -> BenchError:
        return source.refusal(f"{found}, but {name} is {spec}" if spec else found, hint)

    held = described(source)
    if held is None:
        if spec is None:
            raise refuse("is raw, and the model doesn't tell its type", "Give a .npy file.")
        if (size := os.path.getsize(source.path)) != npy.size(spec):
            smaller = "which also sets a smaller shape" if spec.dynamic else "of that type"
            hint = f"Give a raw file of {npy.size(spec):,} bytes, or a .npy {smaller}."
            raise refuse(f"has {size:,} bytes", hint)
        return Tensor(source.path, TensorSpec(spec.dtype, spec.shape))
    if spec is None:
        return held
    if scale and held.spec.dtype.startswith("float"):
        held = replace(held, scale=scale)
    elif not holds(held, spec.dtype):
        raise refuse(f"holds {held.spec}", f"Save it as {npy.storage(spec.dtype)}.")
    if not spec.admits(held.spec.shape or ()):
        raise refuse(f"holds {held.spec}", "Save it in a shape that the model and --shape allow.")
    return replace(held, spec=TensorSpec(spec.dtype, held.spec.shape))


def ones(spec: TensorSpec) -> Tensor:
    """An input that no file gives."""
    if npy.size(spec) > _LARGEST_MADE_UP:
        cause = f"An input of {spec} would take {units.size(npy.size(spec))}."
        hint = f"Give a smaller --shape; the limit is {units.size(_LARGEST_MADE_UP)}."
        raise BenchError("bad-shape", cause, hint)
    return Tensor("", TensorSpec(spec.dtype, spec.shape))


def holds(tensor: Tensor, dtype: str) -> bool:
    """Whether a file holds that type. One that NumPy lacks is saved as its bits."""
    held, bits = tensor.spec.dtype, npy.storage(dtype)
    return held in (dtype, bits) or (bits != dtype and held == f"void{npy.width(dtype) * 8}")


def clipping(tensor: Tensor) -> Notice | None:
    """A warning if some of an input's floats lie beyond what its integers can stand for."""
    if not tensor.scale:
        return None
    from benchtasks.runtimes.formats import arrays

    count = arrays.count_clipped(tensor)
    message = (
        f"Of the values in {os.path.basename(tensor.path)}, {count:,} lie outside the range of the "
        "model's quantised input, and were clipped. Scale them as the model's calibration did."
    )
    return Notice("input-clipped", message) if count else None


def raw_file(tensor: Tensor, stage: bool = True) -> str:
    """A file with only the values, as the runner takes them. A copy is kept in the cache.

    Without `stage`, nothing is written: the source, if any, stands in for a copy not yet made.
    """
    if tensor.path and not (tensor.offset or tensor.proto) and tensor.order is None:
        return tensor.path
    return _staged([tensor], "input.bin", partial(_write_raw, tensor), stage)


def samples_file(samples: Iterable[Sequence[Tensor]], stage: bool = True) -> str:
    """One file with all samples' inputs, as cmake/harness/outputs.h describes it."""
    each = list(samples)
    tensors = [tensor for own in each for tensor in own]

    def write(path: Path) -> None:
        from benchtasks.runtimes.formats import arrays

        with path.open("wb") as file:
            file.write(struct.pack("<2q", len(each), len(each[0])))
            for tensor in tensors:
                interrupts.check()
                shape, values = tensor.spec.shape or (), arrays.in_order(tensor)
                file.write(struct.pack(f"<{len(shape) + 2}q", len(shape), *shape, len(values)))
                file.write(values)

    return _staged(tensors, "samples.bin", write, stage)


def _staged(
    tensors: Sequence[Tensor], name: str, write: Callable[[Path], None], stage: bool
) -> str:
    """The cache's file that is made from these tensors."""
    sources = digests.tree({one.path: one.path for one in tensors if one.path}, remember=stage)
    hashes = {file.path: file.sha256 for file in sources.files}
    recipe = [replace(one, path=hashes.get(one.path, "")) for one in tensors]
    find = eviction.entry if stage else eviction.locate
    folder = find("inputs", digests.of([name, recipe]))
    staged, stamp = folder / name, folder / "stamp"
    if not stage:
        return str(staged) if staged.is_file() else tensors[0].path
    files = {staged.name: str(staged)}
    if staged.is_file() and digests.tree(files).sha256 == records.read(stamp, str):
        return str(staged)
    with eviction.draft() as draft:
        write(draft / staged.name)
        digests.seal(draft / staged.name)
        folder.mkdir(parents=True, exist_ok=True)
        (draft / staged.name).replace(staged)
    records.write(stamp, digests.tree(files).sha256)
    return str(staged)


def _write_raw(tensor: Tensor, path: Path) -> None:
    is_as_saved = tensor.offset and not (tensor.order or tensor.member or tensor.scale)
    if is_as_saved and (header := npy.header(tensor.path)) and header.plain:
        with open(tensor.path, "rb") as source, path.open("wb") as copy:
            source.seek(tensor.offset)
            shutil.copyfileobj(source, copy)
    else:
        from benchtasks.runtimes.formats import arrays

        path.write_bytes(arrays.in_order(tensor))
