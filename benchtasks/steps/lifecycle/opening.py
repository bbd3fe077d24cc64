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

import benchtasks
from benchtasks.build import git
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.request import arguments, compose, plan, sides, sites
from benchtasks.request.base import RUN_SETTINGS, Request
from benchtasks.results import journal
from benchtasks.results.model import Notice, Result
from benchtasks.steps.lifecycle import destinations, resuming
from benchtasks.steps.output.tasks import Speaker
from benchtasks.steps.run import Run, promoted
from benchtasks.urls import without_credentials

_CI_VARIABLES = ("GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_SHA", "GITHUB_REF", "RUNNER_NAME")


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def open_run(
    request: Request, selected: list[str], program: str, log: Log, stack: ExitStack
) -> Run:
    """`program` is how the user started it, up to the arguments."""
    steps = _steps(request, selected)
    files = _files(request, steps)
    if not request.models and not _builds_only(steps):
        raise BenchError("no-model", "No model was given.", f"Name one: {program} model.pte")
    if "compare" in steps and not files:
        sides.pair_up(request)  # raises now, before there is a folder
    folder = destinations.claim(request, log.run_id, compose.files_read(request), stack)
    log.open(folder / destinations.EVENTS)
    session = "compare" if "compare" in steps else selected[-1]
    result = request.resumed or _result(request, session, program, log.run_id)
    result.error = result.finished = None
    result.warnings = [notice for notice in result.warnings if notice.code != "inconclusive"]
    run = Run(request, steps, result, folder, log)
    run.files = files
    stack.callback(lambda: run.plan.disconnect())
    log.logger.info("run.started", command=result.command, folder=str(folder))
    if not request.resumed:
        # In a large checkout this takes longer than all of a warm run's own work.
        run.describing = threading.Thread(
            target=lambda: result.provenance.update(git=git.describe(request.cwd))
        )
        run.describing.start()
    return run


def make_plan(run: Run) -> None:
    request, result, speaker = run.request, run.result, Speaker(run.log)
    notices = [*request.notices, *_unused(run)]
    if error := promoted(notices, request):
        raise error
    run.warn_all(notices)
    if run.files:
        return
    if not request.models:
        run.plan = plan.prebuild(request, speaker)
        return
    comparing, builds_only = "compare" in run.steps, _builds_only(run.steps)
    run.plan = plan.resolve(
        request, result.run_id, speaker, comparing=comparing, builds_only=builds_only
    )
    result.shard_of = run.plan.shard_of
    if request.resumed:
        resuming.take_over(run)
    else:
        result.cases = [item.result for item in run.plan.items]
        result.request["found"] = found = sites.found_by_wildcard(run.plan.sites)
        if found and not request.devices and not builds_only:
            result.command = f"{result.command} {shlex.join(['--device', found[0]])}"
    run.recorder.save()

    # One line for each cause, however many cases share it.
    causes: dict[tuple[str, str], list[plan.Item]] = {}
    for item in run.pending():
        if item.error:
            causes.setdefault((item.error.code, item.error.message), []).append(item)
    for items in causes.values():
        name = str(items[0]) + f" and {len(items) - 1} more" * (len(items) > 1)
        assert items[0].error
        run.fail(run.step.task(name, case=items[0].result.id), items, items[0].error)


def _steps(request: Request, selected: list[str]) -> list[str]:
    """The selected steps, and the profile's, which Nox wouldn't reach."""
    if request.replayed and request.replayed.comparing:  # it stays a comparison
        selected = ["compare" if step == "bench" else step for step in selected]
    if {"bench", "compare"} <= set(selected):
        hint = "Run one at a time; compare takes --etdump too."
        raise BenchError("sessions-clash", "bench and compare can't share a run.", hint)
    if "bench" in selected and "fail_on_regression" in request.typed and request.fail_on_regression:
        cause = "bench gives no verdict, so --fail-on-regression would never fail."
        raise BenchError("options-clash", cause, "Use the compare session.")
    traced = any(each.get("etdump") for each in compose.all_settings(request))
    return selected + ["etdump-inspect"] * (traced and selected[-1] in ("bench", "compare"))


def _unused(run: Run) -> list[Notice]:
    """Typed options, and an experiment's gate, that belong to the other measuring session."""
    others = {"bench": ("pairs", "threshold", "seed"), "compare": ("repeats",)}
    gated = "bench" in run.steps and run.request.wants_comparison and run.request.fail_on_regression
    idle = Notice("option-unused", "fail_on_regression has no effect on bench; use compare.")
    return [
        Notice("option-unused", f"--{key} has no effect on {step}.")
        for step in run.steps
        for key in others.get(step, ())
        if key in run.request.typed
    ] + [idle] * gated


def _builds_only(steps: Sequence[str]) -> bool:
    return set(steps) <= {"configure", "build-runner"}


def _files(request: Request, steps: Sequence[str]) -> list[str]:
    """The paths, if dumps or stored runs were given in place of models."""
    paths = [model.path for model in request.models]
    dumps = [path for path in paths if path.lower().endswith(".etdump")]
    runs = [p for p in paths if p.lower().endswith(".json") or Path(p, journal.RESULT).is_file()]
    if dumps and (dumps != paths or steps[-1] != "etdump-inspect"):
        cause = f"{os.path.basename(dumps[0])} is a profile, not a model."
        raise BenchError("not-a-model", cause, "Give it to etdump-inspect, without models.")
    if runs and (runs != paths or len(runs) != 2 or "compare" not in steps):
        cause = f"{runs[0]} is not a model; it looks like a stored run."
        raise BenchError("not-a-model", cause, "Give two runs to compare, or any to report.")
    return dumps or runs


def _result(request: Request, session: str, program: str, run_id: str) -> Result:
    words = [without_credentials(word) for word in request.arguments]
    seed = int.from_bytes(os.urandom(4)) if request.seed is None else request.seed
    repeat = arguments.without(words, "--output")
    if session == "compare" and request.seed is None:
        repeat += ["--seed", str(seed)]
    settings = {key: getattr(request, key) for key in RUN_SETTINGS}
    system = os.uname()
    return Result(
        run_id=run_id,
        tags=request.tags,
        name=request.name,
        label=request.label,
        description=request.description,
        session=session,
        started=now(),
        command=f"{program} {shlex.join(repeat)}".strip(),
        request={"arguments": words, "cwd": request.cwd, "seed": seed, "settings": settings},
        runner_label=request.runner_label,
        shard=request.shard,
        provenance={
            "host": socket.gethostname(),
            "platform": f"{system.sysname} {system.release} {system.machine}",
            "versions": {"benchtasks": benchtasks.__version__, "python": sys.version.split()[0]},
            "git": None,
            "ci": {name: os.environ[name] for name in _CI_VARIABLES if name in os.environ} or None,
        },
    )
