"""What the pages and dashboards say about a result, before any format is chosen."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec import Struct

from benchtasks import units
from benchtasks.results import accuracy, metrics, naming, released, tokens
from benchtasks.results.escaping import printable
from benchtasks.results.model import (
    CaseResult,
    Comparison,
    Failure,
    Measurement,
    MetricChange,
    Notice,
    Result,
)

_URGENCY = {"slower": 0, "faster": 2, "inconclusive": 3, "equivalent": 4}
_TITLES = {"cpu_time": "CPU time", "snr": "SNR"}
_EXACT = "exact"
_IMPRACTICAL = 1000  # processes a side
_SPARE_TIME = 1.2
_TELLING_LINES = 6
_LONGEST_COMPLAINT = 1000
_TELLING = re.compile(
    r"^\[?[EF][ /:]|(?i:error|fail|fatal|abort|assert|exception|not found|missing|unsupported"
    r"|invalid|denied|cannot|can't|undefined|killed|what\(\)|^Full log: )"
)


class Finding(Struct, kw_only=True):
    """A failure or a warning, with every case that has it."""

    code: str
    message: str
    hint: str = ""
    detail: str = ""
    run: str | None = None  # in a merged result, the run that it is about
    cases: list[int] = []  # indices into `result.cases`


class Sides(Struct, frozen=True):
    comparison: Comparison
    baseline: int | None  # indices into `result.cases`
    candidate: int | None

    def names(self, labels: list[str]) -> tuple[str, str]:
        """The baseline's and the candidate's, given the labels of `result.cases`."""
        return (
            self.comparison.baseline if self.baseline is None else labels[self.baseline],
            self.comparison.candidate if self.candidate is None else labels[self.candidate],
        )


class Versus(Struct, frozen=True):
    """A comparison's sides by what differs between them, and what they share."""

    baseline: str
    candidate: str
    shared: str = ""

    @property
    def where(self) -> str:
        return f" ({self.shared})" if self.shared else ""


def versus(sides: Sides, result: Result, labels: Sequence[str]) -> Versus:
    """Of what the sides share, only the model and what a label mentions are kept."""
    names = sides.names(list(labels))
    if sides.baseline is None or sides.candidate is None:
        return Versus(*names)
    old, new = (naming.dimensions(result.cases[at]) for at in (sides.baseline, sides.candidate))
    keys = [key for key in {"model": ""} | old | new if old.get(key, "") != new.get(key, "")]
    if "model" in keys:  # which decides these
        keys = [key for key in keys if key not in ("backends", "method")]
    if not keys:
        return Versus(*names)

    def part(key: str, own: dict[str, str]) -> str:
        is_bare = key in ("model", "device", "runtime", "backends")
        return printable(own[key] if is_bare and own[key] else f"{key}={own.get(key) or 'default'}")

    told = {one for name in names for one in name.split(" · ")}
    shared = [part(key, old) for key in {"model": ""} | old if key not in keys]
    return Versus(
        " · ".join(part(key, old) for key in keys),
        " · ".join(part(key, new) for key in keys),
        " · ".join(one for one in shared if one in told),
    )


def telling(detail: str) -> list[str]:
    """The few lines of a tool's output that say what went wrong, or else its last ones."""
    lines = list(dict.fromkeys(filter(str.strip, detail.splitlines())))
    if len(lines) > _TELLING_LINES:
        lines = list(_with_sequels(lines)) or lines[-_TELLING_LINES:]
    if len(lines) > _TELLING_LINES:  # the first name the cause, and the last the outcome
        lines = [*lines[: _TELLING_LINES - 2], "...", *lines[-2:]]
    return lines


def _with_sequels(lines: Iterable[str]) -> Iterator[str]:
    """The lines that sound like an error, each with the line that its colon announces."""
    is_announced = False
    for line in lines:
        is_kept = is_announced or bool(_TELLING.search(line))
        if is_kept:
            yield line
        is_announced = is_kept and line.rstrip().endswith(":")


def complaints(lines: Iterable[str]) -> list[str]:
    """The first few lines that sound like an error, each no longer than a failure's last ones."""
    found = islice(filter(_TELLING.search, lines), _TELLING_LINES // 2)
    return [line[:_LONGEST_COMPLAINT] for line in found]


def title(result: Result) -> str:
    return " · ".join(filter(None, (result.name, result.label))) or "Benchmark results"


def caveats(case: CaseResult) -> list[str]:
    """What a table's notes say of the latency that it shows."""
    top = metrics.headline(case)
    if top and (timed := tokens.timed(case)):
        return [f"latency of {timed}"]
    return ["no median known"] if top and top.statistic == "mean" else []


def shared_warnings(cases: Sequence[CaseResult]) -> set[str]:
    """The codes that each of several cases has, and so tell none from another."""
    each = [set(naming.warning_codes(case)) for case in cases]
    return set.intersection(*each) if len(each) > 1 else set()


def in_a_line(setup: Mapping[str, str]) -> str:
    """Some of a case's setup, for one cell of a table."""
    return " · ".join(f"{title.lower()}: {text}" for title, text in setup.items())


def has_sensors(case: CaseResult) -> bool | None:
    """Whether its device told a temperature or a thermal status. None if that isn't known."""
    if case.processes:
        states = (state for process in case.processes for state in process.states)
        return any(one.temperatures_c or one.thermal_status is not None for one in states)
    if (stored := case.device.facts.get("has_sensors")) is not None:  # from a history
        return bool(stored)
    return False if "temperature-unknown" in naming.warning_codes(case) else None


def metric_title(name: str) -> str:
    """A metric's heading, such as "Cold start" or "p99"."""
    words = metric_words(name)
    return words if name in _TITLES or any(map(str.isdigit, name)) else words.capitalize()


def metric_words(name: str) -> str:
    """A metric within a sentence, such as "cold start" or "CPU time"."""
    return _TITLES.get(name) or name.replace("_", " ")


def spelled(one: Measurement) -> str:
    """A value with its unit, and its interval if it has one."""
    ends = " to ".join(units.number(end, one.unit) for end in one.ci or ())
    return units.quantity(one.value, one.unit) + (f" ({ends})" if ends else "")


def other_metrics(cases: Sequence[CaseResult], shown: released.Labels) -> list[list[str]]:
    """The metrics that a format's released labels leave out: their titles, then a row per case."""
    measured = [metrics.of(case) for case in cases]
    skipped = {metrics.LATENCY.name, *(k for form in shown.values() for k in released.keys(form))}
    present = dict.fromkeys(name for own in measured for name in own if name not in skipped)
    names = [name for name in {**metrics.REGISTRY, **present} if name in present]
    rows = ([spelled(own[name]) if name in own else "" for name in names] for own in measured)
    return [list(map(metric_title, names)), *rows]


def sides(result: Result) -> list[Sides]:
    places = {(case.run_id, case.id): index for index, case in enumerate(result.cases)}
    return [
        Sides(
            one,
            places.get((one.baseline_run or result.run_id, one.baseline)),
            places.get((one.candidate_run or result.run_id, one.candidate)),
        )
        for one in result.comparisons
    ]


def comparisons(result: Result) -> list[Sides]:
    """Regressions first, then those that failed."""
    return sorted(
        sides(result),
        key=lambda one: 1 if one.comparison.error else _URGENCY[one.comparison.verdict],
    )


def worse(comparison: Comparison) -> str:
    """The metrics other than latency that got worse, each with its change; "" if none did."""
    parts, told = [], {metrics.LATENCY.name}
    if comparison.verdict == "slower":
        told.add(metrics.DECODE.name)
    for name, one in comparison.metrics.items():
        if one.verdict == "worse" and name not in told:
            old, new = before_and_after(name, one)
            values = new if old == _EXACT else f"{old} to {new}"
            parts.append(f"{metric_words(name)} ({values})")
    return ", ".join(parts)


def leading(comparison: Comparison) -> list[str]:
    """A sentence with each of a language model's two verdicts."""
    said = []
    for name in (*metrics.LEADING, metrics.DECODE.name):
        if (one := comparison.metrics.get(name)) and one.ratio is not None:
            change = units.change(one.ratio)
            change += f", interval {units.interval(one.ci)}" if one.ci else ""
            values = f"{units.number(one.baseline, one.unit)} to {before_and_after(name, one)[1]}"
            values += " in the typical process"
            said.append(f"{metric_title(name)} is {one.verdict}: {values} ({change}).")
    return said


def before_and_after(name: str, one: MetricChange) -> tuple[str, str]:
    """A metric's value for the baseline and for the candidate."""
    old, new = (units.quantity(value, one.unit) for value in (one.baseline, one.candidate))
    return _EXACT if one.baseline == getattr(accuracy.EXACT, name, None) else old, new


def remedy(comparison: Comparison) -> str | None:
    """How to settle a comparison whose interval is too wide for a verdict."""
    if comparison.verdict != "inconclusive" or not comparison.ci:
        return None
    if comparison.open_ended:
        return _longer(comparison)
    unit, where = ("pairs", "") if comparison.interleaved else ("repeats", " in both runs")
    if comparison.pairs_needed and comparison.pairs_needed <= _IMPRACTICAL:
        return f"--{unit} {comparison.pairs_needed}{where} would likely settle it."
    return (
        f"Settling it would take over {_IMPRACTICAL} {unit}: reduce the noise, or choose "
        "another --threshold."
    )


def _longer(comparison: Comparison) -> str:
    needed, pairs = comparison.pairs_needed, comparison.pairs
    if not needed or needed > _IMPRACTICAL or not pairs or not comparison.seconds:
        return (
            "More time is unlikely to settle it: reduce the noise, or choose another --threshold."
        )
    seconds = 10 * math.ceil(_SPARE_TIME * comparison.seconds * needed / pairs / 10)
    return f"--max-time {seconds}s would likely settle it."


def manner(turns: bool, no_turns: str | None) -> str:
    """How the processes of a round shared the device, as the end of a sentence."""
    if no_turns:
        return f", as whole processes since {no_turns}"
    return ", taking turns" if turns else ""


def basis(comparison: Comparison) -> str:
    """What a comparison's interval rests on."""
    if not comparison.interleaved:
        return "stored runs, not interleaved"
    pairs = units.plural(comparison.pairs or 0, "interleaved pair")
    return pairs + manner(comparison.turns, comparison.no_turns)


def remarks(comparison: Comparison) -> list[str]:
    """Sentences on how a verdict came about, and on what weakens it."""
    said = []
    if comparison.error:
        said.append(comparison.error.message)
    elif comparison.interleaved and comparison.pairs:
        said.append(f"{basis(comparison)}.")
    if names := worse(comparison):
        said.insert(0, f"Worse in {names}.")
    said += leading(comparison)
    if advice := remedy(comparison):
        said.append(advice)
    if comparison.differences:
        said.append(f"The runs differ: {'; '.join(comparison.differences)}.")
    return said + [notice.message for notice in comparison.warnings]


def failures(result: Result) -> list[Finding]:
    """Missing shards, then what stopped whole runs or comparisons, then the cases' failures."""
    found = [_finding(notice) for notice in result.warnings if notice.code == "missing-shard"]
    found += [_finding(run.error, name) for name, run in _runs(result) if run.error]
    found += map(_finding, dict.fromkeys(one.gate for one in result.comparisons if one.gate))
    return found + _by_message([[case.error] if case.error else [] for case in result.cases])


def warnings(result: Result) -> list[Finding]:
    """The runs' warnings, then the cases' by code."""
    found = [
        _finding(notice, name)
        for name, run in _runs(result)
        for notice in run.warnings
        if notice.code != "missing-shard"
    ]
    of_cases = _by_message([dict.fromkeys(case.warnings) for case in result.cases])
    return found + sorted(of_cases, key=lambda finding: finding.code)


def _by_message(of_each_case: Sequence[Iterable[Failure | Notice]]) -> list[Finding]:
    alike: dict[tuple[str, str], Finding] = {}
    for index, problems in enumerate(of_each_case):
        for one in problems:
            alike.setdefault((one.code, one.message), _finding(one)).cases.append(index)
    return list(alike.values())


def _runs(result: Result) -> Iterator[tuple[str | None, Result]]:
    yield None, result
    for run in () if result.series else result.runs:  # a history's troubles are past
        yield run_name(run), run


def run_name(run: Result) -> str:
    shard = run.shard and f"shard {run.shard[0]}/{run.shard[1]}"
    return ", ".join(filter(None, (run.run_id, run.runner_label, shard)))


def _finding(error: Failure | Notice, run: str | None = None) -> Finding:
    if isinstance(error, Notice):
        return Finding(code=error.code, message=error.message, run=run)
    detail = "\n".join(telling(error.detail))[-2000:]
    return Finding(code=error.code, message=error.message, hint=error.hint, detail=detail, run=run)
