"""Cases: a block each for a few, a table for many.

A block keeps the labels and line formats of benchmark_android.sh, which people's scripts read.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchtasks.results import (
    advice,
    findings,
    metrics,
    naming,
    released,
    setups,
    standings,
    tokens,
)
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult
from benchtasks.results.summary import text
from benchtasks.results.summary.text import field
from benchtasks.units import first_few, millis, plural

_WITH_THE_NUMBERS = ("Threads", "Accuracy")
_THERMAL = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")


def block(case: CaseResult, label: str, folder: Path | None) -> list[str]:
    rows = list(_setup(case, label))
    if case.status == "ok" and case.stats:
        lines = released.texts(released.SUMMARY_LINES, released.numbers(case))
        memory, warmup = lines.pop("Memory"), naming.used(case, "warmup")
        titles, others = findings.other_metrics([case], released.SUMMARY_LINES)
        rest = dict(zip(titles, others, strict=True))
        if tokens.generations(case):
            lines = _of_generations(case, lines, rest)
        rows += [
            ("Warmup", None if warmup is None else f"{warmup} iteration(s)"),
            *lines.items(),
            ("Samples", None if tokens.generations(case) else _sample_kind(case)),
            ("Threads", _threads(case)),
            ("Memory", memory or "unknown"),
            *((title, said) for title, said in rest.items() if title not in lines),
            ("Accuracy", setups.of(case).get("Accuracy")),
            ("Conditions", _conditions(case)),
            ("Outputs", case.checked),
            ("Trust", _trust(case)),
        ]
    else:
        rows.append(("Status", _status(case)))
    return [field(name, value) for name, value in rows if value] + files(case, folder)


def _of_generations(
    case: CaseResult, usual: dict[str, str], others: dict[str, str]
) -> dict[str, str]:
    """A language model's lines, in place of those about one latency."""
    count = sum(one.count for one in tokens.generations(case))
    lines = {"Load": usual["Load"], "Benchmark": plural(count, "generation")}
    lines |= {title: others.get(title, "") for title in ("Prefill", "First token", "Decode")}
    if (top := metrics.headline(case)) and lines["Decode"]:
        lines["Each step"] = f"{millis(top.ms)} ms on average"
        if len(steps := tokens.steps_by_depth(case)) > 1:
            ends = (f"{millis(ms)} at depth {depth}" for depth, ms in (steps[0], steps[-1]))
            lines["Each step"] += f"; {' and '.join(ends)}"
    if "CPU time" in others:
        lines["CPU time"] = f"{others['CPU time']} for a generation"
    return lines


def files(case: CaseResult, folder: Path | None) -> list[str]:
    if not case.profile:
        return []
    dump, trace = case.profile.dump, case.profile.trace
    named = (("ETDump" if dump and dump.endswith(".etdump") else "Dump", dump), ("Trace", trace))
    return [field(label, (folder or Path()) / name) for label, name in named if name]


def table(cases: Sequence[CaseResult], labels: Sequence[str]) -> list[str]:
    several = len({naming.device_name(case.device) for case in cases}) > 1
    rows = [["Case", "Device", *released.SUMMARY_TABLE, "Vs fastest", "Notes"]]
    done = [case for case in cases if case.status == "ok"]
    everywhere = findings.shared_warnings(done)
    for case, label, ratio in zip(cases, labels, standings.against_fastest(cases), strict=True):
        notes = [code for code in naming.warning_codes(case) if code not in everywhere]
        notes += findings.caveats(case)
        rows.append(
            [
                naming.beside_device(label, case),
                naming.device_name(case.device) if several else "",
                *released.texts(released.SUMMARY_TABLE, released.numbers(case), "-").values(),
                ratio,
                ", ".join(notes) if case.status == "ok" else _status(case),
            ]
        )
    lines = [] if several else [field("Device", cases[0].device.id)]
    lines += [field("Cases", f"{len(done)} of {len(cases)} measured"), ""]
    lines += text.table(rows, f"<<{'>' * len(released.SUMMARY_TABLE)}><", 2)
    titles, *others = findings.other_metrics(cases, released.SUMMARY_TABLE)
    if titles:
        named = zip(labels, others, strict=True)
        rows = [[label, *(cell or "-" for cell in own)] for label, own in named if any(own)]
        lines += ["", *text.table([["Case", *titles], *rows], "<" + ">" * len(titles))]
    lines += _setups([(n, c) for n, c in zip(labels, cases, strict=True) if c.status == "ok"])
    if lone := next((case for case in done if len(case.processes) == 1), None):
        remedy = f"use {advice.processes_option(lone)} 5"
        lines += ["", f"One process gives no interval, and the next may differ: {remedy}."]
    return lines


def _setups(named: Sequence[tuple[str, CaseResult]]) -> list[str]:
    """What lay behind the numbers: a line for what all cases share, and then each one's own."""
    each = [(label, _inputs(case) | setups.of(case)) for label, case in named]
    shared = {
        title: said
        for _, first in each[:1]
        for title, said in first.items()
        if all(own.get(title) == said for _, own in each)
    }
    alike: dict[str, list[str]] = {}
    for label, own in each:
        rest = findings.in_a_line({k: said for k, said in own.items() if k not in shared})
        alike.setdefault(rest, []).append(label)
    rows = [[first_few(labels, 3, "; "), rest] for rest, labels in alike.items()]
    lines = ["", *(field(title, said) for title, said in shared.items())] if shared else []
    if rows := [row for row in rows if row[1]]:
        lines += ["", *text.table([["Case", "Setup"], *rows], "<<")]
    return lines


def _inputs(case: CaseResult) -> dict[str, str]:
    """Its inputs, for a table, where a shape was chosen or they have names."""
    is_telling = case.params.get("shape") or case.files.get("inputs") or case.model.input_names
    return (
        {"Takes": ", ".join(naming.inputs(case.model))} if is_telling and case.model.inputs else {}
    )


def _status(case: CaseResult) -> str:
    if case.status == "failed":
        return f"failed [{case.error.code}]" if case.error else "failed"
    return "not measured"


def _setup(case: CaseResult, label: str) -> Iterator[tuple[str, str | None]]:
    model, facts = case.model, case.device.facts
    yield "Model", model.name
    variant = naming.beside_device(label, case)
    yield "Variant", variant if variant != printable(model.name) else None
    inputs = None if model.inputs is None else ", ".join(naming.inputs(model))
    setup = setups.of(case)
    origin = setup.pop("Inputs", None)
    if model.method:
        yield "Method", model.method if inputs is None else f"{model.method}({inputs})"
    yield "Methods", setup.pop("Methods", None)
    if inputs and not model.method:
        yield "Inputs", f"{inputs} ({origin})" if origin else inputs
    else:
        yield "Inputs", origin
    yield "Shapes", setup.pop("Shapes", None)
    yield "Not taken", setup.pop("Not taken", None)
    if case.runtime:
        yield "Runtime", case.runtime + (f" ({', '.join(case.backends)})" if case.backends else "")
        yield "Version", setup.pop("Version", "unknown" if case.stats else None)
    yield from (entry for entry in setup.items() if entry[0] not in _WITH_THE_NUMBERS)
    yield "Device", case.device.id
    described = [str(facts[key]) for key in ("model", "soc", "os") if facts.get(key)]
    yield "Hardware", ", ".join(dict.fromkeys(described))


def _sample_kind(case: CaseResult) -> str | None:
    if metrics.are_means(case):
        return "each is the mean of many calls, so single calls vary more than this"
    if not all(process.samples_ms for process in case.processes):
        return "none: the runner reports only aggregates"
    return None


def _threads(case: CaseResult) -> str:
    asked, used = case.params.get("threads"), case.effective.get("threads")
    if (assumed := case.assumed.get("threads")) and used != 1:
        return f"{assumed} (the pool has {used})" if used else assumed
    if asked in (None, -1, 0):
        return "unknown" if used is None else str(used)
    if used is None:
        return f"{asked} (asked for; the runner doesn't confirm it)"
    return str(used) if used == asked else f"{used} (asked for {asked})"


def _conditions(case: CaseResult) -> str:
    states = [state for process in case.processes for state in process.states]
    parts = []
    if case.params.get("cpus"):
        parts.append(f"on CPUs {naming.spell(case.params['cpus'])}")
    if levels := [s.thermal_status for s in states if s.thermal_status is not None]:
        parts.append(f"thermal status {dict(enumerate(_THERMAL)).get(max(levels), max(levels))}")
    if hottest := [max(s.temperatures_c.values()) for s in states if s.temperatures_c]:
        parts.append(f"{hottest[0]:.0f} C before and {hottest[-1]:.0f} C after")
        if max(hottest) > max(hottest[0], hottest[-1]) + 1:
            parts.append(f"up to {max(hottest):.0f} C between")
    if charged := [s for s in states if s.battery_percent is not None]:
        charging = " and charging" if charged[-1].charging else ""
        parts.append(f"battery {charged[-1].battery_percent:.0f}%{charging}")
    if evidence := next((s.throttled for s in states if s.throttled), None):
        parts.append(f"throttled ({evidence})")
    if case.discarded:
        parts.append(f"{plural(len(case.discarded), 'process')} discarded")
    return ", ".join(parts) or "unknown"


def _trust(case: CaseResult) -> str:
    count, top = len(case.processes), metrics.headline(case)
    if count == 0:
        return "these figures are from a history, which keeps no processes"
    if count == 1:
        remedy = f"use {advice.processes_option(case)} 5"
        return f"one process, so no interval, and the next may differ: {remedy}"
    if not top or not top.ci:
        return f"{count} processes, but their timings allow no interval"
    low, high = map(millis, top.ci)
    centre = "median" if top.statistic == "median" else "average"
    interval = f"95% interval {low} to {high} ms, over {count} processes"
    if timed := tokens.timed(case):
        return f"{timed} takes {millis(top.ms)} ms ({interval})"
    return f"the typical {centre} is {millis(top.ms)} ms ({interval})"
