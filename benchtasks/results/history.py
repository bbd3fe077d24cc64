"""The SQLite history: the rows of many runs, each run added in one transaction."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec.structs import asdict, replace

from benchtasks import atomic, interrupts
from benchtasks.errors import BenchError
from benchtasks.results import copies, metrics, released, rows
from benchtasks.results.copies import OUTCOMES, Rank, Ranks, moment
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, Result

APPLICATION_ID = int.from_bytes(b"BnTk")
VERSION = 1
PATIENCE = 60.0  # seconds to wait for other users of the file

_COLUMNS = {  # those that each table has in every history
    "runs": (
        *("run_id", "project", "run_label", "started", "finished", "command", "runner_label"),
        *("shard", "error", "tags", "provenance"),
    ),
    "results": rows.COLUMNS,
    "details": ("item", "fields"),
    "comparison_metrics": (
        *("baseline_run", "baseline", "candidate_run", "candidate", "threshold", "metric"),
        *("verdict", "ratio", "ci_low", "ci_high", "baseline_value", "candidate_value"),
    ),
    "comparisons": (
        *("baseline_run", "baseline", "candidate_run", "candidate", "threshold", "verdict"),
        *("ratio", "ci_low", "ci_high", "confidence", "pairs", "interleaved", "error"),
    ),
}
# Columns have no types, so that every value stays what it was: the tag "1.10" is not 1.1.
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    f"CREATE TABLE runs (run_id PRIMARY KEY, {', '.join(_COLUMNS['runs'][1:])})",
    f"CREATE TABLE results ({', '.join(rows.COLUMNS)})",
    "CREATE INDEX results_by_case ON results (case_id, run_id)",
    f"CREATE TABLE comparisons ({', '.join(_COLUMNS['comparisons'])},"
    " PRIMARY KEY (baseline_run, baseline, candidate_run, candidate, threshold))",
)
# How far the stored copy of each run, case and comparison had got. An older file lacks this table.
_PROGRESS = "CREATE TABLE IF NOT EXISTS progress (item PRIMARY KEY, outcome, reached, work)"
# A comparison's verdict on each metric. An older file lacks this one too.
_CHANGES = (
    f"CREATE TABLE IF NOT EXISTS comparison_metrics ({', '.join(_COLUMNS['comparison_metrics'])},"
    " PRIMARY KEY (baseline_run, baseline, candidate_run, candidate, threshold, metric))"
)
# What a report needs beyond the rows to conclude as the runs did: some fields of a run, case or
# comparison, as in result.json. Its items are those of `progress`. An older file lacks it too.
_DETAILS = "CREATE TABLE IF NOT EXISTS details (item PRIMARY KEY, fields)"
_OF_A_CASE = "FROM results WHERE case_id = ? AND run_id = ?"
_LATER_TABLES = ("comparison_metrics", "details")
_LARGEST_INTEGER = 2**63 - 1
_ABSENT = Rank(-1, 0, 0)


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read(path: Path, samples: bool = True) -> list[rows.Row]:
    """The rows, as `rows.of` gives them, the oldest first. The file isn't changed."""
    found = table(path, "results", "julianday(started), rowid")
    columns = list(found[0]) if found else []
    encoded = [name for name in columns if name.startswith(("param_", "effective_"))]
    raw = [name for name in columns if name in rows.RAW]
    absent = dict.fromkeys(name for name in (*metrics.REGISTRY, *rows.LATER) if name not in columns)
    commits = {run["run_id"]: _commit(run["provenance"]) for run in table(path, "runs")}
    for row in found:
        _decode(row, encoded + raw if samples else encoded)
        row |= absent
        if row["latency"] is None:  # it may be from before there were metrics
            derived = released.metrics_of_row(row)
            row |= {name: value for name, value in derived.items() if row[name] is None}
        row["repo_commit"] = row["repo_commit"] or commits.get(row["run_id"])
    return found


def table(path: Path, name: str, order: str = "rowid") -> list[rows.Row]:
    """One of the history's tables as it is stored."""
    with _reading(path) as db:
        if _is_new(db, path) or (name in _LATER_TABLES and not _has_table(db, name)):
            return []
        cursor = _patiently(db, f"SELECT * FROM {name} ORDER BY {order}")
        columns = [column[0] for column in cursor.description]
        if lacking := set(_COLUMNS[name]).difference(columns):
            raise OSError(f"{name} has no column {min(lacking)}")
        return [dict(zip(columns, cells, strict=True)) for cells in cursor]


def details(path: Path) -> dict[str, object]:
    """The JSON text that is kept of each run, case and comparison that has any, by its `item`."""
    return {row["item"]: row["fields"] for row in table(path, "details")}


def _has_table(db: sqlite3.Connection, name: str) -> bool:
    return (name,) in _patiently(db, "SELECT name FROM sqlite_master").fetchall()


def item(*key: object) -> str:
    """The name of a run, case or comparison in the tables that have all three."""
    return json.dumps(key, default=repr)  # a damaged file's cells may be bytes


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with _opened(path, "ro") as db:
            yield db
    except OSError as error:
        code = "result-damaged" if os.path.isfile(path) else "result-not-found"
        hint = "Check the path. From run folders, report can write a history anew."
        raise BenchError(code, f"Can't read a history at {path} ({error}).", hint) from error


def _decode(row: rows.Row, columns: Iterable[str]) -> None:
    """Make the lists and mappings in these columns what they were."""
    for column in columns:
        if isinstance(cell := row[column], str) and cell.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                row[column] = json.loads(cell)


def _commit(provenance: object) -> str | None:
    """A run's commit, which the first layout has only here."""
    _decode(cell := {"provenance": provenance}, cell)
    return rows.repo_commit(found) if isinstance(found := cell["provenance"], dict) else None


def check(path: Path) -> None:
    """Raise unless a run can be added to this file."""
    with _opened(path) as db:
        _is_new(db, path)


def write(path: Path, result: Result, shape: rows.Shape) -> None:
    """Add a result's rows, runs and comparisons, unless the history has newer copies of them."""
    ranks = Ranks(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _opened(path) as db:
        _patiently(db, "PRAGMA synchronous = EXTRA")
        _patiently(db, "BEGIN EXCLUSIVE")
        if _is_new(db, path):
            for statement in _SCHEMA:
                db.execute(statement)
        for statement in (_PROGRESS, _CHANGES, _DETAILS):
            db.execute(statement)
        db.execute("CREATE INDEX IF NOT EXISTS results_by_run ON results (run_id, case_id)")
        # What an older file holds is ranked by its rows and its runs, so those change last.
        _store_comparisons(db, result, ranks)
        runs = [
            run
            for run in result.runs or [result]
            if _advances(db, [run.run_id], ranks.run(run), _rank_of_run(db, run))
        ]
        cases = [
            case
            for case in result.cases
            if _advances(db, [case.run_id, case.id], ranks.case(case), _rank_of_case(db, case))
        ]
        _store_results(db, *rows.build(replace(result, cases=cases), shape))
        _store_runs(db, runs)
        _store_conclusions(db, result, runs)
        _store_case_details(db, cases, shape)
        db.execute("COMMIT")
    atomic.sync_folder(path.parent)


@contextmanager
def _opened(path: Path, mode: str = "rwc") -> Iterator[sqlite3.Connection]:
    """A connection, whose failures are OSErrors like those of any other file."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        db = sqlite3.connect(uri, timeout=interrupts.POLL, isolation_level=None, uri=True)
        with closing(db):
            yield db
    except (sqlite3.Error, UnicodeDecodeError) as error:  # a damaged file's text may be anything
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise _foreign(path, "is not an SQLite database") from error
        raise OSError(str(error)) from error


def _patiently(db: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """Execute, waiting for other users a moment at a time: SQLite's wait can't be interrupted."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            if not busy or time.monotonic() > deadline:
                raise
        interrupts.check()


def _foreign(path: Path, cause: str) -> BenchError:
    hint = "Name a history that the sqlite sink wrote, or give that sink a new path."
    return BenchError("sink-foreign", f"{path} {cause}.", hint)


def _is_new(db: sqlite3.Connection, path: Path) -> bool:
    owner, version, objects = _patiently(
        db,
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version",
    ).fetchone()
    if not (owner or version or objects):
        return True
    if owner != APPLICATION_ID:
        raise _foreign(path, "is another program's database")
    if version != VERSION:
        raise _foreign(path, f"has version {version} of the history's layout, not {VERSION}")
    return False


def _advances(db: sqlite3.Connection, key: list[object], rank: Rank, stored: Rank) -> bool:
    """Record the rank of a run, case or comparison, unless the stored copy has got further.

    `stored` is what the other tables tell of that copy, which is all that an older file has.
    """
    found = db.execute("SELECT outcome, reached, work FROM progress WHERE item = ?", [item(*key)])
    # Where the outcomes differ, the rows were deleted or written by something else since.
    if (cells := found.fetchone()) and cells[0] == stored.outcome:
        stored = Rank(*map(_number, cells))
    _replace(db, "progress", (item(*key), *max(rank, stored)))
    return rank >= stored


def _number(cell: object) -> float:
    return cell if isinstance(cell, int | float) else 0


def _finished(db: sqlite3.Connection, run_id: str) -> float:
    found = db.execute("SELECT finished FROM runs WHERE run_id = ?", [run_id]).fetchone()
    return moment(str(found[0])) if found else 0


def _rank_of_run(db: sqlite3.Connection, run: Result) -> Rank:
    if not db.execute("SELECT 1 FROM runs WHERE run_id = ?", [run.run_id]).fetchone():
        return _ABSENT
    ok = "SELECT count(DISTINCT case_id) FROM results WHERE run_id = ? AND status = 'ok'"
    return Rank(db.execute(ok, [run.run_id]).fetchone()[0], _finished(db, run.run_id), 0)


def _rank_of_case(db: sqlite3.Connection, case: CaseResult) -> Rank:
    found = db.execute(f"SELECT status, processes {_OF_A_CASE}", [case.id, case.run_id]).fetchall()
    if not found:
        return _ABSENT
    processes = sum(_number(count) for _, count in found)
    return Rank(OUTCOMES.get(found[0][0], 0), _finished(db, case.run_id), processes)


def _rank_of_comparison(db: sqlite3.Connection, key: tuple[str, str, str, str, float]) -> Rank:
    found = db.execute(
        "SELECT error IS NULL, pairs FROM comparisons"
        " WHERE (baseline_run, baseline, candidate_run, candidate, threshold) = (?, ?, ?, ?, ?)",
        key,
    ).fetchone()
    reached = max(_finished(db, key[0]), _finished(db, key[2]))
    return Rank(found[0], reached, _number(found[1])) if found else _ABSENT


def _cell(value: object) -> object:
    too_large = isinstance(value, int) and abs(value) > _LARGEST_INTEGER
    return str(value) if too_large else rows.scalar(value)


def _store_results(db: sqlite3.Connection, columns: list[str], table: list[rows.Row]) -> None:
    db.executemany(f"DELETE {_OF_A_CASE}", ((row["case_id"], row["run_id"]) for row in table))
    names = ", ".join(_columns(db, columns))
    db.executemany(
        f"INSERT INTO results ({names}) VALUES ({', '.join('?' * len(columns))})",
        (list(map(_cell, row.values())) for row in table),
    )


def _columns(db: sqlite3.Connection, wanted: list[str]) -> Iterator[str]:
    """Each column's quoted name, added to the table if it is new."""
    present = {
        str(name).lower(): name
        for (name,) in db.execute("SELECT name FROM pragma_table_info('results')")
    }
    for name in (printable(column, keep="") for column in wanted):
        while present.get(name.lower(), name) != name:  # SQLite can't tell tags_os from tags_OS
            name += "~"
        quoted = '"' + name.replace('"', '""') + '"'
        if name.lower() not in present:
            db.execute(f"ALTER TABLE results ADD COLUMN {quoted}")
            present[name.lower()] = name
        yield quoted


def _replace(db: sqlite3.Connection, table: str, values: Iterable[object]) -> None:
    cells = list(map(_cell, values))
    db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(cells))})", cells)


def _store_runs(db: sqlite3.Connection, runs: list[Result]) -> None:
    for run in runs:
        about = (run.run_id, run.name, run.label, run.started, run.finished, run.command)
        error = run.error and run.error.code
        _replace(db, "runs", (*about, run.runner_label, run.shard, error, run.tags, run.provenance))


def _store_conclusions(db: sqlite3.Connection, result: Result, runs: list[Result]) -> None:
    for run in runs:
        if rankings := [one for one in result.rankings if one.run_id == run.run_id]:
            tuned = [one for one in result.tuned if one.run_id == run.run_id]
            _replace(db, "details", (item(run.run_id), {"rankings": rankings, "tuned": tuned}))


def _store_case_details(db: sqlite3.Connection, cases: list[CaseResult], shape: rows.Shape) -> None:
    for case in cases:
        fields: dict[str, object] = {"budgets": case.budgets} if case.budgets else {}
        if any(one.code == "over-budget" for one in case.warnings):  # see budgets.unmet
            fields["warnings"] = case.warnings
        if case.group:  # a row can't tell a count that a comparison chose from a given one
            fields |= {"group": case.group, "params": case.params}
        if not shape.aggregate:  # no row has the figures of all its processes together
            fields |= {"stats": case.stats, "metrics": metrics.of(case)}
        if fields:
            _replace(db, "details", (item(case.run_id, case.id), fields))
        else:  # those of an earlier copy would hide the new row's figures
            db.execute("DELETE FROM details WHERE item = ?", [item(case.run_id, case.id)])


def _store_comparisons(db: sqlite3.Connection, result: Result, ranks: Ranks) -> None:
    for one in copies.comparisons(result):
        baseline = (one.baseline_run or result.run_id, one.baseline)
        candidate = (one.candidate_run or result.run_id, one.candidate)
        outcome = (one.verdict, one.ratio, *(one.ci or (None, None)), one.confidence)
        method = (one.pairs, one.interleaved, one.error and one.error.code)
        key = (*baseline, *candidate, one.threshold)
        if _advances(db, [*key], ranks.comparison(one), _rank_of_comparison(db, key)):
            _replace(db, "comparisons", (*key, *outcome, *method))
            _replace(db, "details", (item(*key), asdict(one)))
            for name, own in one.metrics.items():
                change = (own.verdict, own.ratio, *(own.ci or (None, None)))
                _replace(
                    db, "comparison_metrics", (*key, name, *change, own.baseline, own.candidate)
                )
