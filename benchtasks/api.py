"""The Python API. It prints nothing unless asked, and installs no signal handler."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.request import keywords
from benchtasks.results import gathering, history, journal, limits, merge, model, rows, summary
from benchtasks.steps import table
from benchtasks.steps.lifecycle import closing, opening, requesting, walking
from benchtasks.terminal import views

__all__ = ["BenchError", "Result", "bench", "compare", "load"]

StrPath = str | os.PathLike[str]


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
        found = [*self.history, *rows.of(self, aggregate, include_raw)]
        columns = dict.fromkeys(column for row in found for column in row)
        return [columns | row for row in found]

    def __str__(self) -> str:
        if self.history and not self.cases:
            return f"A history of {len(self.history):,} rows"
        return summary.render(self, self.folder)

    def __repr__(self) -> str:
        return f"<Result {self.run_id}, with {len(self.cases) + len(self.history):,} cases>"


def bench(*models: StrPath, verbose: bool = False, **options: Any) -> Result:
    """Measure models, as the `bench` session does.

    `options` are an experiment file's keys, such as `device="local"` or `repeats=5`. A list makes
    a case for each value: `threads=[1, 2]`. With `verbose`, it prints what the command prints.

    Raises BenchError for a bad request, if no case gave a number, or if the run as a whole failed.
    Where only some cases fail, those have the `status` "failed" and an `error`.
    """
    return _run("bench", models, options, verbose)


def compare(*models: StrPath, verbose: bool = False, **options: Any) -> Result:
    """Set a candidate against a baseline, as the `compare` session does.

    The two sides are two models, two stored runs, or an option with two values, such as
    `ref=["main", "WORKTREE"]`. The verdicts are in the result's `comparisons`. It takes and
    raises what `bench` does; `fail_on_regression=True` makes "slower" raise too.
    """
    return _run("compare", models, options, verbose)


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
        past = [row for path in databases for row in history.read(path)]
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
        cwd, program = Path.cwd(), f"benchtasks {session}"
        texts = keywords.texts(models, options, cwd)
        sessions = table.with_requirements(session)
        request, steps = requesting.request_for(sessions, texts, keywords.words(texts), cwd, {})
        run_id = request.resumed.run_id if request.resumed else opening.new_run_id()
        printing = [views.printing(request.log_format == "json")] if verbose else []
        log = Log(run_id, printing)
        with ExitStack() as stack:
            stack.callback(log.close)
            run = opening.open_run(request, steps, program, log, stack)
            try:
                all(walking.take(run, step) for step in steps)
            except (KeyboardInterrupt, BenchError, OSError) as raised:
                walking.stop(run, walking.explained(raised))
                raise
            finally:
                unwritten = closing.close(run, program)[1]
    except OSError as error:
        raise explain(error) from error
    # Read back, it is just what `load` gives. One that is too large for that is still at hand.
    readable = all(notice.code != "result-unreadable" for notice in run.result.warnings)
    stored = journal.load(run.folder) if readable else run.result
    result = Result(**asdict(stored), folder=run.folder.absolute())
    if failure := _failure(result):
        hint = f"{failure.hint} The run is in {run.folder}."
        raise BenchError(failure.code, failure.message, hint, failure.detail)
    if unwritten:
        raise unwritten[0]
    return result


def _failure(result: Result) -> model.Failure | None:
    """What ended the run, or else why it gave no number or no verdict."""
    failed = [case.error for case in result.cases if case.error]
    outcomes = result.comparisons or result.cases
    if result.error or not all(one.error for one in outcomes):
        return result.error
    return next(iter(failed or [one.error for one in outcomes if one.error]), None)
