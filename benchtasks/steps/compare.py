"""compare: two variants in interleaved pairs on one locked device, and a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchtasks.request.plan import Item
from benchtasks.results import compare, journal, merge
from benchtasks.results.model import Notice
from benchtasks.runtimes import tensors
from benchtasks.steps import leasing, measuring, push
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
    for comparison, sides in zip(run.result.comparisons, done, strict=True):
        comparison.warnings += _doubts(*sides)


def _doubts(baseline: Item, candidate: Item) -> Iterator[Notice]:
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
