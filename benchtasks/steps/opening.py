"""The start of a run: its folder, its result's provenance, and its plan."""

from __future__ import annotations

import fcntl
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
from benchtasks.request import arguments, plan, sites
from benchtasks.request.model import RUN_SETTINGS, Request
from benchtasks.results import journal, sinks
from benchtasks.results.model import Result
from benchtasks.steps.run import Run, promoted
from benchtasks.steps.tasks import Speaker

EVENTS = "events.jsonl"
_OURS = (journal.RESULT, journal.JOURNAL, EVENTS, "cases")
_CI_VARIABLES = ("GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_SHA", "GITHUB_REF", "RUNNER_NAME")


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def claim_folder(request: Request, run_id: str, stack: ExitStack) -> Path:
    """The run's folder, its own until `stack` closes. An earlier run in it is moved aside."""
    folder = Path(request.output or Path(request.cwd, "bench-results", run_id))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        cause = f"Can't make the run's folder {folder} ({error.strerror})."
        raise BenchError("bad-output", cause, "Name another with --output.") from None
    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        cause = f"Another run is writing to {folder}."
        raise BenchError("output-in-use", cause, "Wait, or name another with --output.") from None
    earlier = [folder / name for name in _OURS if (folder / name).exists()]
    if not request.resumed and any(path.is_file() for path in earlier):
        (aside := folder / "earlier" / f"before-{run_id}").mkdir(parents=True)
        for path in earlier:
            path.rename(aside / path.name)
    return folder


def open_run(
    request: Request, steps: Sequence[str], program: str, run_id: str, log: Log, stack: ExitStack
) -> Run:
    """`program` is how the user started it, up to the arguments."""
    files = _files(request, steps)
    if not request.models and not _builds_only(steps):
        raise BenchError("no-model", "No model was given.", f"Name one: {program} model.pte")
    for sink in request.sinks:
        sinks.check(sinks.Sink(*sink))
    folder = claim_folder(request, run_id, stack)
    log.open(folder / EVENTS)
    result = request.resumed or _result(request, steps, program, run_id)
    result.error = result.finished = None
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
    if error := promoted(request.notices, request):
        raise error
    run.warn_all(request.notices)
    if run.files:
        return
    if not request.models:
        run.plan = plan.prebuild(request, speaker)
        return
    comparing, builds_only = "compare" in run.steps, _builds_only(run.steps)
    run.plan = plan.resolve(
        request, result.run_id, speaker, comparing=comparing, builds_only=builds_only
    )
    if request.resumed:
        _take_over(run)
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


def _result(request: Request, steps: Sequence[str], program: str, run_id: str) -> Result:
    words = [arguments.redacted(word) for word in request.arguments]
    seed = int.from_bytes(os.urandom(4)) if request.seed is None else request.seed
    repeat = arguments.without(words, "--output")
    if "compare" in steps and request.seed is None:
        repeat += ["--seed", str(seed)]
    settings = {key: getattr(request, key) for key in RUN_SETTINGS}
    system = os.uname()
    profiled_too = steps[-2:] == ["bench", "etdump-inspect"] and "etdump-inspect" not in program
    return Result(
        run_id=run_id,
        tags=request.tags,
        name=request.name,
        label=request.label,
        description=request.description,
        session="compare" if "compare" in steps else steps[-1 - profiled_too],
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


def _take_over(run: Run) -> None:
    """Go on from a resumed run's cases: the finished stay as they are, the rest start again."""
    stored = {case.id: case for case in run.result.cases}
    planned = {item.result.id for item in run.plan.items}
    if any(case.device.kind and case.id not in planned for case in stored.values()):
        raise BenchError(
            "cannot-resume",
            "The run's command no longer gives the cases it began with.",
            "Undo the change to its experiment file or model folders, or start a new run.",
        )
    partner = {item: other for pair in run.plan.comparisons for item, other in (pair, pair[::-1])}
    traced = {item.result.id for item in run.plan.items if not item.error and item.traced}
    finished = {
        key
        for key, case in stored.items()
        if case.status == "ok" and (case.profile or key not in traced)
    }
    for item in run.plan.items:
        if not (earlier := stored.get(item.result.id)):
            continue
        if earlier.id in finished and partner.get(item, item).result.id in finished:
            item.result = earlier
            continue
        item.result.processes, item.result.discarded = earlier.processes, earlier.discarded
        item.result.warnings = earlier.warnings
        item.result.model.sha256, item.result.runner = earlier.model.sha256, earlier.runner
        item.result.files = earlier.files
    run.result.cases = [item.result for item in run.plan.items]
