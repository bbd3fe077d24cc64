"""Telling devices by what they are: one under two addresses, and those of a resumed run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from benchtasks.engine.found import FoundDevice
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.results import naming
from benchtasks.results.model import DeviceInfo, Result


def each_once(devices: Sequence[FoundDevice], progress: Progress) -> list[FoundDevice]:
    """Leave out a device's further addresses. Raises if the user named two of them."""
    first: dict[object, FoundDevice] = {}
    # The address that the user named counts, or else the cable.
    for device in sorted(devices, key=lambda d: (d.by_wildcard, naming.is_address(d.id))):
        instance = device.connection and device.connection.facts.instance
        if (kept := first.setdefault(instance or device, device)) is device:
            continue
        if not device.by_wildcard:
            cause = f"{kept.id} and {device.id} are the same device."
            raise BenchError("same-device", cause, "Name only one of them.")
        progress.note(f"{device.id} is {kept.id} again, and is left out.")
    return [device for device in devices if device in first.values()]


def is_complete(result: Result) -> bool:
    """Whether a run has nothing left to measure, so that it needs none of its devices."""
    return (
        bool(result.finished) and not result.error and all(c.status == "ok" for c in result.cases)
    )


def as_before(
    devices: Sequence[FoundDevice],
    earlier: Iterable[DeviceInfo],
    attached: Callable[[], list[FoundDevice]],
    progress: Progress,
) -> list[FoundDevice]:
    """The devices that a run began with, under the ids they had, wherever they are attached now.

    Raises if an address leads to another device, and the original is nowhere to be found.
    """
    known = {info.id: info for info in earlier if info.facts}
    result = []
    for device in devices:
        was = known.get(device.id)
        if was is None or (device.connection and naming.same_device(was, device.info)):
            result.append(device)
            continue
        others = attached() if was.identity and was.kind in ("adb", "sdb") else []
        if moved := next((one for one in others if one.info.identity == was.identity), None):
            progress.note(f"{was.id} is now attached as {moved.id}.")
            result.append(replace(moved, info=replace(moved.info, id=was.id)))
        elif device.connection:
            raise BenchError(
                "cannot-resume",
                f"{was.id} now leads to another device: {_named(device.info)}, not {_named(was)}.",
                "Attach the device that the run began on, or start a new run.",
            )
        else:
            result.append(device)
    return result


def _named(device: DeviceInfo) -> str:
    model = device.facts.get("model") or device.facts.get("target")
    details = ", ".join(map(str, filter(None, (device.facts.get("soc"), device.identity))))
    return f"{model} ({details})" if details else str(model)
