"""Waiting until a device is fit to be measured on."""

from __future__ import annotations

import time

from benchtasks import interrupts
from benchtasks.devices import conditions, performance
from benchtasks.progress import Progress
from benchtasks.request.plan import Item
from benchtasks.results.model import Conditions
from benchtasks.steps.run import Run


def arrive(run: Run, item: Item, progress: Progress) -> None:
    """Before a case's first process: the device's preflight, made once per run."""
    if item.site.preflight is None:
        settle(run, item, progress)
    run.warn(item, [*(item.site.preflight or ()), *item.site.mode_notices])


def settle(run: Run, item: Item, progress: Progress) -> Conditions:
    """Sit out the cool-down and any heat, and return the conditions after them."""
    site, request = item.site, run.request
    cooldown = item.settings.cooldown
    if site.idle_since is not None and time.monotonic() - site.idle_since < cooldown:
        with performance.paused(site.device):
            while (idle := time.monotonic() - site.idle_since) < cooldown:
                progress.update("cooling down", idle, cooldown, "s")
                interrupts.sleep(min(0.5, cooldown - idle))
    now, notice = conditions.wait_until_cool(
        site.device,
        site.facts,
        conditions.read(site.device, site.facts),
        # What outlasted one deadline isn't waited for again: throttling until it has ended, and a
        # temperature that the device doesn't reach at all.
        max_temperature=None if site.stays_warm else request.max_temperature,
        deadline=0 if site.still_hot else request.cool_timeout,
        progress=progress,
        rest=lambda: performance.paused(site.device),
    )
    gave_up = notice if notice and notice.code == "still-hot" else None
    site.still_hot = (site.still_hot or gave_up) if now.throttled else None
    site.stays_warm = site.stays_warm or (None if now.throttled else gave_up)
    site.preflight = conditions.preflight(site.facts, now)
    run.warn(item, [site.still_hot or notice, site.stays_warm, *site.preflight, *site.mode_notices])
    return now
