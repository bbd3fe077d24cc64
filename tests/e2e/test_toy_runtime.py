"""A new runtime needs no edit but its entry in the registry."""

import csv
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.e2e.command import PATIENCE, ROOT


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "top.toy").write_text("7\n")

    def run(words, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "tests.e2e.toy_runtime", *words.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def measured(path):
    with path.open() as file:
        rows = csv.DictReader(file)
        return [(row["runtime"], int(row["param_laps"]), float(row["latency"])) for row in rows]


def test_it_appears_in_the_summary_csv_history_and_report(toy, tmp_path):
    sinks = "--sink csv=rows.csv --sink sqlite=history.db"
    summary = toy(f"bench top.toy --device local --laps 1 --laps 3 --output run {sinks}")
    for words in ("toy (wood)", "top.toy · laps=3", "21.000 ms"):
        assert words in summary

    expected = [("toy", 1, 7), ("toy", 3, 21)]
    assert measured(tmp_path / "rows.csv") == expected
    with closing(sqlite3.connect(tmp_path / "history.db")) as history:
        rows = history.execute("SELECT runtime, param_laps, latency FROM results ORDER BY 2")
        assert rows.fetchall() == expected

    toy("report run --output merged --sink html=report.html")
    page = (tmp_path / "report.html").read_text()
    assert '"toy wood"' in page
    assert "laps=3" in page


def test_its_option_is_a_key_of_experiments_and_is_replayed(toy, tmp_path):
    assert "--laps" in toy("bench --help")
    (tmp_path / "e.yaml").write_text("models: {directories: .}\nrun: {matrix: {laps: [2]}}\n")
    toy("bench --config e.yaml --device local --output run")
    toy("bench --replay run --device local --output again --sink csv=rows.csv")
    assert measured(tmp_path / "rows.csv") == [("toy", 2, 14)]


def test_what_it_leaves_out_is_refused_with_a_reason(toy):
    assert "[no-tracer]" in toy("bench top.toy --device local --etdump --output run", status=1)
