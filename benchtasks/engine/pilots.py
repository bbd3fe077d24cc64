"""Sizing a compared variant's processes by trying it. What the user has set stays as it is."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from msgspec.structs import replace

from benchtasks.engine import sizing
from benchtasks.engine.processes import job_for
from benchtasks.engine.sizing import Size
from benchtasks.engine.variants import Variant
from benchtasks.results import budgets
from benchtasks.results.model import Process

_MOST_PILOTS = 4


def size(
    variant: Variant,
    first_run: Process | None,
    no_turns: str | None,
    seconds: float,
    rounds: int,
    run: Callable[[int], Process],
) -> Size:
    """Choose the counts that were left open, and find out whether the variant can take turns.

    `run` runs a pilot of so many iterations. No further one starts if it would exceed `seconds`.
    There will be at least so many `rounds`.
    """
    asked, left_open = variant.settings, variant.planned.case.open_counts
    given = Size(asked.warmup, asked.iterations, no_turns=no_turns or _obstacle(variant))
    # More iterations would take a model with state elsewhere. A tool that times means sizes itself.
    generates = bool(variant.model.workload)
    sizes_itself = first_run and first_run.sample_kind == "mean" and not generates
    if variant.model.stateful or sizes_itself or (given.no_turns and not left_open):
        return given

    first_ms = sizing.latency_of(first_run) if first_run else None
    count: int | None = sizing.first_pilot(first_ms, generates)
    deadline = time.monotonic() + seconds
    for _ in range(_MOST_PILOTS):
        assert count
        pilot = run(count)
        count, latency = sizing.next_pilot(pilot, count), sizing.latency_of(pilot)
        if not count or time.monotonic() + count * (latency or 0) / 1000 > deadline:
            break

    warmup = sizing.warmup(pilot) if "warmup" in left_open else asked.warmup
    found = replace(given, warmup=warmup, latency_ms=latency, peak_bytes=pilot.peak_rss_bytes)
    if "iterations" in left_open:
        least = math.ceil(budgets.samples_needed(asked.budgets) / rounds)
        found = replace(
            found, iterations=max(sizing.iterations(pilot, warmup, asked.iterations), least)
        )
    if not found.no_turns and not pilot.usage:  # the two came with the same release
        found = replace(found, no_turns="a runner is from a release before turns")
    return found


def _obstacle(variant: Variant) -> str | None:
    asked = variant.settings
    if of_tool := variant.runners["runner"].tool.obstacle_to_turns(
        job_for(variant, "measure", 0, 1)
    ):
        return of_tool
    if asked.is_sustained:
        return "a run for a time or at a rate can't be interrupted"
    if variant.model.stateful:
        return "a model keeps state, which a turn's untimed iterations would change"
    if not asked.warmup:
        return "a warm-up of 0 allows no untimed iterations at the start of a turn"
    return "a cool-down is to lie between processes" if asked.cooldown else None
