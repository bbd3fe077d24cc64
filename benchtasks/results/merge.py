"""Any number of runs, from any machines, as one result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from benchtasks.results import journal, naming
from benchtasks.results.model import CaseResult, Comparison, Notice, Result

_PROGRESS = {"pending": 0, "failed": 1, "ok": 2}
_SHARDS_NAMED = 256  # the most jobs that a GitHub matrix may have


def find_runs(path: Path) -> list[Path]:
    """A run, or the runs within a folder such as bench-results or a CI job's downloads."""
    if (path / journal.RESULT).is_file() or not path.is_dir():
        return [path]
    within = (f"*/{journal.RESULT}", f"*/*/{journal.RESULT}")
    return sorted(file.parent for pattern in within for file in path.glob(pattern)) or [path]


def load(paths: Iterable[Path], run_id: str) -> Result:
    """Read and merge run folders, folders of them and result files."""
    return merge([journal.load(run) for path in paths for run in find_runs(path)], run_id)


def merge(results: Sequence[Result], run_id: str) -> Result:
    """Join results. Of two copies of a run, as before and after --resume, the further counts."""
    runs = _runs(results)
    cases = _cases(results)
    if len(runs) > 1:
        labels = naming.labels(cases)
        cases = [replace(case, label=label) for case, label in zip(cases, labels, strict=True)]
    own = [notice for result in results if result.runs for notice in result.warnings]
    kept = dict.fromkeys(notice for notice in own if notice.code != "missing-shard")
    tags = {key: _shared(run.tags.get(key) for run in runs) for run in runs[:1] for key in run.tags}
    ends = [run.finished for run in runs if run.finished]
    return Result(
        run_id=run_id,
        tags={key: value for key, value in tags.items() if value is not None},
        name=_shared(run.name for run in runs),
        label=_shared(run.label for run in runs),
        description=_shared(run.description for run in runs),
        started=next((run.started for run in runs if run.started), None),
        finished=max(ends, key=_moment, default=None),
        warnings=[*_missing_shards(runs), *kept],
        cases=cases,
        comparisons=_comparisons(results),
        runs=runs,
    )


def _moment(timestamp: str | None) -> float:
    return naming.instant(timestamp) or 0


def _shared(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _progress(case: CaseResult) -> tuple[int, int, bool]:
    return _PROGRESS[case.status], len(case.processes), case.profile is not None


def _runs(results: Sequence[Result]) -> list[Result]:
    best: dict[str, tuple[tuple[int, float], Result]] = {}
    for result in results:
        done: dict[str, int] = {}
        for case in result.cases:
            done[case.run_id] = done.get(case.run_id, 0) + sum(_progress(case))
        for run in result.runs or [result]:
            rank = (done.get(run.run_id, 0), _moment(run.finished))
            if run.run_id not in best or rank > best[run.run_id][0]:
                best[run.run_id] = (rank, replace(run, cases=[], comparisons=[]))
    return sorted((run for _, run in best.values()), key=lambda run: _moment(run.started))


def _cases(results: Sequence[Result]) -> list[CaseResult]:
    best: dict[tuple[str, str], CaseResult] = {}
    for result in results:
        for case, run in zip(result.cases, naming.origins(result), strict=True):
            key = (case.run_id, case.id)
            if key not in best or _progress(case) > _progress(best[key]):
                best[key] = replace(case, tags=run.tags | case.tags)
    return list(best.values())


def _comparisons(results: Sequence[Result]) -> list[Comparison]:
    def rank(comparison: Comparison) -> tuple[bool, int]:
        return comparison.error is None, comparison.pairs or 0

    best: dict[tuple[object, ...], Comparison] = {}
    for result in results:
        for given in result.comparisons:
            one = replace(
                given,
                baseline_run=given.baseline_run or result.run_id,
                candidate_run=given.candidate_run or result.run_id,
            )
            key = (one.baseline_run, one.baseline, one.candidate_run, one.candidate, one.threshold)
            if key not in best or rank(one) > rank(best[key]):
                best[key] = one
    return list(best.values())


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
