"""report: merge any number of run folders into any sink, without a device."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from benchtasks import units
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.private import public
from benchtasks.request.base import Request
from benchtasks.results import journal, merge, summary
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result
from benchtasks.steps.ci import matrix
from benchtasks.steps.lifecycle import closing, destinations
from benchtasks.steps.run import promoted


def perform(request: Request, log: Log) -> None:
    if not request.models:
        raise BenchError("no-runs", "No run was given.", "Name run folders, or folders of them.")
    run_id = log.run_id
    paths = [path for given in request.models for path in merge.find_runs(Path(given.path))]
    if request.labels:  # a job that left nothing is reported as missing
        paths = [path for path in paths if path.is_file() or (path / journal.RESULT).is_file()]
    result = merge.load(paths, run_id)
    result.session = request.session
    result.tags |= public(request.tags)
    if request.labels:
        result.warnings += matrix.missing(request, result)

    with ExitStack() as stack:
        folder = destinations.claim(request, run_id, paths, stack)
        journal.Recorder(folder, result)
    if not request.sinks:
        request = replace(request, sinks=(("html", str(folder / "report.html")),))
    written, errors = closing.each_of(closing.sink_writers(request, result))
    log.show(summary.render(result, None))
    for path in (folder / journal.RESULT, *written):
        log.show(f"{'Written:':<11} {printable(str(path))}")
    log.result(result, folder)
    log.logger.info("report.finished", folder=str(folder), runs=len(result.runs))
    if error := next(iter(errors), None) or promoted(result.warnings, request):
        raise error
    if request.labels:
        _require_success(result)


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
