"""Which of a run's files are in a device's store, and which fit there together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec import Struct

from benchtasks.cache.tree import Tree
from benchtasks.devices import probe
from benchtasks.engine.found import Connection
from benchtasks.engine.variants import RUNNER_ROLES, Variant

Group = tuple[Variant, ...]  # variants that must be on the device together


class Use(Struct, frozen=True):
    """A tree, and the variants that need it."""

    role: str
    tree: Tree
    users: list[Variant]


class DeviceFiles:
    """What one run knows of the files on one device."""

    def __init__(self, connection: Connection) -> None:
        self.placed: set[str] = set()  # the trees that it has pushed or found, by their keys
        self.left: dict[str, Tree] = {}  # what --cleanup would remove
        self.tried: set[str] = set()  # the builds whose runner was seen to start
        # Hashes, once, what was on the device already.
        self.describe = cache(partial(probe.describe, connection.device, connection.facts))


def uses(variants: Sequence[Variant]) -> list[Use]:
    """Each tree once. Runners go first, to be tried before a large model is sent after them."""
    by_key: dict[str, Use] = {}
    for variant in variants:
        for role, trees in variant.trees.items():
            for tree in trees:
                by_key.setdefault(tree.key, Use(role, tree, [])).users.append(variant)
    return sorted(by_key.values(), key=lambda use: use.role not in RUNNER_ROLES)


def batches(groups: Sequence[Group], room: Callable[[], int]) -> list[list[Group]]:
    """Split the groups, in order, into runs of them whose files fit in `room` bytes together."""
    needs = [{k: tree for one in group for k, tree in one.needs.items()} for group in groups]
    if all(need.keys() == needs[0].keys() for need in needs):  # then the room isn't asked for
        return [list(groups)] if groups else []
    capacity = room()
    result: list[list[Group]] = []
    held: set[str] = set()
    used = 0
    for group, need in zip(groups, needs, strict=True):
        more = sum(tree.size for key, tree in need.items() if key not in held)
        if not result or (more and used + more > capacity):
            result.append([])
            held, used, more = set(), 0, sum(tree.size for tree in need.values())
        result[-1].append(group)
        held |= need.keys()
        used += more
    return result
