"""The start of a run: its folder, its result's provenance, and its plan."""

from __future__ import annotations

import os
import shlex
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from benchtasks import units
from benchtasks.build import git
from benchtasks.engine import records
from benchtasks.engine.planning import PlannedCase
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.private import public
from benchtasks.request import arguments, compose, own_runtimes, sides
from benchtasks.request.base import RUN_SETTINGS, Request
from benchtasks.results import journal
from benchtasks.results.model import Notice, Result
from benchtasks.steps.lifecycle import destinations, ownership, resuming
from benchtasks.steps.run import Run, promoted
from benchtasks.steps.table import Step, include
from benchtasks.steps.tasks import LoggedProgress
from benchtasks.version import __version__

_CI_VARIABLES = ("GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_SHA", "GITHUB_REF", "RUNNER_NAME")


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def open_run(request: Request, steps: list[Step], program: str, log: Log, stack: ExitStack) -> Run:
    """Claim a folder and begin a result. `program` is the command, up to its arguments."""
    files = given_files(request, steps)
    if not request.models and not _builds_only(steps):
        raise BenchError("no-model", "No model was given.", f"Name one: {program} model.pte")
    if include(steps, "compare") and not files and not (request.searching or steps[0].repeats):
        sides.pair_up(request)  # raises now, before there is a folder
    folder = destinations.claim(request, log.run_id, compose.files_read(request), stack)
    log.open(folder / destinations.EVENTS)
    result = request.resumed or _result(request, steps, program, log.run_id)
    run = Run(request, steps, files, result, folder, log)
    stack.enter_context(run.engine)
    log.logger.info("run.started", command=result.command, folder=str(folder))
    if not request.resumed:
        ownership.sign(result)
        run.begin()
        # In a large checkout this takes longer than all of a warm run's own work.
        run.describing = threading.Thread(
            target=lambda: result.provenance.update(git=git.describe(request.cwd))
        )
        run.describing.start()
    return run


def begin(run: Run) -> None:
    """Start a run that has no plan, or none yet."""
    _warn_or_fail(run, run.request.notices)
    run.begin()


def _warn_or_fail(run: Run, notices: Sequence[Notice]) -> None:
    if error := promoted(notices, run.request):
        raise error
    run.warn(None, notices)


def make_plan(run: Run) -> None:
    """Give the run its plan and its cases' results, and fail the cases that can't run."""
    request, result = run.request, run.result
    if run.files:
        begin(run)
        return
    _warn_or_fail(run, request.notices)
    comparing, builds_only = include(run.steps, "compare"), _builds_only(run.steps)
    progress, is_again = LoggedProgress(run.log), "found" in result.request
    for note in () if is_again else own_runtimes.notes(request):
        progress.note(note)
    run.plan = run.engine.plan(
        progress, comparing=comparing, builds_only=builds_only, cases_of=request
    )
    _warn_or_fail(run, run.plan.notices)
    schedule = records.schedule(request, comparing)
    run.results = {case: records.pending(case, result.run_id, schedule) for case in run.plan.cases}
    for case, own in run.results.items():
        own.group = run.plan.group_of[case][0].id if comparing else None
    if request.resumed:
        resuming.take_over(run)
    elif request.models:
        found = [one.id for one in run.plan.devices if one.by_wildcard]
        is_new, result.request["found"] = found != result.request.get("found"), found
        ownership.sign(result)
        if found and is_new and result.command and not request.devices and not builds_only:
            result.command = f"{result.command} {shlex.join(['--device', found[0]])}"
    result.cases, result.shard_of = list(run.results.values()), run.plan.shard_of
    run.begin()

    # One line for each cause, however many cases share it.
    causes: dict[tuple[str, str], tuple[BenchError, list[PlannedCase]]] = {}
    for case in run.pending():
        if error := case.error:
            causes.setdefault((error.code, error.message), (error, []))[1].append(case)
    for error, cases in causes.values():
        name = f"{cases[0]} and {len(cases) - 1} more" if len(cases) > 1 else str(cases[0])
        run.failed(run.task(name, case=cases[0].id), cases, error)


def _builds_only(steps: Sequence[Step]) -> bool:
    return all(step.work == "build" for step in steps)


def given_files(request: Request, steps: Sequence[Step]) -> list[str]:
    """The paths, if dumps or stored runs were given in place of models."""
    paths = [model.path for model in request.models]
    dumps = [path for path in paths if path.lower().endswith(".etdump")]
    runs = [p for p in paths if p.lower().endswith(".json") or Path(p, journal.RESULT).is_file()]
    takes_runs = include(steps, "compare") and not (request.searching or steps[0].repeats)
    if dumps and (dumps != paths or steps[-1].work != "profile"):
        cause = f"{os.path.basename(dumps[0])} is a profile, not a model."
        raise BenchError("not-a-model", cause, "Give it to etdump-inspect, without models.")
    if runs and (runs != paths or len(runs) != 2 or not takes_runs):
        cause = f"{runs[0]} is not a model; it looks like a stored run."
        raise BenchError("not-a-model", cause, "Give two runs to compare, or any to report.")
    return dumps or runs


def _result(request: Request, steps: list[Step], program: str, run_id: str) -> Result:
    words, options = public(request.arguments), public(request.options)
    seed = int.from_bytes(os.urandom(4)) if request.seed is None else request.seed
    repeat = arguments.without(words or (), "--output")
    if include(steps, "compare") and request.seed is None:
        repeat += ["--seed", str(seed)]
    settings = {key: getattr(request, key) for key in RUN_SETTINGS}
    system = os.uname()
    return Result(
        run_id=run_id,
        tags=public(request.tags),
        name=request.name,
        label=request.label,
        description=request.description,
        session=request.session,
        started=units.now(),
        command=f"{program} {shlex.join(repeat)}".strip() if words is not None else None,
        request={
            "arguments": words,
            "options": options,
            "withheld": [key for key in options if options[key] != request.options[key]],
            "cwd": request.cwd,
            "seed": seed,
            "settings": settings,
        },
        runner_label=request.runner_label,
        shard=request.shard,
        provenance={
            "host": socket.gethostname(),
            "platform": f"{system.sysname} {system.release} {system.machine}",
            "versions": {"benchtasks": __version__, "python": sys.version.split()[0]},
            "git": None,
            "ci": {name: os.environ[name] for name in _CI_VARIABLES if name in os.environ} or None,
        },
    )
