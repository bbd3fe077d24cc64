"""Which comparisons still count, and which failures of whole commands do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from benchtasks.results import budgets, copies, findings, naming
from benchtasks.results.model import Comparison, Failure, Result


def untold(
    result: Result, newest: Sequence[int], compared: Sequence[findings.Sides]
) -> Iterator[tuple[str, Failure]]:
    """Each error with who gave it, unless a broken budget or a worse verdict already shows it.

    `compared` is what `standing` gives.
    """
    over_budget = {
        run.run_id
        for run, case in zip(naming.origins(result), result.cases, strict=True)
        if budgets.unmet(case)
    }
    worse = {
        one.candidate_run or result.run_id
        for one in result.comparisons
        if copies.has_worsened(one) and not is_trade_off(one)
    }
    told = dict.fromkeys(copies.BUDGET_CODES, over_budget) | {"regression": worse}
    for who, error, run_id in dict.fromkeys(_errors(result, newest, compared)):
        if run_id not in told.get(error.code, ()):
            yield who, error


def standing(result: Result) -> list[findings.Sides]:
    """The comparisons that still count, the most urgent first.

    One is past once both its sides have run again, or once its baseline has been compared
    again with that candidate or with a later run of it.
    """
    runs = naming.origins(result)
    newest_of: dict[int | None, int] = {
        index: own[-1] for own in naming.over_time(result) for index in own
    }
    newest = set(newest_of.values())
    each = findings.comparisons(replace(result, comparisons=copies.comparisons(result)))

    def question(one: findings.Sides) -> tuple[int | None, int | None]:
        return one.baseline, newest_of.get(one.candidate)

    def time(one: findings.Sides) -> tuple[float, float]:
        measured = None if one.candidate is None else runs[one.candidate].started
        return copies.moment(measured), copies.moment(one.comparison.made)

    latest = {question(one): time(one) for one in sorted(each, key=time)}
    return [
        one
        for one in each
        if one.candidate is None
        or (time(one) == latest[question(one)] and {one.baseline, one.candidate} & newest)
    ]


def is_trade_off(one: Comparison) -> bool:
    """Whether the candidate is faster, and worse in nothing that --metric named."""
    is_gated = any(own.gated and own.verdict == "worse" for own in one.metrics.values())
    return one.verdict == "faster" and not is_gated


def _errors(
    result: Result, newest: Sequence[int], compared: Sequence[findings.Sides]
) -> Iterator[tuple[str, Failure, str | None]]:
    """Each with who gave it, and the run whose cases it is about."""
    if result.error and not result.runs:
        yield "The run", result.error, result.run_id
    for one in compared:
        if error := one.comparison.gate:
            old, new = one.comparison.baseline_run, one.comparison.candidate_run
            yield f"The comparison of run {new} with {old}", error, new
    if not result.request:  # a comparison of stored runs doesn't fail for what they did
        for run in reversed(_current_runs(result, newest)):
            if run.error:
                yield f"Run {findings.run_name(run)}", run.error, run.run_id


def _current_runs(result: Result, newest: Sequence[int]) -> list[Result]:
    """A merged result's runs, less those whose cases have all been measured again."""
    origins = [run.run_id for run in naming.origins(result)]
    run_again = set(origins) - {origins[index] for index in newest}
    return [run for run in result.runs if run.run_id not in run_again]
