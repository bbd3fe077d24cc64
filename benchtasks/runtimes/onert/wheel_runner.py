"""Our harness, on the library in ONE's wheel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchtasks.devices.base import Ended
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes.base import Job
from benchtasks.runtimes.harness import Harness
from benchtasks.runtimes.onert import diagnoses, trace

EXECUTABLE = "benchtasks-onert"


class WheelRunner(Harness):
    def adapter_options(self, job: Job) -> Mapping[str, str]:
        return {"backends": ";".join(job.model.backends)}

    def explain(self, lines: Sequence[str], ended: Ended) -> BenchError | None:
        return diagnoses.explain(lines, ended)

    def profile(self, job: Job, folder: Path) -> Profile:
        return trace.profile(folder, skipped=0)
