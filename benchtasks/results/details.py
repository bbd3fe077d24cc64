"""The tables of a release gate, before any format is chosen: metrics, budgets, accuracy, heat."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from benchtasks import units
from benchtasks.results import budgets, findings, tokens
from benchtasks.results.model import Budget, CaseResult, Generation, MetricChange, Result, Sustained

# Of a comparison's other metrics, only those that are gated or got worse are shown.
_ALWAYS_COMPARED = (
    "latency",
    "prefill",
    "decode",
    "first_token",
    "cold_start",
    "memory",
    "size",
    "cosine",
    "snr",
    "max_error",
    "missed",
)
_MOST_BUDGETS = 12  # that a brief table lists
_FIGURES = (("cosine", "1"), ("snr", "dB"), ("max_error", "1"))
_TYPICAL = (
    "These figures are of each side's typical process in the rounds that were compared. The "
    "results and budgets are of all its processes together, so they can differ."
)


class Table(Struct, frozen=True):
    """Each row begins with what it is about. A column whose title ends in ":" holds numbers."""

    title: str
    columns: Sequence[str]
    rows: list[list[str]]
    note: str = ""


def tables(result: Result, labels: Sequence[str], briefly: bool = False) -> list[Table]:
    """Those that have rows. `briefly` sums up the budgets where they are many."""
    named = list(zip(labels, result.cases, strict=True))
    compared = [
        [sides.names(list(labels))[1], *_change(name, one)]
        for sides in findings.comparisons(result)
        for name, one in sides.comparison.metrics.items()
        if name in _ALWAYS_COMPARED or one.gated or one.verdict == "worse"
        if not (name == "latency" and "decode" in sides.comparison.metrics)  # its inverse
    ]
    judged = [one for case in result.cases for one in case.budgets]
    each = [
        Table(
            "Against the baseline",
            ("Candidate", "Metric", "Baseline:", "Its own:", "Change:", "Verdict"),
            compared,
            _TYPICAL,
        ),
        Table(
            "Accuracy",
            ("Case", "Output", "Against", "Of", "Cosine:", "SNR dB:", "Max error:"),
            [[label, *row] for label, case in named for row in _accuracy(case)],
        ),
        Table(
            "Sustained",
            ("Case", "Figure", "Found"),
            [[label, *row] for label, case in named for row in _sustained(case)],
        ),
        _summed_up(named)
        if briefly and len(judged) > _MOST_BUDGETS
        else Table(
            "Budgets",
            ("Case", "Metric", "Limit:", "Found:", "Outcome"),
            [[label, *row] for label, case in named for row in _budgets(case)],
        ),
    ]
    return [table for table in each if table.rows]


def _change(name: str, one: MetricChange) -> list[str]:
    gate = f" (gated at {one.threshold * 100:g}%)" if one.gated else ""
    return [
        findings.metric_title(name),
        *findings.before_and_after(name, one),
        "" if one.ratio is None or one.unit in ("1", "share") else units.change(one.ratio),
        (one.verdict.upper() if one.verdict == "worse" else one.verdict) + gate,
    ]


def _budgets(case: CaseResult) -> Iterator[list[str]]:
    for one in case.budgets:
        value = "" if one.value is None else units.quantity(one.value, one.unit)
        outcome = budgets.outcome(one) if one.met else f"NOT MET, {budgets.outcome(one)}"
        yield [
            findings.metric_title(one.metric),
            units.quantity(one.limit, one.unit),
            value,
            outcome,
        ]


def _summed_up(named: Sequence[tuple[str, CaseResult]]) -> Table:
    """A row for each budget, with the case that it is hardest on."""
    alike: dict[tuple[str, float], list[tuple[str, Budget]]] = {}
    for label, case in named:
        for one in case.budgets:
            alike.setdefault((one.metric, one.limit), []).append((label, one))
    rows = []
    for own in alike.values():
        label, worst = min(own, key=lambda entry: budgets.room(entry[1]))
        unmet = sum(not one.met for _, one in own)
        count = f"NOT MET by {unmet} of {len(own)}" if unmet else f"met by all {len(own)}"
        title, limit = findings.metric_title(worst.metric), units.quantity(worst.limit, worst.unit)
        rows.append([title, limit, count, f"{label}: {budgets.outcome(worst)}"])
    return Table("Budgets", ("Metric", "Limit:", "Cases", "The worst"), rows)


def _accuracy(case: CaseResult) -> Iterator[list[str]]:
    """The rows of a case whose accuracy takes more than its three metrics to tell."""
    if case.status != "ok" or not (found := case.accuracy):
        return
    if found.samples == 1 and [bool(one.worst) for one in found.outputs] == [True]:
        return
    against = "--expect" if found.against == "expect" else "the baseline"
    for one in found.outputs:
        shown = {"": one.worst}
        if found.samples > 1:
            worst = f"the worst of {found.samples:,} samples ({one.worst_sample})"
            shown = {worst: one.worst, "their mean": one.mean}
        for what, near in shown.items():
            figures = [
                units.number(getattr(near, name), unit) if near else "NaN"
                for name, unit in _FIGURES
            ]
            yield [one.name or str(one.index), against, what, *figures]


def _sustained(case: CaseResult) -> Iterator[list[str]]:
    processes = case.processes if case.status == "ok" else []
    for number, process in enumerate(processes, 1):
        which = f", process {number}" if len(processes) > 1 else ""
        if process.sustained:
            story = _story(process.sustained, process.generation)
            yield from ([title + which, text] for title, text in story)


def _story(run: Sustained, generation: Generation | None) -> Iterator[tuple[str, str]]:
    what = "generations" if generation else "inferences"
    yield "Ran", f"{run.count:,} {what} in {run.seconds:.4g} s"
    if run.due:
        missed = f"{run.missed or 0:,} of {run.due:,} missed"
        if run.missed:
            missed += (
                f" ({run.missed / run.due:.2%}), by up to {units.millis(run.most_late_ms or 0)} ms"
            )
        if run.count < run.due:
            missed += f"; {run.due - run.count:,} never started"
        yield "Deadlines", missed
    if generation:
        for name, (early, late) in tokens.first_and_last_tenth(generation).items():
            first, last = units.quantity(early, "tokens/s"), units.number(late, "tokens/s")
            change = units.percent(late / early - 1, "+")
            yield name.capitalize(), f"{first} in the first tenth, {last} in the last ({change})"
    elif run.first_ms and run.last_ms:
        first, last = units.millis(run.first_ms), units.millis(run.last_ms)
        change = units.percent(run.last_ms / run.first_ms - 1, "+")
        yield "Median", f"{first} ms in the first tenth, {last} ms in the last ({change})"
    heat = [
        (celsius, -one.at_s, sensor)
        for one in run.readings
        for sensor, celsius in (one.conditions.temperatures_c or {}).items()
    ]
    if heat:
        celsius, before, sensor = max(heat)
        yield "Hottest", f"{celsius:g} C ({sensor}), first read at {-before:.0f} s"
    if run.throttled:
        yield "Throttling", f"began by {run.throttled_at_s or 0:.0f} s: {run.throttled}"
    else:
        told = heat or any(one.conditions.cpu_limit_khz for one in run.readings)
        seen = f"none in {units.plural(len(run.readings), 'reading')}"
        yield "Throttling", seen if told else "unknown: no heat or clock was read"
