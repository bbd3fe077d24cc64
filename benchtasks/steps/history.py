"""history: the lasting steps in earlier runs, and a gate on the newest. It needs no device."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.options import IN_GIT
from benchtasks.private import public
from benchtasks.request import gates
from benchtasks.request.base import Request
from benchtasks.request.table import CASE_KEYS, OPTIONS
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
from benchtasks.steps.lifecycle import destinations
from benchtasks.steps.run import as_failure, promoted

# What a search chooses for itself, or takes from other columns.
_NOT_REPEATED = {"ref", "source", "warmup", "iterations", "cooldown", "runner", "build_dir"}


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
    program = _program(runs[-1])
    found = shifts.lasting(every, threshold, gated)
    result.changes = [_with_command(one, program, request.cwd) for one in found]
    error = _gate(result, every, program, request) if request.fail_on_regression else None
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
    result: Result, every: Sequence[series.Series], program: list[str], request: Request
) -> BenchError | None:
    """Judge the newest run. Returns the error, if it is worse than those before."""
    gated, newest = gates.thresholds(request.metrics), _newest(result.runs)
    worse, judged, too_new = shifts.of_newest(every, newest, request.threshold / 100, gated)
    result.newest = [_with_command(one, program, request.cwd) for one in worse]
    rows_of_newest = [own[-1] for own in every if own[-1]["run_id"] in newest]
    if absent := [n for n in gated if all(row.get(n) is None for row in rows_of_newest)]:
        cause = f"--metric names {' and '.join(absent)}, which the newest run didn't measure."
        return BenchError("metric-not-measured", cause, "Measure it, or leave it out.")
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


def _newest(runs: Sequence[Result]) -> set[str]:
    """The newest run, with the other jobs of its workflow run or else its other shards."""
    last = runs[-1]
    if workflow := _workflow_run(last):
        return {run.run_id for run in runs if _workflow_run(run) == workflow}
    shards = {(run.runner_label, run.shard): run.run_id for run in runs if run.shard}
    return set(shards.values()) if last.shard else {last.run_id}


def _workflow_run(run: Result) -> object:
    recorded = run.provenance.get("ci")
    return recorded.get("GITHUB_RUN_ID") if isinstance(recorded, dict) else None


def _program(run: Result) -> list[str]:
    """How these users ask for a session."""
    is_nox = (run.command or "").startswith("nox -s")
    return ["nox", "-s", "bisect", "--"] if is_nox else ["benchtasks", "bisect"]


def _with_command(found: shifts.Found, program: list[str], cwd: str) -> Shift:
    """The shift, with the command that searches its commits if they are known."""
    before, after = found.before, found.after

    def differs(column: str) -> bool:
        return bool(before.get(column) and after.get(column) and before[column] != after[column])

    model, words = str(after.get("model_path") or after["model_name"]), []
    if differs("source_commit"):
        column, words = "source_commit", ["--source", _near(str(after["source"]), cwd)]
    elif differs("model_sha256") or differs("data_sha256"):
        column = "model_commit" if differs("model_commit") else "repo_commit"
    else:
        return found.shift
    if not differs(column):
        return found.shift
    if model.startswith(IN_GIT) and not words:
        model = f"{IN_GIT}HEAD:{model.split(':', 2)[-1]}"
    words += ["--good", str(before[column]), "--bad", str(after[column])]
    words += [] if found.shift.metric == "latency" else ["--metric", found.shift.metric]
    command = shlex.join([*program, _near(model, cwd), *words, *_options(after)])
    return replace(found.shift, command=command)


def _options(row: rows.Row) -> Iterator[str]:
    """The words that ask for a row's case again, but for its model and its runner's source."""
    yield from ("--device", str(row["device_id"]), "--runtime", str(row["runtime"]))
    for key, text in series.settings(row).items():
        if key == "defines":
            yield from (f"-D{name}={value}" for name, value in row["param_defines"].items())
        elif key in ("input_files", "data_files"):
            flag = "--input" if key == "input_files" else "--data"
            yield from (word for path in text.split("; ") for word in (flag, path))
        elif key in CASE_KEYS and key not in {*_NOT_REPEATED, "runtime"}:
            yield from _words(key, row.get(f"param_{key}", text))


def _words(key: str, value: object) -> list[str]:
    option = OPTIONS[key]
    if not option.metavar:  # a switch
        return [option.flag] if value else []
    parts = value if option.many == "list" and isinstance(value, list) else [value]
    return [word for part in parts for word in (option.flag, naming.spell(part))]


def _near(path: str, cwd: str) -> str:
    """A path from the user's folder, if it lies in there."""
    return os.path.relpath(path, cwd) if Path(path).is_relative_to(cwd) else path
