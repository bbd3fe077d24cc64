"""Any number of runs, from any machines, as one result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from benchtasks.results import copies, gathering, naming
from benchtasks.results.copies import Rank, Ranks, moment
from benchtasks.results.model import CaseResult, Comparison, Notice, Ranking, Result, Shift, Tuned

_SHARDS_NAMED = 256  # the most jobs that a GitHub matrix may have
_OF_ONE_MERGE = ("missing-shard", "result-unreadable")

_Ranked = Sequence[tuple[Result, Ranks]]
_T = TypeVar("_T")
_C = TypeVar("_C", Ranking, Tuned)


def load(paths: Iterable[Path], run_id: str) -> Result:
    """Read and merge run folders, folders of them and result files."""
    return of(gathering.gather(paths), run_id)


def of(found: gathering.Gathered, run_id: str) -> Result:
    """Merge what was gathered."""
    return merge(list(found.results.values()), run_id, found.comparisons, found.shifts)


def merge(
    results: Sequence[Result],
    run_id: str,
    verdicts: Sequence[Comparison] = (),
    shifts: Sequence[Shift] = (),
) -> Result:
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
    failed = [*(one for result in results for one in result.newest), *shifts]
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
        rankings=_conclusions(ranked, lambda one: one.rankings),
        tuned=_conclusions(ranked, lambda one: one.tuned),
        newest=list({(one.after_run, one.case, one.metric): one for one in failed}.values()),
        runs=runs,
    )


def _shared(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _furthest(found: Iterable[tuple[Hashable, Rank, _T]]) -> list[_T]:
    """For each key, the copy with the greatest rank, or the first of several with that rank."""
    best: dict[Hashable, tuple[Rank, _T]] = {}
    for key, rank, copy in found:
        if key not in best or rank > best[key][0]:
            best[key] = rank, copy
    return [copy for _, copy in best.values()]


def _runs(ranked: _Ranked) -> list[Result]:
    runs = _furthest(
        (run.run_id, ranks.run(run), run) for one, ranks in ranked for run in one.runs or [one]
    )
    bare = (replace(run, cases=[], comparisons=[], rankings=[], tuned=[], runs=[]) for run in runs)
    return sorted(bare, key=lambda run: moment(run.started))


def _cases(ranked: _Ranked) -> list[CaseResult]:
    return _furthest(
        ((case.run_id, case.id), ranks.case(case), replace(case, tags=run.tags | case.tags))
        for result, ranks in ranked
        for case, run in zip(result.cases, naming.origins(result), strict=True)
    )


def _comparisons(ranked: _Ranked) -> list[Comparison]:
    found = []
    for result, ranks in ranked:
        for one in copies.comparisons(result):
            old, new = one.baseline_run or result.run_id, one.candidate_run or result.run_id
            key = (old, one.baseline, new, one.candidate, one.threshold)
            located = replace(one, baseline_run=old, candidate_run=new)
            found.append((key, ranks.comparison(one), located))
    return _furthest(found)


def _conclusions(ranked: _Ranked, found_in: Callable[[Result], list[_C]]) -> list[_C]:
    """What each run concluded, from its furthest copy that has any."""
    of_runs = _furthest(
        (run.run_id, ranks.run(run), own)
        for result, ranks in ranked
        for run in result.runs or [result]
        if (own := [one for one in found_in(result) if one.run_id == run.run_id])
    )
    return [one for own in of_runs for one in own]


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
