"""GitHub Actions: log groups, annotations, the job summary and step outputs.

The runner reads commands from both streams. Only `_command` writes one: `views.put` defuses
whatever else looks like one.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchtasks.errors import BenchError
from benchtasks.log import Event, View
from benchtasks.results import causes, findings, journal, naming
from benchtasks.results.escaping import printable
from benchtasks.results.model import Result
from benchtasks.results.sinks import markdown
from benchtasks.steps.ci.outputs import append, set_outputs
from benchtasks.steps.run import as_failure
from benchtasks.steps.table import STEPS
from benchtasks.terminal import views
from benchtasks.units import first_few

_SUMMARY_BYTES = 1 << 20  # GitHub drops a larger one whole
_ANNOTATIONS = 10  # of each level; GitHub shows no more for a step
_CASES_NAMED = 5
_VERDICTS = ("slower", "inconclusive", "faster", "equivalent")  # the most urgent first


class Actions(View):
    """Tells Actions of a run. It precedes the view that prints, so lines fall in their group."""

    def __init__(self, json: bool) -> None:
        self._stream = sys.stderr if json else sys.stdout
        self._told: set[str] | None = None  # once there is a result: its failures' messages

    def event(self, event: Event) -> None:
        if event["event"] == "step.started":
            self._command("group", event["session"])
        elif event["event"] == "step.finished":
            self._command("endgroup")
        elif event["event"] == "warning" and STEPS[event["session"]].alone:  # no result has it
            self._command("warning", event["message"], event["code"])

    def result(self, result: Result, folder: Path) -> None:
        failures = findings.failures(result)
        self._told = {one.message for one in failures}
        labels = naming.labels(result.cases)
        errors = (_note(one, labels) for one in failures)
        for level, notes in (("error", errors), ("warning", _warnings(result, labels))):
            for title, text in islice(notes, _ANNOTATIONS):
                self._command(level, text, title)
        _summarise(result)
        verdicts = {one.verdict for one in result.comparisons if not one.error}
        statuses = [case.status for case in result.cases]
        failed = failures or set(statuses) - {"ok"}
        set_outputs(
            {
                "status": "failed" if failed else "ok",
                "folder": str(folder),
                "result": str(folder / journal.RESULT),
                "cases": str(len(statuses)),
                "failed": str(len(statuses) - statuses.count("ok")),
                "verdict": next((verdict for verdict in _VERDICTS if verdict in verdicts), ""),
                "command": result.command or "",
            }
        )

    def failure(self, error: BenchError) -> None:
        if error.message not in (self._told or ()):
            self._command("error", f"{error.message} {error.hint}", error.code)
        if self._told is None:
            _summarise(Result(run_id="not recorded", error=as_failure(error)))
        set_outputs({"status": "failed"})

    def _command(self, name: str, text: str = "", title: str = "") -> None:
        title = _escaped(title).replace(":", "%3A").replace(",", "%2C")
        properties = f" title={title}" if title else ""
        views.write(f"::{name}{properties}::{_escaped(text)}\n", self._stream)


def _summarise(result: Result) -> None:
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    used = path.stat().st_size if path.is_file() else 0
    if text := markdown.render(result, _SUMMARY_BYTES - used - 1):
        append("GITHUB_STEP_SUMMARY", text + "\n")


def _escaped(text: str) -> str:
    return views.defused(printable(text)).replace("%", "%25")


def _warnings(result: Result, labels: list[str]) -> Iterator[tuple[str, str]]:
    for shifts in causes.by_place([one for one in result.changes if one.verdict == "worse"]):
        yield "step", " ".join([f"{shifts[0].label}:", *causes.sentences(shifts)])
    for sides in findings.comparisons(result):
        one = sides.comparison
        if one.verdict == "slower" and one.ratio and sides.candidate is not None:
            baseline, candidate = sides.names(labels)
            cause = f"{candidate} is slower than {baseline} (ratio {one.ratio:.3f})."
            yield "slower", " ".join([cause, *findings.remarks(one)])
        elif worse := findings.worse(one):
            yield "worse", f"{sides.names(labels)[1]} is worse in {worse}."
    yield from (_note(one, labels) for one in findings.warnings(result))


def _note(finding: findings.Finding, labels: list[str]) -> tuple[str, str]:
    names = [labels[index] for index in finding.cases]
    where = finding.run or first_few(names, _CASES_NAMED, ", ", ", {} more")
    text = f"{finding.message} {finding.hint}".strip()
    return finding.code, f"{where}: {text}" if where else text
