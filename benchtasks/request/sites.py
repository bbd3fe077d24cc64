"""Finds and probes the devices that a request names."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from benchtasks.build import elf
from benchtasks.cache.tree import Tree
from benchtasks.devices import cpus, discovery, probe
from benchtasks.devices.base import Device, DeviceSpec, Facts
from benchtasks.devices.lease import Held
from benchtasks.devices.store import Store
from benchtasks.errors import BenchError, explain
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress
from benchtasks.request.base import Request
from benchtasks.request.compose import WILDCARDS
from benchtasks.results.model import DeviceInfo, Notice
from benchtasks.runtimes import RUNTIMES

T = TypeVar("T")
R = TypeVar("R")

_NOT_RECORDED = ("tools", "found", "push_dir")


class Site:
    """A device in a plan, and what this run has done to it."""

    # Set unless `error` says why it can't be used.
    facts: Facts
    store: Store
    held: Held  # while a step works on it

    def __init__(self, spec: DeviceSpec, connection: Device | None = None) -> None:
        self.spec = spec
        self.connection = connection
        self.id = connection.id if connection else discovery.canonical(spec.name) or "adb"
        kind = connection.kind if connection else None
        self.info = DeviceInfo(id=self.id, kind=kind, host=socket.gethostname())
        self.error: BenchError | None = None
        # Trees are known by their keys.
        self.folders: dict[str, str] = {}  # where the trees in use are
        self.verified: set[str] = set()
        self.left: dict[str, Tree] = {}  # what --cleanup would remove
        self.described: dict[str, Tree] = {}  # by path: what was on the device already
        self.tried: set[str] = set()  # builds whose runner was seen to start
        self.preflight: list[Notice] | None = None
        self.mode_notices: list[Notice] = []
        self.still_hot: Notice | None = None  # it was waited for in vain, and still throttles
        self.stays_warm: Notice | None = None  # likewise, for --max-temperature
        self.idle_since: float | None = None
        self._cores: dict[str, tuple[int, ...]] = {}

    @property
    def device(self) -> Device:
        assert self.connection is not None
        return self.connection

    def cores(self, asked: str | None, progress: Progress) -> tuple[int, ...] | None:
        """What --cpus means here; worked out, and explained, once."""
        if asked is None or not self.connection:
            return None
        if asked not in self._cores:
            self._cores[asked] = cpus.resolve(asked, self.facts, progress)
        return self._cores[asked]

    def close(self) -> None:
        if self.connection:
            self.connection.close()


def side_by_side(work: Callable[[T], R], things: Iterable[T]) -> list[R]:
    """Do `work` for each thing at once. All have ended before an exception comes through."""
    things = list(things)
    if len(things) <= 1:
        return [work(thing) for thing in things]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(things)) as pool:
        futures = [pool.submit(work, thing) for thing in things]
    return [future.result() for future in futures]


def find(request: Request, progress: Progress, *, connect: bool, builds_only: bool) -> list[Site]:
    specs = request.devices or (DeviceSpec(""),)
    if not connect:
        return list({site.id: site for site in map(Site, specs)}.values())
    if builds_only and request.target and not request.devices:
        site = Site(DeviceSpec(str(request.target)))
        site.facts = Facts(target=request.target)
        return [site]

    found: dict[str, Site] = {}
    for spec in specs:
        try:
            may_fall_back = not spec.name and _may_fall_back(request)
            devices = discovery.select(spec, may_fall_back=may_fall_back, progress=progress)
            opened = [Site(spec, device) for device in devices]
        except BenchError as error:
            opened = [Site(spec)]
            opened[0].error = error
        found |= {site.id: site for site in opened if site.id not in found}
    side_by_side(lambda site: examine(site, request), [s for s in found.values() if s.connection])
    return list(found.values())


def found_by_wildcard(sites: Iterable[Site]) -> list[str]:
    return [site.id for site in sites if site.connection and site.spec.name in WILDCARDS]


def examine(site: Site, request: Request) -> None:
    installed = [path for runtime in RUNTIMES.values() for path in runtime.INSTALLED]
    try:
        site.facts = probe.probe(site.device, installed)
        root = site.spec.push_dir if "push_dir" not in request.typed else None
        site.store = Store(site.device, site.facts, root or request.push_dir, request.store_cap)
    except (BenchError, OSError) as error:
        site.error = explain(error)
        return
    facts = msgspec.to_builtins(site.facts) | {"target": str(site.facts.target)}
    site.info.facts = {key: value for key, value in facts.items() if key not in _NOT_RECORDED}


def _may_fall_back(request: Request) -> bool:
    """An unplugged phone must not become a green benchmark of this machine."""
    given = request.settings
    if request.config or request.target or request.resumed:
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
