"""devices: what is attached, its state and target, and what is missing to use it."""

from __future__ import annotations

from msgspec.structs import replace

from benchtasks.devices import discovery
from benchtasks.devices.base import Attached, DeviceSpec
from benchtasks.errors import BenchError, explain
from benchtasks.log import Log
from benchtasks.progress import SILENT
from benchtasks.request import plan, sites
from benchtasks.request.model import Request
from benchtasks.request.sites import Site
from benchtasks.steps.output import views
from benchtasks.steps.output.tasks import error_fields


def perform(request: Request, log: Log) -> int:
    listed: list[Attached | DeviceSpec] = list(request.devices) or list(discovery.attached())
    rows = [row for rows in sites.side_by_side(lambda d: _look(d, request), listed) for row in rows]
    table = [("DEVICE", "KIND", "STATE", "TARGET", "MODEL")]
    for site, state, problem in rows:
        facts = site.info.facts
        log.logger.info(
            "device",
            id=site.id,
            kind=site.info.kind,
            state=state,
            target=facts.get("target"),
            facts=facts,
            missing=problem and error_fields(problem),
        )
        about = ", ".join(filter(None, (facts.get("model"), facts.get("os"))))
        table.append((site.id, site.info.kind or "-", state, facts.get("target", "-"), about))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        log.show(views.printable("  ".join(map(str.ljust, cells, widths)).rstrip()))
    for site, _, problem in rows:
        if problem:
            log.show(f"\n{views.printable(site.id)}: {views.spell_out(problem)}")
    return 0


def _look(
    device: Attached | DeviceSpec, request: Request
) -> list[tuple[Site, str, BenchError | None]]:
    if isinstance(device, Attached):
        if device.problem:
            site = Site(DeviceSpec(device.id))
            site.info.kind = device.kind
            return [(site, device.state, device.problem)]
        device = DeviceSpec(device.id)
    found = sites.find(replace(request, devices=(device,)), SILENT, connect=True, builds_only=False)
    rows = []
    for site in found:
        problem = site.error or _missing(site, request)
        rows.append(
            (site, "unusable" if site.error else "no runner" if problem else "ready", problem)
        )
        site.close()
    return rows


def _missing(site: Site, request: Request) -> BenchError | None:
    """What getting a runner for it would stumble over."""
    try:
        for build in plan.builds_for(site, request):
            build.forecast(False)
    except (BenchError, OSError) as error:
        return explain(error)
    return None
