"""history: the lasting steps in earlier runs, and a gate on the newest. It needs no device."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.private import public
from benchtasks.request import gates
from benchtasks.request.base import Request
from benchtasks.results import (
    causes,
    gathering,
    history,
    journal,
    merge,
    naming,
    restoring,
    rows,
    series,
    shifts,
    summary,
)
from benchtasks.results.escaping import printable
from benchtasks.results.model import Notice, Result, Shift
from benchtasks.steps import bisect_command
from benchtasks.steps.lifecycle import destinations
from benchtasks.steps.run import as_failure, promoted


def perform(request: Request, log: Log) -> None:
    if not request.models:
        raise BenchError("no-runs", "No history was given.", "Name a SQLite file, or run folders.")
    paths = [Path(one.path) for one in request.models]
    runs, table = _read(paths, request, log)
    if not (every := series.of(table)):
        cause = "These runs hold no measurement."
        raise BenchError("no-runs", cause, "Add some, with bench and --sink sqlite=FILE.")
    threshold, gated = request.threshold / 100, gates.thresholds(request.metrics)
    result = Result(
        run_id=log.run_id,
        session=request.session,
        tags=public(request.tags),
        started=units.now(),
        series=len(every),
        warnings=list(series.restarts(every)),
        runs=runs,
    )
    result.changes = _with_commands(shifts.lasting(every, threshold, gated), runs, request.cwd)
    error = _gate(result, every, table, request) if request.fail_on_regression else None
    error = error or promoted(result.warnings, request)
    result.error, result.finished = as_failure(error) if error else None, units.now()

    with ExitStack() as stack:
        reads = [path for path in paths if path.is_file() or (path / journal.RESULT).exists()]
        folder = destinations.claim(request, result.run_id, reads, stack)
        journal.Recorder(folder, result, sync=True)
    log.show(summary.render(replace(result, error=None), None))
    log.show(f"{'Written:':<11} {printable(str(folder / journal.RESULT))}")
    log.result(result, folder)
    log.logger.info("history.finished", folder=str(folder), changes=len(result.changes))
    if error:
        raise error


def _read(paths: list[Path], request: Request, log: Log) -> tuple[list[Result], list[rows.Row]]:
    """The runs without their cases, and all their rows; both the oldest first."""
    databases = [path for path in paths if history.is_database(path)]
    found = gathering.gather((p for p in paths if p not in databases), output=request.output)
    for note in found.skipped:
        log.logger.info("note", message=note)
    merged = merge.of(found, log.run_id)
    sources = [(restoring.runs(path), history.read(path, samples=False)) for path in databases]
    runs: dict[str, Result] = {}
    table: list[rows.Row] = []
    for own_runs, own_rows in ((merged.runs, rows.of(merged)), *sources):
        table += [row for row in own_rows if row["run_id"] not in runs]
        runs = {run.run_id: run for run in own_runs} | runs
    ordered = sorted(runs.values(), key=lambda run: naming.instant(run.started) or 0)
    places = {run.run_id: place for place, run in enumerate(ordered)}
    known = (row for row in table if row["run_id"] in places)
    return ordered, sorted(known, key=lambda row: places[row["run_id"]])


def _gate(
    result: Result, every: Sequence[series.Series], table: list[rows.Row], request: Request
) -> BenchError | None:
    """Judge the newest run. Returns the error, if it is worse than those before."""
    gated, newest = gates.thresholds(request.metrics), _newest(result.runs, table)
    worse, judged, too_new = shifts.of_newest(every, newest, request.threshold / 100, gated)
    result.newest = _with_commands(worse, result.runs, request.cwd)
    rows_of_newest = [own[-1] for own in every if own[-1]["run_id"] in newest]
    if absent := [n for n in gated if all(row.get(n) is None for row in rows_of_newest)]:
        cause = f"--metric names {' and '.join(absent)}, which the newest run didn't measure."
        return BenchError("metric-not-measured", cause, "Measure it, or leave it out.")
    if failed := [r["model_name"] for r in table if r["run_id"] in newest and r["status"] != "ok"]:
        names = units.first_few(list(dict.fromkeys(failed)), 3)
        message = f"The newest run has no number for {names}, so that wasn't judged."
        result.warnings.append(Notice("inconclusive", message))
    if too_new or not judged:
        why = f"{too_new} of its figures have fewer than {shifts.FEWEST_EARLIER_RUNS} earlier runs"
        why = why if too_new else "it has no figures"
        message = f"A regression in the newest run may have gone unseen: {why}."
        result.warnings.append(Notice("inconclusive", message))
    if not worse:
        return None
    each = [f"{one.metric} of {one.label} ({causes.size(one)})" for one in result.newest]
    cause = f"The newest run is worse than those before it in {units.first_few(each, 3, '; ')}."
    hint = "Measure again to rule out a bad night, or raise --threshold to accept it."
    return BenchError("regression", cause, hint)


def _newest(runs: Sequence[Result], table: list[rows.Row]) -> set[str]:
    """The last run, with the other jobs of its workflow run.

    Without a workflow, it is all the runs since one last measured any of that run's cases.
    """
    if workflow := _workflow_run(runs[-1]):
        return {run.run_id for run in runs if _workflow_run(run) == workflow}
    cases: dict[str, set[tuple[str, str]]] = {run.run_id: set() for run in runs}
    for row in table:
        cases[row["run_id"]].add((row["case_id"], series.device(row)))
    *earlier, last = cases
    if not cases[last]:
        return {last}
    return {last, *takewhile(lambda run_id: not cases[run_id] & cases[last], reversed(earlier))}


def _workflow_run(run: Result) -> object:
    recorded = run.provenance.get("ci")
    return recorded.get("GITHUB_RUN_ID") if isinstance(recorded, dict) else None


def _with_commands(found: list[shifts.Found], runs: Sequence[Result], cwd: str) -> list[Shift]:
    by_id = {run.run_id: run for run in runs}

    def command(one: shifts.Found) -> str | None:
        run = by_id[one.shift.after_run]
        return bisect_command.of(one.before, one.after, one.shift.metric, run, cwd)

    return [replace(one.shift, command=command(one)) for one in found]
