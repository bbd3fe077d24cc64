"""compare: two variants in interleaved pairs on one locked device, and a verdict."""

from __future__ import annotations

from pathlib import Path

from benchtasks.request.plan import Item
from benchtasks.results import compare, journal, merge
from benchtasks.steps import push
from benchtasks.steps.on_device import leasing, measuring
from benchtasks.steps.push import Group
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    if run.files:
        _stored(run)
        return
    pairs = run.request.pairs
    orders = compare.orders(pairs * len(run.plan.comparisons), _seed(run))
    offsets = {item: n * pairs for n, sides in enumerate(run.plan.comparisons) for item in sides}

    def order(group: Group, index: int) -> Group:
        return group[::-1] if orders[offsets[group[0]] + index] else group

    def work(items: list[Item]) -> None:
        measuring.measure(run, items, pairs, order)

    items = push.ready(run)
    for sides in run.plan.comparisons:
        # A resumed comparison's pairs count only if all were measured in one sitting.
        if any(len(item.result.processes) < pairs for item in sides):
            for item in sides:
                if item.result.status == "pending" and item.result.processes:
                    run.set_aside(item, "the comparison was interrupted")
                    run.recorder.case(item.result)
    if any(baseline.site is not candidate.site for baseline, candidate in run.plan.comparisons):
        leasing.leased(run, items, work)
    else:
        leasing.on_each_device(run, items, work)


def judge(run: Run) -> None:
    """Only once every pair is in: looking early, and stopping, raises false alarms."""
    done = [
        sides
        for sides in run.plan.comparisons
        if "failed" in (statuses := [item.result.status for item in sides])
        or "pending" not in statuses
    ]
    run.result.comparisons = compare.interleaved(
        [(baseline.result, candidate.result) for baseline, candidate in done],
        run.request.threshold / 100,
        _seed(run),
    )


def _stored(run: Run) -> None:
    task = run.step.task(" against ".join(reversed(run.files)))
    with run.attempt(task, ()):
        baseline, candidate = (journal.load(Path(path)) for path in run.files)
        comparisons = compare.stored(baseline, candidate, run.request.threshold / 100)
        both = merge.merge([baseline, candidate], run.result.run_id)
        run.result.cases, run.result.runs = both.cases, both.runs
        run.result.comparisons = comparisons
        task.finish("ran", "two stored runs, not interleaved")


def _seed(run: Run) -> int:
    return int(run.result.request["seed"])
