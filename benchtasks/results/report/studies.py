"""Views across cases: sweeps of the matrix, trends over runs, and each device's conditions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchtasks.results import causes, findings, metrics, naming, rows
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, Process, Result, Shift
from benchtasks.results.report import samples

_READINGS = 500  # drawn per device


def sweeps(result: Result, named: Result) -> list[dict[str, Any]]:
    """For each setting and each tag, the lines of cases that differ in that alone."""
    histories = naming.over_time(result)
    places = {
        index: naming.dimensions(case)
        for index, case in enumerate(named.cases)
        if metrics.headline(case)
    }
    newest = {index: places[index] for index in naming.newest(result) if index in places}
    axes = dict.fromkeys(key for place in newest.values() for key in place if key != "model")
    found = {axis: _lines(axis, newest) for axis in axes}
    for key in dict.fromkeys(key for case in result.cases for key in case.tags):
        axis = f"tag {key}"
        tagged: dict[int, dict[str, str]] = {}
        for indices in histories:  # the newest case with each of the tag's values
            own = {result.cases[index].tags.get(key, ""): index for index in indices}
            tagged |= {at: places[at] | {axis: value} for value, at in own.items() if at in places}
        # A tag of models, such as their quantisation, goes with other names and backends.
        unnamed = {at: place | {"model": key, "backends": ""} for at, place in tagged.items()}
        found[axis] = _lines(axis, tagged) or _lines(axis, unnamed)
    return [{"axis": axis, "lines": lines} for axis, lines in found.items() if lines]


def _lines(axis: str, places: dict[int, dict[str, str]]) -> list[dict[str, Any]]:
    groups: dict[tuple[tuple[str, str], ...], list[tuple[str, int]]] = {}
    for index, place in places.items():
        if value := place.get(axis):
            rest = tuple(item for item in place.items() if item[0] != axis)
            groups.setdefault(rest, []).append((value, index))
    # Two cases at one place differ in something unknown, and would make a false line.
    lines = {rest: own for rest, own in groups.items() if 1 < len(own) == len(dict(own))}
    names = naming.shortest([dict(rest) for rest in lines])
    return [{"name": n, "points": p} for n, p in zip(names, lines.values(), strict=True)]


def trends(result: Result, steps: Sequence[Shift], named: Result) -> list[dict[str, Any]]:
    """The cases that several runs measured, as (time, case, mark) points, with their steps.

    Those with steps come first, and then the latest movers.
    """
    by_case: dict[tuple[str, str], list[Shift]] = {}
    for one in steps:
        by_case.setdefault((one.after_run, one.case), []).append(one)
    starts = [naming.instant(run.started) for run in naming.origins(result)]
    dated = (
        [index for index in indices if starts[index] is not None]
        for indices in naming.over_time(result)
    )

    def latencies(indices: list[int]) -> list[float]:
        return [own.ms for index in indices if (own := metrics.headline(result.cases[index]))]

    def last_step(indices: list[int]) -> float:
        recent = latencies(indices)[-2:]
        return max(recent) / min(recent) if min(recent) > 0 else 1

    def own_steps(indices: list[int]) -> list[dict[str, Any]]:
        return [
            _step(one) | {"at": starts[index]}
            for index in indices
            for one in by_case.get((result.cases[index].run_id, result.cases[index].id), ())
        ]

    lines = [indices for indices in dated if len(indices) > 1 and latencies(indices)]
    lines.sort(key=lambda indices: (bool(own_steps(indices)), last_step(indices)), reverse=True)
    names = naming.labels([named.cases[indices[-1]] for indices in lines])
    origins = list(map(_origins, result.cases, naming.origins(result)))
    return [
        {
            "name": name,
            "points": [(starts[at], at, mark) for at, mark in _marks(indices, origins)],
            "steps": own_steps(indices),
        }
        for name, indices in zip(names, lines, strict=True)
    ]


def _step(one: Shift) -> dict[str, Any]:
    return {
        "metric": findings.metric_title(one.metric),
        "verdict": one.verdict,
        "ratio": one.ratio,
        "text": " ".join(causes.sentences([one])),
    }


def _origins(case: CaseResult, run: Result) -> dict[str, str]:
    """What may tell one run of a case from the next, the most telling first."""
    commits = {
        "the runtime": case.runner.build.get("commit"),
        "the model": case.model.commit,
        "the run": rows.repo_commit(run.provenance),
    }
    tags = {f"tag {key}": value for key, value in case.tags.items()}
    return {whose: str(commit or "")[:7] for whose, commit in commits.items()} | tags


def _marks(indices: list[int], origins: list[dict[str, str]]) -> list[tuple[int, str]]:
    """Each case with its commit or tag, of the first kind that varies among them."""
    for key in dict.fromkeys(key for index in indices for key in origins[index]):
        if len(set(marks := [origins[index].get(key, "") for index in indices])) > 1:
            return list(zip(indices, map(printable, marks), strict=True))
    return [(index, "") for index in indices]


def without_sensors(result: Result) -> list[str]:
    """The devices that ran something, and never told a temperature or a thermal status."""
    told: dict[str, bool] = {}
    for case in result.cases:
        if (has_sensors := findings.has_sensors(case)) is not None:
            name = printable(naming.device_name(case.device))
            told[name] = told.get(name, False) or has_sensors
    return [name for name, has_told in told.items() if not has_told]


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
