"""Views across cases: sweeps of the matrix, trends over runs, and each device's conditions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from benchtasks.results import metrics, naming
from benchtasks.results.escaping import printable
from benchtasks.results.model import Process, Result
from benchtasks.results.report import samples

_READINGS = 500  # drawn per device


def sweeps(result: Result) -> list[dict[str, Any]]:
    """For each axis, the lines of cases that differ in that axis alone."""
    newest = (indices[-1] for indices in naming.histories(result).values())
    places = {
        index: naming.dimensions(result.cases[index])
        for index in sorted(newest)
        if metrics.headline(result.cases[index])
    }
    axes = dict.fromkeys(key for place in places.values() for key in place if key != "model")
    found = []
    for axis in axes:
        groups: dict[tuple[tuple[str, str], ...], list[tuple[str, int]]] = {}
        for index, place in places.items():
            if value := place.get(axis):
                rest = tuple(item for item in place.items() if item[0] != axis)
                groups.setdefault(rest, []).append((value, index))
        # Two cases at one place differ in something unknown, and would make a false line.
        lines = {rest: own for rest, own in groups.items() if 1 < len(own) == len(dict(own))}
        names = naming.shortest([dict(rest) for rest in lines])
        if lines:
            named = zip(names, lines.values(), strict=True)
            found.append({"axis": axis, "lines": [{"name": n, "points": p} for n, p in named]})
    return found


def trends(result: Result) -> list[dict[str, Any]]:
    """The cases that several runs measured, as (time, case) points; the latest movers first."""
    starts = [naming.instant(run.started) for run in naming.origins(result)]
    dated = (
        [index for index in indices if starts[index] is not None]
        for indices in naming.histories(result).values()
    )

    def latencies(indices: list[int]) -> list[float]:
        return [own.ms for index in indices if (own := metrics.headline(result.cases[index]))]

    def last_step(indices: list[int]) -> float:
        recent = latencies(indices)[-2:]
        return max(recent) / min(recent) if min(recent) > 0 else 1

    lines = [indices for indices in dated if len(indices) > 1 and latencies(indices)]
    lines.sort(key=last_step, reverse=True)
    names = naming.labels([result.cases[indices[-1]] for indices in lines])
    return [
        {"name": name, "points": [(starts[index], index) for index in indices]}
        for name, indices in zip(names, lines, strict=True)
    ]


def conditions(result: Result) -> list[dict[str, Any]]:
    """Each device's conditions, run by run, as their clocks start at different times."""
    processes: dict[str, list[Process]] = {}
    readings: dict[str, list[samples.Point]] = {}
    merged = len({case.run_id for case in result.cases}) > 1
    for case, run in zip(result.cases, naming.origins(result), strict=True):
        name = naming.device_name(case.device) + (f" · {case.run_id}" if merged else "")
        for process in (*case.processes, *case.discarded):
            processes.setdefault(name, []).append(process)
            readings.setdefault(name, []).extend(_readings(process, run))
    summaries = {name: _conditions(own, readings[name]) for name, own in processes.items()}
    return [{"name": printable(name), **own} for name, own in summaries.items() if own]


def _span(values: Iterable[float | None]) -> tuple[float, float] | None:
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if known else None


def _readings(process: Process, run: Result) -> Iterator[samples.Point]:
    """Temperatures, by minutes since the run began."""
    start, origin = naming.instant(process.started), naming.instant(run.started)
    if start is not None and origin is not None:
        for later_ms, state in ((0, process.before), (process.wall_ms or 0, process.after)):
            if (heat := samples.hottest(state)) is not None:
                yield samples.rounded((start - origin + later_ms / 1000) / 60), heat


def _conditions(processes: list[Process], readings: list[samples.Point]) -> dict[str, Any] | None:
    states = [state for process in processes for state in process.states]
    spans = {
        "heat": _span(map(samples.hottest, states)),
        "status": _span(state.thermal_status for state in states),
        "battery": _span(state.battery_percent for state in states),
        "clock": _span(max((state.cpu_khz or {}).values(), default=None) for state in states),
    }
    throttled = sum(any(state.throttled for state in process.states) for process in processes)
    if not throttled and not any(spans.values()):
        return None
    return spans | {
        "processes": len(processes),
        "throttled": throttled,
        "discarded": sum(process.reason is not None for process in processes),
        "readings": samples.thin(sorted(readings), _READINGS),
        "thinned": len(readings) > _READINGS,
    }
