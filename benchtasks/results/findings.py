"""What the pages and dashboards say about a result, before any format is chosen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from benchtasks import units
from benchtasks.results.model import CaseResult, Comparison, Failure, Result
from benchtasks.results.stats import has_median

_URGENCY = {"slower": 0, "faster": 2, "inconclusive": 3, "equivalent": 4}
_IMPRACTICAL = 1000  # processes a side


class Headline(Struct, frozen=True):
    """The one latency that stands for a case."""

    ms: float
    ci: tuple[float, float] | None
    statistic: Literal["median", "mean"]  # with an interval, of the typical process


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


def title(result: Result) -> str:
    return " · ".join(filter(None, (result.name, result.label))) or "Benchmark results"


def headline(case: CaseResult) -> Headline | None:
    """An interval comes only with the statistic that it was computed for."""
    stats = case.stats
    if case.status != "ok" or stats is None:
        return None
    if stats.typical_ms is not None and stats.ci_ms is not None:
        medians = all(map(has_median, case.processes))
        return Headline(stats.typical_ms, stats.ci_ms, "median" if medians else "mean")
    if stats.median_ms is not None:
        return Headline(stats.median_ms, None, "median")
    return None if stats.mean_ms is None else Headline(stats.mean_ms, None, "mean")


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


def remedy(comparison: Comparison) -> str | None:
    """How to settle a comparison whose interval is too wide for a verdict."""
    if comparison.verdict != "inconclusive" or not comparison.ci:
        return None
    unit, where = ("pairs", "") if comparison.interleaved else ("repeats", " in both runs")
    if comparison.pairs_needed and comparison.pairs_needed <= _IMPRACTICAL:
        return f"--{unit} {comparison.pairs_needed}{where} would likely settle it."
    return (
        f"Settling it would take over {_IMPRACTICAL} {unit}: reduce the noise, or choose "
        "another --threshold."
    )


def remarks(comparison: Comparison) -> list[str]:
    """Sentences on how a verdict came about, and on what weakens it."""
    said = []
    if comparison.error:
        said.append(comparison.error.message)
    elif comparison.interleaved and comparison.pairs:
        said.append(f"{units.plural(comparison.pairs, 'interleaved pair')}.")
    if advice := remedy(comparison):
        said.append(advice)
    if comparison.differences:
        said.append(f"The runs differ: {'; '.join(comparison.differences)}.")
    return said + [notice.message for notice in comparison.warnings]


def failures(result: Result) -> list[Finding]:
    """Missing shards, then what stopped whole runs, then the cases' failures."""
    found = [
        Finding(code=notice.code, message=notice.message)
        for notice in result.warnings
        if notice.code == "missing-shard"
    ]
    found += [_finding(run.error, name) for name, run in _runs(result) if run.error]
    alike: dict[tuple[str, str], Finding] = {}
    for index, case in enumerate(result.cases):
        if error := case.error:
            alike.setdefault((error.code, error.message), _finding(error)).cases.append(index)
    return [*found, *alike.values()]


def warnings(result: Result) -> list[Finding]:
    found = [
        Finding(code=notice.code, message=notice.message, run=name)
        for name, run in _runs(result)
        for notice in run.warnings
        if notice.code != "missing-shard"
    ]
    alike: dict[tuple[str, str], Finding] = {}
    for index, case in enumerate(result.cases):
        for notice in dict.fromkeys(case.warnings):
            new = Finding(code=notice.code, message=notice.message)
            alike.setdefault((notice.code, notice.message), new).cases.append(index)
    return [*found, *sorted(alike.values(), key=lambda finding: finding.code)]


def _runs(result: Result) -> Iterator[tuple[str | None, Result]]:
    yield None, result
    for run in result.runs:
        shard = run.shard and f"shard {run.shard[0]}/{run.shard[1]}"
        yield ", ".join(filter(None, (run.run_id, run.runner_label, shard))), run


def _finding(error: Failure, run: str | None = None) -> Finding:
    detail = "\n".join(error.detail[-2000:].splitlines()[-20:])
    return Finding(code=error.code, message=error.message, hint=error.hint, detail=detail, run=run)
