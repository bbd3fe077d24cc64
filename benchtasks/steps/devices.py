"""devices: what is attached, its state and target, and what is missing to use it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import astuple, replace

from benchtasks.devices import discovery
from benchtasks.devices.base import Attached, DeviceSpec
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.progress import SILENT
from benchtasks.request import plan, sites
from benchtasks.request.base import Request
from benchtasks.request.sites import Site
from benchtasks.steps.output import views
from benchtasks.steps.output.tasks import error_fields

_SHORTCUT = (
    "The shortest way to a result is --runner-cache with the URL or folder where your CI or a "
    "colleague has published runners: it takes seconds, and no NDK, compiler or PyTorch."
)


class _Row(Struct, frozen=True):
    site: Site
    state: str
    problem: BenchError | None = None
    advice: str = ""  # how to get a result on it


def perform(request: Request, log: Log) -> int:
    listed: list[Attached | DeviceSpec] = list(request.devices) or list(discovery.attached())
    rows = [row for rows in sites.side_by_side(lambda d: _look(d, request), listed) for row in rows]
    table = [("DEVICE", "KIND", "STATE", "TARGET", "MODEL")]
    for site, state, problem, advice in map(astuple, rows):
        facts = site.info.facts
        log.logger.info(
            "device",
            id=site.id,
            kind=site.info.kind,
            state=state,
            target=facts.get("target"),
            facts=facts,
            missing=problem and error_fields(problem),
            advice=advice or None,
        )
        about = ", ".join(filter(None, (facts.get("model"), facts.get("os"))))
        table.append((site.id, site.info.kind or "-", state, facts.get("target", "-"), about))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        log.show(views.printable("  ".join(map(str.ljust, cells, widths)).rstrip()))
    for row in rows:
        said = [views.spell_out(row.problem) if row.problem else "", views.printable(row.advice)]
        if text := "\n  ".join(filter(None, said)):
            log.show(f"\n{views.printable(row.site.id)}: {text}")
    return 0


def _look(device: Attached | DeviceSpec, request: Request) -> list[_Row]:
    if isinstance(device, Attached):
        if device.problem:
            site = Site(DeviceSpec(device.id))
            site.info.kind = device.kind
            return [_Row(site, device.state, device.problem)]
        device = DeviceSpec(device.id)
    found = sites.find(replace(request, devices=(device,)), SILENT, connect=True, builds_only=False)
    for site in found:
        site.close()
    return [_Row(s, "unusable", s.error) if s.error else _way_to_result(s, request) for s in found]


def _way_to_result(site: Site, request: Request) -> _Row:
    """What getting a runner for it would stumble over, or else how long it would take."""
    on_phone = site.facts.target.system == "android"
    shortcut = "" if request.runner_cache or not on_phone else _SHORTCUT
    try:
        outcomes = [build.forecast(False)[1] for build in plan.builds_for(site, request)]
    except (BenchError, OSError) as error:
        return _Row(site, "no runner", explain(error), shortcut)
    if costs := " ".join(dict.fromkeys(filter(None, (outcome.cost for outcome in outcomes)))):
        advice = f"Nothing is missing, but the first run has to build its runner. {costs}"
        return _Row(site, "ready", advice=f"{advice} {shortcut}".strip())
    if not on_phone:
        return _Row(site, "ready")
    reasons = "; ".join(dict.fromkeys(outcome.reason for outcome in outcomes))
    advice = f"No long wait lies ahead (runner: {reasons}). Run bench with a model."
    return _Row(site, "ready", advice=advice)
