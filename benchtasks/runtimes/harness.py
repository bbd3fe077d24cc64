"""Our own runner (cmake/), whichever runtime's adapter it holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from benchtasks.devices.base import Command, Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, TensorSpec, Usage
from benchtasks.runtimes import failures, generation, placement, sustained
from benchtasks.runtimes.base import Job, Reader, Tensor, Tool

IDENTITY = "benchtasks-harness/1"  # in the executable's bytes, and in its first record
OUTPUT_LIST = "outputs.json"

_T = TypeVar("_T")
_RECORD_START = '{"event":"'
_DETAIL_LINES, _DETAIL_WIDTH = 20, 1000
_Count = Annotated[int, Meta(ge=0, lt=2**63 - 1)]
_Nanoseconds = _Count


class _Record(Struct, frozen=True, tag_field="event", tag=lambda name: name[1:].lower()):
    pass


class _Loaded(_Record, frozen=True):
    ns: _Nanoseconds


class _Progress(_Record, frozen=True):
    done: int
    ns: _Nanoseconds | None = None


class _Warmup(_Record, frozen=True):
    ns: list[_Nanoseconds]


class _Samples(_Record, frozen=True):
    ns: list[_Nanoseconds]


class _Starts(_Record, frozen=True):
    ns: list[_Nanoseconds]


class _Times(_Record, frozen=True):
    ns: list[_Nanoseconds]


class _Usage(_Record, frozen=True):
    inferences: _Count
    wall_ns: _Nanoseconds
    cpu_ns: _Nanoseconds
    waiting_ns: _Nanoseconds | None
    preemptions: _Count
    stopped: bool


class _Done(_Record, frozen=True):
    effective: dict[str, int | str]
    peak_rss_bytes: int | None
    elapsed_ns: _Nanoseconds | None


class _Error(_Record, frozen=True):
    code: str
    message: str
    iteration: int | None = None  # in which it failed, from 1
    sample: int | None = None  # likewise


class _Output(TensorSpec, frozen=True):
    size: _Count = 0


_OF_ANY_RUN = _Loaded | _Progress | _Warmup | _Samples | _Usage | _Done | _Error
_DECODER = msgspec.json.Decoder(
    _OF_ANY_RUN | _Starts | sustained.Record | _Times | generation.Record
)


class Harness(Tool):
    """The Tool for the harness. A runtime overrides what its adapter adds."""

    IS_HARNESS = GENERATES = True
    SYMPTOMS: failures.Symptoms = {}
    REPORTS_NODES = False  # its adapter does; `ON_CPU` must then name the last resort first

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        """What the adapter reads with `Options::setting`."""
        return {}

    def environment(self, job: Job) -> dict[str, str]:
        """The variables that the runtime's library reads."""
        return {}

    def trace_name(self, job: Job) -> str:
        """Where in its folder a "profile" job is to write."""
        return "trace"

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        """A diagnosis from the runtime's log lines. The last is the adapter's error, if any."""
        return failures.recognise(self.SYMPTOMS, lines, ended)

    def complete(self, job: Job, process: Process) -> None:
        """Add to a measurement what only the runtime's package can work out."""

    def obstacle_to_turns(self, job: Job) -> str | None:
        name = self.accelerator(job)
        return name and f"{name} may stay busy while its process is stopped"

    def judge_trial(self, ended: Ended) -> None:
        if ended.status != 0 or IDENTITY not in ended.tail:
            raise failures.diagnose(ended)

    def command(self, job: Job) -> Command:
        argv = [job.executable, "--model", job.model_path]
        argv += ["--warmup", str(job.warmup)]
        argv += (
            sustained.arguments(job) if job.is_sustained else ["--iterations", str(job.iterations)]
        )
        if job.turns:
            argv += ["--turns", str(job.turns), "--lead-in", str(job.lead_in)]
        if job.model.workload:
            argv += generation.arguments(job.model.workload)
        if job.model.method:
            argv += ["--method", job.model.method]
        if (threads := job.settings.threads or 0) > 0:
            argv += ["--threads", str(threads)]
        for path, tensor in zip(job.inputs, job.model.tensors, strict=True):
            argv += ["--input", path]
            if tensor.spec.shape is not None:
                argv += ["--shape", ",".join(map(str, tensor.spec.shape))]
        for path in job.data:
            argv += ["--data", path]
        for key, value in self.adapter_options(job).items():
            argv += ["--set", f"{key}={value}"]
        if job.purpose == "check":
            argv.append("--outputs")
        if job.purpose == "check" and job.samples:
            argv += ["--samples", job.samples, *(["--reload"] if job.model.stateful else [])]
        if job.purpose == "profile":
            argv += ["--trace", self.trace_name(job)]
        return Command(argv=tuple(argv), env=self.environment(job))

    def reader(self, job: Job) -> Reader:
        return _Reader(self, job)

    def outputs(self, job: Job, folder: Path) -> list[Tensor] | None:
        specs = _listed(folder / OUTPUT_LIST, list[TensorSpec])
        return [Tensor(str(folder / f"output-{i}.bin"), spec) for i, spec in enumerate(specs)]

    def outputs_of_samples(self, job: Job, folder: Path) -> list[list[Tensor]]:
        listed = _listed(folder / "samples.json", list[list[_Output]])
        if len(listed) != len(job.model.samples):
            raise failures.missing_output("The runner's samples.json doesn't list every sample.")
        found: list[list[Tensor]] = [[] for _ in listed]
        path, start = str(folder / "samples.bin"), 0
        for own, outputs in zip(found, listed, strict=True):
            for one in outputs:
                own.append(Tensor(path, TensorSpec(one.dtype, one.shape), part=(start, one.size)))
                start += one.size
        return found


def _listed(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise failures.missing_output(f"The runner left no readable {path.name}.") from error


class _Reader(Reader):
    KEPT_LINES = 20_000

    def __init__(self, tool: Harness, job: Job) -> None:
        super().__init__(job)
        self._tool = tool
        self._load_ms: float | None = None
        self._warmup: list[float] = []
        self._samples: list[float] = []
        self._starts: list[float] = []
        self._sustained: sustained.Record | None = None
        self._times: list[float] = []
        self._generation: generation.Record | None = None
        self._usage: Usage | None = None
        self._end: _Done | _Error | None = None

    def line(self, stream: Stream, text: str) -> int | None:
        # A runtime may leave a line of its own unfinished, so a record can start anywhere.
        start = max(text.find(_RECORD_START), 0)
        try:
            record = _DECODER.decode(text[start:].encode(errors="replace"))
        except msgspec.DecodeError:
            self.log.append(text)
            return None
        match record:
            case _Loaded():
                self._load_ms = record.ns / 1e6
                return 0
            case _Progress():
                self.elapsed_s = (record.ns or 0) / 1e9
                return record.done
            case _Warmup():
                self._warmup += [ns / 1e6 for ns in record.ns]
            case _Samples():
                self._samples += [ns / 1e6 for ns in record.ns]
            case _Starts():
                self._starts += [ns / 1e9 for ns in record.ns]
            case sustained.Record():
                self._sustained = record
            case _Times():
                self._times += [ns / 1e6 for ns in record.ns]
            case generation.Record():
                self._generation = record
            case _Usage():
                self._usage = Usage(
                    cpu_ms=record.cpu_ns / 1e6,
                    waiting_ms=None if record.waiting_ns is None else record.waiting_ns / 1e6,
                    preemptions=record.preemptions,
                    wall_ms=record.wall_ns / 1e6,
                    inferences=record.inferences,
                    stopped=record.stopped,
                )
            case _:
                self._end = record
                return len(self._warmup) + len(self._samples) or None
        return None

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        end, job = self._end, self.job
        arrived = (len(self._warmup), len(self._samples)) == (job.warmup, job.iterations)
        if job.is_sustained:
            kept = self._sustained.kept if self._sustained else None
            counts = len(self._warmup), len(self._samples), len(self._starts)
            arrived = counts == (job.warmup, kept, kept)
        if workload := job.model.workload:
            count = self._sustained.count if self._sustained else job.iterations
            arrived &= generation.is_whole(self._generation, self._times, workload, count)
        if ended.status != 0 or not arrived or not isinstance(end, _Done):
            raise self._diagnose(ended)
        process = Process(
            load_ms=self._load_ms,
            warmup_ms=self._warmup,
            samples_ms=self._samples,
            throughput_fps=job.iterations / end.elapsed_ns * 1e9 if end.elapsed_ns else None,
            peak_rss_bytes=end.peak_rss_bytes,
            effective=end.effective,
            usage=self._usage,
        )
        if self._sustained:
            sustained.complete(process, self._sustained, self._starts, job)
        if workload and self._generation:
            generation.complete(process, self._generation, self._times, workload)
        notices = [*self._placement(process), *self._guessed_shapes(process)]
        self._tool.complete(job, process)
        return process, notices

    def _placement(self, process: Process) -> list[Notice]:
        if not self._tool.REPORTS_NODES:
            return []
        if "nodes" in process.effective:
            process.effective["nodes"] = placement.parse(str(process.effective["nodes"]))
        nodes, absent = process.effective.get("nodes"), str(process.effective.pop("absent", ""))
        return placement.warnings(nodes, self.job.asked_backends, self._tool.ON_CPU, absent)

    def _guessed_shapes(self, process: Process) -> list[Notice]:
        guessed = process.effective.pop("guessed_shapes", None)
        if not guessed or self.job.model.inputs is not None:  # then the model's reader has told
            return []
        message = (
            f"The model leaves a first dimension open, so it ran with {guessed}. To set another, "
            "give --input a .npy file of that shape for each input."
        )
        return [Notice("assumed-batch", message)]

    def _diagnose(self, ended: Ended) -> BenchError:
        error = self._cause(ended)
        if isinstance(self._end, _Error) and (number := self._end.sample):
            name = dict(enumerate(self.job.model.samples, 1)).get(number, number)
            error.message += f" That was the sample {name}."
        return error

    def _cause(self, ended: Ended) -> BenchError:
        error = self._end if isinstance(self._end, _Error) else None
        lines = [*self.log, error.message] if error else list(self.log)
        if error:  # its words, in place of the records that hold them escaped
            self.failed_in = error.iteration
            said = [line for line in "\n".join(lines).splitlines() if _is_for_people(line)]
            tail = "\n".join(line[:_DETAIL_WIDTH] for line in said[-_DETAIL_LINES:])
            ended = replace(ended, tail=tail)
        if explained := self._tool.explain(lines, ended):
            return explained
        if error is None or "No space left on device" in error.message:
            done = len(self._warmup) + len(self._samples)
            return failures.diagnose(ended, None if self.job.is_sustained else done, self.total)
        if error.code == "out-of-memory":
            return failures.out_of_memory(ended)
        cause = f"The runner failed: {' '.join(error.message.split()).rstrip('.')}."
        hint = "Check the model, its inputs and the options against the runner's last output."
        if error.code == "runner-usage":
            hint = "It was built by an older benchtasks: let this one build or publish it again."
        return BenchError(error.code, cause, hint, ended.tail)


def _is_for_people(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(_RECORD_START)
