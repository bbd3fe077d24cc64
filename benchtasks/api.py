"""The Python API. It prints nothing unless asked, and installs no signal handler."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, astuple, replace

from benchtasks.cache import eviction
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.request import cases, keywords
from benchtasks.request.base import Request
from benchtasks.results import gathering, history, journal, limits, merge, model, rows, summary
from benchtasks.steps import table
from benchtasks.steps.lifecycle import closing, opening, requesting, walking
from benchtasks.steps.run import Run
from benchtasks.terminal import views
from benchtasks.units import plural

__all__ = ["BenchError", "Result", "bench", "compare", "load", "tune"]

StrPath = str | os.PathLike[str]
_PROJECT = {"name": "name", "run_id": "label", "description": "description"}  # as Request has them


class Result(model.Result, kw_only=True):
    """What `result.json` holds, as attributes: `cases`, `comparisons`, `warnings` and the rest.

    Printing it gives the summary that the command shows.
    """

    folder: Path | None = None  # of the run, if it is one run
    history: list[rows.Row] = []  # the rows of the SQLite files that were loaded

    def rows(self, aggregate: bool = True, include_raw: bool = False) -> list[dict[str, Any]]:
        """Return a flat row for each case, with the CSV's columns and one for each metric.

        Without `aggregate` there is a row for each process, and `include_raw` adds the samples.
        A history's rows come as they were stored.
        """
        whole = {(case.run_id, case.id) for case in self.cases}
        found = [row for row in self.history if (row["run_id"], row["case_id"]) not in whole]
        found += rows.of(self, aggregate, include_raw)
        columns = dict.fromkeys(column for row in found for column in row)
        return [columns | row for row in found]

    def __str__(self) -> str:
        if self.history and not self.cases:
            return f"A history of {len(self.history):,} rows"
        return summary.render(self, self.folder)

    def __repr__(self) -> str:
        return f"<Result {self.run_id}, with {plural(len(self.cases) + len(self.history), 'case')}>"


def bench(*models: StrPath, verbose: bool = False, **options: Any) -> Result:
    """Measure models, as the `bench` session does.

    `options` are an experiment file's keys, such as `device="local"` or `repeats=5`. A list makes
    a case for each value: `threads=[1, 2]`. With `verbose`, it prints what the command prints.

    Raises BenchError for a bad request, if no case gave a number, or if the run as a whole failed.
    Unlike the command, it never takes this machine for want of a phone: pass `device="local"`.
    Where only some cases fail, those have the `status` "failed" and an `error`.
    """
    return _run("bench", models, options, verbose)


def compare(*models: StrPath, verbose: bool = False, **options: Any) -> Result:
    """Set candidates against a baseline, as the `compare` session does.

    The sides are models, two stored runs, or an option with several values, such as
    `ref=["main", "WORKTREE"]`. See the result's `comparisons` and `rankings`. It takes and
    raises what `bench` does; it also raises if any side failed, and with
    `fail_on_regression=True` on the verdict "slower".
    """
    return _run("compare", models, options, verbose)


def tune(*models: StrPath, verbose: bool = False, **options: Any) -> Result:
    """Find each model's best settings, as the `tune` session does.

    It races thread counts and cores that suit the device, with each option that is given as a
    list. The result's `tuned` has the options to use. It takes and raises what `bench` does.
    """
    return _run("tune", models, options, verbose)


def load(*paths: StrPath) -> Result:
    """Read run folders, folders of runs, result files and SQLite histories as one result.

    A history holds rows, not whole cases, so it shows in `rows()` alone. What is left out, such as
    an earlier report that lies among the runs, is named in `warnings`.
    """
    if not paths:
        raise BenchError("no-runs", "No run was given.", "Name run folders, or a SQLite history.")
    try:
        given = [Path(keywords.path(path)).expanduser().absolute() for path in paths]
        databases = [path for path in given if history.is_database(path)]
        found = gathering.gather(path for path in given if path not in databases)
        stored = (row for path in databases for row in history.read(path))
        past = list(
            {(row["run_id"], row["case_id"], row["repeat"]): row for row in stored}.values()
        )
        if len(found.results) == 1 and not found.comparisons:
            [(path, whole)] = found.results.items()
            folder = path if path.is_dir() else path.parent
        else:
            whole, folder = merge.of(found, opening.new_run_id()), None
    except OSError as error:
        raise explain(error) from error
    except MemoryError:
        raise limits.out_of_memory() from None
    whole.warnings += [model.Notice(code="left-out", message=note) for note in found.notes()]
    return Result(**asdict(whole), folder=folder, history=past)


def _run(
    session: str, models: tuple[StrPath, ...], options: dict[str, Any], verbose: bool
) -> Result:
    try:
        request, steps = _request(session, models, options)
        run_id = request.resumed.run_id if request.resumed else opening.new_run_id()
        log = Log(run_id, [views.printing(request.log_format == "json")] if verbose else [])
        with eviction.pinning(), ExitStack() as stack:
            stack.callback(log.close)
            run = opening.open_run(request, steps, f"benchtasks {session}", log, stack)
            unwritten = _take_steps(run, f"benchtasks {session}")
    except OSError as error:
        raise explain(error) from error
    # Read back, it is just what `load` gives. One that is too large for that is still at hand.
    readable = all(notice.code != "result-unreadable" for notice in run.result.warnings)
    stored = journal.load(run.folder) if readable else run.result
    result = Result(**asdict(stored), folder=run.folder.absolute())
    if failure := _failure(result):
        unwritten.insert(0, BenchError(*astuple(failure)))
    if unwritten:
        unwritten[0].folder = run.folder
        raise unwritten[0]
    return result


def _request(
    session: str, models: tuple[StrPath, ...], options: dict[str, Any]
) -> tuple[Request, list[table.Step]]:
    project: dict[str, Any] = {
        field: str(text) for key, field in _PROJECT.items() if (text := options.pop(key, None))
    }
    texts = keywords.texts(models, options, cwd := Path.cwd())
    sessions = table.with_requirements(session)
    request, steps = requesting.request_for(sessions, texts, keywords.words(texts), cwd, {})
    swept = [
        k for k, v in cases.axes(request.settings).items() if k in request.given_axes and v[1:]
    ]
    if table.include(steps, "compare") and not request.searching and len(models) == 2 and swept:
        raise BenchError(
            "nothing-to-compare",
            f"Both the models and {swept[0]} vary, so it isn't clear what to compare.",
            "Call compare once for each value, or put the values in an experiment's matrix.",
        )
    # Nobody would see the note that this machine stood in for a missing phone.
    return replace(request, may_be_host=False, **project), steps


def _take_steps(run: Run, program: str) -> list[BenchError]:
    """Walk the run, and close it however that ends. Returns what couldn't be written."""
    try:
        for step in run.steps:
            if not walking.take(run, step):
                break
    except BaseException as raised:
        walking.stop(run, walking.explained(raised))
        raise
    finally:
        _, unwritten = closing.close(run, program)
    return unwritten


def _failure(result: Result) -> model.Failure | None:
    """What ended the run, or why it lacks a verdict, or why it gave no number at all."""
    failed = [case.error for case in result.cases if case.error]
    undecided = [one.error for one in result.comparisons if one.error]
    if undecided or (not result.comparisons and len(failed) == len(result.cases)):
        return result.error or next(iter(failed or undecided), None)
    return result.error
