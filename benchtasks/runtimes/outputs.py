"""The checks on a model's outputs: against --expect, against another model's, and for NaN."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts, units
from benchtasks.errors import BenchError
from benchtasks.results import accuracy
from benchtasks.results.model import Accuracy, Agreement, Notice, TensorSpec
from benchtasks.runtimes import failures, tensors
from benchtasks.runtimes.base import Model, Settings, Tensor
from benchtasks.runtimes.formats import npy
from benchtasks.runtimes.sources import Sample, Source

if TYPE_CHECKING:
    from benchtasks.runtimes.formats.arrays import Array

Outputs = Mapping[str, Sequence[Tensor]]  # of each sample, by its name

_CHUNK = 1 << 22
# For NaN and the infinities: an element's width, and the bits that are all set in its last two
# bytes, the last first.
_NON_FINITE = {
    **dict.fromkeys(("float16", "complex32"), (2, 0x7C, 0x00)),
    **dict.fromkeys(("float32", "complex64"), (4, 0x7F, 0x80)),
    **dict.fromkeys(("float64", "double", "complex128"), (8, 0x7F, 0xF0)),
    "bfloat16": (2, 0x7F, 0x80),
}


class Judged(Struct, frozen=True):
    """How one model's outputs stand to another's."""

    accuracy: Accuracy | None  # None where they have other shapes
    difference: str | None  # the first that is out of tolerance, as a clause


def check_expected(samples: Sequence[Sample], model: Model) -> None:
    """Check the files of --expect, as far as that needn't wait for the model to run."""
    for sample in samples:
        for source in sample.expected:
            if tensors.described(source) is None and is_json(source.path):
                read_json(source.path)
        if model.outputs is not None:
            _check_expect_count(sample, sum(map(_has_values, model.outputs)))
        if len(sample.expected) != len(samples[0].expected):
            cause = f"Samples {samples[0].name} and {sample.name} expect different outputs."
            raise BenchError("expect-count", cause, "Save the same outputs for every sample.")


def verify(
    outputs: Outputs, samples: Sequence[Sample], asked: Settings, rounding: str | None = None
) -> Accuracy:
    """Measure the outputs against --expect. `rounding` is why their values may be off.

    Raises if they have other shapes, or are out of tolerance and no budget is to decide instead.
    """
    figures: accuracy.Figures = {}
    within_tolerance = True
    for sample, given in zip(samples, outputs.values(), strict=True):
        own = [(i, one) for i, one in enumerate(given) if _has_values(one.spec)]
        _check_expect_count(sample, len(own))
        for (index, output), source in zip(_meant(own, sample), sample.expected, strict=False):
            expected = _expected(source, output)
            actual = _numbers(output, real=expected.dtype.kind == "f")
            misfit = _misfit(actual, expected)
            near, found = (None, misfit) if misfit else _compare(actual, expected, asked)
            if found and (misfit or not asked.budgets.keys() & accuracy.METRICS):
                what = f"Output {output.name or index} ({output.spec})"
                name = os.path.basename(str(source))
                name += f" of {sample.name}" if len(samples) > 1 else ""
                raise _mismatch(f"{what} doesn't match {name}: {found}.", near, misfit, rounding)
            within_tolerance &= not found
            figures.setdefault(index, {})[sample.name] = near
    return accuracy.summarise(figures, "expect", within_tolerance, _names(outputs))


def _meant(own: list[tuple[int, Tensor]], sample: Sample) -> list[tuple[int, Tensor]]:
    """The output for each expected one: by name where they have the model's, else in order."""
    named = {output.name: (index, output) for index, output in own if output.name}
    unknown = [source for source in sample.expected if source.name not in named]
    if not unknown:
        return [named[source.name or ""] for source in sample.expected]
    # The keys of an .npz may be of the user's own choosing, unless some are the model's.
    typed = [source for source in unknown if source.name not in (None, source.member)]
    if typed or len(unknown) < len(sample.expected):
        hint = f"Name each as the model does: {units.first_few(list(named), 8)}."
        hint = hint if named else "Its outputs have no names, so give the files in order."
        raise (typed or unknown)[0].refusal("names no output of the model", hint)
    return own


def _names(outputs: Outputs) -> list[str]:
    return [output.name for output in next(iter(outputs.values()), ())]


def judge(baseline: Outputs, candidate: Outputs, asked: Settings) -> Judged:
    """Measure a candidate's outputs against those that the baseline gave for the same samples."""
    figures: accuracy.Figures = {}
    difference = None
    for (name, old), new in zip(baseline.items(), candidate.values(), strict=True):
        if len(old) != len(new):
            return Judged(None, f"there are {len(new)} outputs instead of {len(old)}")
        named = {output.name: output for output in old if output.name}
        is_named = sorted(named) == sorted(output.name for output in new)
        references = [named[output.name] for output in new] if is_named else old
        for index, (first, second) in enumerate(zip(references, new, strict=True)):
            where = f"in output {index}" + (f" of {name}" if len(baseline) > 1 else "")
            near: Agreement | None = accuracy.EXACT
            if not _are_same(first, second):
                actual, expected = _numbers(second, real=True), _numbers(first, real=True)
                if misfit := _misfit(actual, expected):
                    return Judged(None, f"{where}, {misfit}")
                near, found = _compare(actual, expected, asked)
                difference = difference or (found and f"{where}, {found}")
            figures.setdefault(index, {})[name] = near
    found_accuracy = accuracy.summarise(figures, "baseline", not difference, _names(candidate))
    return Judged(found_accuracy, difference)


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


def _mismatch(
    cause: str, near: Agreement | None, misfit: str | None, rounding: str | None
) -> BenchError:
    hint = "Check that --expect belongs to this model, method and inputs"
    if near:
        cause += f" Its cosine is {units.number(near.cosine, '1')}."
    quantised = "a quantised model needs a wider --atol, or a budget such as --budget cosine=0.99"
    hint = f"{hint}." if misfit else rounding or f"{hint}; {quantised}."
    return BenchError("output-mismatch", cause, hint)


def _has_values(spec: TensorSpec) -> bool:
    return spec.dtype not in ("none", "list")


def _check_expect_count(sample: Sample, outputs: int) -> None:
    if len(sample.expected) > outputs:
        what = "array" if sample.expected[0].member else "file"
        raise BenchError(
            "expect-count",
            f"The model gives {units.plural(outputs, 'output')}, "
            f"but --expect names {units.plural(len(sample.expected), what)}.",
            "Give at most one --expect for each output, in order.",
        )


def is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def read_json(path: str) -> list[float]:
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


def _expected(source: Source, output: Tensor) -> Array:
    from benchtasks.runtimes.formats import arrays

    dtype = output.spec.dtype
    if held := tensors.described(source):
        if tensors.holds(held, dtype):
            return arrays.numbers(replace(held, spec=TensorSpec(dtype, held.spec.shape)))
        if not held.spec.dtype.startswith("void"):
            return arrays.numbers(held)
    elif is_json(source.path):
        return arrays.of_list(read_json(source.path))
    elif os.path.getsize(source.path) % npy.width(dtype) == 0:
        return arrays.numbers(Tensor(source.path, TensorSpec(dtype, None)))
    raise BenchError(
        "output-mismatch",
        f"--expect {source} doesn't hold {output.spec.dtype} values, as the output does.",
        "Check that it belongs to this model and method.",
    )


def _numbers(output: Tensor, real: bool) -> Array:
    """An output's values. With `real`, a quantised one's are those that its integers stand for."""
    from benchtasks.runtimes.formats import arrays

    try:
        values = arrays.numbers(output)
    except (FileNotFoundError, ValueError) as error:
        cause = f"The runner's {os.path.basename(output.path)} is missing or isn't {output.spec}."
        raise failures.missing_output(cause) from error
    return arrays.dequantised(values, output.scale) if real and output.scale else values


def _compare(
    actual: Array, expected: Array, asked: Settings
) -> tuple[Agreement | None, str | None]:
    """How near they are, and how they are out of tolerance if they are."""
    from benchtasks.runtimes.formats import arrays

    sums = arrays.sums(actual, expected)
    near = sums and accuracy.agreement(*sums)
    return near, arrays.difference(actual, expected, asked.rtol, asked.atol)


def _misfit(actual: Array, expected: Array) -> str | None:
    # A flat list says nothing of the shape, and dimensions of 1 don't change the order.
    shapes = {tuple(n for n in array.shape if n != 1) for array in (actual, expected)}
    if len(shapes) > 1 and min(actual.ndim, expected.ndim) > 1:
        return f"the shape is {list(actual.shape)} instead of {list(expected.shape)}"
    if actual.size != expected.size:
        return f"there are {actual.size:,} elements instead of {expected.size:,}"
    return None


def _are_same(first: Tensor, second: Tensor) -> bool:
    """Whether two whole files hold the same values. It needs no NumPy."""
    alike = (first.spec, first.scale) == (second.spec, second.scale)
    is_whole = first.part is None and second.part is None
    return alike and is_whole and Path(first.path).read_bytes() == Path(second.path).read_bytes()


def _count_non_finite(output: Tensor) -> int:
    if output.spec.dtype not in _NON_FINITE:
        return 0
    width, *masks = _NON_FINITE[output.spec.dtype]
    tables = [bytes(byte & mask == mask for byte in range(256)) for mask in masks]
    count = 0
    with open(output.path, "rb") as file:
        start, left = output.part or (output.offset, os.path.getsize(output.path))
        file.seek(start)
        while chunk := file.read(min(left, _CHUNK)):
            left -= len(chunk)
            interrupts.check()
            # One byte for each element, 1 where its bits are set: an integer ANDs them all at once.
            last, before = (
                int.from_bytes(chunk[width - back :: width].translate(table), "little")
                for back, table in enumerate(tables, 1)
            )
            count += (last & before).bit_count()
    return count
