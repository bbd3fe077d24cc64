"""clean: empty the host's cache or, with --device, that device's store."""

from __future__ import annotations

from pathlib import Path

from benchtasks import units
from benchtasks.cache import eviction, folder
from benchtasks.devices import lease
from benchtasks.engine import Engine
from benchtasks.engine.leases import holder
from benchtasks.errors import BenchError
from benchtasks.log import Log
from benchtasks.request.base import Request
from benchtasks.steps.table import STEPS
from benchtasks.steps.tasks import LoggedProgress, StepLog


def perform(request: Request, log: Log) -> None:
    if request.models:
        cause = "clean takes no argument without an option."
        raise BenchError("bad-option", cause, "Name a device with --device, or nothing at all.")
    step = StepLog(log, STEPS["clean"])
    step.start()
    if not request.devices:
        with (task := step.task(f"the cache at {folder.root()}")).working():
            task.finish("ran", f"freed {units.size(eviction.clear())}")
        step.finish()
        return
    with Engine(request, Path()) as engine:
        devices = engine.connect(LoggedProgress(log))
        for one in (device.connection for device in devices if device.connection):
            task = step.task(f"{one.store.root} on {one.device.id}")
            with task.working(), lease.hold(one.device, one.facts, holder("clean"), task):
                task.finish("ran", f"freed {units.size(one.store.clear())}")
    error = next((device.error for device in devices if device.error), None)
    step.finish(error.code if error else None)
    if error:
        raise error
