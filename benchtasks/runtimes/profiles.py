"""From any runtime's timed spans to a Profile, and to a Chrome trace that Perfetto opens."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from benchtasks import atomic, interrupts
from benchtasks.results import stats
from benchtasks.results.model import Module, Operator, Profile, SourceLine
from benchtasks.runtimes import failures

# A trace counts in microseconds. Eighths of one are exact as floats, so a slice that ends with
# its parent, or where the next begins, doesn't overlap it by a rounding error.
_GRID_NS = 125

_Part = TypeVar("_Part", Module, SourceLine)


class Line(Struct, frozen=True):
    file: str
    number: int
    code: str | None


class Place(Struct, frozen=True):
    """Where in a PyTorch model some work comes from."""

    modules: tuple[str, ...]  # from the whole model, "", to the innermost that holds all of it
    line: Line | None
    spanning: bool = False  # it covers several modules


class Span(Struct, frozen=True):
    """An inference, or a part of one. The time that its children take isn't its own."""

    name: str
    backend: str
    start_ns: int
    duration_ns: int
    children: Sequence[Span] = ()  # in order; each starts as near its `start_ns` as fits
    kind: str | None = None  # as in Operator
    instruction: int = -1  # the one that made it, in a runtime that numbers them
    debug_id: str | None = None  # what its delegate calls it
    place: Place | None = None

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.duration_ns


Slice = tuple[Span, int, int]  # with its start and end in the trace


class Total(Struct, frozen=True):
    """An operator's time in one inference, from a runtime that doesn't tell when it ran."""

    name: str
    backend: str
    mean_ms: float
    calls: int = 1
    kind: str | None = None


def from_totals(totals: Sequence[Total], whole_ms: float, runs: int, dump: str) -> Profile:
    """A profile without a timeline. What the operators leave of `whole_ms` is overhead."""
    times = [whole_ms, *(one.mean_ms for one in totals)]
    if min(times) < 0 or not 0 < sum(times) < math.inf:
        raise failures.missing_output(f"The runner's {dump} holds times that can't be true.")
    busy = sum(times[1:])
    whole_ms = max(whole_ms, busy)
    ordered = sorted(totals, key=lambda one: -one.mean_ms)
    operators = [Operator(**asdict(one), share=one.mean_ms / whole_ms) for one in ordered]
    overhead = whole_ms - busy
    return Profile(
        operators=operators, runs=runs, total_ms=whole_ms, overhead_ms=overhead, dump=dump
    )


def median(profiles: Sequence[Profile]) -> Profile:
    """One profile for several processes: each operator's median time, and the last one's files."""
    if len(profiles) == 1:
        return profiles[0]
    alike: dict[tuple[str, str, str | None], list[Operator]] = {}
    for operator in (operator for profile in profiles for operator in profile.operators):
        alike.setdefault((operator.name, operator.backend, operator.kind), []).append(operator)
    times = {key: stats.median(one.mean_ms for one in own) for key, own in alike.items()}
    sums: dict[str, Any] = {
        field: stats.median(values)
        for field in ("total_ms", "delegated_ms", "non_delegated_ms", "overhead_ms")
        if None not in (values := [getattr(profile, field) for profile in profiles])
    }
    whole = sums["total_ms"] = max(sums.get("total_ms", 0), sum(times.values()))
    operators = [
        replace(
            alike[key][-1],
            mean_ms=ms,
            share=ms / whole if whole else 0,
            each_ms=[one.mean_ms for one in alike[key]],
        )
        for key, ms in sorted(times.items(), key=lambda item: -item[1])
    ]
    modules = [{one.name: one for one in profile.modules} for profile in profiles]
    lines = [{(one.file, one.line, one.code): one for one in profile.lines} for profile in profiles]
    return replace(
        profiles[-1],
        operators=operators,
        modules=_median_parts(modules, ("mean_ms", "own_ms", "spanning_ms"), whole),
        lines=_median_parts(lines, ("mean_ms",), whole),
        processes=len(profiles),
        **sums,
    )


def _median_parts(
    processes: Sequence[dict[Any, _Part]], fields: Sequence[str], whole_ms: float
) -> list[_Part]:
    """Each part with the median of these fields. A process that lacks it spent no time there."""
    parts = []
    for key, part in {key: part for own in processes for key, part in own.items()}.items():
        times = {
            field: stats.median(getattr(own.get(key), field, 0.0) for own in processes)
            for field in fields
        }
        parts.append(replace(part, share=times["mean_ms"] / whole_ms if whole_ms else 0, **times))
    return sorted(parts, key=lambda part: -part.mean_ms)


def build(
    runs: Iterable[Span],
    trace: Path,
    undelegated: str | None = None,
    second_track: Callable[[list[Slice]], list[Slice]] | None = None,
) -> Profile:
    """The mean of one or more inferences, whose own time is the runtime's overhead.

    Spans with one name and backend are one operator. For a runtime with delegates,
    `undelegated` is the backend of the operators that it runs itself. `second_track` makes
    further slices for the trace from those of a run.
    """
    times: Counter[tuple[str, str, str | None]] = Counter()
    calls: Counter[tuple[str, str, str | None]] = Counter()
    events = bytearray()
    count = total = origin = clock = 0
    for run in runs:
        interrupts.check()
        origin = origin if count else run.start_ns
        count += 1
        clock = max(clock, run.start_ns - origin)
        spent = 0
        slices = list(_laid_out(run, clock, origin))
        for span, start, end in slices:
            events += _event(span, start, end)
            if span is not run:
                own = max(span.duration_ns - duration(span.children), 0)
                key = f"{span.name} (self)" if span.children else span.name, span.backend, span.kind
                times[key] += own
                calls[key] += 1
                spent += own
        for span, start, end in second_track(slices) if second_track else ():
            events += _event(span, start, end, track=2)
        total += max(run.duration_ns, spent)
        clock += run.duration_ns
    atomic.write(trace, b'{"traceEvents":[\n' + events[:-2] + b"\n]}\n")

    def per_run_ms(nanoseconds: int) -> float:
        return nanoseconds / count / 1e6

    operators = [
        Operator(
            name=name,
            backend=backend,
            kind=kind,
            calls=max(round(calls[name, backend, kind] / count), 1),
            mean_ms=per_run_ms(spent),
            share=spent / (total or 1),
        )
        for (name, backend, kind), spent in times.most_common()
    ]
    profile = Profile(operators=operators, runs=count, total_ms=per_run_ms(total), trace=trace.name)
    if times:
        profile.overhead_ms = per_run_ms(total - times.total())
    if times and undelegated:
        plain = sum(spent for (_, backend, _), spent in times.items() if backend == undelegated)
        profile.non_delegated_ms = per_run_ms(plain)
        profile.delegated_ms = per_run_ms(times.total() - plain)
    return profile


def duration(spans: Iterable[Span]) -> int:
    return sum(span.duration_ns for span in spans)


def _laid_out(run: Span, clock: int, origin: int) -> Iterator[Slice]:
    """Every span with its start and end, parents first, moved so that they nest properly."""
    stack = [(run, clock, clock + run.duration_ns)]
    while stack:
        span, cursor, end = placed = stack.pop()
        yield placed
        children, left = [], duration(span.children)
        for child in span.children:
            start = max(min(child.start_ns - origin, end - left), cursor)
            cursor = min(start + child.duration_ns, end)
            left -= child.duration_ns
            children.append((child, start, cursor))
        stack += reversed(children)


def _event(span: Span, start_ns: int, end_ns: int, track: int = 1) -> bytes:
    start, end = (ns // _GRID_NS * _GRID_NS / 1000 for ns in (start_ns, end_ns))
    event = {"name": span.name, "cat": span.backend, "ph": "X", "ts": start, "dur": end - start}
    if span.place:
        event["args"] = _described(span.place)
    return msgspec.json.encode({**event, "pid": 1, "tid": track}) + b",\n"


def _described(place: Place) -> dict[str, str | bool]:
    described: dict[str, str | bool] = {"module": place.modules[-1]}
    if place.spanning:
        described["spans_modules"] = True
    if place.line:
        described["source"] = f"{place.line.file}:{place.line.number}"
    return described
