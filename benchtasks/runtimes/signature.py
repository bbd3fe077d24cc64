"""A model's inputs as it declares them, and as they are to be run."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Settings, Tensor

_FLAGS = {"method": "--method", "data": "--data", "backends": "--backends"}


class Inputs(Struct, frozen=True):
    specs: tuple[TensorSpec, ...] | None
    tensors: tuple[Tensor, ...] = ()
    warnings: tuple[Notice, ...] = ()


def is_open(spec: TensorSpec) -> bool:
    return min(spec.shape or (), default=0) < 0


def settle(declared: Sequence[TensorSpec] | None, paths: Sequence[str]) -> Inputs:
    """Check the --input files, and close every open dimension, as cmake/adapters/shapes.h does.

    A `.npy` file brings its own shape. Otherwise only an open batch can be guessed.
    """
    if declared is None:
        files = tensors.read_inputs(paths, None)
        return Inputs(tuple(file.spec for file in files) or None, files)
    specs = list(declared)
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
    return Inputs(tuple(specs), files, (Notice("assumed-batch", message),) if guessed else ())


def open_shape(what: str, detail: str = "") -> BenchError:
    return BenchError(
        "dynamic-shape",
        f"{what}, and the latency depends on it.",
        "Give --input a .npy file for each input, of the shape to measure.",
        detail,
    )


def unused(settings: Settings, runtime: str, *keys: str) -> tuple[Notice, ...]:
    """Warnings, not errors: the option may be meant for another runtime's case in the run."""
    flags = " or ".join(_FLAGS[key] for key in keys if getattr(settings, key))
    message = f"{runtime} has no use for {flags}, so the case ran without."
    return (Notice("option-unused", message),) if flags else ()


def with_links(argv: Sequence[str], links: Mapping[str, str]) -> tuple[str, ...]:
    """`argv`, run after linking {name: path} in its folder, for a tool that dictates names."""
    if not links:
        return tuple(argv)
    steps = [shlex.join(["ln", "-s", path, name]) for name, path in links.items()]
    return ("sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *argv)


def _batch_of_one(index: int, spec: TensorSpec) -> TensorSpec:
    shape = spec.shape or ()
    if is_open(closed := TensorSpec(spec.dtype, (1, *shape[1:]))):
        spelled = ", ".join(str(length) if length >= 0 else "?" for length in shape)
        raise open_shape(f"The shape of input {index}, {spec.dtype}[{spelled}], is open")
    return closed
