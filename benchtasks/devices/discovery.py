"""From the name that a user gives, or none, to devices."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from benchtasks.devices.base import Attached, Device, DeviceSpec, Kind
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.urls import without_credentials

# Each is a module here with `open(spec)`, imported when it is needed, and the scheme of its
# devices' names. True for a bridge, whose `attached()` lists what is plugged in.
KINDS: dict[Kind, bool] = {"local": False, "adb": True, "ssh": False, "sdb": True}

_BRIDGES: list[Kind] = [kind for kind, lists in KINDS.items() if lists]


def select(spec: DeviceSpec, *, may_fall_back: bool, progress: Progress) -> list[Device]:
    """With `all`, a device that can't be used is returned too, and raises when it is."""
    if spec.name == "all":
        listed = [device for kind in _BRIDGES for device in _list_if_installed(kind) or ()]
        if not listed:
            raise _no_device("No device is attached.")
        return [_open_or_defer(device) for device in listed]
    if spec.name in ("", "adb") and (serial := os.environ.get("ANDROID_SERIAL")):
        return [_open("adb", DeviceSpec(serial))]
    if spec.name in _BRIDGES:
        return [_only(spec.name, _list(spec.name))]
    if spec.name:
        return [_open(_kind(spec.name), replace(spec, name=spec.name.removeprefix("adb://")))]

    if phones := _list_if_installed("adb"):
        return [_only("adb", phones)]
    why = "adb is not installed" if phones is None else "adb lists no device"
    if not may_fall_back or os.environ.get("CI"):
        raise _no_device(f"No device was named, and {why}.")
    progress.note(f"No device was named and {why}, so this measures THIS MACHINE (--device local).")
    return [_open("local", DeviceSpec("local"))]


def listed_by(bridge: str) -> list[Device]:
    return [_open_or_defer(device) for device in _list(bridge)]


def attached() -> list[Attached]:
    """What the bridges list, then this machine. A bridge that fails is a row of its own."""
    rows = []
    for kind in _BRIDGES:
        try:
            rows += _list(kind)
        except BenchError as error:
            if kind == "adb" or error.code != f"{kind}-missing":
                rows.append(Attached(kind, kind, "unavailable", error))
    return [*rows, Attached("local", "local", "device")]


def canonical(name: str) -> str:
    """The id of the device with this name, without asking it. Never holds a password."""
    name = without_credentials(name.removeprefix("adb://"))
    return name.removesuffix("/") if "://" in name else name


class _Unusable(Device):
    """Stands in for a listed device, so that its cases fail and the others' go on."""

    def __init__(self, listed: Attached, problem: BenchError) -> None:
        self.id, self.kind = listed.id, listed.kind
        self._problem = problem

    def start(self, script: str) -> NoReturn:
        raise self._problem

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        raise self._problem

    def pull(self, remote: str, local: Path) -> None:
        raise self._problem


def _kind(name: str) -> str:
    scheme, separator, _ = name.partition("://")
    if not separator:
        return "local" if name == "local" else "adb"
    if scheme not in KINDS or scheme == "local":
        schemes = ", ".join(f"{kind}://" for kind in KINDS if kind != "local")
        raise BenchError(
            "unknown-device-kind",
            f"No kind of device begins with {scheme}://.",
            f"Use local, an adb serial, or one of {schemes}.",
        )
    return scheme


def _open(kind: str, spec: DeviceSpec) -> Device:
    device: Device = importlib.import_module(f"benchtasks.devices.{kind}").open(spec)
    return device


def _open_or_defer(listed: Attached) -> Device:
    try:
        return _open(listed.kind, DeviceSpec(listed.id))
    except BenchError as error:
        return _Unusable(listed, error)


def _list(kind: str) -> list[Attached]:
    listed: list[Attached] = importlib.import_module(f"benchtasks.devices.{kind}").attached()
    return listed


def _list_if_installed(kind: str) -> list[Attached] | None:
    """What a bridge lists, or None if this machine doesn't have that bridge."""
    try:
        return _list(kind)
    except BenchError as error:
        if error.code != f"{kind}-missing":
            raise
    return None


def _only(kind: str, listed: list[Attached]) -> Device:
    if not listed:
        raise _no_device(f"{kind} lists no device.")
    if len(listed) > 1:
        names = ", ".join(f"{d.id} ({d.state})" if d.problem else d.id for d in listed)
        raise BenchError(
            "device-ambiguous",
            f"{len(listed)} devices are attached: {names}.",
            "Choose one with --device, or use --device all.",
        )
    return _open(kind, DeviceSpec(listed[0].id))


def _no_device(cause: str) -> BenchError:
    return BenchError(
        "no-device",
        cause,
        "Attach one with USB debugging on, or measure this machine with --device local.",
    )
