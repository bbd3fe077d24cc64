"""Our harness, on the libraries in OpenVINO's wheel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchtasks.devices.base import Ended, Stream
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Operator, Process, Profile
from benchtasks.runtimes.base import Job, Reader
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.openvino import diagnoses, tuning

EXECUTABLE = "benchtasks-openvino"

_LAYERS = "layers.tsv"


class WheelRunner(Harness):
    def adapter_options(self, job: Job) -> Mapping[str, str]:
        asked = tuning.of(job.settings)
        options = {"device": asked.device, "precision": asked.precision}
        if job.purpose == "profile":  # each stream has counters of its own
            options["nstreams"] = asked.nstreams and "1"
        else:
            requests = str(asked.nireq or "")
            options |= {"api": asked.api, "nireq": requests, "nstreams": asked.nstreams}
        return {key: value for key, value in options.items() if value}

    def trace_name(self, job: Job) -> str:
        return _LAYERS

    def reader(self, job: Job) -> Reader:
        return _Reader(super().reader(job), job)

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        return diagnoses.explain(lines, ended)

    def profile(self, job: Job, folder: Path) -> Profile:
        """OpenVINO counts each layer's time but not when it ran, so there is no timeline."""
        try:
            first, *lines = (folder / _LAYERS).read_text(errors="replace").split("\n")[:-1]
            rows = [line.split("\t", 3) for line in lines]
            layers = [(float(us) / 1000, kind, kernel, name) for us, kind, kernel, name in rows]
            busy = sum(ms for ms, *_ in layers)
            total = max(float(first) / 1000, busy)
        except (FileNotFoundError, ValueError) as error:
            message = f"The runner left no readable {_LAYERS}."
            hint = "Check that the device has free space, and run again."
            raise BenchError("missing-output", message, hint) from error
        operators = [
            Operator(
                name=f"{name} ({kind})",
                kind=kind,
                backend=kernel,
                calls=1,
                mean_ms=ms,
                share=ms / total,
            )
            for ms, kind, kernel, name in sorted(layers, reverse=True)
        ]
        return Profile(
            operators=operators,
            runs=job.iterations,
            total_ms=total,
            overhead_ms=total - busy,
            dump=_LAYERS,
        )


class _Reader:
    def __init__(self, harness: Reader, job: Job) -> None:
        self._harness = harness
        self._job = job

    def line(self, stream: Stream, text: str) -> int | None:
        return self._harness.line(stream, text)

    def finish(self, ended: Ended) -> tuple[Process, list[Notice]]:
        process, notices = self._harness.finish(ended)
        tuning.name_device(self._job.settings, process.effective)
        # One request at a time: the latencies add up to the whole.
        if process.throughput_fps is None and (total_ms := sum(process.samples_ms or ())):
            process.throughput_fps = self._job.iterations / total_ms * 1000
        return process, notices
