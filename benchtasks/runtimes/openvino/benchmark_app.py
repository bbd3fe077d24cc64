"""OpenVINO's own `benchmark_app`, in C++ or Python. It reports aggregates and no samples."""

from __future__ import annotations

import re
from typing import Any

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Stats
from benchtasks.runtimes import failures, sizes, wrappers
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tool
from benchtasks.runtimes.openvino import diagnoses, tuning

_NUMBER = r"(\d{1,12}(?:\.\d{1,12})?)"
_FACT = re.compile(r"\[ INFO \]\s+([A-Za-z_ ]+?)(?:: *| took )(\S.*)")
_BUILD = re.compile(r"\[ INFO \] (Build) \.+ (\S+)")
_LATENCIES = frozenset({"Median", "Average", "Min", "Max"})
_COARSEST = 0.02  # the share of a latency that its last printed digit may be worth
_SYMPTOMS = {
    r"(?m)^\[ ERROR \] (.*)": (
        "runner-failed",
        "benchmark_app failed: {}.",
        "Its last output says more.",
    ),
}
_OURS = "Use the runner built from the wheel, which a glibc or macOS device gets by default."


class BenchmarkApp(Tool):
    TRIAL = ("-h",)
    FILL = "random"

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.expect:
            message = "benchmark_app gives no outputs that --expect could check."
            raise BenchError("no-outputs", message, _OURS)
        if settings.etdump:
            raise BenchError("no-tracer", "Profiles aren't read from benchmark_app.", _OURS)
        if len(model.tensors) > 1 and not model.details.names:
            raise BenchError(
                "bad-input",
                "benchmark_app takes several inputs only by name, and this model's aren't known.",
                "Convert it to .xml with ovc, or leave out --input.",
            )
        message = (
            "benchmark_app reports only the mean, median, minimum and maximum, so there are no "
            "samples and no percentiles."
        )
        return [Notice("aggregates-only", message)]

    def command(self, job: Job) -> Command:
        asked, threads = tuning.of(job.settings), job.settings.threads
        # With the sync API it refuses more requests than iterations.
        fits = asked.api == "async" or (asked.nireq or 0) <= job.iterations
        flags = {
            "-m": job.model_path,
            "-d": asked.device,
            "-api": asked.api,
            "-niter": job.iterations,
            "-nireq": fits and asked.nireq,
            "-hint": (asked.nstreams or threads) and "none",  # or it refuses both
            "-nstreams": asked.nstreams,
            "-nthreads": threads,
            "-infer_precision": asked.precision,
        }
        # It tells a file's format by its name, and splits paths at commas and colons.
        links = {f"input-{index}.bin": path for index, path in enumerate(job.inputs)}
        declared, specs = job.model.details, job.model.inputs or ()
        names = declared.names if len(specs) > 1 else ("",) * len(specs)
        files = (f"{name}:{link}".lstrip(":") for name, link in zip(names, links, strict=False))
        flags["-i"] = ",".join(files)
        if any(map(sizes.is_open, declared.inputs or ())) or (links and not declared.inputs):
            lengths = (",".join(map(str, spec.shape or ())) for spec in specs)
            flags["-shape"] = ",".join(f"{n}[{s}]" for n, s in zip(names, lengths, strict=True))
        argv = [job.executable, *(str(w) for pair in flags.items() if pair[1] for w in pair)]
        steps = [wrappers.link(path, name) for name, path in links.items()]
        return Command(argv=wrappers.after(steps, argv), observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._facts: dict[str, str] = {}

    def line(self, stream: Stream, text: str) -> int | None:
        if found := _FACT.match(text) or _BUILD.match(text):
            self._facts.setdefault(found[1], found[2].strip())
        elif not text.startswith(("[ INFO ]", "[Step")):
            self.log.append(text)
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, count = self.job, int(self._number("Count") or 0)
        # With the async API it goes on to a multiple of the requests.
        extra = count - job.iterations
        whole = extra == 0 or (extra > 0 and tuning.of(job.settings).api == "async")
        if ended.status != 0 or not whole or not self._facts.keys() >= _LATENCIES:
            raise self._diagnose(ended, count)
        # Its frames are the rows of a batch; every other runner counts inferences.
        frames, batch = self._number("Throughput"), self._number("Model batch size") or 1
        throughput = frames / batch if frames else None
        read, compiled = self._ms("Read model"), self._ms("Compile model")
        first = self._ms("First inference")
        process = Process(
            load_ms=read + compiled if read and compiled else None,
            warmup_ms=[first] if first else None,
            reported=Stats(
                count=count,
                mean_ms=self._ms("Average"),
                median_ms=self._ms("Median"),
                min_ms=self._ms("Min"),
                max_ms=self._ms("Max"),
                throughput_fps=throughput,
            ),
            throughput_fps=throughput,
            peak_rss_bytes=ended.peak_rss_bytes,
            effective=self._effective(count),
        )
        return process, self._rounding(ended) if job.purpose == "measure" else []

    def _number(self, name: str) -> float | None:
        found = re.match(_NUMBER, self._facts.get(name, ""))
        return float(found[1]) if found else None

    def _ms(self, name: str) -> float | None:
        """A reported time; None if there is none, or it was rounded to zero."""
        found = re.fullmatch(rf"{_NUMBER} (ms|us)", self._facts.get(name, ""))
        return (float(found[1]) / (1 if found[2] == "ms" else 1000) or None) if found else None

    def _effective(self, count: int) -> dict[str, Any]:
        asked, facts = tuning.of(self.job.settings), self._facts
        threads = self._number("INFERENCE_NUM_THREADS")
        optimal = self._number("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        # Python prints <Type: 'float32'> and ['CPU'] where C++ prints f32 and [ CPU ].
        precision = re.sub(r"<Type: '|'>|loat", "", facts.get("INFERENCE_PRECISION_HINT", ""))
        effective = {
            "api": asked.api,
            "nireq": 1 if asked.api == "sync" else asked.nireq or (optimal and int(optimal)),
            "nstreams": facts.get("NUM_STREAMS"),
            "threads": threads and int(threads),
            "infer_precision": precision,
            "execution_devices": " ".join(
                re.findall(r"[\w.]+", facts.get("Execution Devices", ""))
            ),
            "version": facts.get("Build"),
            "iterations": count,
            "warmup": "First inference" in facts and 1,
        }
        known = {key: value for key, value in effective.items() if value}
        tuning.name_device(self.job.settings, known)
        return known

    def _rounding(self, ended: Ended) -> list[Notice]:
        printed = self._facts["Median"]
        if not self._ms("Median") or not self._ms("Average"):
            message = f"benchmark_app's median is {printed}, which is no measurement."
            raise BenchError("coarse-timing", message, _OURS, ended.tail)
        digits = len(printed.split()[0].partition(".")[2])
        if 10.0**-digits <= _COARSEST * (self._number("Median") or 0):
            return []
        message = (
            f"benchmark_app rounds the median to {printed}, which hides small changes. {_OURS}"
        )
        return [Notice("coarse-timing", message)]

    def _diagnose(self, ended: Ended, count: int) -> BenchError:
        known = failures.not_started(ended) or diagnoses.explain(self.log, ended)
        if known := known or failures.recognise(_SYMPTOMS, self.log, ended):
            return known
        if count >= self.job.iterations:
            return failures.diagnose(ended)
        return failures.diagnose(ended, count, self.job.iterations)
