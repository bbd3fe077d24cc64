"""Which operators take another time in one profile than in another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from benchtasks.results.model import CaseResult, Operator, OperatorChange


def changes(baseline: CaseResult, candidate: CaseResult) -> list[OperatorChange]:
    """The changes by kind, as two models number their operators differently.

    The largest come first, and those within noise last. Two runtimes name and fuse their operators
    each in its own way, so they have none.
    """
    if not baseline.profile or not candidate.profile or baseline.runtime != candidate.runtime:
        return []
    kinds: defaultdict[tuple[str, str], list[list[Operator]]] = defaultdict(lambda: [[], []])
    for side, profile in enumerate((baseline.profile, candidate.profile)):
        for operator in profile.operators:
            kinds[operator.kind or operator.name, operator.backend][side].append(operator)
    repeated = min(baseline.profile.processes, candidate.profile.processes) > 1
    found = [
        OperatorChange(
            name=name,
            backend=backend,
            baseline_ms=sum((operator.mean_ms for operator in old), 0.0),
            candidate_ms=sum((operator.mean_ms for operator in new), 0.0),
            within_noise=_overlap(_totals(old), _totals(new)) if repeated else None,
        )
        for (name, backend), (old, new) in kinds.items()
    ]
    return sorted(
        (one for one in found if one.baseline_ms != one.candidate_ms),
        key=lambda one: (bool(one.within_noise), -abs(one.candidate_ms - one.baseline_ms)),
    )


def _totals(operators: Sequence[Operator]) -> list[float]:
    """Their time together in each process."""
    by_process = zip(*(operator.each_ms for operator in operators), strict=False)
    return [sum(times) for times in by_process] or [0.0]


def _overlap(old: Sequence[float], new: Sequence[float]) -> bool:
    return min(old) <= max(new) and min(new) <= max(old)
