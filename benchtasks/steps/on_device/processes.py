"""Running one process of a case's runner on its device, whose lease is held."""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from benchtasks.devices import conditions, cpus, launch
from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.request.plan import Item, Runner
from benchtasks.results.model import Notice, Process
from benchtasks.runtimes.base import Job
from benchtasks.steps.on_device import content
from benchtasks.steps.run import Run

_TRIAL_SECONDS = 60.0


def job(
    item: Item, purpose: Literal["check", "measure", "profile"], warmup: int, iterations: int
) -> Job:
    folders, runner = item.site.folders, _runner(item, purpose)
    model_path = item.case.model.path.removeprefix(ON_DEVICE)
    for tree in item.trees["model"]:
        model_path = posixpath.normpath(f"{folders[tree.key]}/{item.model.entry}")

    def paths(role: str) -> tuple[str, ...]:
        return tuple(f"{folders[tree.key]}/{tree.files[0].name}" for tree in item.trees[role])

    return Job(
        purpose=purpose,
        settings=item.settings,
        model=item.model,
        target=item.site.facts.target,
        bundle_dir=_bundle_dir(item, runner),
        executable=_executable(item, runner),
        model_path=model_path,
        inputs=paths("inputs"),
        data=paths("data"),
        warmup=warmup,
        iterations=iterations,
    )


def execute(
    run: Run, item: Item, job: Job, log: Path, progress: Progress, doing: str
) -> tuple[Process, list[Notice]]:
    """Run the job and check its files. A measured process also gets the conditions after it."""
    runner = _runner(item, job.purpose)
    tool = content.tool(item, runner)
    reader, total = tool.reader(job), job.warmup + job.iterations
    shown = 0.0

    def on_line(stream: Stream, text: str) -> None:
        nonlocal shown
        done = reader.line(stream, text)
        # On `local`, drawing competes with what is measured.
        if done is not None and (now := time.monotonic()) - shown > 0.2:
            shown = now
            progress.update(f"{doing}, iteration", done, total)

    progress.update(doing)
    started = datetime.now(UTC).isoformat(timespec="milliseconds")
    ended = _launch(item, runner, tool.command(job), item.settings.timeout, log, on_line)
    site, measured = item.site, job.purpose == "measure"
    site.held.check()
    telemetry = conditions.script(site.facts) if measured else ""
    said = site.store.check(content.trees(item).values(), first=telemetry)
    try:
        process, notices = reader.finish(ended)
    except BenchError as error:
        if ended.signal and (symbols := content.bundle(runner).symbols) and Path(symbols).is_dir():
            error.hint += f" For ndk-stack or a debugger, its unstripped files are in {symbols}."
        raise
    process.after = conditions.interpret(site.device, site.facts, said) if measured else None
    process.started, process.wall_ms = started, round(ended.seconds * 1000, 3)
    if ended.cpuset:
        process.effective["cpuset"] = ended.cpuset
    if item.pinned:
        process.effective["cpus"] = None if ended.cpus is None else list(ended.cpus)
        if ended.cpus is not None and set(ended.cpus) != set(item.pinned):
            message = (
                f"Of the cores {cpus.spell(item.pinned)}, it got only {cpus.spell(ended.cpus)}."
            )
            notices = [*notices, Notice("cpus-restricted", message)]
    process.log = log.relative_to(run.folder).as_posix()
    return process, notices


def trial(run: Run, item: Item) -> None:
    tool = content.tool(item, item.runner)
    command = tool.trial(_executable(item, item.runner))
    log = run.case_folder(item) / "trial.log"
    timeout = item.settings.timeout or _TRIAL_SECONDS
    ended = _launch(item, item.runner, command, timeout, log, lambda _s, _t: None)
    item.site.store.check(item.trees["runner"])
    tool.judge_trial(ended)
    log.unlink(missing_ok=True)


def _launch(
    item: Item,
    runner: Runner,
    command: Command,
    timeout: float | None,
    log: Path,
    on_line: Callable[[Stream, str], None],
) -> Ended:
    site, folder = item.site, _bundle_dir(item, runner)
    libraries = content.bundle(runner).library_dirs
    try:
        return launch.launch(
            site.device,
            site.facts,
            site.held,
            command,
            cwd=site.store.scratch,
            library_dirs=[posixpath.normpath(posixpath.join(folder, own)) for own in libraries],
            cpus=item.pinned,
            timeout=timeout,
            log=log,
            on_line=on_line,
            iterations=item.settings.warmup + item.settings.iterations,
        )
    finally:
        site.idle_since = time.monotonic()


def _runner(item: Item, purpose: str) -> Runner:
    return item.traced if purpose == "profile" and item.traced else item.runner


def _bundle_dir(item: Item, runner: Runner) -> str:
    bundle = content.bundle(runner)
    return bundle.on_device or item.site.folders[bundle.tree.key]


def _executable(item: Item, runner: Runner) -> str:
    return posixpath.join(_bundle_dir(item, runner), content.bundle(runner).executable)
