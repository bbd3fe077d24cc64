"""GitHub-flavoured Markdown, with what needs attention first. It is also the job summary."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchtasks import atomic, units
from benchtasks.results import (
    answer,
    budgets,
    causes,
    details,
    findings,
    gate_failures,
    metrics,
    movements,
    naming,
    released,
    setups,
    standings,
)
from benchtasks.results.escaping import printable
from benchtasks.results.model import CaseResult, Result
from benchtasks.results.rows import Shape

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.")
_CUT = "\n*The rest is left out for lack of room. The run's `result.json` has everything.*\n"
_VERDICTS = {
    "slower": "🔴 **slower**",
    "faster": "🟢 **faster**",
    "equivalent": "⚪ equivalent",
    "inconclusive": "🟡 inconclusive",
}
_UNKNOWN = "\N{EN DASH}"
_CASES_NAMED = 5
_OPERATORS, _LAYERS = 5, 10


def write(path: Path, result: Result, shape: Shape) -> None:
    atomic.write(path, render(result).encode())


def render(result: Result, limit: int | None = None) -> str:
    """The page, in at most `limit` bytes of UTF-8: cut between rows, and saying so."""
    labels = naming.labels(result.cases)
    blocks = [
        _overview(result),
        *_lead("\nAs of each case's newest run:\n\n", _answer(result)),
        *_section("The commit", _bisection(result)),
        *_section("Steps", _shifts(result)),
        *_section("Rankings", _rankings(result, labels)),
        *_section("Comparisons", _comparisons(result, labels)),
        *_section("Failures", _findings(findings.failures(result), labels)),
        *(block for table in details.tables(result, labels) for block in _detail(table)),
        *_section("Results", _cases(result, labels)),
        *_section("Warnings", _findings(findings.warnings(result), labels)),
        *_section("Slowest operators", _operators(result, labels)),
        *_section("Slowest layers", _layers(result, labels)),
        *_section("Repeat", map(_fenced, () if result.series else _commands(result))),
    ]
    sizes = [len(block.encode()) for block in blocks]
    if limit is None or sum(sizes) <= limit:
        return "".join(blocks)
    room, kept = limit - len(_CUT), 0
    while sizes[kept] <= room:
        room -= sizes[kept]
        kept += 1
    return "".join(blocks[:kept]) + _CUT if room >= 0 else ""


def _commands(result: Result) -> Iterator[str]:
    if result.runs and result.cases:
        yield "benchtasks bench --replay result.json"
    yield from (run.command for run in result.runs or [result] if run.command)


def _text(text: str) -> str:
    """Escape a sentence that may quote the user. It must not start a line."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """A name as code: only there does GitHub leave mentions, addresses and emoji names alone."""
    text = printable(text) or " "
    ticks, space = _ticks(text, 1), " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def _cell(text: str) -> str:
    return _code(text).replace("|", "\\|")


def _fenced(text: str, indent: str = "") -> str:
    fence, text = _ticks(text, 3), text.encode(errors="backslashreplace").decode()
    return "".join(f"{indent}{line}\n" for line in (fence, *text.splitlines(), fence))


def _lead(lead: str, blocks: Iterable[str]) -> Iterator[str]:
    """Join `lead` to the first block, so that no cut leaves it standing alone."""
    for index, block in enumerate(blocks):
        yield block if index else lead + block


def _section(title: str, blocks: Iterable[str]) -> Iterator[str]:
    return _lead(f"\n### {title}\n\n", blocks)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """A table's lines. A column whose name ends in a colon holds numbers."""

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    head = line(name.rstrip(":") for name in columns)
    rule = line("--:" if name.endswith(":") else "---" for name in columns)
    return _lead(head + rule, map(line, rows))


def _overview(result: Result) -> str:
    """The title and the counts, which come first so that they survive any cut."""
    if result.series:
        return f"## Benchmark history\n\n{_text(causes.overview(result))}\n"
    statuses = Counter(case.status for case in result.cases)
    devices = {naming.device_name(case.device) for case in result.cases}
    runs = result.runs or [result]
    standing = gate_failures.standing(result) if not result.request else []
    alarms = {
        "slower": sum(one.verdict == "slower" for one in result.comparisons),
        "worse in another metric": sum(bool(findings.worse(one)) for one in result.comparisons),
        "not within budget": sum(bool(budgets.unmet(case)) for case in result.cases),
        "failed a gate": sum(bool(one.comparison.gate) for one in standing),
        "failed": statuses["failed"],
        "pending": statuses["pending"],
    }
    facts = [f"**{count} {what}**" for what, count in alarms.items() if count]
    if missing := sum(notice.code == "missing-shard" for notice in result.warnings):
        facts.insert(0, f"**{units.plural(missing, 'shard')} missing**")
    if errors := sum(run.error is not None for run in runs):
        facts.append(f"**{units.plural(errors, 'run')} ended in an error**")
    facts.append(
        f"{statuses['ok']} of {units.plural(len(result.cases), 'case')} measured"
        f" on {units.plural(len(devices), 'device')}"
    )
    facts.append(f"run {_code(runs[0].run_id)}" if len(runs) == 1 else f"{len(runs)} runs")
    facts += [_code(f"{key}={value}") for key, value in result.tags.items()]
    return f"## {_text(findings.title(result))}\n\n{' · '.join(facts)}\n"


def _answer(result: Result) -> Iterator[str]:
    """Where cases ran more than once, the counts can't tell what got worse or has been mended."""
    if result.runs and not result.request and len(naming.newest(result)) < len(result.cases):
        for line in answer.of(result, movements.of(result)):
            yield f"- **{line.heading}:** {_text(f'{line.text} {line.why}'.strip())}\n"


def _bisection(result: Result) -> Iterator[str]:
    if result.bisect:
        sentences, commits = causes.of_bisection(result.bisect)
        yield from (f"{_text(sentence)}\n\n" for sentence in sentences)
        yield from (f"- {_code(line)}\n" for line in commits)


def _shifts(result: Result) -> Iterator[str]:
    for heading, shifts in causes.of_history(result):
        item = f"- **{_text(heading)}.** {_text(' '.join(causes.sentences(shifts)))}\n"
        yield item + (_fenced(shifts[0].command, "  ") if shifts[0].command else "")


def _comparisons(result: Result, labels: list[str]) -> Iterator[str]:
    def side(index: int | None, case_id: str) -> str:
        if index is None:
            return _cell(case_id)
        latency = metrics.headline(result.cases[index])
        return _cell(labels[index]) + (f" {units.millis(latency.ms)} ms" if latency else "")

    def row(sides: findings.Sides) -> list[str]:
        one = sides.comparison
        interval = " to ".join(units.percent(end - 1, "+") for end in one.ci or ())
        return [
            "❌ **failed**" if one.error else _VERDICTS[one.verdict],
            side(sides.baseline, one.baseline),
            side(sides.candidate, one.candidate),
            _UNKNOWN if one.ratio is None else units.percent(one.ratio - 1, "+"),
            f"{interval} ({one.confidence * 100:.4g}%)" if interval else _UNKNOWN,
            f"±{one.threshold * 100:.4g}%",
            _text(" ".join(findings.remarks(one))),
        ]

    columns = ("Verdict", "Baseline", "Candidate", "Change:", "Interval:", "Threshold:", "Notes")
    return _table(columns, map(row, findings.comparisons(result)))


def _detail(table: details.Table) -> Iterator[str]:
    rows = ([_cell(name), *map(_text, cells)] for name, *cells in table.rows)
    yield from _section(table.title, _table(table.columns, rows))
    if table.note and table.rows:
        yield f"\n{table.note}\n"


def _rankings(result: Result, labels: list[str]) -> Iterator[str]:
    columns = ("Variant", *(t + ":" * (t in standings.NUMBERS) for t in standings.COLUMNS))
    for index, shown in enumerate(standings.of(result, labels)):
        rows = ([_cell(labels[row.case]), *map(_text, row.cells)] for row in shown.rows)
        yield from _lead("\n" if index else "", _table(columns, rows))
        yield f"\nNotes: {_text(' '.join(shown.notes))}\n"
        yield from _lead("\n", (f"- **{title}:** {_text(text)}\n" for title, text in shown.advice))


def _findings(found: list[findings.Finding], labels: list[str]) -> Iterator[str]:
    for one in found:
        names = [_code(labels[index]) for index in one.cases]
        named = units.first_few(names, _CASES_NAMED, ", ", ", and {} more")
        where = f"run {_code(one.run)}" if one.run else named
        sentences = _text(f"{one.message} {one.hint}".strip())
        item = f"- **{_text(one.code)}**{f' in {where}' if where else ''}: {sentences}\n"
        yield item + (_fenced(one.detail, "  ") if one.detail else "")


def _cases(result: Result, labels: list[str]) -> Iterator[str]:
    def row(case: CaseResult, label: str, others: list[str]) -> list[str]:
        notes = [f"⚠️ {_text(code)}" for code in naming.warning_codes(case)]
        if case.status != "ok":
            notes.insert(0, f"❌ **{_text(case.error.code if case.error else case.status)}**")
        return [
            _cell(naming.beside_device(label, case)),
            _cell(naming.device_name(case.device)),
            _text(naming.runtime_name(case)),
            *released.texts(released.MARKDOWN_TABLE, released.numbers(case), _UNKNOWN).values(),
            ", ".join(notes + findings.caveats(case)),
            *(_text(text) or _UNKNOWN for text in others),
            _text(findings.in_a_line(setups.of(case))),
        ]

    titles, *others = findings.other_metrics(result.cases, released.MARKDOWN_TABLE)
    if any(ratios := standings.against_fastest(result.cases)):
        titles = [*titles, "Vs fastest"]
        others = [[*texts, ratio] for texts, ratio in zip(others, ratios, strict=True)]
    columns = ["Case", "Device", "Runtime", *(f"{label}:" for label in released.MARKDOWN_TABLE)]
    columns += ["Notes", *(f"{_text(title)}:" for title in titles), "Setup"]
    return _table(columns, map(row, result.cases, labels, others))


def _layers(result: Result, labels: list[str]) -> Iterator[str]:
    rows = (
        [
            "" if rank else _cell(label),
            _cell(one.name),
            units.millis(one.mean_ms),
            f"{one.share:.1%}",
        ]
        for case, label in zip(result.cases, labels, strict=True)
        if case.profile
        for rank, one in enumerate([one for one in case.profile.modules if one.name][:_LAYERS])
    )
    return _table(("Case", "Module, with those within it", "ms:", "Share:"), rows)


def _operators(result: Result, labels: list[str]) -> Iterator[str]:
    rows = (
        [
            "" if rank else _cell(label),
            *(_cell(one.name), _text(one.backend), str(one.calls)),
            *(units.millis(one.mean_ms), f"{one.share:.1%}"),
        ]
        for case, label in zip(result.cases, labels, strict=True)
        if case.profile
        for rank, one in enumerate(case.profile.operators[:_OPERATORS])
    )
    return _table(("Case", "Operator", "Backend", "Calls:", "ms:", "Share:"), rows)
