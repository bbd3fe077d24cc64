"""Several variants in order, and which of them can't be told from the best."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks.results import pairs, stats
from benchtasks.results.model import CaseResult, Ranking, Standing


def is_open_ended(case: CaseResult) -> bool:
    """Whether the number of its rounds depended on what they showed."""
    return "pairs" in case.params and case.params["pairs"] is None


def as_raced(case: CaseResult) -> CaseResult:
    """The case less the rounds that followed its race, which most of the others weren't in."""
    raced = [process for process in case.processes if not process.confirms]
    if not raced or len(raced) == len(case.processes):
        return case
    return replace(case, processes=raced, stats=stats.summarise(raced), metrics={})


def rank(group: Sequence[CaseResult], threshold: float, alpha: float) -> Ranking | None:
    """Rank the group's measured cases, if there are two. `alpha` is the level for one pair."""
    cases = {case.id: case for case in group if case.status == "ok"}
    if len(cases) < 2:
        return None
    raced = {name: [p for p in case.processes if not p.confirms] for name, case in cases.items()}
    tally = pairs.Tally(raced, threshold, alpha, is_open_ended(group[0]))
    best = tally.leader(list(cases))
    standings = []
    for name in cases.keys() - {best}:
        if not (log_ratio := tally.log_ratio(best, name)):
            return None
        standings.append(
            Standing(
                case=name,
                verdict=tally.verdict(best, name),
                ratio=stats.exp(log_ratio.value),
                ci=log_ratio.exp_interval(alpha),
                pairs=tally.shared(best, name),
            )
        )
    standings.sort(key=lambda standing: (standing.ratio, standing.case))
    return Ranking(
        run_id=cases[best].run_id,
        cases=[best, *(standing.case for standing in standings)],
        tied_with_best=[standing.case for standing in standings if standing.verdict != "slower"],
        standings=standings,
        rounds=tally.rounds,
        confidence=1 - alpha,
        threshold=threshold,
    )
