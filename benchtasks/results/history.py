"""The SQLite history: the rows of many runs, each run added in one transaction."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.results import released, rows
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result

APPLICATION_ID = int.from_bytes(b"BnTk")
VERSION = 1
PATIENCE = 60.0  # seconds to wait for other users of the file

# Columns have no types, so that every value stays what it was: the tag "1.10" is not 1.1.
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE runs (run_id PRIMARY KEY, project, run_label, started, finished, command,"
    " runner_label, shard, error, tags, provenance)",
    f"CREATE TABLE results ({', '.join(rows.COLUMNS)})",
    "CREATE INDEX results_by_case ON results (case_id, run_id)",
    "CREATE TABLE comparisons (baseline_run, baseline, candidate_run, candidate, threshold,"
    " verdict, ratio, ci_low, ci_high, confidence, pairs, interleaved, error,"
    " PRIMARY KEY (baseline_run, baseline, candidate_run, candidate, threshold))",
)


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read(path: Path) -> list[rows.Row]:
    """The rows, as `rows.of` gives them, the oldest first. The file isn't changed."""
    try:
        with _opened(path, "ro") as db:
            if _is_new(db, path):
                return []
            cursor = _patiently(db, "SELECT * FROM results ORDER BY julianday(started), rowid")
            columns = [column[0] for column in cursor.description]
            return [_restored(dict(zip(columns, cells, strict=True))) for cells in cursor]
    except OSError as error:
        code = "result-damaged" if os.path.isfile(path) else "result-not-found"
        hint = "Check the path. From run folders, report can write a history anew."
        raise BenchError(code, f"Can't read a history at {path} ({error}).", hint) from error


def _restored(row: rows.Row) -> rows.Row:
    """The row with its lists and mappings as they were, and the metrics that it may predate."""
    for column, cell in row.items():
        may_be_json = column.startswith(("param_", "effective_", *rows.RAW))
        if may_be_json and isinstance(cell, str) and cell.startswith(("[", "{")):
            with suppress(ValueError):
                row[column] = json.loads(cell)
    derived = released.metrics_of_row(row)
    return row | {name: value for name, value in derived.items() if row.get(name) is None}


def check(path: Path) -> None:
    """Raise unless a run can be added to this file."""
    with _opened(path) as db:
        _is_new(db, path)


def write(path: Path, result: Result, shape: rows.Shape) -> None:
    """Add a result's rows, runs and comparisons, in place of any earlier copies."""
    columns, table = rows.build(result, shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _opened(path) as db:
        _patiently(db, "BEGIN EXCLUSIVE")
        if _is_new(db, path):
            for statement in _SCHEMA:
                db.execute(statement)
        _store_results(db, columns, table)
        _store_runs(db, result)
        _store_comparisons(db, result)
        db.execute("COMMIT")


@contextmanager
def _opened(path: Path, mode: str = "rwc") -> Iterator[sqlite3.Connection]:
    """A connection, whose failures are OSErrors like those of any other file."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        db = sqlite3.connect(uri, timeout=interrupts.POLL, isolation_level=None, uri=True)
        with closing(db):
            yield db
    except sqlite3.Error as error:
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
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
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


def _store_results(db: sqlite3.Connection, columns: list[str], table: list[rows.Row]) -> None:
    """Replace each case's earlier rows, except that an old copy of a run undoes no work."""
    case = "FROM results WHERE case_id = :case_id AND run_id = :run_id"
    table = [
        row
        for row in table
        if row["status"] != "pending"
        or not db.execute(f"SELECT 1 {case} AND status != 'pending'", row).fetchone()
    ]
    db.executemany(f"DELETE {case}", table)
    names = ", ".join(_columns(db, columns))
    db.executemany(
        f"INSERT INTO results ({names}) VALUES ({', '.join('?' * len(columns))})",
        ([rows.scalar(value) for value in row.values()] for row in table),
    )


def _columns(db: sqlite3.Connection, wanted: list[str]) -> Iterator[str]:
    """Each column's quoted name, added to the table if it is new."""
    present = {
        name.lower(): name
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
    cells = [rows.scalar(value) for value in values]
    db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(cells))})", cells)


def _store_runs(db: sqlite3.Connection, result: Result) -> None:
    for run in result.runs or [result]:
        about = (run.run_id, run.name, run.label, run.started, run.finished, run.command)
        error = run.error and run.error.code
        _replace(db, "runs", (*about, run.runner_label, run.shard, error, run.tags, run.provenance))


def _store_comparisons(db: sqlite3.Connection, result: Result) -> None:
    for one in result.comparisons:
        baseline = (one.baseline_run or result.run_id, one.baseline)
        candidate = (one.candidate_run or result.run_id, one.candidate)
        outcome = (one.verdict, one.ratio, *(one.ci or (None, None)), one.confidence)
        method = (one.pairs, one.interleaved, one.error and one.error.code)
        _replace(db, "comparisons", (*baseline, *candidate, one.threshold, *outcome, *method))
