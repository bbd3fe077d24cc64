"""Any number of runs, from any machines, as one result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from benchtasks.results import gathering, naming
from benchtasks.results.copies import Rank, Ranks, moment
from benchtasks.results.model import CaseResult, Comparison, Notice, Ranking, Result, Tuned

_SHARDS_NAMED = 256  # the most jobs that a GitHub matrix may have
_OF_ONE_MERGE = ("missing-shard", "result-unreadable")

_Ranked = Sequence[tuple[Result, Ranks]]
_T = TypeVar("_T", Ranking, Tuned)


def load(paths: Iterable[Path], run_id: str) -> Result:
    """Read and merge run folders, folders of them and result files."""
    return of(gathering.gather(paths), run_id)


def of(found: gathering.Gathered, run_id: str) -> Result:
    """Merge what was gathered."""
    return merge(list(found.results.values()), run_id, found.comparisons)


def merge(results: Sequence[Result], run_id: str, verdicts: Sequence[Comparison] = ()) -> Result:
    """Join results, and further verdicts on their cases. Of two copies, the further counts."""
    ranked = [(result, Ranks(result)) for result in results]
    runs, cases = _runs(ranked), _cases(ranked)
    beside = Result(run_id=run_id, comparisons=list(verdicts))
    if len(runs) > 1:
        labels = naming.labels(cases)
        cases = [replace(case, label=label) for case, label in zip(cases, labels, strict=True)]
    own = [notice for result in results if result.runs for notice in result.warnings]
    kept = dict.fromkeys(notice for notice in own if notice.code not in _OF_ONE_MERGE)
    tags = {key: _shared(run.tags.get(key) for run in runs) for run in runs[:1] for key in run.tags}
    ends = [run.finished for run in runs if run.finished]
    return Result(
        run_id=run_id,
        tags={key: value for key, value in tags.items() if value is not None},
        name=_shared(run.name for run in runs),
        label=_shared(run.label for run in runs),
        description=_shared(run.description for run in runs),
        started=next((run.started for run in runs if run.started), None),
        finished=max(ends, key=moment, default=None),
        warnings=[*_missing_shards(runs), *kept],
        cases=cases,
        comparisons=_comparisons([*ranked, (beside, Ranks(beside))]),
        rankings=_furthest(ranked, lambda one: one.rankings),
        tuned=_furthest(ranked, lambda one: one.tuned),
        runs=runs,
    )


def _shared(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _runs(ranked: _Ranked) -> list[Result]:
    best: dict[str, tuple[Rank, Result]] = {}
    for result, ranks in ranked:
        for run in result.runs or [result]:
            if run.run_id not in best or ranks.run(run) > best[run.run_id][0]:
                bare = replace(run, cases=[], comparisons=[], rankings=[], tuned=[], runs=[])
                best[run.run_id] = ranks.run(run), bare
    return sorted((run for _, run in best.values()), key=lambda run: moment(run.started))


def _cases(ranked: _Ranked) -> list[CaseResult]:
    best: dict[tuple[str, str], tuple[Rank, CaseResult]] = {}
    for result, ranks in ranked:
        for case, run in zip(result.cases, naming.origins(result), strict=True):
            key = (case.run_id, case.id)
            if key not in best or ranks.case(case) > best[key][0]:
                best[key] = ranks.case(case), replace(case, tags=run.tags | case.tags)
    return [case for _, case in best.values()]


def _comparisons(ranked: _Ranked) -> list[Comparison]:
    best: dict[tuple[object, ...], tuple[Rank, Comparison]] = {}
    for result, ranks in ranked:
        for given in result.comparisons:
            one = replace(
                given,
                baseline_run=given.baseline_run or result.run_id,
                candidate_run=given.candidate_run or result.run_id,
            )
            key = (one.baseline_run, one.baseline, one.candidate_run, one.candidate, one.threshold)
            if key not in best or ranks.comparison(one) > best[key][0]:
                best[key] = ranks.comparison(one), one
    return [one for _, one in best.values()]


def _furthest(ranked: _Ranked, found_in: Callable[[Result], list[_T]]) -> list[_T]:
    """What each run concluded, from its furthest copy that has any."""
    best: dict[str, tuple[Rank, list[_T]]] = {}
    for result, ranks in ranked:
        for run in result.runs or [result]:
            own = [one for one in found_in(result) if one.run_id == run.run_id]
            if own and (run.run_id not in best or ranks.run(run) > best[run.run_id][0]):
                best[run.run_id] = ranks.run(run), own
    return [one for _, own in best.values() for one in own]


def _missing_shards(runs: Sequence[Result]) -> Iterator[Notice]:
    seen: dict[tuple[str | None, str | None, int], dict[int, set[str]]] = {}
    for run in runs:
        if run.shard:
            index, count = run.shard
            present = seen.setdefault((run.name, run.runner_label, count), {})
            present.setdefault(index, set()).update([run.shard_of] if run.shard_of else [])
    for (_, label, count), present in seen.items():
        where = f" on {label}" if label else ""
        missing = (index for index in range(1, count + 1) if index not in present)
        for index in islice(missing, _SHARDS_NAMED):
            yield Notice(
                "missing-shard",
                f"Shard {index}/{count}{where} left no result, so its cases are missing.",
            )
        # Several nights' runs may differ, so long as each list of cases has all its shards.
        if len({frozenset(digests) for digests in present.values() if digests}) > 1:
            yield Notice(
                "missing-shard",
                f"The {count} shards{where} were dealt from different lists of cases, so some "
                "cases may be missing. Give every runner the same models.",
            )
