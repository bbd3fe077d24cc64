"""LiteRT's own `benchmark_model`, for compiled models or for the interpreter, read from its log."""

from __future__ import annotations

import re

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Stats
from benchtasks.runtimes import failures, placement, precision, sizes, wrappers
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tool
from benchtasks.runtimes.litert import ON_CPU, diagnoses, runners

_NUMBER = r"\d{1,15}(?:\.\d+)?(?:e[+-]?\d{1,2})?"
_PHASE = re.compile(rf"\bcount=\d+(?: \w+={_NUMBER})*")  # in microseconds
_LOADED = re.compile(rf"Initialized session in ({_NUMBER}) ?ms")
_OURS = "Use benchtasks' own runner; for Android, that needs an NDK or a --runner-cache."
_FINEST_US = 50  # below this, its whole microseconds are over 1% out


class BenchmarkModel(Tool):
    TRIAL = ("--help",)
    TRIAL_MAY_FAIL = True  # its help counts as a failure
    FILL = "random"
    ON_CPU = ON_CPU

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.expect:
            cause = "benchmark_model gives no outputs that --expect could check."
            raise BenchError("no-outputs", cause, _OURS)
        if settings.is_sustained:
            cause = "benchmark_model isn't run for a time or at a rate."
            raise BenchError("needs-own-runner", cause, _OURS)
        if settings.etdump:
            raise BenchError("no-tracer", "Profiles aren't read from benchmark_model.", _OURS)
        is_resized = settings.shape and any(map(sizes.is_open, model.details.inputs or ()))
        if settings.inputs or is_resized:
            raise BenchError("bad-input", "benchmark_model makes up its own inputs.", _OURS)
        if "builtin" in model.backends and "xnnpack" not in model.backends:
            raise BenchError("missing-backend", "benchmark_model always uses XNNPACK.", _OURS)
        message = f"benchmark_model reports aggregates alone, so there are no samples. {_OURS}"
        return [Notice("aggregates-only", message)]

    def command(self, job: Job) -> Command:
        flags: dict[str, object] = {
            "graph": job.model_path,
            "warmup_runs": job.warmup,
            "num_runs": job.iterations,
            # Or it runs more or fewer than that.
            "warmup_min_secs": 0,
            "min_secs": 0,
            "max_secs": 10**7,
            "signature_to_run_for": job.model.method,
            "num_threads": job.settings.threads or None,
        }
        env = {}
        if "gpu" in job.model.backends:
            is_half = runners.gpu_precision(job) == "f16"
            flags |= {"use_gpu": "true", "gpu-precision": "fp16" if is_half else "fp32"}
            # The same, as releases before 2.1.5 and the interpreter's tool spell it.
            others = ("allow_fp16", "gpu_precision_loss_allowed")
            flags |= dict.fromkeys(others, str(is_half).lower())
        if "npu" in job.model.backends:
            flags["use_npu"], env = "true", wrappers.dsp_environment(job.bundle_dir)
            folders = ("dispatch_library_path", "compiler_plugin_library_path")
            flags |= dict.fromkeys(folders, job.bundle_dir)
        words = (f"--{name}={value}" for name, value in flags.items() if value is not None)
        return Command(argv=(job.executable, *words), env=env, observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._phases: list[dict[str, float]] = []  # the warm-up, then the rest
        self._load_ms: float | None = None

    def line(self, stream: Stream, text: str) -> int | None:
        if found := _PHASE.search(text):
            pairs = (word.split("=") for word in found[0].split())
            self._phases.append({name: float(value) for name, value in pairs})
            return int(sum(phase["count"] for phase in self._phases))
        if found := _LOADED.search(text):
            self._load_ms = float(found[1])
        self.log.append(text)
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, counts = self.job, [int(phase["count"]) for phase in self._phases]
        if ended.status != 0 or counts != [job.warmup, job.iterations]:
            known = failures.recognise(diagnoses.SYMPTOMS, self.log, ended)
            raise known or failures.diagnose(ended, sum(counts), self.total)
        warmup, measured = self._phases
        reported = Stats(
            count=job.iterations,
            mean_ms=_ms(measured, "avg"),
            median_ms=_ms(measured, "median"),
            min_ms=_ms(measured, "min"),
            max_ms=_ms(measured, "max"),
        )
        if not reported.mean_ms and job.purpose == "measure":
            cause = "benchmark_model timed the model at 0 us, which is no measurement."
            raise BenchError("coarse-timing", cause, _OURS, ended.tail)
        first = _ms(warmup, "first")
        process = Process(
            load_ms=self._load_ms,
            warmup_ms=[first] if first else None,
            reported=reported,
            peak_rss_bytes=ended.peak_rss_bytes,
        )
        if "gpu" in job.model.backends:
            process.effective[precision.OPTION.key] = runners.gpu_precision(job)
        notices = placement.warnings(None, job.asked_backends, ON_CPU)
        if job.purpose == "measure" and (reported.mean_ms or 0) * 1000 < _FINEST_US:
            message = f"benchmark_model counts whole microseconds, which hides changes. {_OURS}"
            notices.append(Notice("coarse-timing", message))
        return process, notices


def _ms(phase: dict[str, float], name: str) -> float | None:
    """One of a phase's figures. Where all its times are equal, it prints only `curr`."""
    value = phase.get(name) if "avg" in phase else phase.get("curr")
    return value / 1000 if value else None
