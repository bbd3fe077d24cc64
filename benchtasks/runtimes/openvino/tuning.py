"""The matrix's values for one case, as OpenVINO spells them."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from benchtasks.runtimes import precision
from benchtasks.runtimes.base import Settings


class Tuning(Struct, frozen=True):
    device: str
    api: str
    nireq: int | None
    nstreams: str | None
    precision: str | None


def of(settings: Settings) -> Tuning:
    given = settings.extra
    return Tuning(
        device=given.get("ov_device", "CPU"),
        api=given.get("api", "sync"),
        nireq=given.get("nireq"),
        nstreams=given.get("nstreams"),
        precision=precision.NAMES.get(given.get("infer_precision", "")),
    )


def name_device(settings: Settings, effective: dict[str, Any]) -> None:
    """Record the device in use. AUTO that picks one, or GPU for GPU.0, is no setting ignored."""
    asked, used = of(settings).device, effective.get("execution_devices")
    if used and asked.partition(":")[0] not in ("AUTO", "HETERO", "MULTI", "BATCH"):
        effective["ov_device"] = asked if used == f"{asked}.0" else used
