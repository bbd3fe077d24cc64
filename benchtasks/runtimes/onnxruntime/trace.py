"""ONNX Runtime's profile: a Chrome trace, in microseconds, of the loading and of every run."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from benchtasks.results.model import Profile
from benchtasks.runtimes import failures, profiles
from benchtasks.runtimes.profiles import Span

DUMP = "profile.json"

_KERNEL = "_kernel_time"
_Microseconds = Annotated[int, Meta(ge=0, le=2**53)]


class _Arguments(Struct, frozen=True):
    op_name: str = ""
    provider: str = ""


class _Event(Struct, frozen=True):
    name: str
    ts: _Microseconds
    dur: _Microseconds
    args: _Arguments = _Arguments()


def profile(dump: Path, skipped: int) -> Profile:
    """Read the runs that follow the first `skipped`."""
    try:
        events = msgspec.json.decode(dump.read_text(errors="replace"), type=list[_Event])
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise failures.missing_output(f"The runner left no readable {dump.name}.") from error
    # A node is written when it ends, so of two with the same span the later holds the other.
    nodes = [event for event in reversed(events) if event.name.endswith(_KERNEL)]
    nodes.sort(key=lambda event: (event.ts, -event.dur))
    starts, runs = [event.ts for event in nodes], []
    for run in [event for event in events if event.name == "model_run"][skipped:]:
        own = nodes[bisect_left(starts, run.ts) : bisect_right(starts, run.ts + run.dur)]
        runs.append(Span("run", "", run.ts * 1000, run.dur * 1000, _nested(own)))
    if not runs:
        raise failures.missing_output(f"The runner's {dump.name} holds no measured run.")
    return replace(profiles.build(runs, dump.with_name("trace.json")), dump=dump.name)


def _nested(nodes: Sequence[_Event]) -> list[Span]:
    """The outermost nodes. Those of a loop's body or of a branch lie within theirs."""
    outermost: list[Span] = []
    open_nodes: list[tuple[int, list[Span]]] = []  # the end and the children of each
    for node in nodes:
        while open_nodes and (node.ts >= (end := open_nodes[-1][0]) or node.ts + node.dur > end):
            open_nodes.pop()
        children: list[Span] = []
        kind, backend = node.args.op_name, node.args.provider.removesuffix("ExecutionProvider")
        name = f"{node.name.removesuffix(_KERNEL)} ({kind})"
        span = Span(name, backend.lower(), node.ts * 1000, node.dur * 1000, children, kind)
        (open_nodes[-1][1] if open_nodes else outermost).append(span)
        open_nodes.append((node.ts + node.dur, children))
    return outermost
