"""What a run prints at its end. Plain text, with no control character but the newline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from benchtasks.results import answer, causes, details, findings, movements, naming, standings
from benchtasks.results.model import Failure, Notice, Result
from benchtasks.results.summary import cases, comparisons, operators, text
from benchtasks.units import first_few

_MOST_BLOCKS = 3
_MOST_ALIKE = 3  # of the names, or the warnings with one code, that are spelled out


def render(result: Result, folder: Path | None) -> str:
    """A few cases come first, each as a block. The table of many comes near the end."""
    few = len(result.cases) <= _MOST_BLOCKS
    measured = any(case.status == "ok" and case.stats for case in result.cases)
    labels = naming.labels(result.cases)
    numbers = [_measurements(result, labels, folder, few)] if measured else []
    profiles = _profiles(result, labels, folder, measured and few)

    warnings = [("", notice) for notice in result.warnings]
    failures = [("", result.error)] if result.error else []
    for case, label in zip(result.cases, labels, strict=True):
        name = label if len(result.cases) > 1 else ""
        warnings += [(name, notice) for notice in case.warnings]
        failures += [(name, case.error)] if case.error else []

    rankings = list(standings.of(result, labels))
    sections = [comparisons.ranking(shown, labels) for shown in rankings]
    ranked = {row.case for shown in rankings for row in shown.rows}
    settings = result.request.get("settings")
    gated = isinstance(settings, dict) and settings.get("fail_on_regression")
    for sides in findings.sides(result):
        comparison = sides.comparison
        baseline, candidate = sides.names(labels)
        against = "itself" if baseline == candidate else baseline
        if (
            gated
            or comparison.operators
            or findings.worse(comparison)
            or sides.candidate not in ranked
        ):
            sections.append(comparisons.lines(comparison, against, candidate))
        name = candidate if len(result.comparisons) > 1 else ""
        warnings += [
            ("" if notice.code == "unmatched-cases" else name, notice)  # it names its own
            for notice in comparison.warnings
        ]
        own = (result.cases[at] for at in (sides.baseline, sides.candidate) if at is not None)
        if comparison.error and not any(case.error for case in own):
            failures.append((name, comparison.error))

    sections += map(comparisons.detail, details.tables(result, labels, briefly=not few))
    every = {label for case, label in zip(result.cases, labels, strict=True) if case.status == "ok"}
    troubles = [_warnings(warnings, every), *_failures(failures)]
    if few:
        sections = [*numbers, *profiles, *sections, *troubles]
    else:
        sections = [*profiles, *troubles, *numbers, *sections]
    sections += _causes(result) or [_answer(result)]
    return "\n\n".join(text.joined(section).rstrip() for section in sections if section)


def _profiles(
    result: Result, labels: list[str], folder: Path | None, in_blocks: bool
) -> list[list[str]]:
    both = zip(labels, result.cases, strict=True)
    profiled = [(label, case, case.profile) for label, case in both if case.profile]
    if len(profiled) > _MOST_BLOCKS:
        return [operators.of_many([(label, profile) for label, _, profile in profiled])]
    top = 15 if len(result.cases) <= _MOST_BLOCKS else 5
    return [
        [
            f"Profile of {label}",
            *([] if in_blocks else cases.files(case, folder)),  # a case's block names them
            *operators.lines(profile, top),
        ]
        for label, case, profile in profiled
    ]


def _answer(result: Result) -> list[str]:
    """Of several cases, one with budgets or a report with bad news, as a block's lines."""
    is_plain = len(result.cases) < 2 and not any(case.budgets for case in result.cases)
    if is_plain and not result.runs:
        return []
    lines = answer.of(result, movements.of(result))
    if is_plain and result.cases and lines[0].tone != "bad":
        return []
    headings = pairwise(["", *(line.heading for line in lines)])
    return [
        text.field(heading, line.text) if heading != before else f"{'':12}{line.text}"
        for line, (before, heading) in zip(lines, headings, strict=True)
    ]


def _measurements(result: Result, labels: list[str], folder: Path | None, few: bool) -> list[str]:
    lines = [text.RULE, " Benchmark Results", text.RULE]
    if few:
        merged = len({case.run_id for case in result.cases}) > 1
        ratios = standings.against_fastest(result.cases)
        for index, case in enumerate(result.cases):
            if index > 0:
                lines.append("-" * len(text.RULE))
            if merged:
                lines.append(text.field("Run", case.run_id))
            lines += cases.block(case, labels[index], folder)
            if ratios[index]:
                lines.append(text.field("Vs fastest", ratios[index]))
    else:
        lines += cases.table(result.cases, labels)
    return [*lines, text.RULE]


def _causes(result: Result) -> list[list[str]]:
    """What `history` or `bisect` has found."""
    if result.bisect:
        (first, *rest), commits = causes.of_bisection(result.bisect)
        return [[first, *(f"  {line}" for line in (*rest, *commits))]]
    sections = []
    for heading, shifts in causes.of_history(result):
        lines = causes.sentences(shifts) + (
            [f"To find the commit: {shifts[0].command}"] if shifts[0].command else []
        )
        sections.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return [*sections, [causes.overview(result)]] if result.series else []


def _warnings(found: Sequence[tuple[str, Notice]], every: set[str]) -> list[str]:
    """A line for each message, or one for all of a code where they are many."""
    by_code: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, notice in found:
        by_code[notice.code].setdefault(notice.message, []).append(name)
    lines = []
    for code, messages in by_code.items():
        (message, (name, *_)), *others = messages.items()
        named = {name for names in messages.values() for name in names}
        if len(named) >= _MOST_ALIKE and (named == every or len(messages) > _MOST_ALIKE):
            who = "Every case" if named == every else f"{len(named)} cases"
            lines.append(
                f"Warning [{code}] {who}{f', such as {name}' if others else ''}: {message}"
            )
        else:
            lines += (f"Warning [{code}] {_about(own)}{said}" for said, own in messages.items())
    return lines


def _failures(found: Sequence[tuple[str, Failure]]) -> list[list[str]]:
    alike: defaultdict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
    for name, failure in found:
        alike[failure.code, failure.message, failure.hint].append((name, failure.detail))
    return [
        [
            f"Error [{code}] {_about([name for name, _ in group])}{message}",
            f"  {hint}",
            *(f"    | {line.expandtabs()}" for line in findings.telling(group[0][1])),
        ]
        for (code, message, hint), group in alike.items()
    ]


def _about(names: Sequence[str]) -> str:
    names = [name for name in dict.fromkeys(names) if name]
    return f"{first_few(names, _MOST_ALIKE, '; ', ' and {} more')}: " if names else ""
