"""What lay behind a case's number although nobody asked for it, in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from benchtasks.compat.parameters import PRECISION
from benchtasks.results import tokens
from benchtasks.results.model import CaseResult, Notice
from benchtasks.units import plural

_STATES = {
    "reset": "reset before each iteration",
    "carried": "carries over from one iteration to the next",
}
_CHOOSING_A_VERSION = ("sdk_version", "source", "ref", "runner", "build_dir")
_REFERENCES = {"expect": "against --expect", "baseline": "against the baseline's outputs"}
_FULL_PRECISION = ("f32", "dynamic", "undefined", None)  # the model's own types are kept


def of(case: CaseResult) -> dict[str, str]:
    """Each topic's title and text. What is unknown, or doesn't apply, is left out."""
    commit = str(case.runner.build.get("commit") or "")[:12]
    nodes = case.effective.get("nodes")
    texts = {
        "version": release(case) or (commit and f"commit {commit}"),
        "precision": case.effective.get(PRECISION),
        "placement": placement(nodes) if isinstance(nodes, dict) else None,
        **case.assumed,
        "accuracy": case.accuracy and _REFERENCES[case.accuracy.against],
        "state": _STATES.get(str(case.effective.get("state"))),
    }
    return {topic.capitalize(): str(text) for topic, text in texts.items() if text}


def placement(nodes: Mapping[str, object]) -> str:
    """The nodes that each backend took, as in `gpu 12 of 15 nodes (80%), xnnpack 3 (20%)`."""
    counts = {name: count for name, count in nodes.items() if isinstance(count, int) and count > 0}
    total = sum(counts.values())
    parts: list[str] = []
    for name, count in counts.items():
        percent = 100 if count == total else min(max(round(100 * count / total), 1), 99)
        whole = "" if parts else f" of {plural(total, 'node')}"
        parts.append(f"{name} {count}{whole} ({percent}%)")
    return ", ".join(parts)


def release(case: CaseResult) -> str | None:
    """The runtime's version: as the runner reports it, or else that of its wheel."""
    version = case.effective.get("version") or case.runner.build.get("version")
    return str(version).partition("-")[0] if version else None  # less the number of its build


def warnings(baseline: CaseResult, candidate: CaseResult) -> Iterator[Notice]:
    """Warn if a comparison's sides differ, unasked, in precision, version or workload."""
    sides = baseline, candidate
    if any(side.status != "ok" for side in sides):
        return
    cut = [
        f"{key.replace('_', ' ')}: {baseline.effective[key]} and {candidate.effective[key]}"
        for key in tokens.COUNTS
        if key in baseline.effective.keys() & candidate.effective.keys()
        and baseline.effective[key] != candidate.effective[key]
        and baseline.params.get(key) == candidate.params.get(key)
    ]
    if cut:
        yield Notice(
            "workloads-differ",
            f"The sides did different work ({'; '.join(cut)}), which moves their rates too. "
            "Give both a --prompt-tokens and a --new-tokens that both models hold.",
        )
    used = [side.effective.get(PRECISION) for side in sides]
    is_lowered = any(one not in _FULL_PRECISION for one in used)
    if used[0] != used[1] and is_lowered and not all(side.params.get(PRECISION) for side in sides):
        old, new = (one or "the model's own types" for one in used)
        yield Notice(
            "precisions-differ",
            f"The sides differ in precision: the baseline computed in {old} and the candidate in "
            f"{new}, which moves both the latency and the outputs. Set it with --infer-precision.",
        )
    old, new = map(release, sides)
    is_asked = any(baseline.params.get(k) != candidate.params.get(k) for k in _CHOOSING_A_VERSION)
    if old and new and old != new and baseline.runtime == candidate.runtime and not is_asked:
        yield Notice(
            "versions-differ",
            f"The baseline ran on {baseline.runtime} {old} and the candidate on {new}, which can "
            "move the latency too. Give both the same --sdk-version or --runner.",
        )
