"""Accuracy as numbers: how near a model's outputs are to their reference."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import astuple, replace

from benchtasks.results import stats
from benchtasks.results.model import Accuracy, Agreement, OutputAccuracy

METRICS = frozenset(Agreement.__struct_fields__)
# JSON has no infinity. A double tells no smaller difference than this anyway.
_NO_NOISE_DB = 300.0
EXACT = Agreement(cosine=1.0, snr=_NO_NOISE_DB, max_error=0.0)

Figures = dict[int, dict[str, Agreement | None]]  # by output, and then by sample


def agreement(
    product: float, actual: float, expected: float, noise: float, max_error: float
) -> Agreement:
    """The figures from the sums of two arrays' products, of their squares and of squared errors."""
    if not noise:
        return Agreement(1.0, _NO_NOISE_DB, max_error)
    lengths = math.sqrt(actual) * math.sqrt(expected)
    cosine = max(-1.0, min(product / lengths, 1.0)) if lengths else 0.0
    snr = 10 * (math.log10(expected) - math.log10(noise)) if expected else -math.inf
    return Agreement(cosine, max(-_NO_NOISE_DB, min(snr, _NO_NOISE_DB)), max_error)


def summarise(
    figures: Figures,
    against: Literal["expect", "baseline"],
    within_tolerance: bool,
    names: Sequence[str] = (),
) -> Accuracy:
    named = {index: name for index, name in enumerate(names) if name}
    return Accuracy(
        against=against,
        samples=max(map(len, figures.values()), default=0),
        within_tolerance=within_tolerance,
        outputs=[replace(_of_output(i, own), name=named.get(i)) for i, own in figures.items()],
    )


def worst(found: Accuracy | None) -> Agreement | None:
    """Each figure's worst over all outputs and samples, if every one of them has figures."""
    each = [one.worst for one in found.outputs if one.worst] if found else []
    return _worst(each) if found and each and len(each) == len(found.outputs) else None


def _worst(each: list[Agreement]) -> Agreement:
    cosines, snrs, errors = zip(*map(astuple, each), strict=True)
    return Agreement(min(cosines), min(snrs), max(errors))


def _of_output(index: int, figures: Mapping[str, Agreement | None]) -> OutputAccuracy:
    cosines = {name: own.cosine if own else -math.inf for name, own in figures.items()}
    sample = min(cosines, key=cosines.__getitem__) if len(figures) > 1 else None
    each = [own for own in figures.values() if own]
    if len(each) < len(figures):
        return OutputAccuracy(index=index, worst=None, mean=None, worst_sample=sample)
    cosine, _, error = map(stats.mean, zip(*map(astuple, each), strict=True))
    # Of the noise itself: one exact sample's 300 dB would swamp a mean of decibels.
    snr = -10 * math.log10(stats.mean([10 ** (-one.snr / 10) for one in each]))
    mean = Agreement(cosine, snr, error)
    return OutputAccuracy(index=index, worst=_worst(each), mean=mean, worst_sample=sample)
