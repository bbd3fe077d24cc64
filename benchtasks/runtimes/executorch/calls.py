"""The kernels and delegates that a method calls, as its program or a traced run shows them.

The slots follow program.fbs.
"""

from __future__ import annotations

import mmap
import struct

from msgspec import Struct

from benchtasks.runtimes.executorch import backends, pte, xnnpack
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table
from benchtasks.runtimes.formats.modelfile import Malformed
from benchtasks.runtimes.profiles import Span

_PROGRAM = Slots(execution_plan=1)
_PLAN = Slots(name=0, chains=5, delegates=7)
_CHAIN = Slots(instructions=2)
_INSTRUCTION = Slots(type=0, body=1)
_CALL = Slots(index=0)
_DELEGATE = Slots(id=0)


class Call(Struct, frozen=True):
    delegated: bool
    name: str | None  # the operator (add.out) or the backend (xnnpack); None if it doesn't show
    nodes: tuple[xnnpack.Node, ...] | None = None  # XNNPACK's, if they show


Calls = dict[int, Call]  # by instruction


def of_program(path: str, method: str) -> Calls:
    """The calls of a method that `pte.read_method` has found."""
    with modelfile.mapped(path) as data:
        program = flatbuffer.root(data)
        for plan in program.tables(_PROGRAM.execution_plan):
            if plan.string(_PLAN.name) == method:
                return _of_plan(data, program, plan)
        raise Malformed(f"its method {method} is gone")


def of_run(run: Span) -> Calls:
    """The calls of one inference in a dump that was read without its program."""
    calls = {}
    for span in run.children:
        if span.backend == backends.PORTABLE:
            is_named = not span.name.startswith("OPERATOR_CALL")
            call = Call(False, span.name if is_named else None)
        elif span.backend == xnnpack.BACKEND and span.children:
            nodes = tuple(xnnpack.Node(xnnpack.kind_of(child.name)) for child in span.children)
            call = Call(True, span.backend, nodes)
        else:
            call = Call(True, None if span.backend == "delegate" else span.backend)
        calls[span.instruction] = call
    return calls


def _of_plan(data: mmap.mmap, program: Table, plan: Table) -> Calls:
    calls = {}
    for at, instruction in enumerate(plan.tables(_PLAN.chains)[0].tables(_CHAIN.instructions)):
        kind, body = (
            instruction.scalar(_INSTRUCTION.type, "B"),
            instruction.table(_INSTRUCTION.body),
        )
        if kind == pte.KERNEL_CALL:
            calls[at] = Call(False, pte.callee([plan], kind, at))
        elif kind == pte.DELEGATE_CALL and body:
            delegate = plan.tables(_PLAN.delegates)[body.scalar(_CALL.index, "i")]
            backend = backends.of_delegate(delegate.string(_DELEGATE.id) or "")
            nodes = _nodes(data, program, delegate) if backend == xnnpack.BACKEND else None
            calls[at] = Call(True, backend, nodes)
    return calls


def _nodes(data: mmap.mmap, program: Table, delegate: Table) -> tuple[xnnpack.Node, ...] | None:
    if data[8:12] != b"eh00":
        return None
    (base,) = struct.unpack_from("<Q", data, 24)  # where the segments start
    graph = pte.xnnpack_graph(data, program, base, delegate)
    return xnnpack.read_nodes(graph) if graph else None
