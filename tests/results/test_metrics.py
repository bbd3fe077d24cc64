"""What each metric is, when it is absent, and that a new one needs only its registry line."""

import csv
import json
import math

import pytest

from benchtasks.results import compare, history, journal, merge, metrics, rows, sinks, summary
from benchtasks.results.metrics import Metric
from benchtasks.results.model import FileInfo, Measurement, ModelInfo, Process, Stats
from tests.results import measured
from tests.results.examples import case, failed, pending, run


def values(*processes, **fields):
    found = metrics.of(case(processes=list(processes), **fields))
    return {name: one.value for name, one in found.items()}


def test_a_case_has_every_metric_that_was_measured():
    processes = [
        Process(load_ms=n, warmup_ms=[10 * n, 3.0], samples_ms=[n, n], peak_rss_bytes=100 * n)
        for n in (1, 2, 4)
    ]
    for process in processes:
        process.throughput_fps = 50.0
    one = case(processes=processes, model=ModelInfo(name="m", bytes=7))
    assert metrics.of(one) == {
        "latency": Measurement(pytest.approx(2), "ms", "lower", one.stats.ci_ms),
        "p90": Measurement(4, "ms", "lower"),
        "p99": Measurement(4, "ms", "lower"),
        "max": Measurement(4, "ms", "lower"),
        "load": Measurement(2, "ms", "lower"),
        "first_run": Measurement(20, "ms", "lower"),
        "cold_start": Measurement(22, "ms", "lower"),
        "throughput": Measurement(50, "1/s", "higher"),
        "memory": Measurement(400, "bytes", "lower"),
        "size": Measurement(7, "bytes", "lower"),
    }


def test_a_case_that_is_not_ok_has_none_even_if_it_once_had():
    stale = {"latency": Measurement(1.0, "ms", "lower")}
    assert metrics.of(failed(metrics=stale)) == metrics.of(pending()) == {}


def test_means_give_neither_a_tail_nor_a_first_run():
    process = Process(load_ms=1.0, warmup_ms=[3.0], samples_ms=[2.0, 4.0], sample_kind="mean")
    assert values(process) == {"latency": 3, "load": 1}


def test_aggregates_give_a_maximum_but_no_percentiles():
    process = Process(reported=Stats(count=9, mean_ms=3.0, median_ms=2.0, max_ms=8.0))
    assert values(process) == values(process, process) == {"latency": 2, "max": 8}
    assert values(Process(reported=Stats(mean_ms=3.0))) == {"latency": 3}


@pytest.mark.parametrize(("warmup", "first"), [([9.0, 8.0], 9), ([], 5), (None, None)])
def test_the_first_sample_is_the_first_run_only_if_nothing_came_before(warmup, first):
    found = values(Process(load_ms=1.0, warmup_ms=warmup, samples_ms=[5.0, 2.0]))
    assert (found.get("first_run"), found.get("cold_start")) == (first, first and first + 1)


@pytest.mark.parametrize(
    ("path", "data", "params", "size"),
    [
        ("/m", {"a.ptd": 20, "b.ptd": 300}, {}, 321),
        ("/m", {"a.irpa": 20, "flags.txt": 300}, {"flagfile": "/in/flags.txt"}, 21),
        ("/m", {"flagfile": 300}, {}, 1),
        ("/m", {"a.ptd": None}, {}, None),
        ("device:/m.xml", {}, {}, None),
    ],
)
def test_size_is_the_model_with_all_its_weights_and_nothing_else(path, data, params, size):
    files = {"data": [FileInfo(name=name, bytes=count) for name, count in data.items()]}
    files["inputs"] = [FileInfo(name="x.npy", bytes=4000)]
    model = ModelInfo(name="m", path=path, bytes=1)
    assert values(model=model, files=files, params=params).get("size") == size


def test_a_finished_case_is_stored_with_its_metrics(tmp_path):
    result = run(pending())
    recorder = journal.Recorder(tmp_path, result)
    result.cases[0].status = "ok"
    recorder.case(result.cases[0])
    recorder.save()
    [stored] = json.loads((tmp_path / "result.json").read_text())["cases"]
    assert stored["metrics"]["load"] == {"value": 5, "unit": "ms", "better": "lower", "ci": None}
    assert stored["metrics"].keys() == result.cases[0].metrics.keys()


@pytest.fixture
def charming(monkeypatch):
    """Makes a case whose processes carry these values of a metric that only this test knows."""
    monkeypatch.setitem(metrics.REGISTRY, "charm", Metric("charm", "smiles", "higher"))

    def make(*amounts, name="net.pte"):
        processes = [Process(samples_ms=[2.0], metrics={"charm": amount}) for amount in amounts]
        return case(name, processes=processes)

    return make


def assert_shown_everywhere(result, folder):
    """Each case has a charm of 41.5 smiles."""
    for kind in ("csv", "json", "sqlite", "markdown", "bencher"):
        sinks.write(sinks.Sink(kind, folder / kind), result)
    tables = (
        csv.DictReader((folder / "csv").read_text().splitlines()),
        json.loads((folder / "json").read_text()),
        history.read(folder / "sqlite"),
    )
    for table in tables:
        assert [float(row["charm"]) for row in table] == [41.5] * len(result.cases)
    for text in summary.render(result, None), (folder / "markdown").read_text():
        assert "Charm" in text
        assert text.count("41.5 smiles") == len(result.cases)
    for measures in json.loads((folder / "bencher").read_text()).values():
        assert measures["charm"] == {"value": 41.5}


@pytest.mark.parametrize("count", [1, 4])
def test_a_new_metric_appears_with_no_other_edit(charming, count, tmp_path):
    result = run(*(charming(40.0, 41.5, 90.0, name=f"m{n}") for n in range(count)))
    assert_shown_everywhere(result, tmp_path)
    assert [row["charm"] for row in rows.of(result, aggregate=False)] == [40, 41.5, 90] * count


def test_a_later_release_s_metric_survives_loading_merging_and_the_sinks(charming, tmp_path):
    for name in "ab":
        journal.Recorder(tmp_path / "runs" / name, run(charming(40.0, 43.0), run_id=name))
    del metrics.REGISTRY["charm"]
    result = merge.load([tmp_path / "runs"], "merged")
    assert result.cases[0].metrics["charm"] == Measurement(41.5, "smiles", "higher")
    assert [row["charm"] for row in rows.of(result, aggregate=False)] == [40, 43] * 2
    assert_shown_everywhere(result, tmp_path)


@pytest.mark.parametrize("amount", [None, math.nan, math.inf])
def test_what_is_no_number_is_absent_and_the_result_still_loads(charming, amount, tmp_path):
    journal.Recorder(tmp_path, run(charming(amount)))
    assert "charm" not in journal.load(tmp_path).cases[0].metrics


def test_a_stored_metric_s_name_is_no_formula(tmp_path):
    result = run(case(metrics={"=1+1": Measurement(2, "1", "lower")}))
    sinks.write(sinks.Sink("csv", tmp_path / "rows.csv"), result)
    assert (tmp_path / "rows.csv").read_text().splitlines()[0].endswith(",'=1+1")


@pytest.mark.parametrize(("name", "verdict"), [("memory", "worse"), ("throughput", "better")])
def test_whether_more_is_worse_comes_from_the_metric(name, verdict):
    def side(*amounts):
        processes = [
            Process(samples_ms=[1.0], peak_rss_bytes=n, throughput_fps=n, pair=pair)
            for pair, n in enumerate(amounts)
        ]
        return measured.case(*processes)

    sides = side(100, 101, 99), side(200, 200, 200)
    [paired] = compare.interleaved([sides], 0.03, 0)
    [apart] = compare.stored(run(sides[0]), run(sides[1]), 0.03)
    for found in paired.metrics[name], apart.metrics[name]:
        assert (found.verdict, found.ratio) == (verdict, pytest.approx(2, rel=1e-3))
    assert paired.verdict == "equivalent"


def test_a_metric_that_a_side_lacks_gets_no_verdict():
    sides = measured.case([1.0], [2.0]), measured.case([1.0], [2.0])
    [found] = compare.interleaved([sides], 0.03, 0, {"memory": None})
    assert "memory" not in found.metrics
