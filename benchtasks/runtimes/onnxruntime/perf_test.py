"""ONNX Runtime's own `onnxruntime_perf_test`, read from its log and its file of results."""

from __future__ import annotations

import re
from pathlib import Path

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Profile
from benchtasks.runtimes import failures, placement
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tool
from benchtasks.runtimes.onnxruntime import NO_TELEMETRY, ON_CPU, diagnoses, environment, trace

_NUMBER = r"(\d{1,12}(?:\.\d+)?(?:e[+-]?\d{1,2})?)"
_ROW = re.compile(rf".*,{_NUMBER},\d+,-?\d+,\d+")  # the model, seconds, memory, CPU and the number
_FACT = re.compile(rf"(Session creation|First inference) time cost: {_NUMBER} (m?s)\b")
_LONG_MS = 50  # it gives the first inference in whole milliseconds, which tell nothing below this
_RESULTS = "results.csv"
_OURS = "Use benchtasks' own runner: leave out --runner and --build-dir."


class PerfTest(Tool):
    TRIAL_MAY_FAIL = True  # its help counts as a failure
    FILL = "made up by onnxruntime_perf_test"
    ON_CPU = ON_CPU

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.expect:
            cause = "onnxruntime_perf_test gives no outputs that --expect could check."
            raise BenchError("no-outputs", cause, _OURS)
        if settings.inputs or _sizes_an_unnamed_dimension(model):
            cause = "onnxruntime_perf_test makes up its inputs, and sizes only named dimensions."
            raise BenchError("bad-input", cause, _OURS)
        if len(providers := _providers(model)) > 1:
            cause = f"onnxruntime_perf_test takes one backend, not {' and '.join(providers)}."
            raise BenchError("missing-backend", cause, _OURS)
        return []

    def trial(self, executable: str) -> Command:
        return Command(argv=(executable, "-h"), env=NO_TELEMETRY)

    def command(self, job: Job) -> Command:
        # It always warms up once, and the rest of our warm-up is the first of its runs.
        argv = [job.executable, "-m", "times", "-r", str(_further_warmup(job) + job.iterations)]
        argv += ["-I", "-e", next(iter(_providers(job.model)), "cpu")]
        if job.settings.threads:
            argv += ["-x", str(job.settings.threads)]
        if "qnn" in job.model.backends:
            argv += ["-i", "backend_path|libQnnHtp.so"]
        named = job.model.details.signature.dimensions.items()
        shapes = [spec.shape or () for spec in job.model.inputs or ()]
        for size in dict.fromkeys(f"{one.name}:{shapes[i][axis]}" for (i, axis), one in named):
            argv += ["-f", size]
        if job.purpose == "profile":
            argv += ["-p", "profile"]
        then_print = ("sh", "-c", f'"$@" && cat {_RESULTS}', "sh")
        whole = (*then_print, *argv, job.model_path, _RESULTS)
        return Command(argv=whole, env=environment(job), observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)

    def profile(self, job: Job, folder: Path) -> Profile:
        dump = max(folder.glob("profile_*.json"), default=folder / trace.DUMP)
        return trace.profile(dump, skipped=1 + _further_warmup(job))


def _sizes_an_unnamed_dimension(model: Model) -> bool:
    """Whether one is to be longer than the 1 that the tool makes it."""
    declared = model.details.signature
    return any(
        length != 1 and declared.inputs[index].shape[axis] < 0
        for index, spec in enumerate(model.inputs or ())
        for axis, length in enumerate(spec.shape or ())
        if not declared.dimension(index, axis).name
    )


def _providers(model: Model) -> list[str]:
    return [name for name in model.backends if name != "cpu"]


def _further_warmup(job: Job) -> int:
    return max(job.warmup - 1, 0)


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._times_ms: list[float] = []
        self._facts: dict[str, float] = {}

    def line(self, stream: Stream, text: str) -> int | None:
        if found := _ROW.fullmatch(text):
            self._times_ms.append(float(found[1]) * 1000)
        elif found := _FACT.match(text):
            self._facts[found[1]] = float(found[2]) * (1000 if found[3] == "s" else 1)
        else:
            self.log.append(text)
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, further = self.job, _further_warmup(self.job)
        if ended.status != 0 or len(self._times_ms) != further + job.iterations:
            known = failures.recognise(diagnoses.SYMPTOMS, self.log, ended)
            raise known or failures.diagnose(ended, len(self._times_ms), further + job.iterations)
        first = self._facts.get("First inference", 0)
        process = Process(
            load_ms=self._facts.get("Session creation"),
            warmup_ms=[first, *self._times_ms[:further]] if first >= _LONG_MS else None,
            samples_ms=self._times_ms[further:],
            peak_rss_bytes=ended.peak_rss_bytes,
            effective={"warmup": 1 + further} if job.purpose == "measure" else {},
        )
        return process, placement.warnings(None, job.asked_backends, ON_CPU)
