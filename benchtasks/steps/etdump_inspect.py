"""etdump-inspect: a per-operator profile, from a traced process or from a .etdump file."""

from __future__ import annotations

import os
from pathlib import Path

from benchtasks import units
from benchtasks.cache import digests
from benchtasks.progress import Progress
from benchtasks.request.plan import Item
from benchtasks.results.model import CaseResult, DeviceInfo, ModelInfo, Profile, RunnerInfo
from benchtasks.runtimes.executorch import etdump
from benchtasks.steps import push
from benchtasks.steps.on_device import content, leasing, processes, readiness
from benchtasks.steps.run import Run

# A dump grows with every run, and its means settle long before this.
_MOST_TRACED_ITERATIONS = 100


def perform(run: Run) -> None:
    for path in run.files:
        _from_file(run, path)

    def work(items: list[Item]) -> None:
        for batch in push.batches(run, [item for item in items if not item.result.profile]):
            push.place(run, cases := [item for group in batch for item in group])
            for item in cases:
                codes = {notice.code for notice in item.result.warnings}
                if item.result.status != "failed" and "profile-failed" not in codes:
                    with run.attempt(task := run.case_task(item), [item]):
                        task.finish("ran", _describe(_trace(run, item, task)))

    push.ready(run)
    traced = [item for item in run.plan.items if item.trees and item.traced]
    leasing.on_each_device(run, [item for item in traced if item.result.status != "failed"], work)


def _trace(run: Run, item: Item, progress: Progress) -> Profile:
    asked, folder = item.settings, run.case_folder(item)
    readiness.settle(run, item, progress)
    warmup, iterations = (min(n, _MOST_TRACED_ITERATIONS) for n in (asked.warmup, asked.iterations))
    job = processes.job(item, "profile", warmup, iterations)
    processes.execute(run, item, job, folder / "profile.log", progress, "tracing")
    item.site.store.collect(folder)
    profile = content.tool(item, item.traced or item.runner).profile(job, folder)
    item.result.profile = _within_run(run, folder, profile)
    run.recorder.case(item.result)
    return profile


def _from_file(run: Run, path: str) -> None:
    name = os.path.basename(path)
    task = run.step.task(name)
    with run.attempt(task, ()):
        folder = run.folder / "cases" / f"dump-{len(run.result.cases) + 1}"
        folder.mkdir(parents=True, exist_ok=True)
        warmup = run.request.settings.get("warmup", 1)
        profile = _within_run(run, folder, etdump.profile(Path(path), folder, warmup=warmup))
        profile.dump = path
        run.result.cases.append(
            CaseResult(
                id=f"dump-{digests.tree({name: path}).sha256[:8]}",
                run_id=run.result.run_id,
                label=name,
                status="ok",
                model=ModelInfo(name=name),
                runner=RunnerInfo(),
                runtime="executorch",
                device=DeviceInfo(id="unknown"),
                params={"warmup": warmup},
                profile=profile,
            )
        )
        task.finish("ran", _describe(profile))


def _within_run(run: Run, folder: Path, profile: Profile) -> Profile:
    relative = folder.relative_to(run.folder)
    profile.dump = profile.dump and (relative / profile.dump).as_posix()
    profile.trace = profile.trace and (relative / profile.trace).as_posix()
    return profile


def _describe(profile: Profile) -> str:
    return units.plural(len(profile.operators), "operator")
