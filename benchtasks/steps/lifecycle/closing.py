"""The end of a run, however it ends: its result, sinks and summary."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from benchtasks import atomic
from benchtasks.compat import scripts
from benchtasks.errors import BenchError, explain
from benchtasks.request.base import Request
from benchtasks.results import sinks, summary
from benchtasks.results.model import Notice, Result
from benchtasks.steps.lifecycle import opening, resuming
from benchtasks.steps.on_device import leasing
from benchtasks.steps.output.views import printable
from benchtasks.steps.run import Run, as_failure, promoted

Writer = Callable[[], list[Path] | None]  # returns the files that are worth mentioning

_MEASURING = {"bench", "compare", "etdump-inspect"}


def close(run: Run, program: str) -> tuple[bool, list[BenchError]]:
    """Whether all went well, and what went wrong that the summary doesn't tell."""
    result, measuring = run.result, bool(_MEASURING.intersection(run.steps))
    if run.plan.comparisons:
        from benchtasks.steps import compare

        compare.judge(run)
    if run.request.replayed and measuring:
        from benchtasks.steps.lifecycle import replayed

        replayed.conclude(run, run.request.replayed)
    if run.request.fail_on_regression:
        _gate(run)
    notices = result.warnings + [
        n for comparison in result.comparisons for n in comparison.warnings
    ]
    if not result.error and (error := promoted(notices, run.request)):
        result.error = as_failure(error)
    if run.describing:
        run.describing.join()
    result.finished = opening.now()

    writers: list[Writer] = [run.recorder.save]
    if measuring:
        writers += [*sink_writers(run.request, result), *_exporters(run)]
    written, errors = each_of(writers)
    errors += [explain(error) for error in [run.log.write_error] if error]

    if leasing.tidy_up(run):  # only now, as it may have to wait for a device
        errors += each_of([run.recorder.save])[1]

    failed = bool(result.error or any(case.status == "failed" for case in run.result.cases))
    if run.files and "compare" in run.steps:  # a stored run's other cases aren't this one's
        failed = bool(result.error or any(comparison.error for comparison in result.comparisons))
    if measuring or failed or result.warnings:
        nothing = failed and not any(case.status == "ok" for case in result.cases)
        run.log.show(summary.render(result, run.folder), failure=nothing)
    run.log.show(_footer(run, program, measuring, written))
    if measuring or failed:
        run.log.result(result, run.folder)
    return not failed and not errors, errors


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


def _gate(run: Run) -> None:
    judged = [comparison for comparison in run.result.comparisons if not comparison.error]
    verdicts = [comparison.verdict for comparison in judged]
    if count := verdicts.count("inconclusive"):
        message = (
            f"{count} of {len(verdicts)} comparisons passed without a verdict, so a regression "
            f"may have gone unseen. Raise {'--repeats' if run.files else '--pairs'}."
        )
        run.warn_all([Notice("inconclusive", message)])
    if (count := verdicts.count("slower")) and not run.result.error:
        message = f"The candidate is slower in {count} of {len(verdicts)} comparisons."
        profiled = any(comparison.operators for comparison in judged)
        look = "See the operators that changed" if profiled else "Add --etdump to see what changed"
        hint = f"{look}, or raise --threshold to accept it."
        run.result.error = as_failure(BenchError("regression", message, hint))


def _exporters(run: Run) -> Iterator[Writer]:
    """Leave in the user's folder what the replaced script left there."""
    sources: dict[Path, dict[str, Path]] = {}
    for item in (item for item in run.plan.items if item.trees and item.result.status == "ok"):
        for target, name in scripts.exports(item.runtime.NAME, item.settings, item.model).items():
            log = run.folder / (item.result.processes[-1].log or "")
            source = log if name == "log" else run.case_folder(item) / name
            sources.setdefault(Path(run.request.cwd, target), {})[item.result.id] = source
    for path, by_case in sources.items():
        for case, source in by_case.items():  # the scripts never had several cases for one name
            own = path.with_stem(f"{path.stem}-{case}") if len(by_case) > 1 else path
            yield partial(_copy, source, own)


def _copy(source: Path, target: Path) -> list[Path]:
    atomic.write(target, source.read_bytes())
    return [target]


def _footer(run: Run, program: str, measuring: bool, written: list[Path]) -> str:
    folder = os.path.relpath(run.folder, run.request.cwd)
    folder = str(run.folder) if folder.startswith("..") else folder
    lines = [("Results:", folder), *(("Written:", str(path)) for path in written)]
    for site in run.plan.sites:
        if site.left and site.id != "local":
            lines.append(("Kept:", f"{site.store.root} on {site.id} (--cleanup removes models)"))
    lines.append(("Repeat:", run.result.command or ""))
    errors = [run.result.error, *(case.error for case in run.result.cases)]
    mishap = any(error and error.code in resuming.MISHAPS for error in errors)
    if measuring and run.plan.items and (mishap or run.pending()):
        lines.append(("Finish:", f"{program} {shlex.join(['--resume', folder])}"))
    return "\n".join(f"{label:<11} {printable(text)}" for label, text in lines)
