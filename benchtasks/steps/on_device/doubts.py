"""Reasons to doubt that a comparison measures what the user thinks it does."""

from __future__ import annotations

from collections.abc import Iterator

from benchtasks.request.plan import Item
from benchtasks.results.model import Notice
from benchtasks.runtimes import tensors


def about(baseline: Item, candidate: Item) -> Iterator[Notice]:
    first, second = baseline.settings, candidate.settings
    hashes = baseline.result.runner.sha256, candidate.result.runner.sha256
    built_apart = any(
        getattr(first, key) != getattr(second, key)
        for key in ("source", "ref", "defines", "build_dir", "runner", "ndk")
    )
    if built_apart and hashes[0] and hashes[0] == hashes[1]:
        yield Notice(
            "same-runner",
            "Both sides have the same runner, byte for byte, so this measures only noise. "
            "Check that the change is committed (or use --ref WORKTREE) and is part of the build.",
        )
    runners = baseline.result.runner, candidate.result.runner
    unasked = [
        f"{what}: {before} and {after}"
        for what, before, after in (
            ("program", *(runner.name for runner in runners)),
            ("compiler", *(runner.build.get("compiler") for runner in runners)),
            ("NDK", *(runner.build.get("ndk") for runner in runners)),
        )
        if before != after
    ]
    asked_for = ("defines", "ndk", "upstream_tool", "build_tool")
    alike = all(getattr(first, key) == getattr(second, key) for key in asked_for)
    origins = {runner.build.get("origin") for runner in runners}
    same_kind = len(origins) == 1 and baseline.runtime is candidate.runtime
    if unasked and alike and same_kind and origins <= {"checkout", "wheel"}:
        yield Notice(
            "runners-differ",
            f"The runners differ in more than was asked for ({'; '.join(unasked)}), which can move "
            "the latency too. Pass --runner-cache none to build both here, or --upstream-tool "
            "if only one side can take benchtasks' runner.",
        )
    if baseline.outputs and candidate.outputs:
        how = tensors.differ(baseline.outputs, candidate.outputs, first.rtol, first.atol)
        if how:
            yield Notice(
                "outputs-differ",
                f"The two sides give different outputs: {how.rstrip('.')}. "
                "If that is expected, raise --rtol or --atol.",
            )
