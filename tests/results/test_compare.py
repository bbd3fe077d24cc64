import math
import random
from collections import Counter

import numpy
import pytest
import scipy.stats

from benchtasks.engine.schedules import random_orders
from benchtasks.errors import BenchError
from benchtasks.results import compare
from benchtasks.results.model import (
    DeviceInfo,
    Failure,
    Operator,
    Process,
    Profile,
    Result,
    RunnerInfo,
    Stats,
)
from tests.results.measured import case, samples

THRESHOLD = 0.03


def sides(ratios):
    return case(*([10.0] for _ in ratios)), case(*([10 * ratio] for ratio in ratios))


def around(ratio, spread, pairs=10):
    return [ratio * math.exp(spread * (-1) ** pair) for pair in range(pairs)]


def judged(baseline, candidate):
    [comparison] = compare.interleaved([(baseline, candidate)], THRESHOLD, 7)
    return comparison


def stored(baseline, candidate):
    runs = Result(run_id="old", cases=baseline), Result(run_id="new", cases=candidate)
    return compare.stored(*runs, THRESHOLD)


def codes(comparison):
    return [notice.code for notice in comparison.warnings]


def simulate(trials, pairs, change, drift):
    """Verdicts on a device with 7.5% noise between processes, and drift over the comparison."""
    generator, verdicts = random.Random(2026), Counter()
    # Drawing the iterations would take most of the time, so processes share a stock of them.
    stock = [samples(generator, 1.0) for _ in range(1000)]
    for seed in range(trials):
        processes = [], []
        for pair, order in enumerate(random_orders([(0, 1)], pairs, seed)[0, 1]):
            for turn, side in enumerate(order):
                centre = (1 + drift * (2 * pair + turn) / (2 * pairs - 1)) * (1 + change * side)
                centre *= generator.lognormvariate(0, 0.075)
                taken = [centre * sample for sample in generator.choice(stock)]
                processes[side].append(Process(samples_ms=taken, pair=pair))
        baseline, candidate = (case(processes=side) for side in processes)
        verdicts[judged(baseline, candidate).verdict] += 1
    return {verdict: count / trials for verdict, count in verdicts.items()}


@pytest.mark.parametrize("drift", [0, 0.1])
def test_identical_variants_are_rarely_called_slower(drift):
    rates = simulate(2000, pairs=10, change=0, drift=drift)
    print(rates)
    assert 0.01 < rates["slower"] <= 0.035


@pytest.mark.parametrize("drift", [0, 0.1])
def test_twenty_pairs_find_ten_percent(drift):
    rates = simulate(2000, pairs=20, change=0.1, drift=drift)
    print(rates)
    assert rates["slower"] >= 0.9


def test_the_interval_is_scipy_s_paired_one_on_log_medians():
    generator = random.Random(1)
    old, new = ([samples(generator, generator.gauss(ms, 1)) for _ in range(10)] for ms in (20, 22))
    found = judged(case(*old), case(*new))
    expected = scipy.stats.ttest_rel(*(numpy.log(numpy.median(s, axis=1)) for s in (new, old)))
    assert found.ci == pytest.approx(numpy.exp(expected.confidence_interval()))
    assert found.ratio == pytest.approx(math.sqrt(found.ci[0] * found.ci[1]))
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.confidence, found.pairs, found.interleaved, found.seed) == (0.95, 10, True, 7)


@pytest.mark.parametrize(
    ("ratio", "spread", "verdict"),
    [
        (1.10, 0.02, "slower"),
        (1.035, 0.02, "slower"),
        (0.90, 0.02, "faster"),
        (1.00, 0.02, "equivalent"),
        (1.02, 0.002, "equivalent"),  # real, but within the threshold
        (1.025, 0.02, "inconclusive"),  # real, and perhaps beyond it
        (1.05, 0.10, "inconclusive"),
        (1.00, 0.10, "inconclusive"),
    ],
)
def test_verdicts(ratio, spread, verdict):
    found = judged(*sides(around(ratio, spread)))
    assert found.verdict == verdict
    assert (found.pairs_needed is not None) == (verdict == "inconclusive")


@pytest.mark.parametrize(("ratio", "verdict"), [(1.06, "slower"), (1.0, "equivalent")])
def test_the_pairs_asked_for_settle_it(ratio, verdict):
    pairs = judged(*sides(around(ratio, 0.1))).pairs_needed
    assert judged(*sides(around(ratio, 0.1, pairs))).verdict == verdict
    assert judged(*sides(around(ratio, 0.1, pairs // 3))).verdict == "inconclusive"


def test_a_change_of_the_detectable_size_is_found_four_times_in_five():
    found = judged(*sides(around(1, 0.05)))
    stdev = 0.05 * math.sqrt(10 / 9)
    assert found.noise == pytest.approx(stdev / math.sqrt(2))
    shift = math.log1p(found.detectable) / (stdev / math.sqrt(10))
    assert scipy.stats.nct.sf(scipy.stats.t.isf(0.025, 9), 9, shift) == pytest.approx(0.8, abs=0.01)


def test_intervals_and_verdicts_follow_holm():
    generator, rejections = random.Random(3), Counter()
    for _ in range(100):
        ratios = [around(generator.uniform(1.04, 1.12), 0.09) for _ in range(5)]
        found = compare.interleaved([sides(one) for one in ratios], THRESHOLD, 0)
        ranked = sorted(comparison.p_value for comparison in found)
        passed = next((i for i, p in enumerate(ranked) if p >= 0.05 / (5 - i)), 5)
        rejections[passed] += 1
        for comparison, one in zip(found, ratios, strict=True):
            slower = comparison.p_value in ranked[:passed]
            assert (comparison.verdict == "slower") == (comparison.ci[0] > 1) == slower
            test = scipy.stats.ttest_1samp(numpy.log(one), 0)
            interval = test.confidence_interval(comparison.confidence)
            assert comparison.ci == pytest.approx(numpy.exp(interval))
    assert len(rejections) >= 4


@pytest.mark.parametrize(("ratio", "verdict"), [(1, "equivalent"), (1.3, "slower")])
def test_processes_that_never_vary_give_a_verdict_and_a_warning(ratio, verdict):
    found = judged(*sides([ratio] * 5))
    assert (found.verdict, codes(found)) == (verdict, ["no-variation"])
    assert found.ci == pytest.approx((ratio, ratio))


def test_a_process_without_its_partner_is_left_out():
    baseline, candidate = case([1.0], [10.0], [100.0]), case([2.0], [20.1], [200.0])
    del candidate.processes[0]
    candidate.processes.reverse()
    found = judged(baseline, candidate)
    assert (found.pairs, found.ratio) == (2, pytest.approx(2.005, abs=1e-3))


def test_one_pair_is_inconclusive():
    found = judged(*sides([2.0]))
    assert (found.verdict, found.ratio, found.ci) == ("inconclusive", pytest.approx(2), None)
    assert codes(found) == ["too-few-processes"]


def test_a_latency_of_zero_gives_no_ratio():
    found = judged(*sides([0, 0, 1]))
    assert (found.verdict, found.ratio, codes(found)) == ("inconclusive", None, ["no-latency"])


def test_a_mean_is_never_compared_with_a_median():
    means = case(*(Process(reported=Stats(mean_ms=4 + i / 100), pair=i) for i in range(3)))
    found = judged(means, case(*[[1.0, 1.0, 10.0]] * 3))
    assert (found.verdict, codes(found)) == ("equivalent", ["means-compared"])


def test_when_both_sides_failed_both_are_blamed():
    both = sides(around(2, 0.01))
    for one in both:
        one.status, one.error = "failed", Failure("crash", "It crashed.", "Mend it.")
    [found] = compare.interleaved([both], 0.03, 0)
    assert found.error == Failure("side-failed", "Both sides failed: It crashed.", "Mend it.")

    both[1].error = Failure("timeout", "It hung.", "Wait.")
    [found] = compare.interleaved([both], 0.03, 0)
    assert found.error.message == "The baseline failed: It crashed. The candidate failed: It hung."
    assert found.error.hint == "Mend it. Wait."


def test_a_failed_side_is_an_error_and_costs_the_others_no_confidence():
    baseline, candidate = sides(around(2, 0.01))
    candidate.status, candidate.error = "failed", Failure("crash", "It crashed.", "Mend it.")
    failed, other = compare.interleaved([(baseline, candidate), sides(around(1, 0.01))], 0.03, 0)
    assert (failed.verdict, failed.ratio) == ("inconclusive", None)
    assert failed.error == Failure("side-failed", "The candidate failed: It crashed.", "Mend it.")
    assert (other.error, other.confidence) == (None, 0.95)


def test_operators_that_changed_most_come_first_whatever_their_numbers():
    def profile(*times):
        return Profile(
            operators=[
                Operator(name=name, kind=name[:-3], backend="x", calls=1, mean_ms=ms, share=0)
                for name, ms in times
            ]
        )

    baseline, candidate = sides(around(1.3, 0.01))
    baseline.profile = profile(("Conv #1", 5), ("Add #1", 1), ("Pool #1", 2))
    candidate.profile = profile(("Conv #1", 3), ("Conv #2", 5), ("Pool #1", 2))
    changes = [
        (o.name, o.baseline_ms, o.candidate_ms) for o in judged(baseline, candidate).operators
    ]
    assert changes == [("Conv", 5, 8), ("Add", 1, 0)]
    candidate.runtime = "another"
    assert judged(baseline, candidate).operators == []


def test_stored_runs_get_welch_s_interval_and_a_warning():
    old, new = [10.0, 10.3, 9.9], [12.0, 13.5, 11.4, 12.2, 12.9]
    [found] = stored([case(*([ms] for ms in old))], [case(*([ms] for ms in new))])
    expected = scipy.stats.ttest_ind(numpy.log(new), numpy.log(old), equal_var=False)
    assert found.ci == pytest.approx(numpy.exp(expected.confidence_interval()))
    assert (found.verdict, found.interleaved, found.pairs) == ("slower", False, None)
    assert (codes(found), found.differences) == (["not-interleaved"], [])


def test_a_stored_run_of_one_process_can_only_be_inconclusive():
    [found] = stored([case([10.0] * 1000)], [case([20.0], [20.1], [20.2])])
    assert (found.verdict, found.ci) == ("inconclusive", None)
    assert "--repeats" in found.warnings[-1].message


def test_stored_runs_name_what_differs():
    def setup(os, digest, threads):
        return case(
            [1.0],
            device=DeviceInfo(id="phone", facts={"os": os, "soc": "G3"}),
            runner=RunnerInfo(sha256=digest * 64, build={"defines": {"FAST": digest}}),
            params={"threads": threads, "warmup": 1},
        )

    [found] = stored([setup("Android 14", "a", None)], [setup("Android 15", "b", 4)])
    assert sorted(found.differences) == [
        "device os: Android 14 -> Android 15",
        "runner build defines FAST: a -> b",
        "runner content: aaaaaaaaaaaa -> bbbbbbbbbbbb",
        "threads: none -> 4",
    ]


def variant(id, name, threads=None):
    return case([1.0], id=id, name=name, params={"threads": threads})


def test_stored_cases_match_by_id_or_else_as_the_obvious_counterpart():
    old = [variant("same", "a"), variant("b1", "b", 1), variant("b2", "b", 2), variant("c", "c")]
    new = [variant("B4", "b", 4), variant("B1", "b", 1), variant("same", "z"), variant("C", "c", 8)]
    found = stored(old, new)
    assert [(c.baseline, c.candidate) for c in found] == [
        ("same", "same"),
        ("b1", "B1"),
        ("c", "C"),
    ]
    unmatched = [w.message for w in found[0].warnings if w.code == "unmatched-cases"]
    assert [message.split(" had ")[0] for message in unmatched] == [
        "1 case of the baseline",
        "1 case of the candidate",
    ]


def test_two_runs_of_one_case_each_always_match():
    [found] = stored([variant("a", "a.pte")], [variant("b", "b.pte")])
    assert found.differences == ["model: a.pte -> b.pte"]


def test_stored_runs_with_nothing_in_common_are_refused():
    with pytest.raises(BenchError, match="nothing-to-compare"):
        stored([variant("a", "a"), variant("b", "b")], [variant("c", "c")])


def test_an_operator_s_change_is_doubted_where_the_traced_processes_overlap():
    def profile(conv, add):
        operators = [
            Operator(name=name, backend="x", calls=1, mean_ms=each[1], share=0, each_ms=each)
            for name, each in (("Conv", conv), ("Add", add))
        ]
        return Profile(operators=operators, processes=3)

    baseline, candidate = sides(around(1.3, 0.01))
    baseline.profile = profile([5, 9, 9], [1.0, 1.0, 1.1])
    candidate.profile = profile([6, 6, 8], [1.2, 1.3, 1.3])
    changes = [(one.name, one.within_noise) for one in judged(baseline, candidate).operators]
    assert changes == [("Add", False), ("Conv", True)]
