"""The measured processes: in rounds, so that drift falls on every case alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from benchtasks import units
from benchtasks.devices import conditions, cpus
from benchtasks.errors import BenchError
from benchtasks.request.plan import Item
from benchtasks.results import advice, findings, stats
from benchtasks.results.model import Conditions, Notice, Process
from benchtasks.steps import push, warmup
from benchtasks.steps.on_device import doubts, processes, readiness
from benchtasks.steps.output.tasks import Task
from benchtasks.steps.push import Group
from benchtasks.steps.run import Run


def measure(
    run: Run, items: list[Item], rounds: int, order: Callable[[Group, int], Sequence[Item]]
) -> None:
    """Give each case `rounds` processes. A comparison's two sides go in `order`, back to back."""
    tasks = {item: run.case_task(item) for item in items}
    for batch in push.batches(run, _alive(items)):
        push.place(run, cases := [item for group in batch for item in group])
        for item in _alive(cases):
            if warmup.wanted(run, item) and not item.checked:
                with run.attempt(tasks[item], [item]):
                    warmup.check(run, item, tasks[item])
        for baseline, candidate in (group for group in batch if len(_alive(group)) == 2):
            with run.attempt(tasks[candidate], [candidate]):
                run.warn(candidate, doubts.about(baseline, candidate))
        for index in range(rounds):
            for group in batch:
                due = [i for i in _alive(order(group, index)) if len(i.result.processes) == index]
                _round(run, due, tasks, index, rounds)
                for item in _alive(group) if index == rounds - 1 else ():
                    with run.attempt(tasks[item], [item]):
                        _conclude(run, item, tasks[item])


def _alive(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.result.status == "pending"]


def _round(run: Run, items: list[Item], tasks: dict[Item, Task], index: int, rounds: int) -> None:
    """One process of each, kept or discarded together, on telemetry alone."""
    paired = bool(run.plan.comparisons)
    doing = f"{'pair' if paired else 'process'} {index + 1} of {rounds}"
    for retries_left in reversed(range(run.request.remeasure + 1)):
        taken: dict[Item, Process] = {}
        try:
            for item in _alive(items):
                with run.attempt(tasks[item], [item]):
                    taken[item] = _process(run, item, tasks[item], doing)
                    taken[item].pair = index if paired else None
        except BenchError as error:  # the device or its lease is gone
            _discard(run, {item: Process()} | taken, error.message)
            raise
        throttled = _throttling(taken.values())
        if not throttled or not retries_left or any(item.site.still_hot for item in taken):
            break
        _discard(run, taken, f"the device throttled: {throttled}")
        tasks[items[0]].note(f"{items[0]}: {throttled}; measuring {doing} again")

    for item, process in taken.items():
        run.recorder.process(item.result, process)


def _throttling(measured: Iterable[Process]) -> str | None:
    evidence = (
        conditions.throttled_between(p.before, p.after) for p in measured if p.before and p.after
    )
    return next(filter(None, evidence), None)


def _process(run: Run, item: Item, task: Task, doing: str) -> Process:
    result = item.result
    before = readiness.settle(run, item, task)
    job = processes.job(item, "measure", item.settings.warmup, item.settings.iterations)
    log = run.case_folder(item) / f"process-{len(result.processes + result.discarded) + 1}.log"
    process, notices = processes.execute(run, item, job, log, task, doing)
    process.before = before
    run.warn(item, notices)
    return process


def _discard(run: Run, taken: dict[Item, Process], reason: str) -> None:
    for item, process in taken.items():
        process.reason = reason
        run.recorder.process(item.result, process, discarded=True)


def _conclude(run: Run, item: Item, task: Task) -> None:
    result = item.result
    # From the processes themselves, so that those which a resumed run took over count too.
    for process in result.processes:
        run.warn(item, conditions.preflight(item.site.facts, process.before or Conditions()))
    readings = [now for process in result.processes for now in (process.before, process.after)]
    run.warn(item, [conditions.screen_changed(readings)])
    if throttled := _throttling(result.processes):
        message = (
            f"Measured while the device was held back ({throttled}). Cool it, or add --cooldown."
        )
        run.warn(item, [Notice("throttled", message)])
    result.effective = dict(result.processes[-1].effective)
    result.stats = stats.summarise(result.processes)
    fast = cpus.fast(item.site.facts)
    run.warn(item, advice.advise(result, len(fast) if fast else None))
    result.status = "ok"
    run.recorder.case(result)
    top = findings.headline(result)
    found = [f"{top.statistic} {units.millis(top.ms)} ms"] if top else []
    task.finish("ran", ", ".join([units.plural(len(result.processes), "process"), *found]))
