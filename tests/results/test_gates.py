"""Budgets, and the verdict on every metric."""

import random
import sqlite3

import pytest

from benchtasks.results import budgets, compare, sinks, stats, summary
from benchtasks.results.model import (
    Accuracy,
    Agreement,
    ModelInfo,
    OutputAccuracy,
    Process,
    Result,
    Stats,
    Sustained,
)
from benchtasks.steps.lifecycle import gates
from tests.results import measured


def side(name, ms=10.0, memory=119e6, load=115.0, seed=0, cosine=None, against="baseline"):
    draw = random.Random(seed)
    processes = [
        Process(
            samples_ms=measured.samples(draw, ms * draw.lognormvariate(0, 0.01)),
            warmup_ms=[ms * draw.lognormvariate(0.3, 0.1)],
            load_ms=load * draw.lognormvariate(0, 0.1),
            peak_rss_bytes=int(memory + draw.randrange(10**5)),
            pair=pair,
        )
        for pair in range(8)
    ]
    near = cosine and Agreement(cosine, 20, 0.1)
    outputs = [OutputAccuracy(index=0, worst=near, mean=near)]
    found = near and Accuracy(
        against=against, samples=1, within_tolerance=cosine > 0.99999, outputs=outputs
    )
    model = ModelInfo(name=name, bytes=1000)
    return measured.case(*processes, name=name, model=model, accuracy=found)


def test_what_got_worse_stands_beside_a_faster_verdict_in_every_format(tmp_path):
    sides = side("old"), side("new", ms=7, memory=211e6, load=732, seed=1)
    result = Result(run_id="run", cases=list(sides))
    [one] = result.comparisons = compare.interleaved([sides], 0.03, 0)
    verdicts = {name: own.verdict for name, own in one.metrics.items()}
    assert (one.verdict, verdicts["latency"], verdicts["size"]) == (
        "faster",
        "better",
        "equivalent",
    )
    assert [name for name in verdicts if verdicts[name] == "worse"] == [
        "load",
        "cold_start",
        "memory",
    ]
    assert one.metrics["memory"].ratio == pytest.approx(211 / 119, rel=1e-3)
    for kind in ("markdown", "html", "sqlite"):
        sinks.write(sinks.Sink(kind, tmp_path / kind), result)
    pages = [(tmp_path / kind).read_text() for kind in ("markdown", "html")]
    for text in summary.render(result, None), *pages:
        assert "memory (119.1 MB to 211.0 MB)" in text
    worse = "SELECT metric FROM comparison_metrics WHERE verdict = 'worse' ORDER BY 1"
    with sqlite3.connect(tmp_path / "sqlite") as db:
        assert db.execute(worse).fetchall() == [("cold_start",), ("load",), ("memory",)]
    db.close()


def test_like_sides_are_seldom_called_worse_in_anything():
    found = [
        compare.interleaved([(side("a", seed=n), side("b", seed=-n))], 0.03, 0)[0].metrics
        for n in range(1, 151)
    ]
    assert sum(any(one.verdict == "worse" for one in own.values()) for own in found) <= 7


@pytest.mark.parametrize(
    ("gated", "code"),
    [
        ({}, None),
        ({"memory": None}, "regression"),
        ({"memory": 0.2}, None),
        ({"cosine": None}, "regression"),
        ({"cosine": 0.02}, None),
        ({"missed": None}, "metric-not-measured"),
    ],
)
def test_only_a_gated_metric_fails_and_only_past_its_threshold(gated, code):
    sides = side("old"), side("new", memory=130e6, seed=1, cosine=0.99)
    _, error = gates.of_comparisons(compare.interleaved([sides], 0.03, 0, gated), gated)
    assert (error and error.code) == code


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(0.9999999, 0.999999, "equivalent"), (0.999, 0.99, "worse"), (0.99, 0.999, "better")],
)
def test_accuracy_within_tolerance_is_equivalent(old, new, verdict):
    sides = side("a", cosine=old, against="expect"), side("b", cosine=new, against="expect")
    assert compare.interleaved([sides], 0.03, 0)[0].metrics["cosine"].verdict == verdict


def paced(missed, pair):
    run = Sustained(seconds=1, count=100, due=100, missed=missed, stretch_s=1)
    return Process(samples_ms=[1.0], sustained=run, pair=pair)


@pytest.mark.parametrize(
    ("missed", "verdict"), [((0, 0, 0), "equivalent"), ((20, 21, 22), "worse")]
)
def test_missed_deadlines_are_judged_although_the_baseline_has_none(missed, verdict):
    sides = [measured.case(*map(paced, own, range(3))) for own in ((0, 0, 0), missed)]
    assert compare.interleaved([sides], 0.03, 0)[0].metrics["missed"].verdict == verdict


@pytest.mark.parametrize(
    ("name", "limit", "samples", "met", "words"),
    [
        ("latency", 10, 10, True, "met, by 0.000 ms"),
        ("latency", 8, 10, False, "over by 2.000 ms (25.0%)"),
        ("p99", 33, 100, True, "met"),
        ("p99", 33, 99, False, "takes 100 samples, and there are 99"),
        ("p99", 5, 10, False, "over by 5.000 ms"),
        ("p90", 33, 9, False, "--iterations 10"),
        ("memory", 1e9, 10, False, "wasn't measured"),
        ("cosine", 0.5, 10, False, "give --expect"),
    ],
)
def test_a_budget_is_met_only_where_that_is_shown(name, limit, samples, met, words):
    [found] = budgets.judge(measured.case([10.0] * samples), {name: limit})
    assert (found.met, words in budgets.outcome(found)) == (met, True)


def test_a_floor_is_broken_from_below_and_a_narrow_pass_is_doubted():
    case = side("a", cosine=0.98)
    case.budgets = budgets.judge(case, {"cosine": 0.99, "latency": case.stats.typical_ms + 1e-6})
    assert [one.met for one in case.budgets] == [False, True]
    assert budgets.outcome(case.budgets[0]) == "under by 0.01"
    assert budgets.doubt(case).code == "budget-marginal"


def test_a_thinned_process_has_the_statistics_of_all_its_inferences():
    run = Sustained(seconds=1, count=1000, stretch_s=1, histogram=[(1.0, 980), (5.0, 19), (9.0, 1)])
    exact = Stats(count=1000, mean_ms=1.084, min_ms=1.0, max_ms=9.0, stdev_ms=0.6)
    thinned = Process(samples_ms=[1.0, 1.0], sustained=run, reported=exact)
    for processes in ([thinned], [thinned, thinned]):
        found = stats.summarise(processes)
        assert (found.median_ms, found.p99_ms, found.max_ms) == (1, 5, 9)
        assert found.count == 1000 * len(processes)
