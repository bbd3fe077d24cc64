"""bench: the measured processes, and their statistics."""

from __future__ import annotations

from benchtasks.request.plan import Item
from benchtasks.steps import push
from benchtasks.steps.on_device import leasing, measuring
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    def work(items: list[Item]) -> None:
        measuring.measure(run, items, run.request.repeats, lambda group, _round: group)

    leasing.on_each_device(run, push.ready(run), work)
