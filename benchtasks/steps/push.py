"""push: put bundles, models and inputs in each device's store."""

from __future__ import annotations

from itertools import chain

from benchtasks.engine.held import Held
from benchtasks.engine.storing import Group
from benchtasks.steps import device_work
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    def work(held: Held, groups: list[Group]) -> None:
        first, *later = held.batches(groups) or [[]]
        held.push(list(chain(*first)))
        for variant in chain(*chain(*later)):
            reason = "the store is full; pushed when its turn comes"
            run.case_task(variant.planned).finish("skipped", reason)

    device_work.prepare(run)
    device_work.on_devices(run, run.is_pending, work)
