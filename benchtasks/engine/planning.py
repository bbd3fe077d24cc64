"""Sets a request's cases on its devices, and finds out what each needs. Changes nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from benchtasks.build.base import Build
from benchtasks.devices import cpus
from benchtasks.devices.base import Target
from benchtasks.engine import found, reading
from benchtasks.engine.builds import Builds
from benchtasks.engine.found import FoundDevice
from benchtasks.engine.reading import Reading
from benchtasks.errors import BenchError, explain
from benchtasks.progress import Progress
from benchtasks.request import cases, groups, unused
from benchtasks.request.base import Request
from benchtasks.request.cases import Case
from benchtasks.results import tokens
from benchtasks.results.model import Notice
from benchtasks.runtimes import RUNTIMES


class PlannedCase(Struct, frozen=True, eq=False):
    """A case on a device, with what it needs there or else the reason why it can't run."""

    case: Case
    device: FoundDevice
    reading: Reading | None = None
    builds: dict[str, Build] = {}  # by role: "runner" and, for a profile, "traced"
    cores: tuple[int, ...] | None = None  # those it is pinned to
    error: BenchError | None = None

    def __str__(self) -> str:
        return f"{self.case.label} on {self.device.id}"

    @property
    def id(self) -> str:
        return self.case.id(self.device.id)


class Plan(Struct, frozen=True, dict=True):
    """All that a run works on. A group's cases are measured together; the first is the baseline."""

    groups: Sequence[tuple[PlannedCase, ...]] = ()
    devices: Sequence[FoundDevice] = ()
    builds: Sequence[Build] = ()  # the distinct ones
    comparing: bool = False
    shard_of: str | None = None
    notices: Sequence[Notice] = ()  # of options that none of its builds uses

    @property
    def cases(self) -> list[PlannedCase]:
        return [case for group in self.groups for case in group]

    @cached_property
    def group_of(self) -> dict[PlannedCase, tuple[PlannedCase, ...]]:
        return {case: group for group in self.groups for case in group}

    def wants_check(self, case: PlannedCase) -> bool:
        """Whether the case runs once before it is measured. A comparison needs the outputs."""
        asked = case.case.settings
        has_samples = any(map(os.path.isdir, asked.inputs))  # which may come with their outputs
        return bool(asked.warmup or asked.expect or asked.validate or has_samples or self.comparing)


def resolve(
    request: Request, comparing: bool, find: Callable[[], list[FoundDevice]], progress: Progress
) -> Plan:
    """Read the models and `find` the devices. What is wrong with a case stays with that case."""
    chosen = groups.choose(request, comparing)
    if not chosen.groups:  # more shards than cases
        return Plan(shard_of=chosen.shard_of)
    readings = reading.read_all(case for group in chosen.groups for case in group)
    if any(isinstance(one, Reading) for one in readings.values()):
        devices = find()
    else:  # no device is woken for nothing
        names = [spec.name for spec in request.devices] or [""]
        devices = list({device.id: device for device in map(found.named, names)}.values())

    by_id = {device.id: device for device in devices}
    facts = {name: one.connection.facts if one.connection else None for name, one in by_id.items()}
    placed = groups.place(chosen, facts, request)
    if chosen.searched:  # the devices have added to the cases
        readings = reading.read_all(case for group in placed for case, _ in group)
    for group in placed if comparing else ():
        _require_like_work([(case, readings[case.key]) for case, _ in group])
    resolver = _Resolver(request, progress)
    planned = [
        tuple(resolver.case(case, by_id[name], readings[case.key]) for case, name in group)
        for group in placed
    ]
    builds = list(resolver.builds.distinct.values())
    idle = {} if request.shard else _in_all(resolver.idle)  # another shard may use the others
    notices = unused.warnings(idle, request)
    return Plan(planned, devices, builds, comparing, chosen.shard_of, notices)


def _require_like_work(group: Sequence[tuple[Case, Reading | BenchError]]) -> None:
    """Raise if the latencies of cases that are to be compared would be times of other things."""
    timed = {}
    for case, read in group:
        if isinstance(read, Reading):
            work = read.model.workload
            timed[tokens.step_name(work.new_tokens) if work else "one call"] = case.label
    if len(timed) > 1:
        each = ", and ".join(f"that of {what} for {label}" for what, label in timed.items())
        hint = "Give all the same workload, such as --new-tokens 32."
        raise BenchError("mixed-workloads", f"The latency would be {each}.", hint)


def without_models(request: Request, devices: Sequence[FoundDevice]) -> Plan:
    """A plan of builds alone: what the request would build for these devices, whatever it ran."""
    builds, idle = Builds(request), []
    for device in devices:
        target = _target(device, request)
        for name, values in cases.combinations(cases.axes(request.settings), list(RUNTIMES)):
            runtime = RUNTIMES[name or ""]
            settings = cases.settings(values, request.cwd)
            if settings.backends is None and runtime.BACKEND_SETS:
                settings = replace(settings, backends=tuple(runtime.BACKEND_SETS[0].split("+")))
            idle.append(runtime.idle_options(settings, target))
            for traced in {False, settings.etdump}:
                builds.get(runtime.NAME, settings, target, traced, _installed(device))
    notices = unused.warnings(_in_all(idle), request)
    return Plan(devices=devices, builds=list(builds.distinct.values()), notices=notices)


def _in_all(idle: Sequence[dict[str, str]]) -> dict[str, str]:
    """The options that every build leaves idle."""
    first = idle[0] if idle else {}
    return {key: reason for key, reason in first.items() if all(key in own for own in idle)}


class _Resolver:
    """Works out each case's builds and cores; those that cases share, once."""

    def __init__(self, request: Request, progress: Progress) -> None:
        self._request, self._progress = request, progress
        self.builds = Builds(request)
        self.idle: list[dict[str, str]] = []  # each case's options that its build doesn't use
        self._cores: dict[tuple[FoundDevice, str], tuple[int, ...]] = {}

    def case(self, case: Case, device: FoundDevice, read: Reading | BenchError) -> PlannedCase:
        if isinstance(read, BenchError):
            return PlannedCase(case, device, error=read)
        try:
            builds = dict(self._builds(case, device, read))
            return PlannedCase(case, device, read, builds, self._pinned(device, case.settings.cpus))
        except (BenchError, OSError) as error:
            return PlannedCase(case, device, read, error=explain(error))

    def _builds(
        self, case: Case, device: FoundDevice, read: Reading
    ) -> Iterator[tuple[str, Build]]:
        target, model = _target(device, self._request), read.model
        settings = replace(case.settings, backends=model.backends, operators=model.operators)
        self.idle.append(RUNTIMES[read.runtime].idle_options(settings, target))
        for role in ("runner", "traced") if settings.etdump else ("runner",):
            traced = role == "traced" or self._request.always_traced
            wanted = (read.runtime, settings, target, traced, _installed(device))
            yield role, self.builds.get(*wanted, case.model.runner)

    def _pinned(self, device: FoundDevice, asked: str | None) -> tuple[int, ...] | None:
        if asked is None or not device.connection:
            return None
        if (device, asked) not in self._cores:
            facts = device.connection.facts
            self._cores[device, asked] = cpus.resolve(asked, facts, self._progress)
        return self._cores[device, asked]


def _installed(device: FoundDevice) -> frozenset[str]:
    return device.connection.facts.found if device.connection else frozenset()


def _target(device: FoundDevice, request: Request) -> Target:
    """What to build for: the device's own target, or a narrower one that was asked for."""
    if device.error:
        raise device.error
    assert device.target
    own, asked = device.target, request.target or device.target
    narrower = Target(own.system, {"aarch64": "armv7", "x86_64": "x86"}.get(own.cpu, own.cpu))
    if asked not in (own, narrower):
        raise BenchError(
            "wrong-target",
            f"{device.id} is {own}, so it can't run a runner for {asked}.",
            "Leave --target out: the target is read from the device.",
        )
    return asked
