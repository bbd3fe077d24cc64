"""Finds and probes the devices that a request names."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build import elf
from benchtasks.devices import discovery, probe
from benchtasks.devices.base import Device, DeviceSpec, Facts, Target
from benchtasks.devices.store import Store
from benchtasks.errors import BenchError, explain
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.request.base import WILDCARDS, Request
from benchtasks.results import naming
from benchtasks.results.model import DeviceInfo
from benchtasks.runtimes import RUNTIMES

_NOT_RECORDED = ("tools", "found", "push_dir", "identity", "instance")


class Connection(Struct, frozen=True, eq=False):
    """A device that has answered the probe."""

    device: Device
    facts: Facts
    store: Store


class FoundDevice(Struct, frozen=True, eq=False):
    """A device that a request names, whether or not it can be used."""

    info: DeviceInfo
    target: Target | None = None
    connection: Connection | None = None  # None where it is only named, or has an error
    error: BenchError | None = None
    by_wildcard: bool = False  # the user named no particular device

    @property
    def id(self) -> str:
        return self.info.id

    def close(self) -> None:
        if self.connection:
            self.connection.store.close()
            self.connection.device.close()


def named(name: str, target: Target | None = None, error: BenchError | None = None) -> FoundDevice:
    """A device that isn't connected to."""
    info = DeviceInfo(id=discovery.canonical(name) or "adb", host=socket.gethostname())
    return FoundDevice(info, target, error=error)


def find(request: Request, progress: Progress, meanwhile: Callable[[], None]) -> list[FoundDevice]:
    """Connect to each device once. One that can't be used comes with its error.

    `meanwhile` is called while a device answers its probe.
    """
    selected: dict[str, tuple[DeviceSpec, Device | BenchError]] = {}
    for spec in request.devices or (DeviceSpec(""),):
        try:
            may_fall_back = not spec.name and _may_fall_back(request)
            for device in discovery.select(spec, may_fall_back=may_fall_back, progress=progress):
                if device.id not in selected or spec.name not in WILDCARDS:
                    selected[device.id] = spec, device
        except BenchError as error:
            only = error.code == "device-ambiguous" and _only_one(spec)
            selected.setdefault(only.id if only else named(spec.name).id, (spec, only or error))
    return interrupts.side_by_side(
        lambda one: _examine(*one, request, meanwhile), selected.values()
    )


def _only_one(spec: DeviceSpec) -> Device | None:
    """The device that a bridge lists, if all that it lists are that one: by cable and by Wi-Fi."""
    try:
        listed = discovery.listed_by(spec.name or "adb") if spec.name in WILDCARDS else []
        instances = {probe.probe(device).instance for device in listed}
    except BenchError:
        return None
    if len(instances) != 1 or None in instances:
        return None
    return min(listed, key=lambda device: naming.is_address(device.id))


def _examine(
    spec: DeviceSpec, device: Device | BenchError, request: Request, meanwhile: Callable[[], None]
) -> FoundDevice:
    if isinstance(device, BenchError):
        return named(spec.name, error=device)
    info = DeviceInfo(id=device.id, kind=device.kind, host=socket.gethostname())
    by_wildcard = spec.name in WILDCARDS
    try:
        installed = [path for runtime in RUNTIMES.values() for path in runtime.INSTALLED]
        facts = probe.probe(device, installed, meanwhile)
        store = Store(device, facts, spec.push_dir or request.push_dir, request.store_cap)
    except (BenchError, OSError) as error:
        device.close()
        return FoundDevice(info, error=explain(error), by_wildcard=by_wildcard)
    known = msgspec.to_builtins(facts) | {"target": str(facts.target)}
    info.identity = facts.identity
    info.facts = {key: value for key, value in known.items() if key not in _NOT_RECORDED}
    connection = Connection(device, facts, store)
    return FoundDevice(info, facts.target, connection, by_wildcard=by_wildcard)


def _may_fall_back(request: Request) -> bool:
    """Whether this machine may stand in for a phone. An unplugged one must not pass unnoticed."""
    given = request.settings
    if request.config or request.target or request.resumed or not request.may_be_host:
        return False
    originals = request.replayed.originals.values() if request.replayed else ()
    if any(case.device.kind != "local" for cases in originals for case in cases):
        return False
    if given.get("build_tool") == "buck" or "ndk" in given or "android_api" in given:
        return False
    places = [*given.get("runner", ()), *given.get("build_dir", ())]
    if any(p.startswith(ON_DEVICE) for p in [*places, *(model.path for model in request.models)]):
        return False
    given_files = [f for place in map(Path, places) for f in (place, *place.glob("*"))]
    built_for = {elf.target_of(file) for file in given_files if file.is_file()} - {None}
    return not built_for or built_for == {probe.parse_target(f"linux-{os.uname().machine}")}
