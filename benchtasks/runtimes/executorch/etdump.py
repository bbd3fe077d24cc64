"""An ETDump as a profile, read without PyTorch.

The slot numbers follow etdump_schema_flatcc.fbs and program.fbs. An event is written when it
ends, so it comes after the events that it holds:

    Method::execute
        OPERATOR_CALL
            native_call_<operator>
        DELEGATE_CALL
            the delegate's own events, which have a debug id in place of a name
"""

from __future__ import annotations

import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.errors import BenchError
from benchtasks.results.model import Profile
from benchtasks.runtimes import flatbuffer, profiles
from benchtasks.runtimes.executorch import backends, dumps
from benchtasks.runtimes.flatbuffer import Malformed, Table
from benchtasks.runtimes.profiles import Span

TRACE = "trace.json"

_MAGIC = b"ED00"
_KERNEL = "native_call_"
_KERNEL_CALL, _DELEGATE_CALL = 1, 2  # in the program's union InstructionArguments
_XNNPACK_NUMBER = re.compile(r" #\d+$")
_VULKAN_SHADER = re.compile(r'"kernel_name":\s*"([^"]*)"')
_VULKAN_WAIT = "ETVK_COMPUTE_GRAPH_EXECUTE"

_Lookup = Callable[[int, int], str | None]


class _Event(Struct, frozen=True):
    name: str
    delegated: bool
    instruction: int
    start: int
    end: int

    def span(self, name: str, backend: str, children: Sequence[Span] = ()) -> Span:
        return Span(name, backend, self.start, self.end - self.start, children)


def profile(path: Path, folder: Path, *, warmup: int, model_path: str | None = None) -> Profile:
    """Leave out the first `warmup` runs, unless that leaves none. The trace goes in `folder`."""
    try:
        dump = _open(path)
        runs = _runs(dump, cache(partial(_name_in_program, _plans(model_path))))
        first = list(islice(runs, warmup + 1))
        if not first:
            raise _without_runs(path, dump)
        skipped = warmup if len(first) > warmup else 0
        found = profiles.build(chain(first[skipped:], runs), folder / TRACE, backends.PORTABLE)
    except Malformed as error:
        raise _refusal("corrupt", path, f"is damaged: {error}") from error
    return replace(found, dump=path.name, warmup_runs=skipped)


def _refusal(
    problem: str, path: Path, cause: str, hint: str = "Copy it again, or profile again."
) -> BenchError:
    return BenchError(f"etdump-{problem}", f"{path} {cause}.", hint)


def _open(path: Path) -> Table:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "doesn't exist"
        raise _refusal("not-found", path, cause, "Check the path of the ETDump.")
    with path.open("rb") as file:
        head = file.read(12)
        if not head:
            raise dumps.no_tracer(f"{path} is empty")
        if head[8:] != _MAGIC:
            hint = "Give a file that a runner wrote, or a model to profile."
            raise _refusal("foreign", path, "is not an ETDump (no ED00 at byte 8)", hint)
        data = head + file.read()
    size = 4 + int.from_bytes(head[:4], "little")
    if len(data) < size:
        raise _refusal("truncated", path, f"is truncated: it has {len(data):,} of {size:,} bytes")
    return flatbuffer.root(data, 4, size)


def _without_runs(path: Path, dump: Table) -> BenchError:
    if not any(block.length(3) for block in dump.tables(1)):
        return dumps.no_tracer(f"{path} holds no events")
    hint = "Write the dump after the method has run at least once."
    return _refusal("no-runs", path, "holds no finished inference", hint)


def _events(block: Table) -> Iterator[_Event]:
    for entry in block.tables(3):
        if event := entry.table(0):  # not an allocation or a debug value
            start, end = event.scalar(6, "Q"), event.scalar(7, "Q")
            name = event.string(0)
            label = name or event.string(4) or f"operator {event.scalar(3, 'i', -1)}"
            yield _Event(label, not name, event.scalar(2, "i", -1), start, end)


def _runs(dump: Table, lookup: _Lookup) -> Iterator[Span]:
    for block in dump.tables(1):
        interrupts.check()
        inner: list[_Event] = []  # since the last instruction ended
        parts: list[tuple[_Event, list[_Event]]] = []
        for event in _events(block):
            if event.name == "Method::execute":
                yield _run(event, parts, lookup)
                inner, parts = [], []
            elif event.name in ("OPERATOR_CALL", "DELEGATE_CALL"):
                parts.append((event, inner))
                inner = []
            else:
                inner.append(event)


def _run(whole: _Event, parts: Sequence[tuple[_Event, list[_Event]]], lookup: _Lookup) -> Span:
    delegates = {call.instruction for call, _ in parts if call.name == "DELEGATE_CALL"}
    children = [
        _delegate(call, inner, lookup, several=len(delegates) > 1)
        if call.name == "DELEGATE_CALL"
        else _kernel(call, inner, lookup)
        for call, inner in parts
    ]
    run = whole.span(whole.name, "runtime", children)
    if profiles.duration(children) > run.duration_ns or any(c.duration_ns < 0 for c in children):
        raise Malformed("its events' times contradict each other")
    return run


def _kernel(call: _Event, inner: Sequence[_Event], lookup: _Lookup) -> Span:
    """The kernel itself: what the call takes around it is overhead."""
    for event in reversed(inner):
        if event.name.startswith(_KERNEL):
            return event.span(event.name.removeprefix(_KERNEL), backends.PORTABLE)
    name = lookup(_KERNEL_CALL, call.instruction) or f"{call.name} @{call.instruction}"
    return call.span(name, backends.PORTABLE)


def _delegate(call: _Event, inner: Sequence[_Event], lookup: _Lookup, several: bool) -> Span:
    events = [event for event in inner if event.delegated and event.start <= event.end]
    delegate = lookup(_DELEGATE_CALL, call.instruction)
    backend = backends.of_delegate(delegate) if delegate else _guess_backend(events)
    # Each delegate call numbers its operators from 1.
    place = f" @{call.instruction}" if several else ""

    def span(event: _Event, children: Sequence[Span] = ()) -> Span:
        name, took = event.name + place, event.end - event.start
        kind = _XNNPACK_NUMBER.sub("", event.name) + " (self)" * bool(children)
        return Span(name, backend, event.start, took, children, kind)

    # Events outside the call are on another clock. Vulkan's count the GPU's nanoseconds; other
    # delegates' may count cycles, and can't be added to anything.
    timed = [event for event in events if call.start <= event.start <= call.end]
    shaders = [
        event.span(
            match[1] if (match := _VULKAN_SHADER.search(event.name)) else event.name, backend
        )
        for event in events
        if backend == "vulkan" and not call.start <= event.start <= call.end
    ]
    spans: list[Span] = []
    for event in timed:
        held = []
        while spans and spans[-1].start_ns >= event.start and _within(spans[-1], event):
            held.append(spans.pop())
        if event.name == _VULKAN_WAIT:
            held, shaders = held + shaders[::-1], []
        spans.append(span(event, _if_they_fit(held[::-1], event)))
    return span(call, _if_they_fit(spans + shaders, call))


def _within(span: Span, event: _Event) -> bool:
    # XNNPACK rounds to microseconds, so an operator may be an instant where the next begins.
    return event.start < span.start_ns + span.duration_ns <= event.end


def _if_they_fit(children: list[Span], parent: _Event) -> list[Span]:
    """Parts that take longer than the whole ran side by side, and have no share of it."""
    return children if profiles.duration(children) <= parent.end - parent.start else []


def _guess_backend(events: Sequence[_Event]) -> str:
    if events and all(_XNNPACK_NUMBER.search(event.name) for event in events):
        return "xnnpack"
    if any(e.name.startswith("ETVK_") or _VULKAN_SHADER.search(e.name) for e in events):
        return "vulkan"
    return "delegate"


def _plans(model_path: str | None) -> list[Table]:
    """The program's methods. They only improve names, so a profile doesn't fail without them."""
    with suppress(OSError, ValueError, Malformed):
        if model_path:
            with open(model_path, "rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return list(flatbuffer.root(data).tables(1))
    return []


def _name_in_program(plans: Sequence[Table], call: int, index: int) -> str | None:
    """What an instruction calls. A dump doesn't name its method, so all that fit must agree."""
    names = set()
    for plan in plans:
        with suppress(Malformed):
            instruction = plan.tables(5)[0].tables(2)[index]
            if instruction.scalar(0, "B") != call or not (arguments := instruction.table(1)):
                continue
            if call == _DELEGATE_CALL:
                names.add(plan.tables(7)[arguments.scalar(0, "i")].string(0))
            else:
                operator = plan.tables(6)[arguments.scalar(0, "i")]
                name = ".".join(filter(None, (operator.string(0), operator.string(1))))
                names.add(name.removeprefix("aten::"))
    return names.pop() if len(names) == 1 else None
