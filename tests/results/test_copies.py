"""An older copy of a run undoes no newer work, in a history or in a merge, in any order."""

import sqlite3
from contextlib import closing
from itertools import permutations

import pytest
from msgspec.structs import replace

from benchtasks.results import sinks
from benchtasks.results.merge import merge
from benchtasks.results.model import Failure, Process
from tests.results.examples import BROKEN, case, comparison, failed, pending, run

LOST = Failure("device-lost", "It is gone.", "Resume.")


def at(hour):
    return f"2026-03-01T{hour}:00:00Z"


def measured(name, ms, hour):
    return case(name, processes=[Process(samples_ms=[ms], started=at(hour))])


def copies():
    """Killed, interrupted, resumed and killed, and resumed to its end."""
    a, b = measured("a", 1.0, 10), failed("b", error=LOST)
    broken = comparison(a, b, "inconclusive", None, error=LOST, pairs=1)
    again = measured("a", 2.0, 12), measured("b", 3.0, 12)
    return [
        run(a, pending("b"), pending("c"), finished=None),
        run(a, b, failed("c", error=LOST), finished=at(11), error=LOST, comparisons=[broken]),
        run(*again, pending("c"), finished=None),
        run(*again, failed("c"), finished=at(13), comparisons=[comparison(*again)]),
    ]


def tables(path, *results, older_layout=False):
    for result in results:
        sinks.write(sinks.Sink("sqlite", path), result)
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            if older_layout:
                db.execute("DROP TABLE progress")
            names = ("results ORDER BY model_name", "runs", "comparisons")
            found = [db.execute(f"SELECT * FROM {name}").fetchall() for name in names]
    path.unlink()
    return found


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.mark.parametrize("chosen", [(0, 1), (0, 2), (1, 3), (2, 3), (1, 2, 3)])
def test_the_newest_copy_counts_in_any_order(tmp_path, chosen):
    given = [copies()[index] for index in chosen]
    expected = tables(tmp_path / "h", given[-1])
    for order in permutations(given):
        assert tables(tmp_path / "h", *order) == expected
        assert tables(tmp_path / "h", *(merge([one], "m") for one in order)) == expected
        assert merge(order, "m") == merge(given[-1:], "m")


def test_a_killed_resume_is_newer_than_the_end_before_it(tmp_path):
    _, interrupted, killed, _ = copies()
    found = tables(tmp_path / "h", killed, interrupted)
    assert found == tables(tmp_path / "h", interrupted, killed)
    assert found[0][:2] == tables(tmp_path / "h", killed)[0][:2]


def test_a_history_from_before_ranks_were_kept_is_protected_too(tmp_path):
    *older, newest = copies()
    expected = tables(tmp_path / "h", newest)
    for old in older:
        for order in permutations([old, newest]):
            assert tables(tmp_path / "h", *order, older_layout=True) == expected


def test_a_clock_that_was_set_back_costs_no_number(tmp_path):
    old, new = run(failed("a"), error=BROKEN), replace(run(case("a")), finished=at("09"))
    for order in permutations([old, new]):
        assert tables(tmp_path / "h", *order) == tables(tmp_path / "h", new)


def test_rows_that_the_user_deleted_can_be_written_again(tmp_path):
    old, *_, newest = copies()
    sinks.write(sinks.Sink("sqlite", tmp_path / "h"), newest)
    with closing(sqlite3.connect(tmp_path / "h")) as db:
        db.executescript("DELETE FROM results; DELETE FROM runs; DELETE FROM comparisons")
    assert tables(tmp_path / "h", old) == tables(tmp_path / "h", old)
