"""What a run's interleaved groups have shown: comparisons, rankings, and the settings to use."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from benchtasks.engine.planning import PlannedCase
from benchtasks.request import gates, search
from benchtasks.results import compare, metrics, pairs, ranking
from benchtasks.results.model import CaseResult, Choice, Comparison, Ranking, Tuned
from benchtasks.steps.run import Run

Group = Sequence[PlannedCase]


def judge(run: Run) -> None:
    """Judge the groups that are finished. One that was cut short gets no verdict."""
    result, threshold = run.result, run.request.threshold / 100
    level = pairs.level(map(len, run.plan.groups))
    groups = [group for group in run.plan.groups if _is_finished(run, group)]
    ranked = {
        group: found
        for group in groups
        if (found := ranking.rank([run.results[case] for case in group], threshold, level))
    }
    result.rankings = list(ranked.values())
    if run.request.searching:
        duels = [duel for group in ranked if (duel := _duel(run, group, ranked[group]))]
        result.comparisons = compare.interleaved(duels, threshold, run.seed)
        result.tuned = [_tuned(run, group, found) for group, found in ranked.items()]
        return
    sides = [(run.results[first], run.results[other]) for first, *rest in groups for other in rest]
    # Holm's steps are for separate pairs. Those of a ranking all meet the same level.
    all_pairs = all(len(group) == 2 for group in run.plan.groups)
    alpha = None if all_pairs else level
    gated = gates.thresholds(run.request.metrics)
    result.comparisons = compare.interleaved(sides, threshold, run.seed, gated, alpha)


def _is_finished(run: Run, group: Group) -> bool:
    return all(run.is_abandoned(case) for case in group if run.is_pending(case))


def _duel(run: Run, group: Group, found: Ranking) -> compare.Sides | None:
    """The default and the race's winner, with only the rounds that came after the race."""
    default, winner = (
        replace(case, processes=[process for process in case.processes if process.confirms])
        for case in (run.results[group[0]], _by_id(run, group)[found.cases[0]])
    )
    return (default, winner) if default.id != winner.id and default.processes else None


def _tuned(run: Run, group: Group, found: Ranking) -> Tuned:
    results, default, winner = _by_id(run, group), group[0].id, found.cases[0]

    def choice(case_id: str) -> Choice:
        chosen = next(one.case for one in group if one.id == case_id)
        return Choice(case=case_id, options=search.options(chosen, [one.case for one in group]))

    has_won = results[default].status != "ok" or _confirms(run.result.comparisons, winner)
    # One that is too close to call may be far slower, for all that its rounds have shown.
    as_fast = [
        one.case
        for one in found.standings
        if one.case in found.tied_with_best and one.ratio <= 1 + found.threshold
    ]
    cpu_times = {
        case_id: spent.value
        for case_id in (winner, *as_fast)
        if (spent := metrics.of(ranking.as_raced(results[case_id])).get("cpu_time"))
    }
    return Tuned(
        run_id=found.run_id,
        default=default,
        use=choice(winner if has_won else default),
        least_cpu=choice(min(cpu_times, key=cpu_times.__getitem__)) if cpu_times else None,
    )


def _confirms(comparisons: Sequence[Comparison], winner: str) -> bool:
    return any(one.candidate == winner and one.verdict == "faster" for one in comparisons)


def _by_id(run: Run, group: Group) -> dict[str, CaseResult]:
    return {case.id: run.results[case] for case in group}
