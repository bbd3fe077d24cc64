"""devices: what is attached, its state and target, and what is missing to use it."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple, replace

from benchtasks import interrupts
from benchtasks.devices import discovery
from benchtasks.devices.base import Attached, DeviceSpec
from benchtasks.engine import Engine, planning
from benchtasks.engine.found import FoundDevice
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.request.base import Request
from benchtasks.results.escaping import printable
from benchtasks.results.model import DeviceInfo
from benchtasks.steps.tasks import error_fields, spell_out

_SHORTCUT = (
    "The shortest way to a result is --runner-cache with the URL or folder where your CI or a "
    "colleague has published runners: it takes seconds, and no NDK, compiler or PyTorch."
)


class _Row(Struct, frozen=True):
    device: DeviceInfo
    state: str
    problem: BenchError | None = None
    advice: str = ""  # how to get a result on it
    instance: str | None = None  # equal for two addresses of one device


def perform(request: Request, log: Log) -> None:
    listed: list[Attached | DeviceSpec] = list(request.devices) or list(discovery.attached())
    looked = interrupts.side_by_side(lambda device: _look(device, request), listed)
    rows = [row for own in looked for row in own]
    rows = [_beside_others(row, rows) for row in rows]
    table = [("DEVICE", "KIND", "STATE", "TARGET", "MODEL")]
    for device, state, problem, advice, _ in map(astuple, rows):
        facts = device.facts
        log.logger.info(
            "device",
            id=device.id,
            kind=device.kind,
            state=state,
            target=facts.get("target"),
            facts=facts,
            missing=problem and error_fields(problem),
            advice=advice or None,
        )
        about = ", ".join(filter(None, (facts.get("model"), facts.get("os"))))
        table.append((device.id, device.kind or "-", state, facts.get("target", "-"), about))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        log.show(printable("  ".join(map(str.ljust, cells, widths)).rstrip()))
    for row in rows:
        said = [spell_out(row.problem) if row.problem else "", printable(row.advice)]
        if text := "\n  ".join(filter(None, said)):
            log.show(f"\n{printable(row.device.id)}: {text}")


def _look(device: Attached | DeviceSpec, request: Request) -> list[_Row]:
    if isinstance(device, Attached):
        if device.problem:
            return [_Row(DeviceInfo(id=device.id, kind=device.kind), device.state, device.problem)]
        device = DeviceSpec(device.id)
    with Engine(replace(request, devices=(device,)), Path()) as engine:
        return [
            replace(
                _way_to_result(found, request),
                instance=found.connection.facts.instance if found.connection else None,
            )
            for found in engine.connect()
        ]


def _beside_others(row: _Row, rows: list[_Row]) -> _Row:
    """The row, with a word on the first address of its device if this is a further one."""
    first = next(other for other in rows if other.instance == row.instance)
    if not row.instance or first is row:
        return row
    return replace(row, advice=f"This is {first.device.id} again; --device all takes it once.")


def _way_to_result(device: FoundDevice, request: Request) -> _Row:
    """What getting a runner for it would stumble over, or else how long it would take."""
    if not device.target:
        return _Row(device.info, "unusable", device.error)
    on_phone = device.target.system == "android"
    shortcut = "" if request.runner_cache or not on_phone else _SHORTCUT
    try:
        builds = planning.without_models(request, [device]).builds
        outcomes = [build.forecast(False)[1] for build in builds]
    except (BenchError, OSError) as error:
        return _Row(device.info, "no runner", explain(error), shortcut)
    if costs := " ".join(dict.fromkeys(filter(None, (outcome.cost for outcome in outcomes)))):
        advice = f"Nothing is missing, but the first run has to build its runner. {costs}"
        return _Row(device.info, "ready", advice=f"{advice} {shortcut}".strip())
    if not on_phone:
        return _Row(device.info, "ready")
    reasons = "; ".join(dict.fromkeys(outcome.reason for outcome in outcomes))
    advice = f"No long wait lies ahead (runner: {reasons}). Run bench with a model."
    return _Row(device.info, "ready", advice=advice)
