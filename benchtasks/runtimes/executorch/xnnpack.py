"""Which node of an XNNPACK delegate each of its timed operators came from.

XNNPACK's events name no node. But the graph in the .pte has each node's debug handle, and XNNPACK
runs the nodes in order, though it drops, fuses and adds some. The slots follow its schema.fbs.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec import Struct

from benchtasks.runtimes.formats.flatbuffer import Slots, Table

BACKEND = "xnnpack"
# One kind for all that multiply matrices: XNNPACK runs a 1x1 convolution as a linear, say.
PRODUCT = "product"

_GRAPH = Slots(nodes=1)
_NODE = Slots(type=0, debug_handle=2)
_NO_HANDLE = (0, 65535)
# The operators that can be paired: how their events' names start, and their types in XNodeUnion.
_PRODUCTS = {
    "Fully Connected": (2,),
    "Convolution": (7, 13),
    "Batch Matrix Multiply": (37,),
    "Deconvolution": (39,),
}
_OTHERS = {
    "Add": (1,),
    "Softmax": (3,),
    "Sigmoid": (4,),
    "Transpose": (5,),
    "Divide": (8,),
    "Max Pooling": (14,),
    "Multiply": (15,),
    "Subtract": (16,),
    "GELU": (42,),
}
_KIND_OF_NAME = dict.fromkeys(_PRODUCTS, PRODUCT) | {name: name for name in _OTHERS}
_KIND_OF_TYPE = {
    number: _KIND_OF_NAME[name] for name, types in (_PRODUCTS | _OTHERS).items() for number in types
}


class Node(Struct, frozen=True):
    kind: str | None  # None for those that are never paired
    handle: int | None = None


def read_nodes(graph: Table) -> tuple[Node, ...]:
    nodes = []
    for node in graph.tables(_GRAPH.nodes):
        kind = _KIND_OF_TYPE.get(node.scalar(_NODE.type, "B"))
        handle = node.scalar(_NODE.debug_handle, "I")
        nodes.append(Node(kind, None if handle in _NO_HANDLE else handle))
    return tuple(nodes)


def kind_of(event: str) -> str | None:
    """The kind of an event such as `Add (ND) #2`."""
    return _KIND_OF_NAME.get(event.partition(" (")[0])


def handles(events: Sequence[str], nodes: Sequence[Node]) -> dict[int, int]:
    """The handle of each event, by its index, where the order of events and nodes proves it.

    They are paired if both give the same series of kinds; failing that, the products alone.
    """
    kinds = [kind_of(event) for event in events]
    choices: tuple[Collection[str], ...] = (_KIND_OF_NAME.values(), [PRODUCT])
    for wanted in choices:
        timed = [index for index, kind in enumerate(kinds) if kind in wanted]
        planned = [node for node in nodes if node.kind in wanted]
        if [kinds[index] for index in timed] == [node.kind for node in planned]:
            pairs = zip(timed, planned, strict=True)
            return {index: node.handle for index, node in pairs if node.handle}
    return {}
