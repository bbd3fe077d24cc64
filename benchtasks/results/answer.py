"""A result in a few sentences: what failed, what broke a budget, what got worse and what is best.

Of a case that several runs measured, the newest counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from msgspec import Struct

from benchtasks import units
from benchtasks.results import budgets, causes, findings, metrics, naming, standings
from benchtasks.results.model import Comparison, Result, Shift

Tone = Literal["bad", "warn", "good", "plain"]

_MOST_ALIKE = 3  # lines under one heading
_FEWEST_RUNS = 4  # that can show a step
_TOLD_BY_OTHER_LINES = ("over-budget", "budget-not-measured", "regression")
# The warnings that put a number itself in doubt.
_DOUBTS = {
    "throttled": "ran on a throttled device",
    "still-hot": "started before the device had cooled",
    "disturbed": "was disturbed by other work",
    "emulator": "ran on an emulator",
    "cpu-fallback": "fell back to the CPU",
    "non-finite-output": "gave a NaN or an infinity",
    "outputs-differ": "gave other outputs than its reference",
}


class Line(Struct, frozen=True):
    heading: str
    tone: Tone
    section: str  # the part of the report that has the evidence
    text: str
    why: str = ""  # for where that evidence isn't in sight


def of(result: Result, steps: Sequence[Shift], named: Result | None = None) -> list[Line]:
    """The worst news first. `steps` are those between its runs.

    `named` is the same result with other names for its devices.
    """
    named, newest = named or result, naming.newest(result)
    labels = naming.labels(named.cases)
    compared = [
        (one.comparison, findings.versus(one, named, labels))
        for one in findings.comparisons(result)
        if one.candidate is None or {one.baseline, one.candidate} & set(newest)
    ]
    for index, label in zip(newest, naming.labels([named.cases[at] for at in newest]), strict=True):
        labels[index] = label  # among the newest, none needs its run's id
    stepped = list(_steps(steps, result, labels))
    verdicts = [line for one in compared for line in _verdict(*one)]
    bad = [
        *_failures(result, labels, newest),
        *_budgets(result, labels, newest),
        *sorted((line for line in (*verdicts, *stepped) if line.tone == "bad"), key=_urgency),
    ]
    others = [
        *(line for one in compared for line in _differing_outputs(*one)),
        *_doubts(result, labels, newest),
        *_best(result, labels, newest),
        *sorted((line for line in (*verdicts, *stepped) if line.tone != "bad"), key=_heading),
        *_earlier(result, newest),
    ]
    return [*_commit(result), *_shortened(bad or [_all_well(result, newest)]), *_shortened(others)]


def steps_in(result: Result) -> list[Shift]:
    """The lasting steps between a merged result's runs."""
    if len(result.runs) < _FEWEST_RUNS or not result.cases:
        return []
    from benchtasks.results import shifts  # it imports NumPy

    return shifts.of_result(result)


def _heading(line: Line) -> str:
    return line.heading


def _urgency(line: Line) -> int:
    return ("Failed", "Worse", "Trade-off").index(line.heading)


def _shortened(lines: Sequence[Line]) -> Iterator[Line]:
    for _, group in groupby(lines, _heading):
        first, *_ = alike = list(group)
        if len(alike) > _MOST_ALIKE + 1:
            rest = f"And {len(alike) - _MOST_ALIKE} more."
            alike[_MOST_ALIKE:] = [Line(first.heading, first.tone, first.section, rest)]
        yield from alike


def _all_well(result: Result, newest: Sequence[int]) -> Line:
    said = ["Nothing failed"]
    if any(result.cases[index].budgets for index in newest):
        said.append("every budget is met")
    if result.comparisons or len(newest) < len(result.cases):
        said.append("nothing was shown to be worse")
    text = f"{', '.join(said[:-1])} and {said[-1]}" if said[1:] else said[0]
    return Line("Passed", "good", "results", f"{text}.")


def _commit(result: Result) -> Iterator[Line]:
    if result.bisect:
        first, *commits = causes.of_bisection(result.bisect)
        yield Line("Commit", "plain", "comparisons", first, "; ".join(commits))


def _some(indices: Sequence[int], labels: Sequence[str]) -> str:
    return units.first_few([labels[index] for index in indices], 2, "; ")


def _failures(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    by_code: dict[str, list[int]] = {}
    for index in newest:
        if error := result.cases[index].error:
            by_code.setdefault(error.code, []).append(index)
    for one in findings.failures(result):
        if not one.cases and one.code not in (*_TOLD_BY_OTHER_LINES, *by_code):
            yield Line(
                "Failed", "bad", "failures", f"{one.run or 'The run'} [{one.code}].", one.message
            )
    for code, indices in by_code.items():
        why = error.message if (error := result.cases[indices[0]].error) else ""
        yield Line("Failed", "bad", "failures", f"{_some(indices, labels)} [{code}].", why)
    if pending := [index for index in newest if result.cases[index].status == "pending"]:
        yield Line("Unfinished", "bad", "results", f"{_some(pending, labels)}.")


def _budgets(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    for index in newest:
        if unmet := [budgets.sentence(one) for one in result.cases[index].budgets if not one.met]:
            yield Line("Budget", "bad", "budgets", f"{labels[index]}: {'; '.join(unmet)}.")


def _verdict(one: Comparison, names: findings.Versus) -> Iterator[Line]:
    if one.error or one.ratio is None:
        text = f"{names.candidate} could not be compared with {names.baseline}{names.where}."
        yield Line("Failed", "bad", "comparisons", text, one.error.message if one.error else "")
        return
    about = f"{names.candidate} against {names.baseline}{names.where}"
    ends = " to ".join(units.percent(end - 1, "+") for end in one.ci or ())
    change = f"latency {units.percent(one.ratio - 1, '+')}" + (f" ({ends})" if ends else "")
    if one.verdict == "slower":
        why = f"It is also worse in {worse}." if (worse := findings.worse(one)) else ""
        yield Line("Worse", "bad", "comparisons", f"{about}: {change}.", why)
    elif worse := findings.worse(one):
        heading = "Trade-off" if one.verdict == "faster" else "Worse"
        yield Line(heading, "bad", "comparisons", f"{about}: {change}, but worse in {worse}.")
    elif one.verdict == "inconclusive":
        yield Line("Undecided", "warn", "comparisons", f"{about}: {change}.")
    elif any(notice.code == "outputs-differ" for notice in one.warnings):
        text = f"{about}: {change}, but with other outputs."
        yield Line(one.verdict.capitalize(), "warn", "comparisons", text)
    else:
        yield Line(one.verdict.capitalize(), "good", "comparisons", f"{about}: {change}.")


def _differing_outputs(one: Comparison, names: findings.Versus) -> Iterator[Line]:
    for notice in one.warnings:
        if notice.code == "outputs-differ":
            text = f"{names.candidate} and {names.baseline}{names.where} give different outputs."
            yield Line("In doubt", "warn", "comparisons", text)


def _steps(steps: Sequence[Shift], result: Result, labels: Sequence[str]) -> Iterator[Line]:
    names = {
        (result.cases[index].run_id, result.cases[index].id): labels[indices[-1]]
        for indices in naming.histories(result).values()
        for index in indices
    }
    for own in causes.by_place(list(steps)):
        one = next((one for one in own if one.verdict == "worse"), own[0])
        name = names[one.after_run, one.case]
        text = f"{name}, lasting since run {one.after_run}: {one.metric} {causes.size(one)}."
        tone: Tone = "bad" if one.verdict == "worse" else "good"
        yield Line(one.verdict.capitalize(), tone, "trends", text, causes.cause(one))


def _doubts(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    for code, what in _DOUBTS.items():
        if own := [at for at in newest if code in naming.warning_codes(result.cases[at])]:
            who = _some(own, labels) if len(own) == 1 else f"Each of {_some(own, labels)}"
            who = "Every case" if len(own) == len(newest) > 1 else who
            yield Line("In doubt", "warn", "warnings", f"{who} {what}.")


def _best(result: Result, labels: Sequence[str], newest: Sequence[int]) -> Iterator[Line]:
    for shown in standings.of(result, labels):
        if shown.advice and shown.rows[0].case in newest:
            text = " ".join(f"{title}: {said}." for title, said in shown.advice[:2])
            yield Line("Tuned", "good", "rankings", text)
    for group in standings.leaders(result):
        if (top := metrics.headline(result.cases[group.best])) and not group.is_a_pair:
            text = f"{labels[group.best]}, with {units.millis(top.ms)} ms"
            text += f"; tied with {_some(group.tied, labels)}." if group.tied else "."
            text += "" if group.is_interleaved else " To confirm it, use compare."
            yield Line("Fastest", "good", "results", text)


def _earlier(result: Result, newest: Sequence[int]) -> Iterator[Line]:
    current = set(newest)
    earlier = [case for index, case in enumerate(result.cases) if index not in current]
    counts = {
        "failed": sum(case.status != "ok" for case in earlier),
        "broke a budget": sum(not all(one.met for one in case.budgets) for case in earlier),
        "came out slower": sum(
            one.comparison.verdict == "slower" and not {one.baseline, one.candidate} & current
            for one in findings.sides(result)
        ),
    }
    if said := [f"{units.plural(n, 'case')} {what}" for what, n in counts.items() if n]:
        yield Line("Earlier", "plain", "results", f"In earlier runs, {', '.join(said)}.")
