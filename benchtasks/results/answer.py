"""A result in a few sentences: what failed, what broke a budget, what got worse and what is best.

Of a case that several runs measured, the newest counts.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import units
from benchtasks.results import (
    budgets,
    causes,
    findings,
    gate_failures,
    metrics,
    movements,
    naming,
    standings,
)
from benchtasks.results.model import Budget, Comparison, Result
from benchtasks.results.movements import Movements

Tone = Literal["bad", "warn", "good", "plain"]

_MOST_ALIKE = 3  # lines under one heading
_TROUBLES = ("Failed", "Unfinished", "Budget", "Worse", "Trade-off", "Slower?", "Late")
_ORDER: tuple[str, ...] = ("Commit", *_TROUBLES, "Passed", "In doubt", "Undecided", "Tuned")
_ORDER += ("Fastest", "Faster", "Better", "Equivalent", "Aside", "Earlier")
# The errors of gates, each with its heading and what the run did. Figures usually tell them better.
_GATES = {
    "over-budget": ("Budget", "broke a budget"),
    "budget-not-measured": ("Budget", "could not judge a budget"),
    "regression": ("Worse", "found a regression"),
}
# The warnings that put a number itself in doubt.
_DOUBTS = {
    "throttled": "ran on a throttled device",
    "still-hot": "started before the device had cooled",
    "disturbed": "ran while other work disturbed the device",
    "emulator": "ran on an emulator",
    "cpu-fallback": "fell back to the CPU",
    "non-finite-output": "gave a NaN or an infinity",
    "outputs-differ": "gave other outputs than {baseline}",
}


class Line(Struct, frozen=True):
    heading: str
    tone: Tone
    section: str  # the part of the report that has the evidence
    text: str
    why: str = ""  # for where that evidence isn't in sight
    size: float = 0.0  # of the change that it tells, by which the largest is never cut


def of(result: Result, moved: Movements, named: Result | None = None) -> list[Line]:
    """The worst news first. `named` is the same result with other names for its devices."""
    named, newest = named or result, naming.newest(result)
    labels = naming.labels(named.cases)
    dates: dict[int | None, str] = {
        at: f"last run in {result.cases[at].run_id}" for at in movements.left_behind(result)
    }
    standing = gate_failures.standing(result)
    compared = [
        (one.comparison, _dated(findings.versus(one, named, labels), dates.get(one.candidate, "")))
        for one in standing
    ]
    for index, label in zip(newest, naming.labels([named.cases[at] for at in newest]), strict=True):
        # Among the newest, none needs its run's id to be told from another.
        labels[index] = f"{label} ({dates[index]})" if index in dates else label
    lines = [
        *_commit(result),
        *_failed_commands(result, newest, standing),
        *_failures(result, labels, newest),
        *_budgets(result, labels, newest, standing),
        *(line for one in compared for line in (*_verdict(*one), *_differing_outputs(*one))),
        *_steps(result, moved, labels),
        *_doubts(result, labels, newest),
        *_best(result, labels, newest),
        *_earlier(result, newest, standing),
    ]
    if not any(line.heading in _TROUBLES for line in lines):
        lines.append(_all_well(result, newest))
    return list(_shortened(sorted(lines, key=lambda line: _ORDER.index(line.heading))))


def _dated(names: findings.Versus, date: str) -> findings.Versus:
    return replace(names, shared="; ".join(filter(None, (names.shared, date))))


def _heading(line: Line) -> str:
    return line.heading


def _shortened(lines: Sequence[Line]) -> Iterator[Line]:
    for _, group in groupby(lines, _heading):
        first, *others = group
        if len(others) > _MOST_ALIKE:
            largest = sorted(others, key=lambda line: -line.size)[: _MOST_ALIKE - 1]
            rest = f"And {len(others) - len(largest)} more."
            others = [*largest, Line(first.heading, first.tone, first.section, rest)]
        yield from (first, *others)


def _size(ratios: Iterable[float | None]) -> float:
    """How far the furthest of some ratios is from 1, in either direction."""
    return max((abs(math.log(one)) for one in ratios if one and one > 0), default=0.0)


def _all_well(result: Result, newest: Sequence[int]) -> Line:
    if not result.cases:
        return Line("Undecided", "warn", "results", "There is no case here, so nothing is judged.")
    said = ["Nothing failed"]
    if any(budgets.unmet(result.cases[index]) for index in newest):
        said.append("every budget that counts is met")
    elif any(result.cases[index].budgets for index in newest):
        said.append("every budget is met")
    if result.comparisons or len(newest) < len(result.cases):
        said.append("nothing was shown to be worse")
    text = f"{', '.join(said[:-1])} and {said[-1]}" if said[1:] else said[0]
    return Line("Passed", "good", "results", f"{text}.")


def _commit(result: Result) -> Iterator[Line]:
    if result.bisect:
        (first, *rest), commits = causes.of_bisection(result.bisect)
        yield Line("Commit", "plain", "comparisons", first, "; ".join([*rest, *commits]))


def _some(indices: Sequence[int], labels: Sequence[str]) -> str:
    return units.first_few([labels[index] for index in indices], 2, "; ")


def _failures(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    by_code: dict[str, list[int]] = {}
    for index in newest:
        if error := result.cases[index].error:
            by_code.setdefault(error.code, []).append(index)
    for notice in result.warnings:
        if notice.code == "missing-shard":
            yield Line("Failed", "bad", "failures", f"The run [{notice.code}].", notice.message)
    for code, indices in by_code.items():
        why = error.message if (error := result.cases[indices[0]].error) else ""
        yield Line("Failed", "bad", "failures", f"{_some(indices, labels)} [{code}].", why)
    if pending := [index for index in newest if result.cases[index].status == "pending"]:
        yield Line("Unfinished", "bad", "results", f"{_some(pending, labels)}.")


def _failed_commands(
    result: Result, newest: Sequence[int], standing: Sequence[findings.Sides]
) -> Iterator[Line]:
    of_cases = {error.code for index in newest if (error := result.cases[index].error)}
    for who, error in gate_failures.untold(result, newest, standing):
        if error.code in _GATES:
            heading, what = _GATES[error.code]
            yield Line(heading, "bad", "results", f"{who} {what}. {error.message}")
        elif error.code in of_cases:
            continue
        elif error != result.error:  # a report's terminal has no other place for the message
            yield Line("Failed", "bad", "failures", f"{who} [{error.code}]. {error.message}")
        else:
            yield Line("Failed", "bad", "failures", f"{who} [{error.code}].", error.message)


def _excused_baselines(result: Result, standing: Sequence[findings.Sides]) -> set[int]:
    """The baselines, but for those that failed in a run of their own or as a candidate."""
    runs = naming.origins(result)
    failed = {one.candidate for one in standing if one.comparison.gate}
    return {
        one.baseline
        for one in findings.sides(result)
        if one.baseline is not None
        and one.baseline not in failed
        and (result.request or one.comparison.interleaved or not runs[one.baseline].error)
    }


def _budgets(
    result: Result, labels: Sequence[str], newest: Sequence[int], standing: Sequence[findings.Sides]
) -> Iterator[Line]:
    """A baseline's budgets don't count, nor those of the settings that `tune` passed over."""
    baselines = _excused_baselines(result, standing)
    advised = {one.use.case for one in result.tuned}
    tuned_runs = {one.run_id for one in result.tuned}
    for index in newest:
        case, label = result.cases[index], labels[index]
        counts = case.id in advised if case.run_id in tuned_runs else index not in baselines
        unmet = budgets.unmet(case)
        size = _size(map(_excess, case.budgets))
        if unmet and counts:
            yield Line("Budget", "bad", "budgets", f"{label}: {unmet}.", size=size)
        elif unmet:
            text = f"{label}, which isn't gated: {unmet}."
            yield Line("Aside", "plain", "budgets", text, size=size)
        missed = metrics.of(case).get("missed")
        if missed and missed.value and all(one.metric != "missed" for one in case.budgets):
            text = f"{label} missed {units.number(missed.value, 'share')} of its deadlines."
            yield Line("Late", "warn", "sustained", text, size=missed.value)


def _excess(one: Budget) -> float:
    """How far a budget is broken, as a ratio of 1 or more."""
    return 1 + max(-budgets.room(one), 0) / (abs(one.limit) or 1)


def _verdict(one: Comparison, names: findings.Versus) -> Iterator[Line]:
    if one.error or one.ratio is None:
        text = f"{names.candidate} could not be compared with {names.baseline}{names.where}."
        yield Line("Failed", "bad", "comparisons", text, one.error.message if one.error else "")
        return
    speed = _speed(one, one.ratio, names)
    size = _size(
        [one.ratio, *(own.ratio for own in one.metrics.values() if own.verdict == "worse")]
    )
    if one.verdict == "slower":
        why = f"It is also worse in {worse}." if (worse := findings.worse(one)) else ""
        yield Line("Worse", "bad", "comparisons", f"{speed}.", why, size)
    elif worse := findings.worse(one):
        text = f"{speed}, but worse in {worse}."
        if gate_failures.is_trade_off(one):
            yield Line("Trade-off", "warn", "comparisons", text, size=size)
        else:
            yield Line("Worse", "bad", "comparisons", text, size=size)
    elif one.verdict == "inconclusive":
        yield Line("Undecided", "warn", "comparisons", f"{speed}.")
    elif any(notice.code == "outputs-differ" for notice in one.warnings):
        text = f"{speed}, but with other outputs."
        yield Line(one.verdict.capitalize(), "warn", "comparisons", text, size=size)
    else:
        yield Line(one.verdict.capitalize(), "good", "comparisons", f"{speed}.", size=size)


def _speed(one: Comparison, ratio: float, names: findings.Versus) -> str:
    """How the candidate's latency compares, as the start of a sentence."""
    baseline = f"{names.baseline}{names.where}"
    ends = units.interval(one.ci) if one.ci else ""
    if ratio >= units.MANY_TIMES:
        change = time = f"{units.change(ratio)} as long"
    else:
        change = units.change(ratio)
        time = f"{units.percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} time"
    if one.verdict not in ("faster", "slower"):
        return f"{names.candidate} against {baseline}: latency {change}" + (ends and f" ({ends})")
    time += " for a decode step" if metrics.DECODE.name in one.metrics else ""
    time += ends and f" (interval {ends})"
    return f"{names.candidate} is {one.verdict} than {baseline}, taking {time}"


def _differing_outputs(one: Comparison, names: findings.Versus) -> Iterator[Line]:
    for notice in one.warnings:
        if notice.code == "outputs-differ":
            text = f"{names.candidate} and {names.baseline}{names.where} give different outputs."
            yield Line("In doubt", "warn", "comparisons", text)


def _steps(result: Result, moved: Movements, labels: Sequence[str]) -> Iterator[Line]:
    for step in movements.steps(result, moved):
        one, label = step.shifts[0], labels[step.case]
        when = "lasting since" if step.is_lasting else "in its latest"
        what = f"{findings.metric_words(one.metric)} {causes.size(one)}"
        if step.undone_by:
            text = f"{label}, from run {one.after_run} until {step.undone_by}: {what}."
            yield Line("Earlier", "plain", "trends", text)
            continue
        if opposed := [other.metric for other in step.shifts if other.verdict != one.verdict]:
            names = ", ".join(map(findings.metric_words, opposed))
            what += f", but {'better' if one.verdict == 'worse' else 'worse'} in {names}"
        tone: Tone = "bad" if one.verdict == "worse" else "good"
        text = f"{label}, {when} run {one.after_run}: {what}."
        heading, why = one.verdict.capitalize(), causes.cause(one)
        yield Line(heading, tone, "trends", text, why, _size([one.ratio]))
    compared = {at for one in findings.sides(result) for at in (one.baseline, one.candidate)}
    for index, before, after in movements.unjudged(result):
        if index not in compared:
            times = f"{units.millis(after)} ms, after {units.millis(before)} ms in the run before"
            text = f"{labels[index]} took {times}. It takes four runs to tell that from noise."
            size = _size([after / before]) if before else 0.0
            yield Line("Slower?", "warn", "trends", text, size=size)


def _doubts(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    for code, what in _DOUBTS.items():
        if own := [at for at in newest if code in naming.warning_codes(result.cases[at])]:
            who = "Every case" if len(own) == len(newest) > 1 else _some(own, labels)
            text = what.format(baseline=_baseline(result, labels, own))
            yield Line("In doubt", "warn", "warnings", f"{who} {text}.")


def _baseline(result: Result, labels: Sequence[str], indices: Sequence[int]) -> str:
    """What these cases were run against, by name if that is one case."""
    found = {
        one.baseline
        for one in findings.sides(result)
        if one.candidate in indices and one.comparison.interleaved
    }
    if len(found) == 1 and (index := found.pop()) is not None:
        return f"the baseline, {labels[index]}"
    return "their baselines" if len(indices) > 1 else "its baseline"


def _best(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    for shown in standings.of(result, labels):
        if shown.advice and shown.rows[0].case in newest:
            advice = dict(shown.advice)
            text = f"Use {advice['Use']}. The gain is {advice['Gain']}."
            yield Line("Tuned", "good", "rankings", text)
    for group in standings.leaders(result):
        if (top := metrics.headline(result.cases[group.best])) and not group.is_a_pair:
            text = f"{labels[group.best]}, with {units.millis(top.ms)} ms"
            text += f"; tied with {_some(group.tied, labels)}." if group.tied else "."
            text += "" if group.is_interleaved else " To confirm it, use compare."
            case = result.cases[group.best]
            is_sound = all(one.met for one in case.budgets)
            is_sound &= not _DOUBTS.keys() & naming.warning_codes(case)
            yield Line("Fastest", "good" if is_sound else "warn", "results", text)


def _earlier(
    result: Result, newest: Sequence[int], standing: Sequence[findings.Sides]
) -> Iterator[Line]:
    current = set(newest)
    earlier = [case for index, case in enumerate(result.cases) if index not in current]
    counts = {
        "failed": sum(case.status != "ok" for case in earlier),
        "broke a budget": sum(bool(budgets.unmet(case)) for case in earlier),
        "came out slower": sum(one.verdict == "slower" for one in result.comparisons)
        - sum(one.comparison.verdict == "slower" for one in standing),
    }
    if said := [f"{units.plural(n, 'case')} {what}" for what, n in counts.items() if n]:
        yield Line("Earlier", "plain", "results", f"In earlier runs, {', '.join(said)}.")
