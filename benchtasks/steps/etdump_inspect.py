"""etdump-inspect: a per-operator profile, from a traced process or from a .etdump file."""

from __future__ import annotations

import os
from itertools import chain
from pathlib import Path

from benchtasks import units
from benchtasks.cache import digests
from benchtasks.engine.held import Held
from benchtasks.engine.planning import PlannedCase
from benchtasks.engine.storing import Group
from benchtasks.engine.variants import Variant
from benchtasks.request import cases
from benchtasks.results.model import CaseResult, DeviceInfo, ModelInfo, Profile, RunnerInfo
from benchtasks.runtimes import profiles
from benchtasks.runtimes.executorch import etdump
from benchtasks.steps import device_work
from benchtasks.steps.run import Run

_COMPARED_ROUNDS = 5


def perform(run: Run) -> None:
    def is_due(case: PlannedCase) -> bool:
        result = run.results[case]
        failed = result.error or any(one.code == "profile-failed" for one in result.warnings)
        return "traced" in case.builds and not (result.profile or failed or run.is_abandoned(case))

    def work(held: Held, groups: list[Group]) -> None:
        rounds = _COMPARED_ROUNDS if run.plan.comparing and not run.request.searching else 1
        for batch in held.batches(groups):
            pushed = held.push(list(chain(*batch)))
            for group in batch:
                _profile(run, held, [variant for variant in group if variant in pushed], rounds)

    for path in run.files:
        _from_file(run, path)
    device_work.prepare(run)
    device_work.on_devices(run, is_due, work)


def _profile(run: Run, held: Held, group: list[Variant], rounds: int) -> None:
    """Trace the variants in rounds, so that a slow spell falls on all, and keep the medians."""
    taken: dict[Variant, list[Profile]] = {variant: [] for variant in group}
    for index in range(rounds):
        order = group[::-1] if index % 2 else group  # so that none always comes first
        for variant in [one for one in order if len(taken[one]) == index]:
            result = run.results[case := variant.planned]
            with run.attempt(task := run.case_task(case), [case]):
                taken[variant].append(held.profile(variant, task))
                if index == rounds - 1:
                    result.profile = profiles.median(taken[variant])
                    run.recorder.case(result)
                    task.finish("ran", _describe(result.profile))


def _from_file(run: Run, path: str) -> None:
    name = os.path.basename(path)
    with run.attempt(task := run.task(name), ()):
        folder = run.engine.folders.named(f"dump-{len(run.result.cases) + 1}")
        warmup = run.request.settings.get("warmup", 1)
        choices = cases.axes(run.request.settings).get("etrecords", ())
        read = etdump.profile(Path(path), folder, warmup=warmup, records=list(chain(*choices)))
        profile = run.engine.folders.locate(read, folder)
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


def _describe(profile: Profile) -> str:
    return units.plural(len(profile.operators), "operator")
