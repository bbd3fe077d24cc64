"""What a run prints at its end. Plain text, with no control character but the newline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchtasks.results import causes, details, findings, naming, standings
from benchtasks.results.model import Failure, Notice, Result
from benchtasks.results.summary import cases, comparisons, operators, text
from benchtasks.units import first_few

_MOST_BLOCKS = 3
_MOST_ALIKE = 3  # of the names, or the warnings with one code, that are spelled out


def render(result: Result, folder: Path | None) -> str:
    few = len(result.cases) <= _MOST_BLOCKS
    measured = any(case.status == "ok" and case.stats for case in result.cases)
    labels = naming.labels(result.cases)
    sections = [_measurements(result, labels, folder, few)] if measured else []
    for case, label in zip(result.cases, labels, strict=True):
        if case.profile:
            heading = [f"Profile of {label}"]
            if not (measured and few):  # else its block names them
                heading += cases.files(case, folder)
            sections.append(heading + operators.lines(case.profile, 15 if few else 5))

    warnings = [("", notice) for notice in result.warnings]
    failures = [("", result.error)] if result.error else []
    for case, label in zip(result.cases, labels, strict=True):
        name = label if len(result.cases) > 1 else ""
        warnings += [(name, notice) for notice in case.warnings]
        failures += [(name, case.error)] if case.error else []

    rankings = list(standings.of(result, labels))
    sections += [comparisons.ranking(shown, labels) for shown in rankings]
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

    sections += map(comparisons.detail, details.tables(result, labels))
    sections += [_warnings(warnings), *_failures(failures), *_causes(result)]
    return "\n\n".join(text.joined(section).rstrip() for section in sections if section)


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
        answer, *commits = causes.of_bisection(result.bisect)
        return [[answer, *(f"  {line}" for line in commits)]]
    sections = []
    for heading, shifts in causes.of_history(result):
        lines = causes.sentences(shifts) + (
            [f"To find the commit: {shifts[0].command}"] if shifts[0].command else []
        )
        sections.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return [*sections, [causes.overview(result)]] if result.series else []


def _warnings(found: Sequence[tuple[str, Notice]]) -> list[str]:
    by_code: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, notice in found:
        by_code[notice.code].setdefault(notice.message, []).append(name)
    lines = []
    for code, messages in by_code.items():
        groups = list(messages.items())
        most = len(groups) if code == "option-unused" else _MOST_ALIKE  # none goes in silence
        for message, names in groups[:most]:
            lines.append(f"Warning [{code}] {_about(names)}{message}")
        if rest := sum(len(names) for _, names in groups[most:]):
            lines.append(f"Warning [{code}] {rest} more like these: see result.json.")
    return lines


def _failures(found: Sequence[tuple[str, Failure]]) -> list[list[str]]:
    alike: defaultdict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
    for name, failure in found:
        alike[failure.code, failure.message, failure.hint].append((name, failure.detail))
    return [
        [
            f"Error [{code}] {_about([name for name, _ in group])}{message}",
            f"  {hint}",
            *(f"    | {line.expandtabs()}" for line in group[0][1].splitlines()),
        ]
        for (code, message, hint), group in alike.items()
    ]


def _about(names: Sequence[str]) -> str:
    names = [name for name in dict.fromkeys(names) if name]
    return f"{first_few(names, _MOST_ALIKE, '; ', ' and {} more')}: " if names else ""
