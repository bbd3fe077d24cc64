"""Cases: a block each for a few, a table for many.

A block keeps the labels and line formats of benchmark_android.sh, which people's scripts read.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchtasks.results import advice, findings, naming, stats
from benchtasks.results.model import CaseResult, Stats
from benchtasks.results.summary import text
from benchtasks.results.summary.text import field, millis
from benchtasks.units import percent, plural, size

_THERMAL = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")


def block(case: CaseResult, label: str, folder: Path | None) -> list[str]:
    rows = list(_setup(case, label))
    if case.status == "ok" and case.stats:
        rows += _latency(case, case.stats)
        rows += [
            ("Threads", _threads(case)),
            ("Memory", f"{peak} at its peak" if (peak := _memory(case)) else "unknown"),
            ("Conditions", _conditions(case)),
            ("Outputs", case.checked),
            ("Trust", _trust(case, case.stats)),
        ]
    else:
        rows.append(("Status", _status(case)))
    return [field(name, value) for name, value in rows if value] + files(case, folder)


def files(case: CaseResult, folder: Path | None) -> list[str]:
    if not case.profile:
        return []
    dump, trace = case.profile.dump, case.profile.trace
    named = (("ETDump" if dump and dump.endswith(".etdump") else "Dump", dump), ("Trace", trace))
    return [field(label, (folder or Path()) / name) for label, name in named if name]


def table(cases: Sequence[CaseResult], labels: Sequence[str]) -> list[str]:
    several = len({naming.device_name(case.device) for case in cases}) > 1
    latencies = ["Latency ms", "95% interval", "Average", "Min", "p90", "Max"]
    rows = [["Case", "Device", *latencies, "Per second", "Memory", ""]]
    for case, label in zip(cases, labels, strict=True):
        ok = case.status == "ok"
        found = (ok and case.stats) or Stats()
        latency = findings.headline(case)
        notes = list(dict.fromkeys(notice.code for notice in case.warnings))
        if latency and latency.statistic == "mean":
            notes.append("no median known")
        rows.append(
            [
                naming.beside_device(label, case),
                naming.device_name(case.device) if several else "",
                millis(latency.ms if latency else None),
                " to ".join(map(millis, latency.ci)) if latency and latency.ci else "-",
                *map(millis, (found.mean_ms, found.min_ms, found.p90_ms, found.max_ms)),
                f"{found.throughput_fps:.1f}" if found.throughput_fps else "-",
                (ok and _memory(case)) or "-",
                ", ".join(notes) if ok else _status(case),
            ]
        )
    done = [case for case in cases if case.status == "ok"]
    lines = [] if several else [field("Device", cases[0].device.id)]
    lines += [field("Cases", f"{len(done)} of {len(cases)} measured"), ""]
    lines += text.table(rows, "<<>>>>>>>><")
    if lone := next((case for case in done if len(case.processes) == 1), None):
        remedy = f"use {advice.processes_option(lone)} 5"
        lines += ["", f"One process gives no interval, and the next may differ: {remedy}."]
    return lines


def _median(case: CaseResult, found: Stats) -> float | None:
    if found.median_ms is None and all(map(stats.has_median, case.processes)):
        return found.typical_ms
    return found.median_ms


def _status(case: CaseResult) -> str:
    if case.status == "failed":
        return f"failed [{case.error.code}]" if case.error else "failed"
    return "not measured"


def _setup(case: CaseResult, label: str) -> Iterator[tuple[str, str | None]]:
    model, facts = case.model, case.device.facts
    yield "Model", model.name
    variant = naming.beside_device(label, case)
    yield "Variant", variant if variant != naming.visible(model.name) else None
    inputs = None if model.inputs is None else ", ".join(map(str, model.inputs))
    if model.method:
        yield "Method", model.method if inputs is None else f"{model.method}({inputs})"
    else:
        yield "Inputs", inputs
    if case.runtime:
        yield "Runtime", case.runtime + (f" ({', '.join(case.backends)})" if case.backends else "")
    yield "Device", case.device.id
    described = [str(facts[key]) for key in ("model", "soc", "os") if facts.get(key)]
    yield "Hardware", ", ".join(dict.fromkeys(described))


def _latency(case: CaseResult, found: Stats) -> Iterator[tuple[str, str]]:
    processes = case.processes
    if (warmup := case.params.get("warmup")) is not None:
        yield "Warmup", f"{warmup} iteration(s)"
    if loads := [p.load_ms for p in processes if p.load_ms is not None]:
        yield "Load", f"{millis(stats.median(loads))} ms"
    # Without a warm-up, the first sample is the first inference.
    starts = [p.warmup_ms or (warmup == 0 and p.samples_ms) for p in processes]
    averaged = any(p.sample_kind == "mean" for p in processes)
    if not averaged and (firsts := [start[0] for start in starts if start]):
        yield "First run", f"{millis(stats.median(firsts))} ms"
    if found.count and found.mean_ms is not None:
        yield "Benchmark", f"{found.count} iteration(s) in {millis(found.count * found.mean_ms)} ms"
    for label, value, unit in (
        ("Average", found.mean_ms, "ms/iteration"),
        ("Median", _median(case, found), "ms"),
        ("Min", found.min_ms, "ms"),
        ("Max", found.max_ms, "ms"),
        ("p90", found.p90_ms, "ms"),
        ("p99", found.p99_ms, "ms"),
    ):
        if value is not None:
            yield label, f"{millis(value)} {unit}"
    if found.stdev_ms is not None and found.mean_ms:
        share = percent(found.stdev_ms / found.mean_ms)
        yield "Spread", f"{millis(found.stdev_ms)} ms standard deviation ({share} of the average)"
    if found.throughput_fps:
        yield "Throughput", f"{found.throughput_fps:.1f} inferences/s"
    if averaged:
        yield "Samples", "each is the mean of many calls, so single calls vary more than this"
    elif not all(p.samples_ms for p in processes):
        yield "Samples", "none: the runner reports only aggregates"


def _threads(case: CaseResult) -> str:
    asked, used = case.params.get("threads"), case.effective.get("threads")
    if asked in (None, -1, 0):
        return "unknown" if used is None else str(used)
    if used is None:
        return f"{asked} (asked for; the runner doesn't confirm it)"
    return str(used) if used == asked else f"{used} (asked for {asked})"


def _memory(case: CaseResult) -> str | None:
    peaks = [p.peak_rss_bytes for p in case.processes if p.peak_rss_bytes]
    return size(max(peaks)) if peaks else None


def _conditions(case: CaseResult) -> str:
    states = [state for p in case.processes for state in (p.before, p.after) if state]
    parts = []
    if case.params.get("cpus"):
        parts.append(f"on CPUs {naming.spell(case.params['cpus'])}")
    if levels := [s.thermal_status for s in states if s.thermal_status is not None]:
        parts.append(f"thermal status {dict(enumerate(_THERMAL)).get(max(levels), max(levels))}")
    if hottest := [max(s.temperatures_c.values()) for s in states if s.temperatures_c]:
        parts.append(f"{hottest[0]:.0f} C before and {hottest[-1]:.0f} C after")
    if charged := [s for s in states if s.battery_percent is not None]:
        last = charged[-1]
        parts.append(f"battery {last.battery_percent:.0f}%{' and charging' * bool(last.charging)}")
    if evidence := next((s.throttled for s in states if s.throttled), None):
        parts.append(f"throttled ({evidence})")
    if case.discarded:
        parts.append(f"{plural(len(case.discarded), 'process')} discarded")
    return ", ".join(parts) or "unknown"


def _trust(case: CaseResult, found: Stats) -> str:
    count = len(case.processes)
    if count == 1:
        remedy = f"use {advice.processes_option(case)} 5"
        return f"one process, so no interval, and the next may differ: {remedy}"
    if not found.ci_ms:
        return f"{count} processes, but their timings allow no interval"
    low, high = map(millis, found.ci_ms)
    centre = "median" if all(map(stats.has_median, case.processes)) else "average"
    interval = f"95% interval {low} to {high} ms, over {count} processes"
    return f"the typical {centre} is {millis(found.typical_ms)} ms ({interval})"
