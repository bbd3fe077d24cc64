"""The text proto that IREE's benchmark_modules_on_android.sh wrote for Mako."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchtasks import atomic
from benchtasks.compat.parameters import MAKO_LABELS
from benchtasks.errors import BenchError
from benchtasks.results import naming
from benchtasks.results.model import CaseResult, Result
from benchtasks.results.rows import Shape
from benchtasks.results.stats import mean

# vmvx replaced vmla, and continues its history.
_TAGS = {"vulkan-spirv": "vlk", "vmvx": "vmla", "llvm-cpu": "cpu"}


def write(path: Path, result: Result, shape: Shape) -> list[Path]:
    starts = {run.run_id: naming.instant(run.started) for run in (result, *result.runs)}
    logs: dict[str, list[CaseResult]] = {}
    for case in naming.latest(result).values():
        name = str(path).replace("{serial}", case.device.id.replace("/", "_"))
        logs.setdefault(name, []).append(case)
    for name, cases in logs.items():
        _refuse_mixture(name, cases)
    for name, cases in logs.items():
        blocks = [
            _block("samples", time=ms, target=_tag(case))
            for case in cases
            if case.status == "ok"
            for ms in _means(case)
        ]
        git_hash, key = _metadata(cases[0])
        started = starts.get(cases[0].run_id)
        timestamp = None if started is None else int(started) * 1000
        footer = _block("metadata", git_hash=git_hash, timestamp_ms=timestamp, benchmark_key=key)
        atomic.write(atomic.through_link(Path(name)), "".join([*blocks, footer]).encode())
    return [Path(name) for name in logs]


def _tag(case: CaseResult) -> str:
    target = case.backends[0] if case.backends else case.runtime or "unknown"
    return _TAGS.get(target, target)


def _metadata(case: CaseResult) -> tuple[str, str | None]:
    git_hash, key = (naming.spell(case.params.get(name)) for name in MAKO_LABELS)
    return git_hash or "UNKNOWN", key or None


def _means(case: CaseResult) -> Iterator[float]:
    """Means of many calls, as the script's samples were: single calls can't stand beside them."""
    as_the_script = case.params.get("min_time")  # even where one call has filled that time
    for process in case.processes:
        if process.samples_ms and (process.sample_kind == "mean" or as_the_script):
            yield from process.samples_ms
        elif process.samples_ms:
            yield mean(process.samples_ms)
        elif process.reported and process.reported.mean_ms is not None:
            yield process.reported.mean_ms


def _refuse_mixture(name: str, cases: list[CaseResult]) -> None:
    """Raise unless the cases differ in their target, by which alone a log tells samples apart."""
    tags = [_tag(case) for case in cases if case.status == "ok"]
    if len({naming.device_name(case.device) for case in cases}) > 1:
        mixed, remedy = "several devices", "Put {serial} in the sink's path"
    elif len(set(map(_metadata, cases))) > 1:
        mixed, remedy = "several git hashes or benchmark keys", "Give it one run at a time"
    elif len(set(tags)) < len(tags):
        mixed, remedy = "several cases of one target", "Measure one model and setting per target"
    else:
        return
    raise BenchError(
        "sink-mixed",
        f"The Mako log {name} would mix the samples of {mixed}.",
        f"{remedy}, or use the csv sink; the report session writes either from the run's folder.",
    )


def _block(name: str, **fields: str | float | None) -> str:
    lines = [
        f"  {key}: {_quoted(value) if isinstance(value, str) else value}\n"
        for key, value in fields.items()
        if value is not None
    ]
    return f"{name}: {{\n{''.join(lines)}}}\n"


def _quoted(text: str) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'
