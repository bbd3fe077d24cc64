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
        for key in ("source", "ref", "defines", "build_dir", "runner")
    )
    if built_apart and hashes[0] and hashes[0] == hashes[1]:
        yield Notice(
            "same-runner",
            "Both sides have the same runner, byte for byte, so this measures only noise. "
            "Check that the change is committed (or use --ref WORKTREE) and is part of the build.",
        )
    if baseline.outputs and candidate.outputs:
        how = tensors.differ(baseline.outputs, candidate.outputs, first.rtol, first.atol)
        if how:
            yield Notice(
                "outputs-differ",
                f"The two sides give different outputs: {how.rstrip('.')}. "
                "If that is expected, raise --rtol or --atol.",
            )
