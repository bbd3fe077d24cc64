"""What the pages say about rankings and about tuning, before any format is chosen."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from benchtasks import units
from benchtasks.compat.parameters import PRECISION
from benchtasks.results import findings, metrics, naming, tokens
from benchtasks.results.model import CaseResult, Choice, Ranking, Result, Stats, Tuned
from benchtasks.results.ranking import as_raced

_RATES = {"prefill": "Prefill /s", "decode": "Decode /s"}
NUMBERS: tuple[str, ...] = ("Latency ms", "Ratio", "Interval", "Rounds", *_RATES.values())
NUMBERS += ("CPU ms", "Memory MB", "Cosine")
COLUMNS = (*NUMBERS, "Precision", "Standing")
_WITH_FRESH_ROUNDS = "Unlike the ratios, the times also cover any rounds that confirmed the winner."
_AS_GOOD = 1.03  # the default threshold
_STANDINGS = {"slower": "slower", "inconclusive": "tied: too close to call"}


class Row(Struct, frozen=True):
    case: int  # an index into `result.cases`
    cells: list[str]  # one for each of COLUMNS


class Shown(Struct, frozen=True):
    """A ranking as a table, the fastest first."""

    rows: list[Row]
    notes: list[str]  # sentences on how it came about
    advice: list[tuple[str, str]]  # from tuning: each a heading and its text


class Leaders(Struct, frozen=True):
    """The fastest of some cases that do the same work, as indices into `result.cases`."""

    best: int
    tied: list[int]
    is_interleaved: bool
    is_a_pair: bool = False  # a comparison says all of this


def leaders(result: Result) -> Iterator[Leaders]:
    """Those of each ranking, and those of the other cases on each device. The newest runs count."""
    newest = naming.newest(result)
    places = {(result.cases[at].run_id, result.cases[at].id): at for at in newest}
    raced = {at for one in findings.sides(result) for at in (one.baseline, one.candidate)}
    for ranking in result.rankings:
        at = {case: places.get((ranking.run_id, case)) for case in ranking.cases}
        if len(at) > 1 and (best := at[ranking.cases[0]]) is not None:
            tied = [one for case in ranking.tied_with_best if (one := at.get(case)) is not None]
            yield Leaders(best, tied, True, len(at) == 2 and best in raced)
        raced |= set(at.values())
    alike: dict[tuple[str, str], dict[int, metrics.Headline]] = {}
    for index in newest:
        if index not in raced and (top := metrics.headline(case := result.cases[index])):
            alike.setdefault((naming.device_name(case.device), _work(case)), {})[index] = top
    for group in (group for group in alike.values() if len(group) > 1):
        best, *others = sorted(group, key=lambda index: group[index].ms)
        yield Leaders(best, [at for at in others if _may_tie(group[best], group[at])], False)


def _work(case: CaseResult) -> str:
    return str([tokens.timed(case), *map(case.params.get, ("shape", *tokens.COUNTS))])


def _may_tie(best: metrics.Headline, other: metrics.Headline) -> bool:
    overlap = best.ci and other.ci and other.ci[0] <= best.ci[1]
    return bool(overlap) or other.ms <= _AS_GOOD * best.ms


def of(result: Result, labels: Sequence[str]) -> Iterator[Shown]:
    """The rankings that say more than a comparison does.

    They are of three or more, from tuning, or of two that are left after their baseline failed.
    """
    compared = {(one.baseline_run, one.baseline) for one in result.comparisons}
    places = {(case.run_id, case.id): index for index, case in enumerate(result.cases)}
    for ranking in result.rankings:
        ids = [*ranking.cases[:1], *(standing.case for standing in ranking.standings)]
        if not ids or any((ranking.run_id, case) not in places for case in ids):
            continue
        at = {case: places[ranking.run_id, case] for case in ids}
        own = (one for one in result.tuned if one.run_id == ranking.run_id and one.use.case in at)
        has_baseline = any((ranking.run_id, case) in compared for case in ids)
        if (tuned := next(own, None)) or len(ids) > 2 or not has_baseline:
            names = {case: labels[index] for case, index in at.items()}
            cases = [result.cases[index] for index in at.values()]
            is_mixed = tuned and not cases[0].processes  # a history can't tell the rounds apart
            yield Shown(
                list(_rows(ranking, result.cases, at, tuned)),
                _notes(ranking, cases) + ([_WITH_FRESH_ROUNDS] if is_mixed else []),
                list(_advice(tuned, ranking, result, names)) if tuned else [],
            )


def against_fastest(cases: Sequence[CaseResult]) -> list[str]:
    """Each case's latency over the least of those that do the same work, if none were compared."""
    found = [case.stats if case.status == "ok" and case.stats else Stats() for case in cases]
    by_median = all(one.median_ms for one in found if one.mean_ms)
    times = [
        top.ms if by_median and (top := metrics.headline(case)) else one.mean_ms
        for case, one in zip(cases, found, strict=True)
    ]
    shapes = list(map(_work, cases))
    known: dict[str, list[float]] = {shape: [] for shape in shapes}
    for shape, ms in zip(shapes, times, strict=True):
        known[shape] += [ms] if ms else []
    if any("pairs" in case.params for case in cases):
        return [""] * len(cases)
    return [
        f"{ms / min(known[shape]):.2f}x" if ms and len(known[shape]) > 1 else ""
        for shape, ms in zip(shapes, times, strict=True)
    ]


def _rows(
    ranking: Ranking, cases: Sequence[CaseResult], at: dict[str, int], tuned: Tuned | None
) -> Iterator[Row]:
    ranked = [cases[index] for index in at.values()]
    precisions = {case.id: case.effective.get(PRECISION) for case in ranked}
    may_differ = any(precisions.values()) or len({case.runtime for case in ranked}) > 1

    def row(case_id: str, measured: list[str], standing: str) -> Row:
        case = as_raced(cases[at[case_id]])
        top, own = metrics.headline(case), metrics.of(case)
        cpu, memory, cosine = (own.get(name) for name in ("cpu_time", "memory", "cosine"))
        if tuned and case_id == tuned.default:
            standing += " (the default)"
        latency, spent = units.millis(top.ms) if top else "", units.millis(cpu.value) if cpu else ""
        rates = [units.number(own[n].value, own[n].unit) if n in own else "" for n in _RATES]
        costs = [
            f"{memory.value / 1e6:.1f}" if memory else "",
            units.number(cosine.value, "1") if cosine else "",
            str(precisions[case_id] or "as exported") if may_differ else "",
        ]
        return Row(at[case_id], [latency, *measured, *rates, spent, *costs, standing])

    yield row(ranking.cases[0], ["1", "", ""], "fastest")
    for one in ranking.standings:
        measured = [f"{one.ratio:.3f}", units.interval(one.ci), str(one.pairs)]
        yield row(one.case, measured, _STANDINGS.get(one.verdict, "tied"))


def _notes(ranking: Ranking, cases: Sequence[CaseResult]) -> list[str]:
    processes = [process for case in cases for process in case.processes]
    no_turns = next(filter(None, (process.no_turns for process in processes)), None)
    how = findings.manner(all(one.turns for one in processes), no_turns) if processes else ""
    level = f"{ranking.confidence * 100:.4g}%"
    if len(ranking.standings) > 1:
        level += ", so that all hold together at 95%"
    notes = [
        f"Each ratio is to the fastest, over the rounds that both were in{how}.",
        f"Intervals are at {level}; threshold {ranking.threshold * 100:g}%.",
    ]
    if timed := tokens.timed(cases[0]):
        notes.append(f"The latency is that of {timed}, and rates are in tokens.")
    if any(one.verdict == "inconclusive" for one in ranking.standings):
        option = "--max-time" if cases[0].params.get("pairs") is None else "--pairs"
        notes.append(f"Raise {option} to separate those that are too close to call.")
    return notes


def _advice(
    tuned: Tuned, ranking: Ranking, result: Result, names: dict[str, str]
) -> Iterator[tuple[str, str]]:
    def spelled(choice: Choice) -> str:
        return shlex.join(choice.options) or "no further options (the default)"

    winner = ranking.cases[0]
    duels = (one for one in result.comparisons if one.candidate_run == tuned.run_id)
    duel = next((one for one in duels if one.candidate == winner), None)
    yield "Use", spelled(tuned.use)
    if tuned.default not in names:
        yield "Gain", "unknown, as the default failed"
    elif winner == tuned.default:
        yield "Gain", "none: the default was the fastest"
    elif not duel or duel.ratio is None or not duel.ci:
        yield "Gain", f"none: the default is within {ranking.threshold * 100:g}% of the fastest"
    else:
        interval = units.interval(duel.ci)
        rounds = units.plural(duel.pairs or 0, "fresh round")
        if tuned.use.case == winner:
            gain = f"{units.percent(1 - duel.ratio)} less time than the default"
            yield "Gain", f"{gain}, confirmed in {rounds} (interval {interval})"
        else:
            yield "Gain", f"none confirmed: in {rounds}, {names[winner]} was {interval}"
    if duel and tuned.use.case == winner and (costs := findings.worse(duel)):
        yield "But worse", f"in {costs}"
    if tuned.least_cpu:
        yield "Least CPU", f"{spelled(tuned.least_cpu)}, among those tied for fastest"
