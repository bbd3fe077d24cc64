"""An ETDump as a profile, read without PyTorch.

The slots follow etdump_schema_flatcc.fbs. An event is written when it ends, so it comes after the
events that it holds:

    Method::execute
        OPERATOR_CALL
            native_call_<operator>
        DELEGATE_CALL
            the delegate's own events, which have a debug id in place of a name
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes import profiles
from benchtasks.runtimes.executorch import backends, dumps, pte
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table
from benchtasks.runtimes.formats.modelfile import Malformed
from benchtasks.runtimes.profiles import Span

if TYPE_CHECKING:
    from benchtasks.runtimes.executorch.layers import Attribution

TRACE = "trace.json"

_DUMP = Slots(run_data=1)
_BLOCK = Slots(events=3)
_ENTRY = Slots(profile_event=0)
_EVENT = Slots(name=0, instruction_id=2, debug_id=3, debug_name=4, start_time=6, end_time=7)
_MAGIC = b"ED00"
_KERNEL = "native_call_"
_XNNPACK_NUMBER = re.compile(r" #\d+$")
_VULKAN_SHADER = re.compile(r'"kernel_name":\s*"([^"]*)"')
_VULKAN_WAIT = "ETVK_COMPUTE_GRAPH_EXECUTE"

_Lookup = Callable[[int, int], str | None]
_refusal = partial(modelfile.refusal, hint="Copy it again, or profile again.", noun="etdump")


def profile(
    path: Path,
    folder: Path,
    *,
    warmup: int,
    model_path: str | None = None,
    method: str | None = None,
    records: Sequence[str] = (),
) -> Profile:
    """Read a dump, less its first `warmup` runs if it has more. The trace goes in `folder`.

    With ETRecords, the one that fits gives the profile its modules and source lines.
    """
    try:
        dump = _open(path)
        runs = _runs(dump, cache(partial(pte.callee, pte.read_plans(model_path))))
        first = list(islice(runs, warmup + 1))
        if not first:
            raise _without_runs(path, dump)
        skipped = warmup if len(first) > warmup else 0
        kept = chain(first[skipped:], runs)
        if records:
            from benchtasks.runtimes.executorch import layers

            attribution = _attribution(path, model_path, method, records)
            placed = map(attribution.placed, kept)
            found = profiles.build(placed, folder / TRACE, backends.PORTABLE, layers.track)
            found = attribution.added_to(found)
        else:
            found = profiles.build(kept, folder / TRACE, backends.PORTABLE)
    except Malformed as error:
        raise _refusal(path, "corrupt", f"is damaged: {error}") from error
    return replace(found, dump=path.name, warmup_runs=skipped)


def _attribution(
    path: Path, model_path: str | None, method: str | None, records: Sequence[str]
) -> Attribution:
    """Choose the record by the program or, without one, by every run of the dump."""
    from benchtasks.runtimes.executorch import calls, fitting, layers

    if model_path:
        chosen = pte.read_method(model_path, method)
        return layers.Attribution(*fitting.for_program(model_path, chosen, records))
    runs = map(calls.of_run, _runs(_open(path), lambda _kind, _instruction: None))
    distinct = {tuple(made.items()): made for made in runs}
    return layers.Attribution(fitting.for_dump(str(path), list(distinct.values()), records), {})


def _open(path: Path) -> Table:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "doesn't exist"
        raise _refusal(path, "not-found", cause, hint="Check the path of the ETDump.")
    with path.open("rb") as file:
        head = file.read(12)
        if not head:
            raise dumps.no_tracer(f"{path} is empty")
        if head[8:] != _MAGIC:
            hint = "Give a file that a runner wrote, or a model to profile."
            raise _refusal(path, "foreign", "is not an ETDump (no ED00 at byte 8)", hint=hint)
        data = head + file.read()
    size = 4 + int.from_bytes(head[:4], "little")
    if len(data) < size:
        raise _refusal(path, "truncated", f"is truncated: it has {len(data):,} of {size:,} bytes")
    return flatbuffer.root(data, 4, size)


def _without_runs(path: Path, dump: Table) -> BenchError:
    if not any(block.length(_BLOCK.events) for block in dump.tables(_DUMP.run_data)):
        return dumps.no_tracer(f"{path} holds no events")
    hint = "Write the dump after the method has run at least once."
    return _refusal(path, "no-runs", "holds no finished inference", hint=hint)


def _events(block: Table) -> Iterator[Span]:
    """Each as it was written: with no backend or children yet."""
    for entry in block.tables(_BLOCK.events):
        if event := entry.table(_ENTRY.profile_event):  # not an allocation or a debug value
            start, end = event.scalar(_EVENT.start_time, "Q"), event.scalar(_EVENT.end_time, "Q")
            name, debug_id = event.string(_EVENT.name), None
            if not name:  # a delegate's own, which goes by a debug name or a number
                name = event.string(_EVENT.debug_name)
                debug_id = name or str(event.scalar(_EVENT.debug_id, "i", -1))
                name = name or f"operator {debug_id}"
            instruction = event.scalar(_EVENT.instruction_id, "i", -1)
            yield Span(name, "", start, end - start, instruction=instruction, debug_id=debug_id)


def _runs(dump: Table, lookup: _Lookup) -> Iterator[Span]:
    for block in dump.tables(_DUMP.run_data):
        interrupts.check()
        inner: list[Span] = []  # since the last instruction ended
        parts: list[tuple[Span, list[Span]]] = []
        for event in _events(block):
            if event.name == "Method::execute":
                yield _run(event, parts, lookup)
                inner, parts = [], []
            elif event.name in ("OPERATOR_CALL", "DELEGATE_CALL"):
                parts.append((event, inner))
                inner = []
            else:
                inner.append(event)


def _run(whole: Span, parts: Sequence[tuple[Span, list[Span]]], lookup: _Lookup) -> Span:
    delegates = {call.instruction for call, _ in parts if call.name == "DELEGATE_CALL"}
    children = [
        _delegate(call, inner, lookup, several=len(delegates) > 1)
        if call.name == "DELEGATE_CALL"
        else _kernel(call, inner, lookup)
        for call, inner in parts
    ]
    run = replace(whole, backend="runtime", children=children)
    if profiles.duration(children) > run.duration_ns or any(c.duration_ns < 0 for c in children):
        raise Malformed("its events' times contradict each other")
    return run


def _kernel(call: Span, inner: Sequence[Span], lookup: _Lookup) -> Span:
    """The kernel itself: what the call takes around it is overhead."""
    for event in reversed(inner):
        if event.name.startswith(_KERNEL):
            name, start, took = event.name.removeprefix(_KERNEL), event.start_ns, event.duration_ns
            return Span(name, backends.PORTABLE, start, took, instruction=call.instruction)
    name = lookup(pte.KERNEL_CALL, call.instruction) or f"{call.name} @{call.instruction}"
    return replace(call, name=name, backend=backends.PORTABLE)


def _delegate(call: Span, inner: Sequence[Span], lookup: _Lookup, several: bool) -> Span:
    events = [event for event in inner if event.debug_id and event.duration_ns >= 0]
    delegate = lookup(pte.DELEGATE_CALL, call.instruction)
    backend = backends.of_delegate(delegate) if delegate else _guess_backend(events)
    # Each delegate call numbers its operators from 1.
    place = f" @{call.instruction}" if several else ""

    def span(event: Span, children: Sequence[Span] = ()) -> Span:
        kind = _XNNPACK_NUMBER.sub("", event.name) + (" (self)" if children else "")
        name, start, took = event.name + place, event.start_ns, event.duration_ns
        return Span(name, backend, start, took, children, kind, call.instruction, event.debug_id)

    # Events outside the call are on another clock. Vulkan's count the GPU's nanoseconds; other
    # delegates' may count cycles, and can't be added to anything.
    timed = [event for event in events if call.start_ns <= event.start_ns <= call.end_ns]
    shaders = [
        replace(event, name=_shader_name(event), backend=backend)
        for event in events
        if backend == "vulkan" and not call.start_ns <= event.start_ns <= call.end_ns
    ]
    spans: list[Span] = []
    for event in timed:
        held = []
        while spans and spans[-1].start_ns >= event.start_ns and _within(spans[-1], event):
            held.append(spans.pop())
        if event.name == _VULKAN_WAIT:
            held, shaders = held + shaders[::-1], []
        spans.append(span(event, _if_they_fit(held[::-1], event)))
    return span(call, _if_they_fit(spans + shaders, call))


def _shader_name(event: Span) -> str:
    return found[1] if (found := _VULKAN_SHADER.search(event.name)) else event.name


def _within(span: Span, event: Span) -> bool:
    # XNNPACK rounds to microseconds, so an operator may be an instant where the next begins.
    return event.start_ns < span.end_ns <= event.end_ns


def _if_they_fit(children: list[Span], parent: Span) -> list[Span]:
    """Parts that take longer than the whole ran side by side, and have no share of it."""
    return children if profiles.duration(children) <= parent.duration_ns else []


def _guess_backend(events: Sequence[Span]) -> str:
    if events and all(_XNNPACK_NUMBER.search(event.name) for event in events):
        return "xnnpack"
    if any(e.name.startswith("ETVK_") or _VULKAN_SHADER.search(e.name) for e in events):
        return "vulkan"
    return "delegate"
