"""ONE's trace: a timeline of begin and end events, and a summary of it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from benchtasks import atomic
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes import profiles
from benchtasks.runtimes.profiles import Span

SUMMARY = "trace.json"

# Older versions take the summary's path, and add to it.
_TIMELINES = ("trace.chrome.json", f"{SUMMARY}.chrome.json")
_PERFETTO = "profile.trace.json"


class _Event(Struct, frozen=True):
    """The list ends with an empty one."""

    ph: str = ""
    name: str = ""  # `$0 subg`, or `@3 Conv2D`
    tid: str = ""  # `$0 sess, $0 subg`, and for an operator its backend
    ts: int = 0  # microseconds


class _Timeline(Struct, frozen=True, rename="camel"):
    trace_events: list[_Event]


def profile(folder: Path, skipped: int) -> Profile:
    """Read the trace, less the `skipped` warm-up runs, which are also taken out of the summary."""
    path = next((folder / name for name in _TIMELINES if (folder / name).exists()), None)
    try:
        data = path.read_bytes() if path else b""
        events = msgspec.json.decode(data, type=_Timeline, strict=False).trace_events
    except msgspec.DecodeError:
        events = []
    if not (runs := list(_runs(events))[skipped:]):
        raise BenchError(
            "no-tracer",
            "ONE left no whole trace, and gives no error when it can't write one.",
            "Check the device's free space and that this build can trace, or pass --no-etdump.",
        )
    if skipped:
        _summarise(runs, folder / SUMMARY)
    found = profiles.build(runs, folder / _PERFETTO)
    found.dump = SUMMARY
    return found


def _runs(events: list[_Event]) -> Iterator[Span]:
    """Each outermost subgraph. Those of a loop or a branch lie within their operator."""
    open_spans: list[tuple[_Event, list[Span]]] = []
    for event in events:
        if event.ph == "B":
            open_spans.append((event, []))
        elif event.ph == "E" and open_spans:
            begin, children = open_spans.pop()
            is_operator = begin.name.startswith("@")
            subgraph = re.search(r"\$(\d+) subg", begin.tid)
            within = f"${subgraph[1]} " if is_operator and subgraph and subgraph[1] != "0" else ""
            span = Span(
                name=within + begin.name,
                backend=begin.tid.rpartition(", ")[2] if is_operator else "runtime",
                start_ns=begin.ts * 1000,
                duration_ns=(event.ts - begin.ts) * 1000,
                children=children,
                kind=begin.name.partition(" ")[2] if is_operator else None,
            )
            if open_spans:
                open_spans[-1][1].append(span)
            else:
                yield span


def _summarise(runs: list[Span], path: Path) -> None:
    """Write a summary as ONE does: whole microseconds, by backend and operator."""
    times: dict[tuple[str, str], list[int]] = defaultdict(list)
    times["runtime", "Graph"] = [run.duration_ns // 1000 for run in runs]
    pending = [child for run in runs for child in run.children]
    while pending:
        span = pending.pop()
        pending += span.children
        if found := re.fullmatch(r"(?:(\$\d+) )?@(.*)", span.name):
            name = f"{found[1] or '$0'} subgraph ${found[2]}"
            times[span.backend, name].append(span.duration_ns // 1000)
    groups: dict[str, dict[str, object]] = {"memory": {}}
    for (backend, name), micros in times.items():
        groups.setdefault(backend, {})[name] = {
            "Avg_Time": sum(micros) // len(micros),
            "Max_Time": max(micros),
            "Min_Time": min(micros),
            "Runtime": backend,
        }
    summary = {"Execution_Data": groups, "version": "2"}
    atomic.write(path, json.dumps(summary, indent="\t", sort_keys=True).encode())
