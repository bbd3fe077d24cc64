"""Resolves cases, with the facts read from devices and models, into a plan."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from benchtasks.build.base import Build, Bundle
from benchtasks.cache.tree import Tree
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError, explain
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.request import cases, sides, sites
from benchtasks.request.base import Request
from benchtasks.request.cases import Case
from benchtasks.request.runners import Builds
from benchtasks.request.sites import Site
from benchtasks.results.model import CaseResult, FileInfo, ModelInfo, RunnerInfo
from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Model, Runtime, Settings, Tensor, Tool
from benchtasks.urls import without_credentials

_ALWAYS_RECORDED = ("threads", "method", "backends", "warmup", "iterations", "cpus", "cooldown")
_NO_PARAMETERS = {"inputs", "data", "expect", "etdump"}


class Runner(Struct, eq=False):
    """One distinct build, and its bundle once there is one."""

    build: Build
    items: list[Item] = []
    configured: bool = False
    bundle: Bundle | None = None
    tool: Tool | None = None


class Item:
    """A case on a device, with what the steps have found out about it so far."""

    # Set unless `error` says why it can't run.
    model: Model
    runner: Runner
    traced: Runner | None
    as_read: object  # the `state` of the model's files when they were read

    def __init__(self, case: Case, site: Site, result: CaseResult) -> None:
        self.case, self.site, self.result = case, site, result
        self.error: BenchError | None = None
        self.pinned: tuple[int, ...] | None = None
        self.trees: dict[str, list[Tree]] = {}  # by role: runner, traced, model, data, inputs
        self.outputs: list[Tensor] | None = None
        self.checked = False

    def __str__(self) -> str:
        return f"{self.case.label} on {self.site.id}"

    @property
    def runtime(self) -> Runtime:
        return RUNTIMES[self.case.runtime or ""]

    @property
    def settings(self) -> Settings:
        return self.case.settings

    @property
    def wants_check(self) -> bool:
        return bool(self.settings.warmup or self.settings.expect or self.settings.validate)


class Plan(Struct):
    items: list[Item] = []
    sites: list[Site] = []
    runners: dict[str, Runner] = {}
    comparisons: list[tuple[Item, Item]] = []
    shard_of: str | None = None

    def runner(self, build: Build) -> Runner:
        return self.runners.setdefault(build.key, Runner(build))

    def disconnect(self) -> None:
        for site in self.sites:
            site.close()


def resolve(
    request: Request, run_id: str, progress: Progress, *, comparing: bool, builds_only: bool
) -> Plan:
    """Reads devices and models, and changes nothing. What is wrong with a case stays with it."""
    paired = sides.pair_up(request) if comparing else []
    groups: list[tuple[Case, ...]] = [(pair.baseline, pair.candidate) for pair in paired]
    groups = groups or [(case,) for case in cases.expand(request)]
    # Dealt out after the exclusions that hold on any device, so that the shards come out even.
    groups = [g for g in groups if not any(cases.excluded(c, "", request.exclude) for c in g)]
    if not groups:
        raise BenchError("no-cases", "Every case is excluded.", "Loosen the exclusions.")
    keys = [group[0].key for group in groups]
    mine, shard_of = cases.shard(keys, request.shard), cases.digest(keys) if request.shard else None
    groups = [group for group in groups if group[0].key in mine]
    models = _read_models(case for group in groups for case in group)
    states = {key: state(model) for key, model in models.items() if isinstance(model, Model)}

    if not groups:  # more shards than cases
        return Plan(shard_of=shard_of)
    usable = any(isinstance(model, Model) for model in models.values())
    found = sites.find(request, progress, connect=usable, builds_only=builds_only)
    plan = Plan(sites=found, shard_of=shard_of)
    across = any(pair.across_devices for pair in paired)
    if across and len(plan.sites) != 2:
        raise sides.refusal(f"There are {len(plan.sites)} devices to compare, not two.")
    processes = {"pairs": request.pairs} if comparing else {"repeats": request.repeats}
    for places in [plan.sites] if across else [[site, site] for site in plan.sites]:
        for group in groups:
            placed = list(zip(group, places, strict=False))
            if any(cases.excluded(case, site.id, request.exclude) for case, site in placed):
                continue
            items = [Item(c, site, _result(c, site, processes, run_id)) for c, site in placed]
            plan.items += items
            if comparing:
                plan.comparisons.append((items[0], items[1]))
    if not plan.items and not request.shard:
        raise BenchError("no-cases", "Every case is excluded.", "Loosen the exclusions.")

    builds = Builds(request)
    for item in plan.items:
        try:
            _resolve(item, models[item.case.key], request, plan, builds)
            item.as_read = states[item.case.key]
            item.pinned = item.site.cores(item.settings.cpus, progress)
        except (BenchError, OSError) as error:
            item.error = explain(error)
    return plan


def prebuild(request: Request, progress: Progress) -> Plan:
    """A plan of builds alone, for when no model is given."""
    plan = Plan(sites=sites.find(request, progress, connect=True, builds_only=True))
    for site in plan.sites:
        for build in builds_for(site, request):
            plan.runner(build)
    return plan


def builds_for(site: Site, request: Request) -> Iterator[Build]:
    """What the request would build for a device, whatever the model."""
    target, builds = _target(site, request), Builds(request)
    for name, values in cases.combinations(cases.axes(request.settings), list(RUNTIMES)):
        runtime = RUNTIMES[name or ""]
        settings = cases.settings(values, request.cwd)
        if settings.backends is None and runtime.BACKEND_SETS:
            settings = replace(settings, backends=tuple(runtime.BACKEND_SETS[0].split("+")))
        for traced in {False, settings.etdump}:
            yield builds.get(runtime.NAME, settings, target, traced, site.facts.found)


def state(model: Model) -> object:
    """Changes when one of its files does. A build can take long enough for a new export."""
    paths = (*model.files.values(), *model.data, *(tensor.path for tensor in model.tensors))
    stats = [os.stat(path) for path in paths if os.path.exists(path)]
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]


def _read_models(all_cases: Iterable[Case]) -> dict[str, Model | BenchError]:
    """By case key. Cases that differ only in how often or where they run share one reading."""
    readings: dict[str, Model | BenchError] = {}
    by_key = {}
    for case in all_cases:
        settings = replace(case.settings, iterations=1, warmup=0, cooldown=0.0, cpus=None)
        if (same := ascii((case.model.path, case.runtime, settings))) not in readings:
            try:
                readings[same] = _read_model(case)
            except (BenchError, OSError) as error:
                readings[same] = explain(error)
        by_key[case.key] = readings[same]
    return by_key


def _read_model(case: Case) -> Model:
    path = case.model.path
    if case.runtime:
        return RUNTIMES[case.runtime].read_model(path, case.settings)
    if not path.startswith(ON_DEVICE) and not os.path.exists(path):
        raise BenchError(
            "model-not-found",
            f"There is no model at {path}.",
            "Check the path; a relative one starts where you typed the command.",
        )
    known = sorted({suffix for runtime in RUNTIMES.values() for suffix in runtime.SUFFIXES} - {""})
    raise BenchError(
        "unknown-model-type",
        f"No runtime knows a model named like {os.path.basename(path)}.",
        f"Pass a model ({', '.join(known)}) or name its runtime with --runtime.",
    )


def _resolve(
    item: Item, model: Model | BenchError, request: Request, plan: Plan, builds: Builds
) -> None:
    if isinstance(model, BenchError):
        raise model
    item.result.backends = list(model.backends)
    item.result.model.method = model.method
    item.result.model.inputs = None if model.inputs is None else list(model.inputs)
    target, site = _target(item.site, request), item.site
    settings = replace(item.settings, backends=model.backends, operators=model.operators)

    def runner(traced: bool) -> Runner:
        runtime, measured = item.runtime.NAME, item.case.model.runner
        return plan.runner(
            builds.get(runtime, settings, target, traced, site.facts.found, measured)
        )

    item.model, item.runner = model, runner(False)
    item.traced = runner(True) if settings.etdump else None
    for needed in {item.runner, item.traced or item.runner}:
        needed.items.append(item)


def _target(site: Site, request: Request) -> Target:
    if site.error:
        raise site.error
    own, asked = site.facts.target, request.target or site.facts.target
    narrower = Target(own.system, {"aarch64": "armv7", "x86_64": "x86"}.get(own.cpu, own.cpu))
    if asked not in (own, narrower):
        raise BenchError(
            "wrong-target",
            f"{site.id} is {own}, so it can't run a runner for {asked}.",
            "Leave --target out: the target is read from the device.",
        )
    return asked


def _result(case: Case, site: Site, processes: dict[str, int], run_id: str) -> CaseResult:
    given = msgspec.structs.asdict(case.settings)
    params: dict[str, Any] = {key: given[key] for key in _ALWAYS_RECORDED}
    params |= processes | {"timeout": case.settings.timeout}
    params |= {k: given[k] for k in given.keys() & case.values.keys() - _NO_PARAMETERS}
    params |= {"defines": case.settings.defines} if case.settings.defines else {}
    params |= {"source": without_credentials(case.settings.source)} if case.settings.source else {}
    return CaseResult(
        id=case.id(site.id),
        run_id=run_id,
        label=case.label,
        model=ModelInfo(name=case.name, path=case.model.path),
        runner=RunnerInfo(),
        runtime=case.runtime,
        device=site.info,
        params=msgspec.to_builtins(params | case.settings.extra, order="sorted"),
        files={  # hashed later; named now, so that a case that fails early can be replayed
            role: [FileInfo(name=os.path.basename(path), path=path) for path in given[role]]
            for role in ("inputs", "data", "expect")
            if given[role]
        },
        tags=case.model.tags,
    )
