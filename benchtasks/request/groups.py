"""Chooses the cases of a run, in the groups that are measured together, and deals them out."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.request import cases, sides
from benchtasks.request.base import Request
from benchtasks.request.cases import Case


class Chosen(Struct, frozen=True):
    groups: list[tuple[Case, ...]]  # a case alone, or a baseline and its candidate
    across_devices: bool  # a group's cases go to different devices
    shard_of: str | None


def choose(request: Request, comparing: bool) -> Chosen:
    """This shard's groups, less those that are excluded on every device."""
    paired = sides.pair_up(request) if comparing else []
    groups: list[tuple[Case, ...]] = [(pair.baseline, pair.candidate) for pair in paired]
    groups = groups or [(case,) for case in cases.expand(request)]
    # Dealt out after these exclusions, so that the shards come out even.
    rules = cases.Exclusions(request.exclude)
    groups = [group for group in groups if not any(rules.match(case, "") for case in group)]
    if not groups:
        raise _all_excluded()
    keys = [group[0].key for group in groups]
    mine = cases.shard(keys, request.shard)
    return Chosen(
        [group for group in groups if group[0].key in mine],
        any(pair.across_devices for pair in paired),
        cases.digest(keys) if request.shard else None,
    )


def place(chosen: Chosen, devices: Sequence[str], request: Request) -> list[list[tuple[Case, str]]]:
    """Each group on each device, as its cases with their devices' ids."""
    if not chosen.across_devices:
        placed = [[(case, one) for case in group] for one in devices for group in chosen.groups]
    elif len(devices) == 2:
        placed = [list(zip(group, devices, strict=True)) for group in chosen.groups]
    else:
        raise sides.refusal(f"There are {len(devices)} devices to compare, not two.")
    rules = cases.Exclusions(rule for rule in request.exclude if "devices" in rule)
    kept = [group for group in placed if not any(rules.match(*one) for one in group)]
    if not kept and not request.shard:
        raise _all_excluded()
    return kept


def _all_excluded() -> BenchError:
    return BenchError("no-cases", "Every case is excluded.", "Loosen the exclusions.")
