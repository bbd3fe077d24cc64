"""IREE's `iree-benchmark-module`. One repetition of Google Benchmark's is one sample."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path
from statistics import fmean

from msgspec import Struct

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.results.model import Notice, Process, Profile, TensorSpec
from benchtasks.runtimes import failures, profiles, sizes, sources
from benchtasks.runtimes.base import Job, Model, Reader, Settings, Tensor, Tool
from benchtasks.runtimes.formats import npy
from benchtasks.runtimes.iree import diagnoses
from benchtasks.runtimes.iree.call import Call

_DISPATCHES = "dispatches.csv"
_MS_PER = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}
_KINDS = {"float": "f", "bfloat": "bf", "int": "i", "uint": "ui", "complex": "cf"}
_MOST_WORKERS = 256


class _Row(Struct, frozen=True):
    function: str
    name: str  # what follows the function's: process_time/real_time, ..._mean, or a dispatch
    calls: int
    ms: float  # a call's mean
    dispatches: int | None  # in a call, where the row is a dispatch's

    @property
    def is_repetition(self) -> bool:
        return self.name.endswith("real_time")


class BenchmarkModule(Tool):
    TRIAL = ("--list_drivers",)

    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        driver = model.details.driver or "local"
        if settings.threads and not driver.startswith("local"):
            message = f"The {driver} driver has no threads, so --num-threads was left out."
            return [Notice("option-unused", message)]
        return []

    def judge_trial(self, ended: Ended) -> None:
        if ended.status != 0:
            raise diagnoses.explain(ended.tail.splitlines(), ended) or failures.diagnose(ended)

    def command(self, job: Job) -> Command:
        call: Call = job.model.details
        argv = [job.executable]
        # Of several devices the first is used, and of other flags the last.
        if call.driver:
            argv.append(f"--device={call.driver}")
        if call.flagfile:
            on_device = call.flagfile.startswith(ON_DEVICE)
            path = call.flagfile.removeprefix(ON_DEVICE) if on_device else job.data[-1]
            argv.append(f"--flagfile={path}")
        argv.append(f"--module={job.model_path}")
        if job.model.method:
            argv.append(f"--function={job.model.method}")
        argv += [f"--input={literal}" for literal in _literals(job)]
        for path in job.data[: len(job.settings.data)]:
            argv += [f"--parameters={scope}={path}" for scope in ("", "model")]
        if threads := job.settings.threads:
            argv.append(f"--task_topology_group_count={threads}")
        seconds = job.purpose == "measure" and job.settings.extra.get("min_time")
        argv.append(f"--benchmark_min_time={f'{seconds:f}s' if seconds else '1x'}")
        argv += [f"--benchmark_repetitions={job.warmup + job.iterations}", "--benchmark_format=csv"]
        if job.purpose == "check" and (files := _output_files(job)):
            argv += ["--enable_output_processing", *(f"--output=@{name}" for name in files)]
        if job.purpose == "profile":
            argv += ["--dispatch_statistics", f"--benchmark_out={_DISPATCHES}"]
            argv.append("--benchmark_out_format=csv")
        return Command(argv=tuple(argv), observe=True)

    def reader(self, job: Job) -> Reader:
        return _Reader(job)

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        files = _output_files(job)
        # An older tool passes over the flags that ask for them.
        if not files or not all((folder / name).exists() for name in files):
            return None
        return [_output(str(folder / name), spec) for name, spec in files.items()]

    def profile(self, job: Job, folder: Path) -> Profile:
        """Read the dispatches, which the tool times in a second call after each repetition."""
        path = folder / _DISPATCHES
        lines = path.read_text(errors="replace").splitlines() if path.exists() else []
        rows = [row for row in map(_row, lines) if row]
        dispatches = [row for row in rows if "real_time" not in row.name and row.dispatches]
        repetitions = [row.ms for row in rows if row.is_repetition][job.warmup :]
        if not repetitions or not any(row.ms for row in dispatches):
            raise BenchError(
                "no-tracer",
                "iree-benchmark-module timed no dispatches: its version or this driver can't.",
                "Use the wheel's runner with a CPU driver, or leave out --etdump.",
            )
        backend = ",".join(job.model.backends) or "iree"
        totals = [
            profiles.Total(row.name, backend, row.ms, calls=row.dispatches or 1)
            for row in dispatches
        ]
        runs = job.warmup + job.iterations
        return profiles.from_totals(totals, fmean(repetitions), runs, _DISPATCHES)


class _Reader(Reader):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._rows: list[_Row] = []

    def line(self, stream: Stream, text: str) -> int | None:
        if (row := _row(text)) is None:
            self.log.append(text)
        elif row.is_repetition:
            self._rows.append(row)
            return len(self._rows)
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        job, rows = self.job, self._rows
        if len(functions := dict.fromkeys(row.function for row in rows)) > 1:
            message = f"The module has several functions to measure: {', '.join(functions)}."
            raise BenchError("unknown-method", message, "Pass one of those to --function.")
        if ended.status != 0 or len(rows) != self.total:
            known = diagnoses.explain(self.log, ended, job.target)
            raise known or failures.diagnose(ended, len(rows), self.total)
        kind = "call" if all(row.calls == 1 for row in rows) else "mean"
        effective = {"function": rows[0].function, **_workers(job)}
        process = self.process(
            [row.ms for row in rows], ended, sample_kind=kind, effective=effective
        )
        return process, []


def _row(line: str) -> _Row | None:
    """Parse a row with a time. None for any other line, such as one that reports an error."""
    if not line.startswith('"BM_'):
        return None
    try:
        name, calls, time, _, unit, *rest = next(csv.reader([line]))
        function, _, name = name.removeprefix("BM_").partition("/")
        dispatches = max(round(float(rest[5])), 1) if any(rest[5:6]) else None
        row = _Row(function, name, int(calls), float(time) * _MS_PER[unit], dispatches)
    except (ValueError, OverflowError, KeyError, csv.Error):
        return None
    return row if 0 <= row.ms < math.inf and "true" not in rest[3:4] else None


def _workers(job: Job) -> dict[str, str | int]:
    """The driver and threads in use. The tool doesn't tell, but takes those asked for or fails."""
    if (driver := job.model.details.driver) is None:
        return {}
    if driver.startswith("local-sync"):
        return {"driver": driver, "threads": 1}
    if driver.startswith("local-task") and (threads := job.settings.threads):
        return {"driver": driver, "threads": min(threads, _MOST_WORKERS)}
    return {"driver": driver}


def _literals(job: Job) -> list[str]:
    if not job.model.details.generate:
        return list(job.settings.extra.get("iree_inputs", ()))
    files = (f"@{path}" for path in job.inputs)
    return [
        "1" if spec.shape is None else f"{_type(spec)}={next(files, '1')}"
        for spec in job.model.inputs or ()
    ]


def _type(spec: TensorSpec) -> str:
    found = re.fullmatch(r"([a-z]+)(\d+)", spec.dtype)
    # The tool can't read i1 from text, and a module takes i8 in its place.
    element = _KINDS.get(found[1], "i") + found[2] if found else "i8"
    return "x".join([*map(str, spec.shape or ()), element])


def _output_files(job: Job) -> dict[str, TensorSpec | None]:
    """A file for every output, as the tool demands. It writes only NumPy's types as .npy."""
    if job.model.outputs is None:
        expected = sources.samples(job.settings)[0].expected
        return {f"output-{index}.npy": None for index in range(len(expected))}
    return {
        f"output-{index}.{'npy' if npy.storage(spec.dtype) == spec.dtype else 'bin'}": spec
        for index, spec in enumerate(job.model.outputs)
    }


def _output(path: str, spec: TensorSpec | None) -> Tensor:
    if spec and path.endswith(".bin"):
        return Tensor(path, TensorSpec(spec.dtype, None) if sizes.is_open(spec) else spec)
    is_fixed = spec and spec.shape is not None and not sizes.is_open(spec)
    if spec and is_fixed and (offset := npy.offset_of(path, spec)):
        return Tensor(path, spec, offset)
    try:
        header = npy.header(path)
    except ValueError as error:
        raise failures.missing_output(f"The runner's {Path(path).name} {error}.") from error
    assert header  # or its name would have been refused
    return Tensor(path, TensorSpec(header.dtype, header.shape), header.offset)
