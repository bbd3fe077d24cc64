"""The ETDump that a "profile" job leaves, whichever runner wrote it."""

from __future__ import annotations

from pathlib import Path

from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes.base import Job


def name(job: Job) -> str:
    # A file name has 255 bytes at most, and the model's may have used them all.
    stem = Path(job.model.entry).stem
    return f"{stem if len(stem.encode(errors='replace')) <= 230 else 'model'}.etdump"


def no_tracer(cause: str, detail: str = "") -> BenchError:
    return BenchError(
        "no-tracer",
        f"{cause}: this runner was built without the event tracer.",
        "Build it with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON -DEXECUTORCH_BUILD_DEVTOOLS=ON, "
        "or leave out --etdump.",
        detail,
    )


def profile(job: Job, folder: Path) -> Profile:
    from benchtasks.runtimes.executorch import etdump, language

    dump = folder / name(job)
    if not dump.is_file() or not dump.stat().st_size:
        raise no_tracer("The ETDump is empty")
    return etdump.profile(
        dump,
        folder,
        warmup=language.traced_before_decode(work) if (work := job.model.workload) else job.warmup,
        model_path=job.model.files[job.model.entry],
        method=job.model.method,
        records=job.settings.etrecords,
    )
