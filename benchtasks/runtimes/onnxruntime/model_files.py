"""An ONNX model with its external data, and the form that its inputs take."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE, split_named
from benchtasks.runtimes import failures, signature, sources, tensors
from benchtasks.runtimes.base import Model, Settings, Signature, Tensor, known_backends, unused
from benchtasks.runtimes.formats import modelfile, onnx

_BACKENDS = ("cpu", "xnnpack", "nnapi", "qnn", "webgpu")


class Details(Struct, frozen=True):
    signature: Signature = Signature()
    # Where the signature can't tell the inputs: for each, "absent", or "tensor" or "sequence"
    # with the type of its elements and the number of tensors that are given for it.
    forms: tuple[str, ...] = ()


def read(path: str, settings: Settings) -> Model:
    model = Model(
        files={},
        entry=posixpath.basename(path),
        backends=known_backends(settings.backends or ("cpu",), _BACKENDS, "ONNX Runtime"),
        warnings=unused(settings, "ONNX Runtime", "method", "data", "etrecords"),
        details=Details(),
    )
    if path.startswith(ON_DEVICE):
        return signature.settle(model, Signature(), settings)
    with modelfile.mapped(path) as data:
        (declared, weights), taken = onnx.read(path, data), onnx.inputs(data)
    entry = Path(path).stem + ".onnx"  # its own tool goes by the name
    files = {entry: path} | modelfile.weights_beside(Path(path), weights)
    for one in taken:
        if not one.dtype:
            cause = f"The input {one.name} of {entry} is of a type that benchtasks can't give."
            raise BenchError(*failures.unsupported_type(cause))
    model = signature.settle(replace(model, files=files, entry=entry), declared, settings)
    if declared.inputs is not None:
        return replace(model, details=Details(declared))
    forms = _forms(model, taken, sources.samples(settings))
    is_plain = len(model.tensors) == len(taken)  # so that each name has its tensor
    names = model.input_names if is_plain else ()
    return replace(model, details=Details(declared, forms), input_names=names)


def _forms(
    model: Model, taken: Sequence[onnx.Input], samples: Sequence[sources.Sample]
) -> tuple[str, ...]:
    if not samples[0].files:
        raise BenchError(
            "dynamic-shape",
            f"{model.entry} takes strings, a sequence, an optional value or a tensor of open rank, "
            "so its inputs can't be made up.",
            "Give --input a file for each: ONNX's .pb, or a .npy for a tensor of numbers.",
        )
    counts = _counts(samples[0])
    if any(_counts(sample) != counts for sample in samples):
        cause = "The samples hold sequences of different lengths."
        raise BenchError("bad-input", cause, "Give each length a folder and a run of its own.")
    if len(counts) != len(taken):
        names = ", ".join(one.name for one in taken)
        cause = f"The model takes {units.plural(len(taken), 'input')} ({names}), not {len(counts)}."
        raise BenchError("input-count", cause, "Give one --input for each, in order.")
    for given in (model.tensors, *model.samples.values()):
        _check_types(given, [one for one, n in zip(taken, counts, strict=True) for _ in range(n)])
    return tuple(map(_form, taken, counts))


def _counts(sample: sources.Sample) -> list[int]:
    """How many tensors each of a sample's inputs has."""
    counts = []
    for _, path in map(split_named, sample.files):
        held = [one for one in sample.inputs if one.path == path]
        is_archive = os.path.splitext(path)[1].lower() == ".npz"
        counts += [1] * len(held) if is_archive else [len({one.member for one in held})]
    return counts


def _form(taken: onnx.Input, count: int) -> str:
    if taken.is_optional and not count:
        return "absent"
    if not taken.is_sequence and count != 1:
        cause = f"The input {taken.name} is one tensor, but its file holds {count}."
        raise BenchError("bad-input", cause, "Give the inputs in the model's order.")
    return f"{'sequence' if taken.is_sequence else 'tensor'} {taken.dtype} {count}"


def _check_types(given: Sequence[Tensor], takers: Sequence[onnx.Input]) -> None:
    for tensor, taker in zip(given, takers, strict=True):
        if not tensors.holds(tensor, taker.dtype or ""):
            cause = f"--input {tensor.path} holds {tensor.spec}, but {taker.name} is {taker.dtype}."
            raise BenchError("bad-input", cause, "Save it as that type.")
