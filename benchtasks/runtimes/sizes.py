"""Closing the dimensions that a model leaves open."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, TensorSpec
from benchtasks.runtimes import shapes
from benchtasks.runtimes.base import Signature
from benchtasks.runtimes.shapes import Shape

_MOST_NAMED = 4


def is_open(spec: TensorSpec) -> bool:
    """Whether a dimension is open and has no upper bound to run at."""
    return min(spec.shape or (), default=0) < 0


class Sizes:
    """The shapes of one model's inputs, from the text of --shape and the shapes of their files."""

    def __init__(self, declared: Signature, text: str | None, held: Mapping[int, Shape]) -> None:
        self._declared, self._specs, self._held = declared, declared.inputs or (), held
        self._text = text
        self._asked: dict[int, Shape] = {}
        self._lengths: dict[str, int] = {}  # of the dimensions that have names
        self._unknown: list[str] = []  # the names in --shape that this model doesn't have
        self._guessed: dict[int, int] = {}  # by input: its first dimension
        self._at_bounds = False
        for position, (name, shape) in enumerate(asked := shapes.parts(text)):
            self._take(position, name, shape)
        can_vary = any(is_open(spec) or spec.dynamic for spec in self._specs)
        if asked and can_vary and len(self._unknown) == len(asked):
            raise self._refusal(f"the model has no input or dimension named {self._unknown[0]}")
        for index, shape in (self._asked | dict(held)).items():
            for axis, length in enumerate(shape):
                if name := declared.dimension(index, axis).name:
                    self._lengths.setdefault(name, length)

    def spec(self, index: int) -> TensorSpec:
        """What an input must be. For one with a shaped file, as loosely as it was asked."""
        declared = self._specs[index]
        if index in self._held and not self._text:
            return declared
        shape = self._asked.get(index) or self._held.get(index) or self._like_another(index)
        lengths = list(shape or declared.shape or ())
        for axis in range(len(lengths)) if index not in self._asked else ():
            lengths[axis] = self._lengths.get(
                self._declared.dimension(index, axis).name, lengths[axis]
            )
        if not shape and declared.dynamic:
            self._at_bounds = True
            return declared
        if lengths and lengths[0] < 0:
            lengths[0] = self._guessed[index] = self._declared.dimension(index, 0).least
        if min(lengths, default=0) < 0:
            raise self._too_open()
        if index not in self._held and not self._fits(index, lengths):
            spelled = self._declared.spelled(index)
            raise self._refusal(f"{spelled} can't have the shape {shapes.spell(lengths)}")
        return TensorSpec(declared.dtype, tuple(lengths))

    def assumed(self) -> dict[str, str]:
        """What was chosen for the user, once every input has its spec."""
        if self._guessed:
            return {"shapes": f"left open, and run with {self._guesses()}"}
        return {"shapes": "left open, and run at their upper bounds"} if self._at_bounds else {}

    def warnings(self) -> Iterator[Notice]:
        for index in list(self._guessed)[:1]:
            name, spelled = self._declared.name(index), self._declared.type_and_shape(index)
            yield Notice(
                "assumed-batch",
                f"The model leaves a size open ({name} is {spelled}), so it ran with "
                f"{self._guesses()}. To set another, give --shape, or give --input a .npy file of "
                "that shape for each input.",
            )
        if self._unknown:
            names = " or ".join(self._unknown)
            message = f"The model has no input or dimension named {names}, so --shape set none."
            yield Notice("option-unused", message)

    def _take(self, position: int, name: str, shape: Shape) -> None:
        slots = self._declared.slots
        if not name and position >= len(slots):
            raise self._refusal(f"the model takes only {units.plural(len(slots), 'input tensor')}")
        index = self._declared.index_of(name) if name else slots[position]
        if index is not None:
            self._asked[index] = shape
        elif name not in {one.name for one in self._declared.dimensions.values()}:
            self._unknown.append(name)
        elif len(shape) > 1:
            raise self._refusal(f"{name} is one dimension, so it takes one number")
        else:
            self._lengths[name] = shape[0]

    def _like_another(self, index: int) -> Shape | None:
        """The shape that --shape gives an input which is declared with the same one."""

        def form(one: int) -> str:
            return self._declared.type_and_shape(one).partition("[")[2]

        return next((own for one, own in self._asked.items() if form(one) == form(index)), None)

    def _fits(self, index: int, lengths: list[int]) -> bool:
        declared = self._specs[index]
        bounds = (self._declared.dimension(index, axis) for axis in range(len(lengths)))
        return declared.admits(lengths) and all(
            limit >= 0 or bound.least <= length <= (bound.most or length)
            for length, limit, bound in zip(lengths, declared.shape or (), bounds, strict=True)
        )

    def _guesses(self) -> str:
        named = {
            self._declared.dimension(i, 0).name
            or f"dimension 0 of {self._declared.name(i)}": length
            for i, length in self._guessed.items()
        }
        return units.first_few([f"{name} = {size}" for name, size in named.items()], _MOST_NAMED)

    def _inputs(self) -> str:
        return "; ".join(map(self._declared.spelled, self._declared.slots))

    def _refusal(self, cause: str) -> BenchError:
        return BenchError(
            "bad-shape",
            f"--shape {self._text} doesn't fit: {cause}.",
            f"It takes {self._inputs()}. Give their shapes in that order, such as 1x64,1x64.",
        )

    def _too_open(self) -> BenchError:
        stems = (re.sub(r"[^\w.]+", "_", self._declared.name(i)) for i in self._declared.slots)
        return BenchError(
            "dynamic-shape",
            f"The latency depends on sizes that the model leaves open: {self._inputs()}.",
            "Set them with --shape, as in 1x64 or NAME=64. Or save each input with numpy.save, in "
            "the shape to measure, and give them in this order: "
            + " ".join(f"--input {stem}.npy" for stem in stems),
        )
