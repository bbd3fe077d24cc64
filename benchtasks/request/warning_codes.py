"""The warnings that --fail-on can name. A misspelt one would otherwise never fire."""

from __future__ import annotations

from pathlib import Path

from benchtasks import options

_CODES = """
    aggregates-only assumed-batch assumed-method backends-unknown baseline-gone
    baseline-over-budget budget-marginal changed-since input-clipped
    cleanup-failed coarse-timing cpu-fallback cpu-limited cpus-restricted disturbed drift
    empty-scan emulator runtime-switched
    extra-file-missing fixed-performance-left-on fixed-performance-unsupported inconclusive
    journal-damaged low-battery margin-missed means-compared missing-shard model-folder-missing
    no-delegate no-latency no-variation noisy non-finite-output not-interleaved option-unused
    outputs-differ precisions-differ profile-failed replay-differs replay-left-out replay-mismatch
    result-unreadable runner-cache-miss runners-differ same-runner screen-changed screen-off
    setting-ignored still-hot temperature-unknown throttled too-few-processes too-little-warmup
    too-many-threads traced-latency unmatched-cases unsupported-key versions-differ
    new-series no-culprit workloads-differ
"""
CODES = tuple(_CODES.split())


def parse(text: str, base: Path) -> tuple[str, ...]:
    names: tuple[str, ...] = options.NAMES.parse(text, base)
    for name in names:
        if name not in ("all", *CODES):
            raise ValueError(f"warning codes, or all{options.suggest(name, CODES)}")
    return names
