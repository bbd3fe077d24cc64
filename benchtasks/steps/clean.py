"""clean: empty the host's cache or, with --device, that device's store."""

from __future__ import annotations

from benchtasks import units
from benchtasks.cache import eviction, folder
from benchtasks.devices import lease
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.request import sites
from benchtasks.request.base import Request
from benchtasks.steps.on_device import leasing
from benchtasks.steps.output.tasks import Speaker, StepLog


def perform(request: Request, log: Log) -> int:
    if "models" in request.typed:
        cause = "clean takes no argument without an option."
        raise BenchError("bad-option", cause, "Name a device with --device, or nothing at all.")
    step = StepLog(log, "clean")
    # A noxfile's default device must not turn this into wiping a phone.
    if not request.typed & {"devices", "bridge"}:
        with (task := step.task(f"the cache at {folder.root()}")).working():
            task.finish("ran", f"freed {units.size(eviction.clear())}")
        step.finish()
        return 0
    found = sites.find(request, Speaker(log), connect=True, builds_only=False)
    try:
        for site in (site for site in found if not site.error):
            task = step.task(f"{site.store.root} on {site.id}")
            with task.working(), lease.hold(site.device, site.facts, leasing.holder("clean"), task):
                task.finish("ran", f"freed {units.size(site.store.clear())}")
    finally:
        for site in found:
            site.close()
    error = next((site.error for site in found if site.error), None)
    step.finish(error.code if error else None)
    if error:
        raise error
    return 0
