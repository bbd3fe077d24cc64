"""Which of two copies of a run, as from before and after --resume, has got further.

Merging and the history both keep the greater `Rank`, so neither depends on the copies' order.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from benchtasks.results import naming
from benchtasks.results.model import CaseResult, Comparison, Result

OUTCOMES = {"pending": 0, "failed": 1, "ok": 2}
BUDGET_CODES = ("over-budget", "budget-not-measured")


class Rank(NamedTuple):
    outcome: float  # first, so that a clock that was set back costs no number
    reached: float  # the copy's last sign of life, in seconds since the epoch
    work: float


class Ranks:
    """Ranks the runs, cases and comparisons of one result."""

    def __init__(self, result: Result) -> None:
        self._own = result.run_id
        self._ok = Counter(case.run_id for case in result.cases if case.status == "ok")
        self._work: Counter[str] = Counter()
        self._reached = {
            run.run_id: max(moment(run.started), moment(run.finished))
            for run in result.runs or [result]
        }
        for case in result.cases:  # a killed run has no end, but its processes have times
            times = [moment(one.started) for one in (*case.processes, *case.discarded)]
            self._reached[case.run_id] = max([self._reached.get(case.run_id, 0), *times])
            self._work[case.run_id] += OUTCOMES[case.status] + _work(case)

    def run(self, run: Result) -> Rank:
        work = self._work[run.run_id] + bool(run.finished)
        return Rank(self._ok[run.run_id], self._reached[run.run_id], work)

    def case(self, case: CaseResult) -> Rank:
        return Rank(OUTCOMES[case.status], self._reached[case.run_id], _work(case))

    def comparison(self, one: Comparison) -> Rank:
        runs = (one.baseline_run or self._own, one.candidate_run or self._own)
        reached = max(moment(one.made), *(self._reached.get(run, 0) for run in runs))
        return Rank(int(one.error is None), reached, one.pairs or 0)


def comparisons(result: Result) -> list[Comparison]:
    """A result's comparisons, to be kept elsewhere.

    Comparing stored runs is no run itself, so each takes that command's time and error along.
    """
    if not (result.runs and result.request):
        return result.comparisons
    blamed = _blamed(result) or {(one.candidate_run, one.candidate) for one in result.comparisons}
    return [
        replace(
            one,
            made=result.started,
            gate=result.error if (one.candidate_run, one.candidate) in blamed else None,
        )
        for one in result.comparisons
    ]


def _blamed(result: Result) -> set[tuple[str | None, str]]:
    """The candidates that a gate's error is about, each as a run's and a case's id."""
    code = result.error and result.error.code
    over = {(one.run_id, one.id) for one in result.cases if not all(b.met for b in one.budgets)}
    return {
        (one.candidate_run, one.candidate)
        for one in result.comparisons
        if (code == "regression" and has_worsened(one))
        or (code in BUDGET_CODES and (one.candidate_run, one.candidate) in over)
    }


def has_worsened(one: Comparison) -> bool:
    """Whether the candidate is slower, or worse in another metric."""
    return one.verdict == "slower" or any(own.verdict == "worse" for own in one.metrics.values())


def moment(timestamp: str | None) -> float:
    """Seconds since the epoch, or zero for a time that is unknown."""
    return naming.instant(timestamp) or 0


def _work(case: CaseResult) -> int:
    return len(case.processes) + len(case.discarded) + (case.profile is not None)
