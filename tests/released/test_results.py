"""What commit 1b160e9 stored gives today the same case ids, fields and numbers."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from benchtasks.results import compare, history, journal, merge, metrics, rows, sinks, summary
from tests.e2e.command import Command
from tests.results.test_stored import within

MADE = Path(__file__).parent / "1b160e9"
RUNS = ("bench", "compare", "openvino", "iree", "killed")
every_run = pytest.mark.parametrize("name", RUNS)


def released(name):
    return (MADE / "report" / name).read_text()


def is_kept_in_order(old, new):
    remaining = iter(new)
    return all(one in remaining for one in old)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """Reads what today's `report` command writes from the same runs."""
    folder = tmp_path_factory.mktemp("reported")
    kinds = ("csv", "json", "markdown", "bencher", "github-action-benchmark")
    given = [*(MADE / name for name in RUNS), *(f"--sink={kind}={kind}" for kind in kinds)]
    Command(folder)(*given, session="report").ok()
    return lambda kind: (folder / kind).read_text()


@pytest.mark.parametrize("name", RUNS[:-1])
def test_a_result_loses_nothing(name):
    stored = json.loads((MADE / name / "result.json").read_text())
    del stored["journal_bytes"]
    assert within(stored, json.loads(journal.encode(journal.load(MADE / name))))


def test_a_result_gains_its_metrics():
    case = journal.load(MADE / "bench").cases[0]
    assert list(case.metrics) == [
        *("latency", "p90", "p99", "max", "load", "first_run", "cold_start", "memory", "size")
    ]
    latency = case.metrics["latency"]
    assert (latency.value, latency.ci) == (case.stats.typical_ms, case.stats.ci_ms)
    assert case.metrics["size"].value == case.model.bytes + case.files["data"][0].bytes


def test_a_killed_run_s_journal_gives_what_had_finished():
    result = journal.load(MADE / "killed")
    found = [(case.status, len(case.processes), bool(case.metrics)) for case in result.cases]
    assert (found, result.warnings) == ([("ok", 2, True), ("pending", 1, False)], [])


def test_the_same_processes_give_the_same_comparison():
    result = journal.load(MADE / "compare")
    [old], [new] = result.comparisons, compare.interleaved([tuple(result.cases)], 0.03, 1)
    assert (new.verdict, new.baseline, new.candidate) == (old.verdict, old.baseline, old.candidate)
    assert (new.ratio, *new.ci, new.noise) == pytest.approx((old.ratio, *old.ci, old.noise))


def test_the_csv_only_gains_columns_at_its_end(reported):
    old, new = (list(csv.reader(t.splitlines())) for t in (released("rows.csv"), reported("csv")))
    assert [line[: len(old[0])] for line in new] == old
    assert new[0][len(old[0]) :] == [*metrics.REGISTRY, *rows.LATER]


@pytest.mark.parametrize(("kind", "file"), [("json", "rows.json"), ("bencher", "bencher.json")])
def test_json_files_only_gain_fields(reported, kind, file):
    assert within(json.loads(released(file)), json.loads(reported(kind)))


def test_github_action_benchmark_keeps_its_entries(reported):
    kind = "github-action-benchmark"
    assert is_kept_in_order(json.loads(released(f"{kind}.json")), json.loads(reported(kind)))


def test_markdown_only_gains_columns_at_the_end_of_its_lines(reported):
    old, new = released("summary.md").splitlines(), reported("markdown").splitlines()
    assert [line[: len(start)] for start, line in zip(old, new, strict=True)] == old


@every_run
def test_the_summary_keeps_its_lines(name):
    text = summary.render(merge.load([MADE / name], "merged"), None)
    assert is_kept_in_order(released(f"{name}.txt").splitlines(), text.splitlines())


def test_the_mako_log_is_the_same(tmp_path):
    sinks.write(sinks.Sink("mako", tmp_path / "log"), merge.load([MADE / "iree"], "merged"))
    assert (tmp_path / "log").read_text() == released("mako.log")


def tables(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        db.row_factory = sqlite3.Row
        names = ("results", "runs", "comparisons", "pragma_user_version")
        return {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for name in names}


def test_a_history_grows_and_loses_no_row_or_column(tmp_path):
    path = Path(shutil.copy(MADE / "history.db", tmp_path))
    killed = journal.load(MADE / "killed")
    sinks.write(sinks.Sink("sqlite", path), killed)

    old, new = tables(MADE / "history.db"), tables(path)
    assert all(within(own, new[name][: len(own)]) for name, own in old.items())
    added = [(row["case_id"], row["size"]) for row in new["results"][len(old["results"]) :]]
    done, unfinished = killed.cases
    assert added == [(done.id, done.model.bytes), (unfinished.id, None)]
    assert within(history.read(MADE / "history.db"), history.read(path)[: -len(added)])


def test_a_history_s_old_rows_get_the_metrics_that_their_columns_give():
    expected = rows.of(merge.load([MADE / name for name in RUNS[:-1]], "merged"))
    unknowable = dict.fromkeys(("first_run", "cold_start", "size", *rows.LATER))
    assert history.read(MADE / "history.db") == [row | unknowable for row in expected]
