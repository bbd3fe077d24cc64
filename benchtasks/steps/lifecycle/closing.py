"""The end of a run, however it ends: its result, sinks and summary."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from benchtasks import atomic, units
from benchtasks.compat import scripts
from benchtasks.errors import BenchError, explain
from benchtasks.request.base import Request
from benchtasks.results import sinks, summary
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result
from benchtasks.steps import tasks
from benchtasks.steps.lifecycle import resuming
from benchtasks.steps.run import Run
from benchtasks.steps.table import include

Writer = Callable[[], list[Path] | None]  # returns the files that are worth mentioning


def close(run: Run, program: str, finished: bool = True) -> tuple[bool, list[BenchError]]:
    """Write and show the result. Returns whether all went well, and what failed to be written.

    Without `finished`, the steps were cut short.
    """
    if not run.has_begun:
        return False, []
    result, measuring = run.result, any(step.gives_numbers for step in run.steps)
    if run.describing:
        run.describing.join()
    result.finished = units.now()

    writers: list[Writer] = [run.recorder.save]
    if measuring:
        writers += [*sink_writers(run.request, result), *_exporters(run)]
    written, errors = each_of(writers)
    errors += [explain(error) for error in [run.log.write_error] if error]

    if run.engine.tidy_up(run.purpose):  # only now, as it may have to wait for a device
        errors += each_of([run.recorder.save])[1]

    failed = bool(result.error or any(case.status == "failed" for case in run.result.cases))
    if run.files and include(run.steps, "compare"):  # a stored run's other cases aren't this one's
        failed = bool(result.error or any(comparison.error for comparison in result.comparisons))
    if measuring or failed or result.warnings:
        nothing = failed and not any(case.status == "ok" for case in result.cases)
        run.log.show(summary.render(result, run.folder), failure=nothing)
    run.log.show(_footer(run, program, measuring, written))
    if measuring or failed:
        run.log.result(result, run.folder)
    for error in errors:
        tasks.report(error, run.log)
    succeeded = finished and not failed and not errors
    run.log.logger.info(
        "run.finished", status="ok" if succeeded else "failed", folder=str(run.folder)
    )
    return succeeded, errors


def sink_writers(request: Request, result: Result) -> list[Writer]:
    return [
        partial(sinks.write, sinks.Sink(*sink), result, request.aggregate, request.include_raw)
        for sink in request.sinks
    ]


def each_of(writers: Iterable[Writer]) -> tuple[list[Path], list[BenchError]]:
    """One that fails doesn't keep the others from writing."""
    written, errors = [], []
    for write in writers:
        try:
            written += write() or []
        except (BenchError, OSError) as error:
            errors.append(explain(error))
    return written, errors


def _exporters(run: Run) -> Iterator[Writer]:
    """Leave in the user's folder what the replaced script left there."""
    sources: dict[Path, dict[str, Path]] = {}
    for case, variant in run.variants.items():
        if (result := run.results[case]).status == "ok":
            wanted = scripts.exports(result.runtime or "", variant.settings, variant.model)
            for target, name in wanted.items():
                log = run.folder / (result.processes[-1].log or "")
                source = log if name == "log" else run.engine.folders.of(case) / name
                sources.setdefault(Path(run.request.cwd, target), {})[result.id] = source
    for path, by_case in sources.items():
        for case_id, source in by_case.items():  # the scripts never had several cases for one name
            own = path.with_stem(f"{path.stem}-{case_id}") if len(by_case) > 1 else path
            yield partial(_copy, source, own)


def _copy(source: Path, target: Path) -> list[Path]:
    atomic.write(atomic.through_link(target), source.read_bytes())
    return [target]


def _footer(run: Run, program: str, measuring: bool, written: list[Path]) -> str:
    folder = os.path.relpath(run.folder, run.request.cwd)
    folder = str(run.folder) if folder.startswith("..") else folder
    lines = [("Results:", folder), *(("Written:", str(path)) for path in written)]
    for device, store in run.engine.stores_in_use().items():
        if device != "local":
            lines.append(("Kept:", f"{store} on {device} (--cleanup removes models)"))
    if run.result.command:
        lines.append(("Repeat:", run.result.command))
    errors = [run.result.error, *(case.error for case in run.result.cases)]
    mishap = any(error and error.code in resuming.MISHAPS for error in errors)
    if measuring and run.results and (mishap or not all(map(run.is_abandoned, run.pending()))):
        lines.append(("Finish:", f"{program} {shlex.join(['--resume', folder])}"))
    return "\n".join(f"{label:<11} {printable(text)}" for label, text in lines)
