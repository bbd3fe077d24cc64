"""Gives a dump's time to the modules and source lines that an ETRecord names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from benchtasks.results.model import Module, Profile, SourceLine
from benchtasks.runtimes import profiles
from benchtasks.runtimes.executorch import backends, fitting, xnnpack
from benchtasks.runtimes.executorch.calls import Calls
from benchtasks.runtimes.executorch.etrecord import Record
from benchtasks.runtimes.profiles import Line, Place, Slice, Span

# Instructions that only make a view or work out a size, as named with and without the program.
_BOOKKEEPING = ("executorch_prim::", "sym_size", "OPERATOR_CALL")


class Attribution:
    """Finds the place of each span of the runs that it is given, and adds up their times.

    `calls` are the program's, and empty for a dump that is read alone.
    """

    def __init__(self, record: Record, calls: Calls) -> None:
        self._record, self._calls = record, calls
        self._found: dict[tuple[int, ...], Place | None] = {}  # by handles
        self._spent: Counter[Place] = Counter()  # in nanoseconds, over all runs

    def placed(self, run: Span) -> Span:
        """The run, with a `place` in the spans that have one. Their time is counted."""
        children = [
            self._kernel(span) if span.backend == backends.PORTABLE else self._delegate(span)
            for span in run.children
        ]
        for span in children:
            inner = [child for child in span.children if child.place]
            self._count(span.place, span.duration_ns - profiles.duration(inner))
            for child in inner:
                self._count(child.place, child.duration_ns)
        return replace(run, children=children)

    def added_to(self, profile: Profile) -> Profile:
        """The profile of the same runs, with its modules and lines."""
        within = Counter({"": 0})
        own: Counter[str] = Counter()
        spanning: Counter[str] = Counter()
        by_line: Counter[Line] = Counter()
        for place, spent in self._spent.items():
            within.update(dict.fromkeys(place.modules, spent))
            own[place.modules[-1]] += spent
            spanning[place.modules[-1]] += spent if place.spanning else 0
            if place.line:
                by_line[place.line] += spent

        def mean_ms(spent: int) -> float:
            return spent / (profile.runs or 1) / 1e6

        def share(spent: int) -> float:
            return min(mean_ms(spent) / profile.total_ms, 1.0) if profile.total_ms else 0.0

        modules = [
            Module(
                name=name,
                mean_ms=mean_ms(spent),
                share=share(spent),
                own_ms=mean_ms(own[name]),
                spanning_ms=mean_ms(spanning[name]),
                kind=self._record.classes.get(name),
            )
            for name, spent in within.most_common()
        ]
        lines = [
            SourceLine(
                file=at.file, line=at.number, code=at.code, mean_ms=mean_ms(ns), share=share(ns)
            )
            for at, ns in by_line.most_common()
        ]
        return replace(profile, modules=modules, lines=lines)

    def _count(self, place: Place | None, nanoseconds: int) -> None:
        if place:
            self._spent[place] += nanoseconds

    def _kernel(self, span: Span) -> Span:
        handle = self._record.kernels.get(span.instruction)
        if handle is None or not fitting.runs_operator(self._record, handle, span.name):
            return span
        return replace(span, place=self._place([handle]))

    def _delegate(self, span: Span) -> Span:
        handles = self._record.delegated.get(span.instruction)
        if handles is None:
            return span
        children, known = list(span.children), set(handles)
        for index, own in self._inner_handles(span).items():
            # A delegate's passes may make up handles, which mean something else in the record.
            if known.issuperset(own):
                children[index] = replace(children[index], place=self._place(own))
        return replace(span, children=children, place=self._place(handles))

    def _inner_handles(self, span: Span) -> dict[int, list[int]]:
        """The handles of a delegate call's operators, by their index, as far as they are known."""
        call = self._calls.get(span.instruction)
        if call and call.nodes:
            paired = xnnpack.handles([child.name for child in span.children], call.nodes)
            return {index: [handle] for index, handle in paired.items()}
        by_id = self._record.delegates[span.instruction].delegate_map or {}
        ids = enumerate(child.debug_id for child in span.children)
        return {index: by_id[own] for index, own in ids if own in by_id}

    def _place(self, handles: Sequence[int]) -> Place | None:
        """What the handles have in common. One without a known place could be anywhere."""
        key, places = tuple(handles), self._record.places
        if key not in self._found:
            is_known = all(handle in places for handle in handles)
            own = {place for handle in set(handles) for place in places[handle]} if is_known else ()
            self._found[key] = _common(own)
        return self._found[key]


def _common(places: Iterable[Place]) -> Place | None:
    """The innermost module that holds all the places, and their line if they have only one."""
    places = list(places)
    if not places:
        return None
    lineages, lines = {place.modules for place in places}, {place.line for place in places}
    shared = tuple(names[0] for names in zip(*lineages, strict=False) if len(set(names)) == 1)
    return Place(shared, lines.pop() if len(lines) == 1 else None, spanning=len(lineages) > 1)


def track(slices: Sequence[Slice]) -> list[Slice]:
    """One run's modules for the trace: a slice for each unbroken series of a module's operators."""
    done: list[tuple[int, Slice]] = []
    running: list[tuple[int, str, int]] = []  # outermost first: its order, name and start
    clock = 0
    for modules, start, end in [*_stretches(slices), ((), 0, 0)]:
        while running and running[-1][1] not in modules:
            order, name, since = running.pop()
            done.append((order, (Span(name or "(model)", "module", 0, 0), since, clock)))
        for name in modules[len(running) :]:
            running.append((len(done) + len(running), name, start))
        clock = end
    return [one for _, one in sorted(done, key=lambda item: item[0])]


def _stretches(slices: Sequence[Slice]) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """A run's modules with their times, in order and not nested. A call lies around its parts."""
    where = {id(span): (start, end) for span, start, end in slices}
    for call in slices[0][0].children:
        if call.place is None and call.name.startswith(_BOOKKEEPING):
            continue
        modules = call.place.modules if call.place else ()
        start, end = where[id(call)]
        yield modules, start, start
        for child in call.children:
            yield (child.place.modules if child.place else modules, *where[id(child)])
        yield modules, end, end
