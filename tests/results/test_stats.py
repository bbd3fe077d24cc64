import math

import numpy
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.results import distributions, stats
from benchtasks.results.model import Process, Stats

DEGREES = [1, 1.37, 2, 4, 9, 19, 99.5, 1000, 100_000]


@pytest.mark.parametrize("df", DEGREES)
def test_students_t_agrees_with_scipy(df):
    for t in (0, 1e-6, 0.3, 1, -1.7, 2.26, 8, 25):
        assert distributions.p_value(t, df) == pytest.approx(
            2 * scipy.stats.t.sf(abs(t), df), rel=1e-7, abs=0
        )
    for alpha in (0.4, 0.05, 0.05 / 20, 1e-6):
        assert distributions.critical(alpha, df) == pytest.approx(
            scipy.stats.t.isf(alpha / 2, df), rel=1e-7
        )


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.lists(st.floats(1e-4, 1e6), min_size=2, max_size=30), min_size=1, max_size=4))
def test_statistics_agree_with_numpy_over_all_samples(series):
    found = stats.summarise([Process(samples_ms=one, warmup_ms=[1e9]) for one in series])
    pooled = numpy.concatenate(series)
    assert (found.count, found.min_ms, found.max_ms) == (len(pooled), pooled.min(), pooled.max())
    assert [found.median_ms, found.p90_ms, found.p99_ms] == pytest.approx(
        numpy.percentile(pooled, [50, 90, 99])
    )
    assert found.mean_ms == pytest.approx(pooled.mean())
    assert found.stdev_ms == pytest.approx(pooled.std(ddof=1), abs=1e-6)


def test_the_interval_comes_from_process_medians_however_many_iterations_they_have():
    medians = [10.0, 11.0, 9.5, 10.4]
    few, many = (
        stats.summarise([Process(samples_ms=[ms - 1, ms, ms + 5] * times) for ms in medians])
        for times in (1, 500)
    )
    expected = scipy.stats.ttest_1samp(numpy.log(medians), 0).confidence_interval()
    assert few.ci_ms == many.ci_ms == pytest.approx(numpy.exp(expected))
    assert few.typical_ms == pytest.approx(scipy.stats.gmean(medians))


def test_one_process_has_no_interval_and_one_sample_no_deviation():
    found = stats.summarise([Process(samples_ms=[2.0])])
    assert (found.p99_ms, found.ci_ms, found.stdev_ms) == (2, None, None)
    assert found.throughput_fps is None


def test_nothing_measured_is_unknown():
    assert stats.summarise([]) == stats.summarise([Process(), Process()]) == Stats()


def test_a_timer_that_reads_zero_gives_no_interval():
    found = stats.summarise([Process(samples_ms=[0.0, 0.0, 0.001])] * 3)
    assert (found.median_ms, found.typical_ms, found.ci_ms) == (0, None, None)


def test_one_process_s_aggregates_pass_through():
    reported = Stats(count=200, mean_ms=5, median_ms=4, min_ms=3, max_ms=9)
    found = stats.summarise([Process(reported=reported, throughput_fps=180)])
    assert (found.count, found.median_ms, found.throughput_fps) == (200, 4, 180)
    assert (found.p90_ms, found.stdev_ms) == (None, None)


def test_several_processes_aggregates_give_only_what_follows_from_them():
    series = [[1.0, 2.0, 6.0], [3.0, 4.0, 5.0, 9.0, 20.0]]
    parts = [stats.summarise([Process(samples_ms=one)]) for one in series]
    found = stats.summarise([Process(reported=part) for part in parts])
    pooled = numpy.concatenate(series)
    assert (found.count, found.min_ms, found.max_ms) == (8, 1, 20)
    assert (found.mean_ms, found.stdev_ms) == pytest.approx((pooled.mean(), pooled.std(ddof=1)))
    assert (found.median_ms, found.p90_ms, found.p99_ms) == (None, None, None)
    assert found.typical_ms == pytest.approx(math.sqrt(2 * 5))


def test_what_one_process_lacks_is_unknown_for_all():
    found = stats.summarise(
        [
            Process(reported=Stats(count=3, mean_ms=2, min_ms=1), throughput_fps=5),
            Process(reported=Stats(mean_ms=8)),
        ]
    )
    assert (found.count, found.mean_ms, found.min_ms, found.throughput_fps) == (None,) * 4
    assert found.typical_ms == pytest.approx(4)


def test_the_slope_agrees_with_scipy():
    values = [1.0, 1.4, 1.1, 1.9, 2.2, 1.8]
    found, expected = stats.estimate_slope(values), scipy.stats.linregress(range(6), values)
    assert (found.value, found.p_value) == pytest.approx((expected.slope, expected.pvalue))


def test_throughput_over_processes_is_their_work_over_their_time():
    processes = [Process(samples_ms=[1.0], throughput_fps=rate) for rate in (100, 300)]
    assert stats.summarise(processes).throughput_fps == pytest.approx(150)
