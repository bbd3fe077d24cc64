"""A model's inputs as it declares them, and as they are to be run."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.runtimes import sources, tensors
from benchtasks.runtimes.base import Model, Settings, Signature, Tensor
from benchtasks.runtimes.formats import npy
from benchtasks.runtimes.sizes import Sizes
from benchtasks.runtimes.sources import Sample, Source

_MOST_NAMED = 4


def settle(model: Model, declared: Signature, settings: Settings) -> Model:
    """Give a model its inputs: the files of --input, in the shapes of those or of --shape.

    What both leave open runs at its upper bound, or is guessed as adapters/shapes.h guesses it.
    Of several samples the largest is timed, unless --shape asks for another size.
    """
    samples = sources.samples(settings)
    model = replace(
        model,
        outputs=declared.outputs,
        output_names=declared.output_names,
        output_scales=declared.output_scales,
        stateful=declared.stateful,
        input_names=declared.names if any(declared.names) else (),
    )
    if len(samples) == 1:
        return _with_sample(model, declared, samples[0], settings.shape)
    each = {one.name: _with_sample(model, declared, one, None) for one in samples}
    name = max(each, key=lambda own: sum(npy.size(one.spec) for one in each[own].tensors))
    timed, origin = each[name], f"from {name}, the largest of {len(each):,} samples"
    if settings.shape:
        timed = _with_sample(model, declared, Sample("", (), ()), settings.shape)
        origin = f"all ones for the timing, and {len(each):,} samples for the outputs"
    return replace(
        timed,
        samples={name: own.tensors for name, own in each.items()},
        assumed=timed.assumed | {"inputs": origin},
    )


def _with_sample(model: Model, declared: Signature, sample: Sample, shape: str | None) -> Model:
    if declared.inputs is None:
        if shape:
            cause = f"{model.entry} leaves an input's type or rank open, so --shape can't make it."
            raise BenchError("bad-shape", cause, "Give --input a .npy file for each.")
        places = {one: declared.index_of(one.name or "") for one in sample.inputs}
        by_name = sorted(places, key=lambda one: places[one] or 0)
        ordered = sample.inputs if None in places.values() else by_name
        files = tuple(tensors.read_input(one, None) for one in ordered)
        return replace(model, inputs=tuple(file.spec for file in files) or None, tensors=files)

    given = _dealt(sample.inputs, declared)
    held = {index: tensors.described(source) for index, source in given.items()}
    sizes = Sizes(declared, shape, {i: one.spec.shape or () for i, one in held.items() if one})
    specs, made = list(declared.inputs), []
    for index in declared.slots:
        spec = sizes.spec(index)
        if index in given:
            scale = declared.input_scales.get(index)
            made.append(tensors.read_input(given[index], spec, declared.name(index), scale))
        else:
            made.append(tensors.ones(spec) if shape else Tensor("", spec))
        made[-1] = replace(made[-1], order=declared.orders.get(index))
        specs[index] = made[-1].spec if given or shape else replace(spec, dynamic=False)

    warnings = [*filter(None, map(tensors.clipping, made)), *sizes.warnings()]
    return replace(
        model,
        inputs=tuple(specs),
        tensors=tuple(made) if given or shape else (),
        assumed=model.assumed | sizes.assumed() | _left_over(sample.inputs, given),
        warnings=(*warnings, *model.warnings),
    )


def _dealt(files: Sequence[Source], declared: Signature) -> dict[int, Source]:
    """Each input's file: by name where both have names, and else in order."""
    slots = declared.slots
    named = {file.name: file for file in files if file.name}
    if named and len(named) < len(files):
        cause = "--input must name each tensor once, or none at all."
        raise BenchError("bad-input", cause, "Give each as NAME=FILE, or all in one .npz file.")
    if named and slots and all(declared.name(index, "") for index in slots):
        by_index = {i: named[name] for name in named if (i := declared.index_of(name)) is not None}
        if lacking := [declared.spelled(index) for index in slots if index not in by_index]:
            raise BenchError(
                "input-count",
                f"The model takes {'; '.join(lacking)}, but --input names only "
                f"{units.first_few(list(named), _MOST_NAMED)}.",
                "Give each of its inputs, as NAME=FILE or under that name in the .npz file.",
            )
        return by_index
    if files and len(files) != len(slots):
        listed = f" ({', '.join(map(declared.spelled, slots))})" if slots else ""
        raise BenchError(
            "input-count",
            f"The model takes {units.plural(len(slots), 'input tensor')}{listed}, "
            f"but --input names {units.plural(len(files), 'tensor' if named else 'file')}.",
            "It has no names to choose by, so give exactly its inputs, in order."
            if named
            else "Give one --input for each tensor, in order, or none for made-up values.",
        )
    return dict(zip(slots, files, strict=False))


def _left_over(files: Sequence[Source], given: dict[int, Source]) -> dict[str, str]:
    """A note of the tensors that may be another model's."""
    unused = [file.name or "" for file in files if file not in given.values()]
    return {"not taken": units.first_few(unused, _MOST_NAMED)} if unused else {}
