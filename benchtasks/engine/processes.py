"""Running one process of a variant's runner on its device."""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from benchtasks import units
from benchtasks.devices import cpus, launch
from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.devices.lease import Lease
from benchtasks.engine.found import Connection
from benchtasks.engine.readiness import Readiness
from benchtasks.engine.storing import DeviceFiles
from benchtasks.engine.variants import Runner, Variant
from benchtasks.engine.watching import Watcher
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.results import findings
from benchtasks.results.model import Notice, Process
from benchtasks.runtimes import assumptions
from benchtasks.runtimes.base import Job, Reader

_TRIAL_SECONDS = 60.0
_UNEXPLAINED = ("runner-failed", "runner-crashed", "incomplete-run")


def job_for(
    variant: Variant,
    purpose: Literal["check", "measure", "profile"],
    warmup: int,
    iterations: int,
) -> Job:
    """Describe a process, with the paths that the variant's files have on the device."""
    folder, runner = variant.connection.store.folder, _runner(variant, purpose)
    model_path = variant.planned.case.model.path.removeprefix(ON_DEVICE)
    for tree in variant.trees["model"]:
        model_path = posixpath.normpath(f"{folder(tree)}/{variant.model.entry}")

    def paths(role: str) -> tuple[str, ...]:
        return tuple(f"{folder(tree)}/{tree.files[0].name}" for tree in variant.trees[role])

    return Job(
        purpose=purpose,
        settings=variant.settings,
        model=variant.model,
        target=variant.connection.facts.target,
        bundle_dir=_bundle_dir(variant, runner),
        executable=posixpath.join(_bundle_dir(variant, runner), runner.bundle.executable),
        model_path=model_path,
        inputs=paths("inputs"),
        data=paths("data"),
        samples=next(iter(paths("samples")), None),
        warmup=warmup,
        iterations=iterations,
    )


class Launcher(Struct, frozen=True):
    """Runs processes on a device whose lease is held."""

    connection: Connection
    lease: Lease
    readiness: Readiness
    files: DeviceFiles

    def execute(
        self,
        variant: Variant,
        job: Job,
        log: Path,
        progress: Progress,
        doing: str,
        with_conditions: bool = True,
    ) -> tuple[Process, list[Notice]]:
        """Run the job and check its files.

        A measured process gets the conditions after it. What any other wrote is put beside `log`.
        """
        runner = _runner(variant, job.purpose)
        reader, total = runner.tool.reader(job), job.warmup + job.iterations
        asked, shown = variant.settings, 0.0
        seconds = (asked.duration or total / (asked.rate or 1)) if job.is_sustained else None
        store, sensors = self.connection.store, self.readiness.sensors
        watcher = Watcher(sensors, seconds or 0)

        def on_line(stream: Stream, text: str) -> None:
            nonlocal shown
            done = reader.line(stream, text)
            # On `local`, drawing competes with what is measured.
            if done is not None and time.monotonic() - shown > 0.2:
                shown = time.monotonic()
                if seconds:
                    progress.update(doing, reader.elapsed_s, seconds, "s")
                else:
                    progress.update(f"{doing}, iteration", done, total)
            watcher.reached(reader.elapsed_s)

        progress.update(doing)
        where = library_dirs(variant, runner), variant.planned.cores
        command, timeout = runner.tool.command(job), variant.settings.timeout
        if seconds:
            store.close()  # the watcher needs one of ssh's sessions, which a server may limit
            sensors.start_watching()
        started = units.now()
        ended = self.launch(command, *where, timeout, log, total, on_line)
        writes_files = job.purpose != "measure"
        telemetry = sensors.script if with_conditions else ""
        said = self.look_back([variant], store.listing if writes_files else telemetry)
        process, notices = measurement(variant, reader, ended, log)
        process.started = started
        if writes_files:
            store.collect(log.parent, said)
        elif with_conditions:
            process.after = sensors.interpret(said)
        if process.sustained:
            process.sustained.readings = watcher.readings
        return process, notices

    def trial(self, variant: Variant, log: Path) -> None:
        """Start the variant's runner without a model. Raises the diagnosis if it won't."""
        runner = variant.runners["runner"]
        executable = posixpath.join(_bundle_dir(variant, runner), runner.bundle.executable)
        where = library_dirs(variant, runner), variant.planned.cores
        timeout = variant.settings.timeout or _TRIAL_SECONDS
        ended = self.launch(runner.tool.trial(executable), *where, timeout, log)
        self.connection.store.check(variant.trees["runner"])
        runner.tool.judge_trial(ended)
        log.unlink(missing_ok=True)

    def launch(
        self,
        command: Command,
        library_dirs: Sequence[str],
        cores: Sequence[int] | None,
        timeout: float | None,
        log: Path,
        iterations: int = 0,
        on_line: Callable[[Stream, str], None] = lambda _stream, _text: None,
    ) -> Ended:
        """Run a command in the store's scratch folder."""
        try:
            return launch.launch(
                self.connection.device,
                self.connection.facts,
                self.lease,
                command,
                cwd=self.connection.store.scratch,
                library_dirs=library_dirs,
                cpus=cores,
                timeout=timeout,
                log=log,
                on_line=on_line,
                iterations=iterations,
            )
        finally:
            self.readiness.rest()

    def look_back(self, variants: Sequence[Variant], script: str) -> str:
        """Raise unless the lease and the variants' files have lasted.

        `script` shares the round trip, and its output is returned.
        """
        self.lease.check()
        trees = {key: tree for variant in variants for key, tree in variant.needs.items()}
        return self.connection.store.check(trees.values(), first=script)


def measurement(
    variant: Variant, reader: Reader, ended: Ended, log: Path
) -> tuple[Process, list[Notice]]:
    """What a process that has ended gave. Raises the diagnosis if that is no measurement."""
    runner = _runner(variant, reader.job.purpose)
    try:
        process, notices = assumptions.finish(runner.tool, reader, ended)
    except BenchError as error:
        if error.code in _UNEXPLAINED:  # its cause may lie before the last lines
            earlier = log.read_text(errors="replace").splitlines()[: -error.detail.count("\n") - 1]
            error.detail = "\n".join([*findings.complaints(earlier), error.detail])
        if ended.signal and (symbols := runner.bundle.symbols) and Path(symbols).is_dir():
            error.hint += f" For ndk-stack or a debugger, its unstripped files are in {symbols}."
        raise
    process.wall_ms = round(ended.seconds * 1000, 3)
    process.usage = process.usage or ended.usage
    if ended.cpuset:
        process.effective["cpuset"] = ended.cpuset
    if asked := variant.planned.cores:
        process.effective["cpus"] = None if ended.cpus is None else list(ended.cpus)
        if ended.cpus is not None and set(ended.cpus) != set(asked):
            message = f"Of the cores {cpus.spell(asked)}, it got only {cpus.spell(ended.cpus)}."
            notices = [*notices, Notice("cpus-restricted", message)]
    return process, notices


def library_dirs(variant: Variant, runner: Runner) -> list[str]:
    """Where a runner's libraries are on the device."""
    folder = _bundle_dir(variant, runner)
    return [posixpath.normpath(posixpath.join(folder, own)) for own in runner.bundle.library_dirs]


def _bundle_dir(variant: Variant, runner: Runner) -> str:
    return runner.bundle.on_device or variant.connection.store.folder(runner.bundle.tree)


def _runner(variant: Variant, purpose: str) -> Runner:
    return variant.runners["traced" if purpose == "profile" else "runner"]
