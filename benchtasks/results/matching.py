"""Which cases of two stored runs belong together, and what differs between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from benchtasks.results import naming
from benchtasks.results.model import CaseResult


def _variant(case: CaseResult) -> Hashable:
    return case.runtime, *case.backends, str(case.params.get("threads")), case.model.method


# From the surest sign that two cases are the same measurement to the weakest.
_KEYS: tuple[Callable[[CaseResult], Hashable], ...] = (
    lambda case: case.series_id or case.id,
    lambda case: case.id,
    lambda case: (case.model.name, case.device.id, _variant(case)),
    lambda case: (case.model.name, _variant(case)),
    lambda case: (case.model.name, case.label),
    lambda case: (case.model.name, case.device.id),
    lambda case: case.model.name,
    lambda case: case.model.sha256 or id(case),
    lambda case: None,  # each run has only one case
)


def counterparts(
    baseline: Sequence[CaseResult], candidate: Sequence[CaseResult]
) -> list[tuple[CaseResult, CaseResult]]:
    """Pairs, in the baseline's order. A key counts only if it singles a case out in both runs."""
    matches: dict[int, int] = {}
    for key in _KEYS:
        taken = set(matches.values())
        theirs = _unique([key(case) for case in candidate])
        for value, index in _unique([key(case) for case in baseline]).items():
            if index not in matches and value in theirs and theirs[value] not in taken:
                matches[index] = theirs[value]
    return [(baseline[ours], candidate[other]) for ours, other in sorted(matches.items())]


def _unique(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}


def differences(baseline: CaseResult, candidate: CaseResult) -> list[str]:
    """What differs between two cases' setups, such as "threads: 2 -> 4"."""
    old, new = dict(_flatten(_setup(baseline))), dict(_flatten(_setup(candidate)))
    if baseline.device.identity and candidate.device.identity:
        old["device identity"] = baseline.device.identity
        new["device identity"] = candidate.device.identity
        if baseline.device.identity == candidate.device.identity:  # its address changes nothing
            new["device"] = old["device"]
    return [
        f"{name}: {old.get(name, 'none')} -> {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _setup(case: CaseResult) -> dict[str, Any]:
    device, runner = case.device, case.runner
    return {
        **case.params,
        "device": {"": device.id, "kind": device.kind, "host": device.host, **device.facts},
        "model": {"": case.model.name, "content": _short(case.model.sha256)},
        "runtime": case.runtime,
        "backends": case.backends,
        "method": case.model.method or case.params.get("method"),
        "input shapes": case.model.inputs,
        "runner": {"": runner.name, "content": _short(runner.sha256), "build": runner.build},
        "effective": naming.unchosen(case),
        "files": {
            role: [f"{file.name} ({_short(file.sha256)})" for file in files]
            for role, files in case.files.items()
        },
    }


def _short(digest: str | None) -> str | None:
    return digest and digest[:12]


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        name = f"{prefix} {key}".strip()
        if isinstance(value, Mapping):
            yield from _flatten(value, name)
        elif isinstance(value, list | tuple):
            if value:
                yield name, ", ".join(map(str, value))
        elif value is not None:
            yield name, f"{value:g}" if isinstance(value, float) else str(value)
