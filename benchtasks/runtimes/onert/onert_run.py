"""ONE's own `onert_run`, read from its log."""

from __future__ import annotations

import json
import re
from pathlib import Path

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Profile, TensorSpec
from benchtasks.runtimes import failures, sizes, wrappers
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tensor, Tool
from benchtasks.runtimes.onert import diagnoses, trace

_NUMBER = r"(\d{1,12}(?:\.\d+)?(?:e[+-]?\d{1,2})?)"  # iostream's: a slow run is 1.2e+06 ms
_ITERATION = re.compile(rf"\.\.\. (warmup|run) \d+ takes {_NUMBER} ms")
_PHASE = re.compile(rf"(MODEL_LOAD|PREPARE) +takes {_NUMBER} ms")
_SKIPPED_BACKEND = re.compile(r"Cannot load backend - (\S+)")


class OnertRun(Tool):
    TRIAL_MAY_FAIL = True  # some versions want a model even then
    FILL = "random"

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.expect and not _gives_outputs(model):
            raise BenchError(
                "no-outputs",
                "onert_run makes up random inputs unless it is given some, and its outputs can "
                "be read only for a single model that is on this machine.",
                "Add --input, or use the runner built from the wheel (--sdk-version).",
            )
        return []

    def command(self, job: Job) -> Command:
        argv = [job.executable, "-w", str(job.warmup), "-r", str(job.iterations), "-v", "1"]
        env = {"BACKENDS": ";".join(job.model.backends)}
        if job.settings.threads:
            env["NUM_THREADS"] = str(job.settings.threads)
        if job.inputs:
            argv += ["--load:raw", "input"]
        if any(map(sizes.is_open, job.model.details.inputs or ())):
            specs = enumerate(job.model.inputs or ())
            pairs = [part for index, spec in specs for part in (index, spec.shape)]
            argv += ["--shape_prepare", json.dumps(pairs)]
        if job.purpose == "check" and _gives_outputs(job.model):
            argv += ["--dump:raw", "output"]
        # Only its log tells of a backend that it passed over, and logging would slow a measurement.
        if job.purpose == "check" and len(job.model.backends) > 1:
            env["ONERT_LOG_ENABLE"] = "1"
        if job.purpose == "profile":
            env |= {"TRACING_MODE": "1", "WORKSPACE_DIR": ".", "TRACE_FILEPATH": trace.SUMMARY}
        links = [wrappers.link(path, f"input.{index}") for index, path in enumerate(job.inputs)]
        return Command(argv=wrappers.after(links, [*argv, job.model_path]), env=env, observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        if not _gives_outputs(job.model):
            return None
        specs = [
            TensorSpec(spec.dtype, None) if sizes.is_open(spec) else spec
            for spec in job.model.outputs or ()
        ]
        paths = [folder / f"output.{index}" for index in range(len(specs))]
        if not all(path.exists() for path in paths):
            return None
        return [Tensor(str(path), spec) for path, spec in zip(paths, specs, strict=True)]

    def profile(self, job: Job, folder: Path) -> Profile:
        return trace.profile(folder, skipped=job.warmup)


def _gives_outputs(model: Model) -> bool:
    return bool(model.tensors and model.outputs)


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._times: dict[str, list[float]] = {"warmup": [], "run": []}
        self._phases: dict[str, float] = {}
        self._skipped: dict[str, None] = {}

    def line(self, stream: Stream, text: str) -> int | None:
        if found := _ITERATION.search(text):
            self._times[found[1]].append(float(found[2]))
            return sum(map(len, self._times.values()))
        if found := _PHASE.match(text):
            self._phases[found[1]] = float(found[2])
        elif found := _SKIPPED_BACKEND.search(text):
            self._skipped[found[1]] = None
        elif not text.startswith("["):  # its verbose log
            self.log.append(text)
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, warmup, samples = self.job, self._times["warmup"], self._times["run"]
        if ended.status != 0 or (len(warmup), len(samples)) != (job.warmup, job.iterations):
            done = len(warmup) + len(samples)
            self.failed_in = done + 1 if 0 < done < self.total else None
            known = failures.recognise(diagnoses.SYMPTOMS, self.log, ended)
            raise known or failures.diagnose(ended, done, self.total)
        load_ms = sum(self._phases.values()) if len(self._phases) == 2 else None
        process = self.process(warmup + samples, ended, load_ms=load_ms)
        if len(job.model.backends) == 1:  # with none to fall back on, it would have failed
            process.effective = {"backends": job.model.backends[0]}
        return process, self._fallback()

    def _fallback(self) -> list[Notice]:
        asked, settings = self.job.model.backends, self.job.settings
        if self._skipped:
            used = ", ".join(name for name in asked if name not in self._skipped)
            message = (
                f"ONE couldn't load {', '.join(self._skipped)} and fell back to {used}, so that is "
                "what was measured. Ask for backends that this build and device have."
            )
            return [Notice("setting-ignored", message)]
        if len(asked) > 1 and not (settings.warmup or settings.expect or settings.validate):
            message = (
                f"onert_run doesn't say which of {', '.join(asked)} it could load while it "
                "measures. With --warmup 1, a first run finds that out."
            )
            return [Notice("backends-unknown", message)]
        return []
