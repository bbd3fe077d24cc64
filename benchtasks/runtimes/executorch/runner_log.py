"""The timings in `executor_runner`'s log, which comes on stderr or through logcat."""

from __future__ import annotations

import re

from benchtasks.devices.base import Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process
from benchtasks.runtimes import failures
from benchtasks.runtimes.base import Job, Reader
from benchtasks.runtimes.executorch import diagnoses, dumps

LAST_LINE = r"Model executed successfully|assert failed|Failed to parse model file"
TRACED = Notice(
    "traced-latency",
    "This runner was built with the event tracer, which is always on and colours the latency. "
    "Measure with a build without it.",
)

# Each ends its line, so that a model's name, which the log repeats, can't pass for one.
_ITERATION = re.compile(r"Iteration (\d{1,9}) of (\d{1,9}): (\d{1,12}\.\d+) ms\s*$")
_LOADED = re.compile(r"Model loaded in (\d{1,12}\.\d+) ms\.\s*$")
_COMPLETE = re.compile(r"Model executed successfully (\d{1,9}) time\(s\) in \d+\.\d+ ms\.\s*$")
_THREADS = re.compile(r"Resetting threadpool with num threads = (\d{1,9})\s*$")


def too_old(detail: str = "") -> BenchError:
    return BenchError(
        "runner-too-old",
        "This executor_runner is older than v1.3.0, the first to report each iteration.",
        "Build it from ExecuTorch v1.3.0 or later.",
        detail,
    )


def unknown_flag(ended: Ended) -> BenchError | None:
    flags = re.findall(r"unknown command line flag '(\w+)'", ended.tail)
    if not flags:
        return None
    if flags == ["etdump_path"]:
        return dumps.no_tracer("--etdump can't work", ended.tail)
    return too_old(ended.tail)


class LogReader(Reader):
    KEPT_LINES = 20_000

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        # By stream, because a runner may log to both, and logcat may drop lines.
        self._times: dict[Stream, list[float]] = {}
        self._load_ms: float | None = None
        self._threads: int | None = None
        self._complete = False
        self._traced = False

    def line(self, stream: Stream, text: str) -> int | None:
        if found := _ITERATION.search(text):
            times = self._times.setdefault(stream, [])
            if (int(found[1]), int(found[2])) == (len(times) + 1, self.total):
                times.append(float(found[3]))
            return int(found[1])
        self.log.append(text)
        if found := _LOADED.search(text):
            self._load_ms = float(found[1])
            return 0
        if found := _THREADS.search(text):
            self._threads = int(found[1]) or None  # 0 leaves the pool at a size it doesn't tell
        elif found := _COMPLETE.search(text):
            self._complete = int(found[1]) == self.total
        self._traced |= "ETDump written to file" in text
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        times = max(self._times.values(), key=len, default=[])
        if ended.status != 0 or not self._complete or len(times) != self.total:
            raise self._diagnose(ended, len(times))
        process = self.process(
            times, ended, load_ms=self._load_ms, effective={"threads": self._threads}
        )
        return process, [TRACED] if self._traced and self.job.purpose == "measure" else []

    def _diagnose(self, ended: Ended, done: int) -> BenchError:
        if self._load_ms is not None and "logcat" not in self._times:  # which may drop lines
            self.failed_in = done + 1 if done else None
        if ended.status == 0 and self._complete and "logcat" in self._times:
            return BenchError(
                "incomplete-run",
                f"logcat dropped lines: only the first {done} of {self.total} iterations arrived.",
                "Use fewer --iterations, or a runner built with -DEXECUTORCH_PAL_DEFAULT=posix, "
                "which logs to stderr.",
                ended.tail,
            )
        return (
            failures.not_started(ended)
            or unknown_flag(ended)
            or diagnoses.explain(self.log, ended)
            or failures.diagnose(ended, done, self.total)
        )
