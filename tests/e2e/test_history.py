import shlex
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchtasks.results import journal, sinks
from benchtasks.results import model as m
from benchtasks.results.merge import merge
from tests.e2e import github
from tests.e2e.command import MODELS, ROOT
from tests.results import examples, nights

RELEASED = ROOT / "tests/released/1b160e9/history.db"


@pytest.fixture
def stored(tmp_path):
    def write(runs):
        sinks.write(sinks.Sink("sqlite", tmp_path / "history.db"), merge(runs, "merged"))
        return "history.db"

    return write


def built_from(commit):
    return m.RunnerInfo(sha256=commit * 64, build={"source": "/my src", "commit": commit * 40})


def tables(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        names = [row["name"] for row in db.execute("SELECT name FROM sqlite_master")]
        own = [name for name in ("runs", "results", "comparisons") if name in names]
        return {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for name in own}


def test_a_step_comes_with_the_command_that_finds_its_commit(bench, stored, tmp_path):
    runs = nights.of(1, (6, 10), (4, 12))
    for number, run in enumerate(runs):
        run.cases[0].runner = built_from(str(number))
        run.cases[0].params = {"threads": 2, "iterations": 50}
    ran = bench(stored(runs), session="history", env=github.environment(tmp_path)).ok()
    step = next(one for one in ran.result["changes"] if one["metric"] == "latency")
    assert (step["before_run"], step["after_run"]) == ("night-6", "night-7")
    assert shlex.split(step["command"]) == [
        *("benchtasks", "bisect", "net.pte", "--source", "/my src"),
        *("--good", "5" * 40, "--bad", "6" * 40, "--device", "phone", "--runtime", "executorch"),
        *("--backends", "xnnpack", "--num-threads", "2"),
    ]
    for text in (ran.output, (tmp_path / "summary").read_text()):
        assert "A lasting step in net.pte" in text
        assert step["command"] in text


def test_run_folders_give_the_same_steps_as_a_history_and_count_once(bench, stored, tmp_path):
    runs = nights.of(1, (6, 10), (4, 12))
    for run in runs:
        (folder := tmp_path / "runs" / run.run_id).mkdir(parents=True)
        journal.Recorder(folder, run, sync=True)
    given = [[stored(runs)], ["runs"], ["history.db", "runs"]]
    first, *others = (bench(*paths, session="history").ok().result["changes"] for paths in given)
    assert first
    assert others == [first, first]


def test_the_gate_fails_only_a_newest_run_that_is_worse(bench, stored):
    runs = nights.of(1, (10, 10), (1, 12))
    assert not bench(stored(runs[:2]), session="history").ok().warnings
    gate = ("history.db", "--fail-on-regression")
    assert bench(*gate, session="history").ok().warnings == {"inconclusive"}
    stored(runs[:10])
    assert not bench(*gate, session="history").ok().warnings
    stored(runs)
    ran = bench(*gate, session="history").refused("regression")
    assert [one["after_run"] for one in ran.result["newest"]] == ["night-11"]
    bench(*gate, "--threshold", 30, session="history").ok()
    bench("history.db", "--metric", "decode", session="history").refused("metric-not-measured")


def test_the_gate_judges_every_job_of_the_newest_workflow_run(bench, stored):
    def job(number, device, ms):
        provenance = {"ci": {"GITHUB_RUN_ID": str((number + 1) // 2)}}
        return nights.night(number, nights.case(ms, device=device), provenance=provenance)

    runs = [job(n, "ab"[n % 2], 15 if n == 11 else 10) for n in range(1, 13)]
    bench(stored(runs), "--fail-on-regression", session="history").refused("regression")


def test_the_gate_judges_each_of_a_night_s_commands_and_names_a_case_that_failed(bench, stored):
    runs = [nights.night(n, nights.case(15 if n == 11 else 10, "ab"[n % 2])) for n in range(1, 13)]
    gate = (stored(runs), "--fail-on-regression")
    assert "latency of b" in bench(*gate, session="history").refused("regression").output
    stored([nights.night(13, examples.failed("a"), nights.case(10, "b"))])
    assert "no number for a, so" in bench(*gate, session="history").ok().output


def test_a_released_history_gains_columns_and_loses_nothing(bench, tmp_path):
    path = shutil.copy(RELEASED, tmp_path / "history.db")
    before = tables(path)
    assert "6 cases over 4 runs" in bench(path, session="history").ok().output
    assert path.read_bytes() == RELEASED.read_bytes()
    bench(MODELS / "add.pte", "--device", "local", "--sink", f"sqlite={path}").ok()
    after = tables(path)
    for name, old_rows in before.items():
        assert old_rows
        kept = zip(old_rows, after[name], strict=False)
        assert [{key: new[key] for key in old} for old, new in kept] == old_rows
    newest = after["results"][-1]
    assert all(newest[key] for key in ("latency", "memory", "runner_version", "device_build"))
    assert "7 cases over 5 runs" in bench(path, session="history").ok().output


def test_report_reads_a_history(bench):
    ran = bench(RELEASED, session="report").ok()
    rows = tables(RELEASED)["results"]
    averages = {(row["run_id"], row["case_id"]): row["latency_avg_ms"] for row in rows}
    assert {(one["run_id"], one["id"]): one["stats"]["mean_ms"] for one in ran.cases} == averages
    assert [one["verdict"] for one in ran.result["comparisons"]] == ["slower"]
    assert "conv_portable.pte" in (ran.folder / "report.html").read_text()


def test_a_changed_setting_is_said_to_start_a_new_series(bench):
    for count in (5, 6):
        words = ("--device", "local", "--iterations", count, "--sink", "sqlite=history.db")
        bench(MODELS / "add.pte", *words).ok()
    ran = bench("history.db", session="history").ok()
    assert ran.warnings == {"new-series"}
    assert "iterations: 5 -> 6" in ran.output


def test_what_holds_no_history_is_refused(bench, stored, tmp_path):
    bench(session="history").refused("no-runs")
    bench("absent.db", session="history").refused("result-not-found")
    bench(stored([examples.run(examples.failed())]), session="history").refused("no-runs")
    (tmp_path / "cut.db").write_bytes(RELEASED.read_bytes()[:5000])
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE other (one)")
    for session in ("history", "report"):
        bench("cut.db", session=session).refused("result-damaged")
        bench("other.db", session=session).refused("sink-foreign")
