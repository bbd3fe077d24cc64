import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.results import history, rows, sinks
from benchtasks.results.merge import merge
from tests.results.examples import AWKWARD, awkward, case, comparison, failed, pending, run


@pytest.fixture
def sink(tmp_path):
    return sinks.Sink("sqlite", tmp_path / "history?.db")


def query(sink, statement):
    with closing(sqlite3.connect(sink.path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_runs_are_appended_and_a_run_written_again_counts_once(sink):
    a, b = case("a"), case("b")
    first, second = (run(a, b, run_id=name, comparisons=[comparison(a, b)]) for name in "xy")
    for result in (first, second, first, merge([first, second], "m"), merge([second], "n")):
        sinks.write(sink, result)

    assert query(sink, "SELECT run_id FROM runs ORDER BY 1") == [("x",), ("y",)]
    found = query(sink, "SELECT run_id, model_name, latency_avg_ms FROM results ORDER BY 1, 2")
    assert found == [("x", "a", 3), ("x", "b", 3), ("y", "a", 3), ("y", "b", 3)]
    assert query(sink, "SELECT verdict, ratio FROM comparisons") == [("slower", 1.1)] * 2
    assert query(sink, "PRAGMA user_version") == [(1,)]


def test_a_resumed_run_replaces_its_pending_rows_for_good(sink):
    stopped, resumed = run(pending("a")), run(case("a", [1.0], [2.0]))
    for result in (stopped, resumed, stopped):
        sinks.write(sink, result, aggregate=False)
    assert query(sink, "SELECT status, repeat FROM results") == [("ok", 0), ("ok", 1)]


def test_new_names_become_columns_and_values_keep_their_types(sink):
    sinks.write(sink, run(case(), run_id="x", tags={"os": "1.10"}))
    sinks.write(sink, run(case(params={"new": 2}), run_id="y", tags={"OS": "b", "os": "c"}))
    sinks.write(sink, run(case(), run_id="z", tags={"OS": "d"}))
    found = query(sink, 'SELECT param_new, tags_os, "tags_OS~" FROM results ORDER BY run_id')
    assert found == [(None, "1.10", None), (2, "c", "b"), (None, None, "d")]


def test_awkward_names_are_kept(sink):
    sinks.write(sink, awkward(), include_raw=True)
    assert {name for (name,) in query(sink, "SELECT model_name FROM results")} == set(AWKWARD)


def test_concurrent_writers_lose_nothing(sink):
    def write(index):
        sinks.check(sink)
        sinks.write(sink, run(case(), run_id=str(index), tags={f"t{index}": "x"}))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
    assert query(sink, "SELECT count(DISTINCT run_id), count(*) FROM results") == [(16, 16)]


def test_a_writer_that_was_killed_leaves_a_usable_history(sink):
    sinks.write(sink, run(case()))
    script = """if True:
        import os, sqlite3, sys
        db = sqlite3.connect(sys.argv[1], isolation_level=None)
        db.executescript('''PRAGMA cache_size = 1; BEGIN; DELETE FROM results;
                            INSERT INTO results (host) VALUES (zeroblob(1000000))''')
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", script, sink.path], check=True)
    assert len(list(sink.path.parent.iterdir())) == 2  # its journal is still there

    sinks.check(sink)
    sinks.write(sink, run(case(), run_id="run-2"))
    assert query(sink, "SELECT run_id FROM results ORDER BY 1") == [("run-1",), ("run-2",)]


def test_waiting_for_a_lock_can_be_interrupted_and_ends(sink, monkeypatch):
    sinks.write(sink, run(case()))
    with closing(sqlite3.connect(sink.path, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(interrupts, "_signals", [2])
        with pytest.raises(interrupts.Interrupted):
            sinks.write(sink, run(case()))
        monkeypatch.setattr(history, "PATIENCE", 0)
        with pytest.raises(BenchError, match=r"sink-unwritable.*locked"):
            sinks.write(sink, run(case()))


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_a_foreign_file_is_refused_and_untouched(sink, kind):
    if kind == "text":
        sink.path.write_text("model,latency\n")
    elif kind == "database":
        query(sink, "CREATE TABLE results (theirs)")
    else:
        sinks.write(sink, run(case()))
        query(sink, "PRAGMA user_version = 2")
    before = sink.path.read_bytes()

    with pytest.raises(BenchError, match="sink-foreign"):
        sinks.check(sink)
    with pytest.raises(BenchError, match="sink-foreign"):
        sinks.write(sink, run(case()))
    with pytest.raises(BenchError, match="sink-foreign"):
        history.read(sink.path)
    assert sink.path.read_bytes() == before


def test_an_empty_file_becomes_a_history(sink):
    sink.path.touch()
    sinks.check(sink)
    sinks.write(sink, run(case()))
    assert query(sink, "SELECT count(*) FROM results") == [(1,)]


@pytest.mark.parametrize("aggregate", [True, False])
def test_the_rows_are_read_back_as_they_were_with_the_oldest_first(sink, aggregate):
    params = {"defines": {"A": "ON"}, "cpus": [4, 5], "method": "[odd"}
    cases = case("[1]", [1.0, 2.0], [3.0], params=params), failed(params=params)
    old, new = (run(*cases, run_id=f"r{day}", day=day, tags={"os": "[1]"}) for day in (1, 2))
    for result in (new, old):
        sinks.write(sink, result, aggregate, include_raw=True)
    before = sink.path.read_bytes()
    assert history.read(sink.path) == rows.of(merge([old, new], "m"), aggregate, include_raw=True)
    assert sink.path.read_bytes() == before


def test_reading_a_missing_history_makes_none(sink):
    with pytest.raises(BenchError, match="result-not-found"):
        history.read(sink.path)
    assert not sink.path.exists()


def test_reading_a_history_that_was_cut_short_is_an_error(sink):
    sinks.write(sink, run(case()))
    sink.path.write_bytes(sink.path.read_bytes()[:5000])
    with pytest.raises(BenchError, match="result-damaged"):
        history.read(sink.path)
