"""warmup: wait until the device is ready, run each case once, and check that run's outputs."""

from __future__ import annotations

import os
import re

from benchtasks.build import process as host
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.request.plan import Item
from benchtasks.runtimes import tensors
from benchtasks.steps import push
from benchtasks.steps.on_device import content, leasing, processes, readiness
from benchtasks.steps.run import Run


def perform(run: Run) -> None:
    def work(items: list[Item]) -> None:
        for index, batch in enumerate(push.batches(run, items)):
            cases = [item for group in batch for item in group if not item.checked]
            if index and not run.at_last_step:  # so that each model is pushed only once
                for item in cases:
                    run.case_task(item).finish("skipped", "checked when its turn comes")
                continue
            push.place(run, cases)
            for item in cases:
                if item.result.status == "pending":
                    with run.attempt(task := run.case_task(item), [item]):
                        task.finish("ran", check(run, item, task))

    items = push.ready(run)
    for item in items:
        if not wanted(run, item):
            run.case_task(item).finish("skipped", "--warmup 0, and nothing to check")
    leasing.on_each_device(run, [item for item in items if wanted(run, item)], work)


def wanted(run: Run, item: Item) -> bool:
    return item.wants_check or bool(run.plan.comparisons)  # whose outputs are set side by side


def check(run: Run, item: Item, progress: Progress) -> str:
    """Returns what was checked."""
    readiness.arrive(run, item, progress)
    asked, folder = item.settings, run.case_folder(item)
    job = processes.job(item, "check", warmup=0, iterations=1)
    _, notices = processes.execute(run, item, job, folder / "check.log", progress, "first run")
    item.site.store.collect(folder)
    item.outputs = content.tool(item, item.runner).outputs(job, folder)
    passed = []
    if asked.expect:
        if item.outputs is None:
            raise BenchError(
                "no-outputs",
                f"{item.result.runner.name} gives no outputs that --expect could check.",
                "Use benchtasks' own runner, or check its log with --validate.",
            )
        tensors.verify(item.outputs, asked.expect, asked.rtol, asked.atol)
        passed.append(f"outputs match (rtol {asked.rtol:g}, atol {asked.atol:g})")
    if asked.validate:
        host.run(
            ["/bin/sh", "-c", _with_folder(asked.validate), "sh", str(folder)],
            log=folder / "validate.log",
            progress=progress,
            what="The --validate command",
            code="validation-failed",
            hint=f"The outputs and the runner's log are in {folder}.",
            cwd=run.request.cwd,
            env=os.environ | {"BENCHTASKS_CASE_DIR": str(folder)},
        )
        passed.append("--validate passed")
    run.warn(item, [*notices, tensors.non_finite(item.outputs or [])])
    item.checked, item.result.checked = True, "; ".join(passed) or None
    return item.result.checked or "it runs"


def _with_folder(command: str) -> str:
    """A simple command gets the case's folder as its last argument. Any has it as $1."""
    expanded = re.sub(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")""", r"\1", command.strip())
    bare = re.sub(r'"(?:\\.|[^"\\])*"|[<>]&', "", expanded)
    has_it = re.search(r"\$\{?(?:[1@*]|BENCHTASKS_CASE_DIR)", expanded)
    return command if has_it or re.search(r"[;&|(\n]", bare) else f'{command.strip()} "$1"'
