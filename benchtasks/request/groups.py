"""Chooses the cases of a run, in the groups that are measured together, and deals them out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from benchtasks.devices.base import Facts
from benchtasks.errors import BenchError
from benchtasks.request import cases, search, sides
from benchtasks.request.base import ModelSpec, Request
from benchtasks.request.cases import Case
from benchtasks.units import plural

T = TypeVar("T")


class Chosen(Struct, frozen=True):
    groups: list[tuple[Case, ...]]  # a case alone, or a baseline and its candidates
    across_devices: bool  # each group is one case, to be compared with itself on each device
    shard_of: str | None
    searched: dict[str, ModelSpec] = {}  # by a group's first key: the model whose settings it races


def choose(request: Request, comparing: bool) -> Chosen:
    """This shard's groups, less those that are excluded on every device."""
    paired: list[sides.Sides] = []
    searched: dict[str, ModelSpec] = {}
    groups: list[tuple[Case, ...]] = []
    if request.searching and not request.replayed:
        for model in request.models:
            if group := search.candidates(request, model, None):
                groups.append(group)
                searched[group[0].key] = model
    elif comparing:
        paired = sides.pair_up(request)
        groups = [one.cases for one in paired]
    else:
        groups = [(case,) for case in cases.expand(request)]
    # Dealt out after these exclusions, so that the shards come out even.
    rules = cases.Exclusions(request.exclude)
    groups = _without(groups, lambda case: rules.match(case, ""))
    if not groups:
        raise _all_excluded()
    keys = [group[0].key for group in groups]
    mine = cases.shard(keys, request.shard)
    return Chosen(
        [group for group in groups if group[0].key in mine],
        any(one.across_devices for one in paired),
        cases.digest(keys) if request.shard else None,
        searched,
    )


def place(
    chosen: Chosen, devices: Mapping[str, Facts | None], request: Request
) -> list[tuple[tuple[Case, str], ...]]:
    """Each group on each device, as its cases with their devices' ids."""
    if chosen.searched:
        models = [chosen.searched[group[0].key] for group in chosen.groups]
        placed = [
            [(case, one) for case in search.candidates(request, model, facts)]
            for one, facts in devices.items()
            for model in models
        ]
    elif not chosen.across_devices:
        placed = [[(case, one) for case in group] for one in devices for group in chosen.groups]
    elif len(devices) > 1:
        placed = [[(group[0], one) for one in devices] for group in chosen.groups]
    else:
        raise sides.refusal(f"There is only {plural(len(devices), 'device')} to compare.")
    rules = cases.Exclusions(rule for rule in request.exclude if "devices" in rule)
    kept = _without(placed, lambda one: rules.match(*one))
    if not kept and not request.shard:
        raise _all_excluded()
    return kept


def _without(
    groups: Sequence[Sequence[T]], is_excluded: Callable[[T], bool]
) -> list[tuple[T, ...]]:
    """The groups less their excluded members. A comparison goes on only with two."""
    left = [(group, tuple(one for one in group if not is_excluded(one))) for group in groups]
    return [kept for group, kept in left if len(kept) >= min(len(group), 2)]


def _all_excluded() -> BenchError:
    return BenchError("no-cases", "Every case is excluded.", "Loosen the exclusions.")
