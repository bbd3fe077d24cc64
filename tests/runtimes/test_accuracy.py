"""Cosine, SNR and the largest error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.results import accuracy
from benchtasks.results.model import Agreement, TensorSpec
from benchtasks.runtimes.base import Scale, Tensor
from benchtasks.runtimes.formats import arrays
from tests.runtimes import checking
from tests.runtimes.executorch.jobs import refused


def near(actual, expected):
    sums = arrays.sums(np.array(actual), np.array(expected))
    return sums and accuracy.agreement(*sums)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(2, 50))
def test_the_figures_are_the_textbook_s(seed, count):
    r, noise = np.random.default_rng(seed).normal(size=(2, count))
    y = r + noise / 10
    found = near(y, r)
    assert found.cosine == pytest.approx(y @ r / np.linalg.norm(y) / np.linalg.norm(r))
    assert found.snr == pytest.approx(20 * np.log10(np.linalg.norm(r) / np.linalg.norm(y - r)))
    assert found.max_error == pytest.approx(abs(y - r).max())


def test_zeros_and_what_isn_t_finite():
    assert near([0.0, 0], [0.0, 0]) == accuracy.EXACT
    assert near([1.0, 0], [0.0, 0]) == Agreement(0, -300, 1)
    assert near([0.0, 0], [1.0, 0]) == Agreement(0, 0, 1)
    assert near([1, -np.inf, np.nan], [1, -np.inf, np.nan]) == accuracy.EXACT
    assert near([1, np.nan], [1, 2]) is near([1, np.inf], [1, -np.inf]) is None


def test_each_figure_has_its_own_worst_and_a_nan_spoils_them_all():
    a, b = Agreement(0.9, 30, 0.1), Agreement(0.99, 10, 0.3)
    found = accuracy.summarise({0: {"a": a, "b": b}}, "expect", False)
    assert accuracy.worst(found) == Agreement(0.9, 10, 0.3)
    assert (found.outputs[0].worst_sample, round(found.outputs[0].mean.snr), found.samples) == (
        "a",
        13,
        2,
    )
    spoilt = accuracy.summarise({0: {"a": a, "b": b}, 1: {"a": a, "b": None}}, "expect", False)
    assert (accuracy.worst(spoilt), spoilt.outputs[1].worst_sample) == (None, "b")


def test_a_budget_decides_in_place_of_the_tolerance_but_not_of_the_shape(tmp_path):
    np.array([4, 6], "i1").tofile(tmp_path / "y.bin")
    output = [Tensor(str(tmp_path / "y.bin"), TensorSpec("int8", (2,)), scale=Scale(0.5, 2))]

    def verify(expected, **more):
        np.save(tmp_path / "r.npy", expected)
        return checking.verify(output, [tmp_path / "r.npy"], 0, 0, **more)

    assert verify([1.0, 2.0]).within_tolerance
    assert verify([4, 6]).within_tolerance
    with refused("output-mismatch", "Its cosine is 0.99", "--budget cosine"):
        verify([1.1, 2.0])
    budgets = {"snr": 10}
    assert accuracy.worst(verify([1.1, 2.0], budgets=budgets)).max_error == pytest.approx(0.1)
    with refused("output-mismatch", "2 elements instead of 3"):
        verify([1.0, 2.0, 3.0], budgets=budgets)


def test_an_exact_sample_doesn_t_swamp_the_mean_snr():
    figures = {0: {"a": accuracy.EXACT, "b": Agreement(0.9, 30.0, 1.0)}}
    (output,) = accuracy.summarise(figures, "expect", False).outputs
    assert output.mean.snr == pytest.approx(33.01, abs=0.01)
