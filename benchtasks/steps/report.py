"""report: merge any number of run folders into any sink, without a device."""

from __future__ import annotations

import os
import zlib
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.private import public
from benchtasks.request.base import Request
from benchtasks.results import gathering, history, journal, limits, merge, restoring, summary
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result
from benchtasks.steps.ci import matrix
from benchtasks.steps.lifecycle import closing, destinations
from benchtasks.steps.run import promoted

_PAGE = "report.html"


def perform(request: Request, log: Log) -> None:
    if not request.models:
        raise BenchError(
            "no-runs",
            "No run was given.",
            "Name run folders, folders of them, or a SQLite history.",
        )
    try:
        _report(request, log)
    except MemoryError:
        raise limits.out_of_memory() from None


def _report(request: Request, log: Log) -> None:
    # With labels, a job that left nothing is reported as missing.
    paths = [Path(one.path) for one in request.models]
    histories = [path for path in paths if history.is_database(path)]
    databases = [path for path in gathering.on_purpose(paths) if path in histories]
    others = (path for path in paths if path not in histories)
    found = gathering.gather(others, bool(request.labels), request.output)
    found.skipped += [
        f"Left out the history {path}, as it lies among the runs. To include it, name it twice."
        for path in histories
        if path not in databases
    ]
    restored = [result for path in databases for result in restoring.results(path)]
    sources = [*found.results.values(), *restored]
    result = merge.merge(sources, log.run_id, found.comparisons, found.shifts)
    result.session = request.session
    result.tags |= public(request.tags)
    if request.labels:
        result.warnings += matrix.missing(request, result)

    with ExitStack() as stack:
        folder = _claim(request, found, result, stack, databases)
        for note in found.notes(replaced=folder):
            log.logger.info("note", message=note)
        journal.Recorder(folder, result, sync=True)
        if not request.sinks:
            request = replace(request, sinks=(("html", str(folder / _PAGE)),))
        written, errors = closing.each_of(closing.sink_writers(request, result))
        if not request.output and (folder / _PAGE).resolve() not in map(Path.resolve, written):
            (folder / _PAGE).unlink(missing_ok=True)  # it would show the last report's runs
    log.show(summary.render(result, None))
    for path in (folder / journal.RESULT, *written):
        log.show(f"{'Written:':<11} {printable(str(path))}")
    log.result(result, folder)
    log.logger.info("report.finished", folder=str(folder), runs=len(result.runs))
    if error := next(iter(errors), None) or promoted(result.warnings, request):
        raise error
    if request.labels:
        _require_success(result)


def _claim(
    request: Request,
    found: gathering.Gathered,
    result: Result,
    stack: ExitStack,
    databases: list[Path],
) -> Path:
    """The report's folder. That of whole folders of runs is the same each time, by default."""
    home, standing = Path(request.cwd, gathering.RESULTS), None
    sources = sorted({os.path.realpath(folder) for folder in found.folders})
    if sources == [os.path.realpath(home)] and not request.output:
        standing = home / "report"
    elif sources and not request.output:
        standing = home / f"report-{zlib.crc32(ascii(sources).encode()):08x}"
    target = os.path.realpath(request.output or standing or home / result.run_id)
    replaceable = [
        *found.left_out,
        *(p for p, one in found.results.items() if standing and one.runs),
    ]
    reads = databases + [
        path
        for path in (*found.results, *found.left_out)
        if path not in replaceable or not Path(os.path.realpath(path)).is_relative_to(target)
    ]
    supersedes = partial(_supersedes, result, bool(sources), standing == home / "report")
    return destinations.claim(request, result.run_id, reads, stack, standing, supersedes)


def _supersedes(result: Result, of_folders: bool, of_home: bool, folder: Path) -> bool:
    """Whether the folder holds only an earlier state of this report, which needn't be kept."""
    try:
        old = journal.load(folder)
    except BenchError:
        return gathering.is_standing_report(folder)
    present = {run.run_id for run in result.runs}
    kept = [run.run_id in present for run in old.runs]
    return old.session == "report" and (of_home or all(kept) or (of_folders and any(kept)))


def _require_success(result: Result) -> None:
    """Fail unless every job succeeded: a workflow's last job stands for all the others."""
    cases = sum(case.status != "ok" for case in result.cases)
    runs = sum(bool(run.error or not run.finished) for run in result.runs)
    causes = [f"{units.plural(cases, 'case')} gave no number"] if cases else []
    if runs:
        causes.append(f"{units.plural(runs, 'job')} ended in an error or never ended")
    if causes:
        hint = "See the failures in the summary; the merged result has been written."
        raise BenchError("jobs-failed", f"{', and '.join(causes)}.", hint)
