"""A model's inputs as it declares them, and as they are to be run."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Dimension, Model, Signature
from benchtasks.units import first_few

_MOST_NAMED = 4


def is_open(spec: TensorSpec) -> bool:
    return min(spec.shape or (), default=0) < 0


def settle(model: Model, declared: Signature, paths: Sequence[str]) -> Model:
    """Give a model its inputs, and close their open dimensions as adapters/shapes.h does.

    A file of --input may bring its own shape. Otherwise only a first dimension can be guessed.
    """
    model = replace(model, outputs=declared.outputs, stateful=declared.stateful)
    if declared.inputs is None:
        files = tensors.read_inputs(paths, None)
        return replace(model, inputs=tuple(file.spec for file in files) or None, tensors=files)
    specs = list(declared.inputs)
    slots = [index for index, spec in enumerate(specs) if spec.shape is not None]
    names = [f"{_name(declared, index)} {_spelled(declared, index)}" for index in slots]
    tensors.check_count(paths, names)
    shaped = {i for i, path in zip(slots, paths, strict=False) if tensors.has_shape(path)}
    guessed = [index for index in slots if is_open(specs[index]) and index not in shaped]
    for index in guessed:
        rest = (specs[index].shape or ())[1:]
        specs[index] = TensorSpec(specs[index].dtype, (_dimension(declared, index).least, *rest))
        if is_open(specs[index]):
            raise BenchError(
                "dynamic-shape",
                f"The latency depends on sizes that the model leaves open: {'; '.join(names)}.",
                "Save each input with numpy.save, in the shape to measure, and give them in this "
                f"order: {_options(declared, slots)}",
            )
    files = tensors.read_inputs(paths, [specs[index] for index in slots])
    for index, file in zip(slots, files, strict=False):
        specs[index] = file.spec
    model = replace(model, inputs=tuple(specs), tensors=files)
    return _noted(model, declared, guessed) if guessed else model


def _noted(model: Model, declared: Signature, guessed: Sequence[int]) -> Model:
    """Record and warn that these inputs' first dimensions were guessed."""
    sizes = {}
    for index in guessed:
        dimension = _dimension(declared, index)
        sizes[dimension.name or f"dimension 0 of {_name(declared, index)}"] = dimension.least
    listed = first_few(
        [f"{k} = {size}" for k, size in sizes.items()], _MOST_NAMED, ", ", " and {} more"
    )
    example = f"{_name(declared, guessed[0])} is {_spelled(declared, guessed[0])}"
    notice = Notice(
        "assumed-batch",
        f"The model leaves a size open ({example}), so it ran with {listed}. To set another, "
        "give --input a .npy file of that shape for each input.",
    )
    assumed = model.assumed | {"shapes": f"left open, and run with {listed}"}
    return replace(model, assumed=assumed, warnings=(notice, *model.warnings))


def _dimension(declared: Signature, index: int, axis: int = 0) -> Dimension:
    return declared.dimensions.get((index, axis), Dimension())


def _name(declared: Signature, index: int) -> str:
    return "".join(declared.names[index : index + 1]) or f"input {index}"


def _spelled(declared: Signature, index: int) -> str:
    """An input's type and shape, such as `int64[batch, 1..512]`."""
    spec = (declared.inputs or ())[index]
    lengths = (
        length if length >= 0 else _dimension(declared, index, axis)
        for axis, length in enumerate(spec.shape or ())
    )
    return f"{spec.dtype}[{', '.join(map(str, lengths))}]"


def _options(declared: Signature, slots: Sequence[int]) -> str:
    stems = (re.sub(r"[^\w.]+", "_", _name(declared, index)) for index in slots)
    return " ".join(f"--input {stem}.npy" for stem in stems)
