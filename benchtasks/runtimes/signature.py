"""A model's inputs as it declares them, and as they are to be run."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import failures, tensors
from benchtasks.runtimes.base import Model


def is_open(spec: TensorSpec) -> bool:
    return min(spec.shape or (), default=0) < 0


def settle(model: Model, paths: Sequence[str]) -> Model:
    """Add the --input files to a model, and close its open dimensions as adapters/shapes.h does.

    A `.npy` file brings its own shape. Otherwise only an open batch can be guessed.
    """
    if model.inputs is None:
        files = tensors.read_inputs(paths, None)
        return replace(model, inputs=tuple(file.spec for file in files) or None, tensors=files)
    specs = list(model.inputs)
    slots = [index for index, spec in enumerate(specs) if spec.shape is not None]
    shaped = {i for i, path in zip(slots, paths, strict=False) if path.lower().endswith(".npy")}
    guessed = [index for index in slots if is_open(specs[index]) and index not in shaped]
    for index in guessed:
        specs[index] = _batch_of_one(index, specs[index])
    files = tensors.read_inputs(paths, [specs[index] for index in slots])
    for index, file in zip(slots, files, strict=False):
        specs[index] = file.spec
    message = (
        "The model leaves its batch size open, so it ran with a batch of 1. "
        "A .npy file after --input sets another."
    )
    assumed = (Notice("assumed-batch", message),) if guessed else ()
    return replace(model, inputs=tuple(specs), tensors=files, warnings=assumed + model.warnings)


def _batch_of_one(index: int, spec: TensorSpec) -> TensorSpec:
    shape = spec.shape or ()
    if is_open(closed := TensorSpec(spec.dtype, (1, *shape[1:]))):
        spelled = ", ".join(str(length) if length >= 0 else "?" for length in shape)
        what = f"The shape of input {index}, {spec.dtype}[{spelled}], is open"
        raise BenchError(*failures.open_shape(what))
    return closed
