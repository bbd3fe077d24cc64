"""Our harness, on the libraries in OpenVINO's wheel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice, Process, Profile
from benchtasks.runtimes import failures, profiles
from benchtasks.runtimes.base import Job, Model, Settings
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.openvino import diagnoses, tuning

EXECUTABLE = "benchtasks-openvino"

_LAYERS = "layers.tsv"


class WheelRunner(Harness):
    def accept(self, model: Model, settings: Settings) -> list[Notice]:
        if settings.is_sustained and tuning.of(settings).api == "async":
            cause = "--duration and --rate run one inference at a time, so they can't overlap any."
            raise BenchError("options-clash", cause, "Use --api sync.")
        return []

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        # A blank line ends each, so that no other line passes for a part of the adapter's error.
        return diagnoses.explain((f"{line}\n" for line in lines), ended)

    def rounding(self, effective: Mapping[str, Any]) -> str | None:
        if (used := effective.get("infer_precision")) not in ("f16", "bf16"):
            return None
        return (
            f"The likely cause is the precision: OpenVINO computed in {used}. Use "
            "--infer-precision FP32, or accept the rounding with a wider --rtol and --atol."
        )

    def adapter_options(self, job: Job) -> Mapping[str, str]:
        asked = tuning.of(job.settings)
        options = {"device": asked.device, "precision": asked.precision}
        if job.purpose == "profile":  # each stream has counters of its own
            options["nstreams"] = asked.nstreams and "1"
        else:
            requests = str(asked.nireq or "")
            options |= {"api": asked.api, "nireq": requests, "nstreams": asked.nstreams}
        return {key: value for key, value in options.items() if value}

    def accelerator(self, job: Job) -> str | None:
        device = tuning.of(job.settings).device
        return None if device == "CPU" else device

    def obstacle_to_turns(self, job: Job) -> str | None:
        if tuning.of(job.settings).api == "async":
            return "overlapping requests can't be split into turns"
        return super().obstacle_to_turns(job)

    def trace_name(self, job: Job) -> str:
        return _LAYERS

    def complete(self, job: Job, process: Process) -> None:
        tuning.name_device(job.settings, process.effective)
        # One request at a time: the latencies add up to the whole.
        if process.throughput_fps is None and (total_ms := sum(process.samples_ms or ())):
            process.throughput_fps = job.iterations / total_ms * 1000

    def profile(self, job: Job, folder: Path) -> Profile:
        try:
            first, *lines = (folder / _LAYERS).read_text(errors="replace").split("\n")[:-1]
            layers = [
                profiles.Total(f"{name} ({kind})", kernel, float(us) / 1000, kind=kind)
                for us, kind, kernel, name in (line.split("\t", 3) for line in lines)
            ]
            return profiles.from_totals(layers, float(first) / 1000, job.iterations, _LAYERS)
        except (FileNotFoundError, ValueError) as error:
            raise failures.missing_output(f"The runner left no readable {_LAYERS}.") from error
