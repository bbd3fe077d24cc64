"""Choosing the ETRecord that comes from the same export as a program or a dump.

The files share no id, so a record is taken when nothing in it contradicts them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

from benchtasks.errors import BenchError
from benchtasks.runtimes.executorch import backends, calls, etrecord, pte, xnnpack
from benchtasks.runtimes.executorch.calls import Call, Calls
from benchtasks.runtimes.executorch.etrecord import Record, Shape

# Kernels that passes may add or swap in after the graph was recorded: any outside ATen, those for
# sizes, those that work in place, and quantised embeddings.
_LATE_KERNEL = re.compile(r".*::.*|sym_.*|.*_|embedding_.*")
# The operators that always become one of XNNPACK's products, and those that a kind may come from.
_ALWAYS_PRODUCTS = {"linear", "convolution"}
_SOURCES = {
    xnnpack.PRODUCT: re.compile(r"linear|conv|mm$|batch_norm|attention"),
    "Softmax": re.compile("softmax|attention"),
    "Sigmoid": re.compile("sigmoid|silu|glu"),
    "GELU": re.compile("gelu"),
}


def for_program(path: str, method: pte.Method, records: Sequence[str]) -> tuple[Record, Calls]:
    """The one of `records` that fits a program's method, and that method's calls."""
    made = calls.of_program(path, method.name)

    def misfits(record: Record) -> Iterator[str]:
        yield from _call_misfits(record, made)
        yield from _shape_misfits(record, method)

    return _choose(path, records, method.name, misfits), made


def for_dump(path: str, runs: Sequence[Calls], records: Sequence[str]) -> Record:
    """The one method among `records` that fits all the runs of a dump."""

    def misfits(record: Record) -> Iterator[str]:
        for made in runs:
            yield from _call_misfits(record, made)

    return _choose(path, records, None, misfits)


def runs_operator(record: Record, handle: int, kernel: str) -> bool:
    """Whether a kernel such as `add.out` is one of the handle's operators, or its variant."""
    name = kernel.rpartition("::")[2].partition(".")[0]
    return any(name in (own, f"{own}_") for own in record.operators.get(handle, ()))


def _choose(
    path: str,
    records: Sequence[str],
    method: str | None,
    misfits: Callable[[Record], Iterator[str]],
) -> Record:
    fitting, reasons = [], []
    for file in dict.fromkeys(records):
        methods = etrecord.read(file, method)
        if not methods:
            reasons.append(f"{file} has no method {method or 'at all'}")
        for record in methods:
            if misfit := next(misfits(record), None):
                which = f"{file} ({record.method})" if len(methods) > 1 else file
                reasons.append(f"against {which}, {misfit}")
            else:
                fitting.append((file, record))
    name = os.path.basename(path)
    if not fitting:
        raise BenchError(
            "etrecord-mismatch",
            f"No --etrecord is from the export of {name}: {'; '.join(reasons)[:1000]}.",
            f"Give the record that was saved with it. {etrecord.SAVE}",
        )
    fitting = [one for one in fitting if _stem(one[0]) == _stem(path)] or fitting
    if any(record != fitting[0][1] for _, record in fitting):
        listed = ", ".join(f"{file} ({record.method})" for file, record in fitting)
        raise BenchError(
            "etrecord-ambiguous",
            f"Several records fit {name}, and they differ: {listed[:1000]}.",
            "Keep the right one beside it, under the same name but for the suffix. For a dump "
            "that fits several methods, profile the model itself with --method.",
        )
    return fitting[0][1]


def _stem(path: str) -> str:
    return os.path.splitext(os.path.abspath(path))[0]


def _call_misfits(record: Record, made: Calls) -> Iterator[str]:
    for at in sorted({*made, *record.kernels, *record.delegated}):
        call = made.get(at)
        if not (call and _is_recorded(record, at, call)):
            yield f"instruction {at} is {_actual(call)}, but {_recorded(record, at)} in the record"
        elif call.nodes is not None and at in record.delegated:
            for misfit in _node_misfits(record, record.delegated[at], call.nodes):
                yield f"the delegate call at instruction {at} {misfit}"


def _is_recorded(record: Record, at: int, call: Call) -> bool:
    """Whether the record has this call at that instruction, or has a reason to lack it."""
    if at in record.delegates:
        backend = backends.of_delegate(record.delegates[at].name)
        return call.delegated and call.name in (None, backend)
    if call.delegated:
        return record.branches and at not in record.kernels
    if call.name is None or _LATE_KERNEL.fullmatch(call.name.partition(".")[0]):
        return True
    if at in record.kernels:
        return runs_operator(record, record.kernels[at], call.name)
    return record.branches


def _actual(call: Call | None) -> str:
    if call is None:
        return "no call"
    return f"a call of {call.name or 'a delegate'}" if call.delegated else call.name or "a kernel"


def _recorded(record: Record, at: int) -> str:
    if at in record.delegates:
        return f"a call of {backends.of_delegate(record.delegates[at].name)}"
    if at in record.kernels:
        return " or ".join(sorted(record.operators.get(record.kernels[at], ["a kernel"])))
    return "absent"


def _node_misfits(
    record: Record, handles: list[int], nodes: Sequence[xnnpack.Node]
) -> Iterator[str]:
    operators = {handle: record.operators.get(handle, set()) for handle in handles}

    def may_give(handle: int, kind: str | None) -> bool:
        return kind not in _SOURCES or any(map(_SOURCES[kind].search, operators[handle]))

    products = sum(node.kind == xnnpack.PRODUCT for node in nodes)
    least = sum(bool(own) and own <= _ALWAYS_PRODUCTS for own in operators.values())
    most = sum(may_give(handle, xnnpack.PRODUCT) for handle in handles)
    if not least <= products <= most:
        recorded = least if products < least else most
        yield f"has {products} convolutions and matrix products, but {recorded} in the record"
    for node in set(nodes):
        sources = [node.handle] if node.handle else handles
        if not any(one in operators and may_give(one, node.kind) for one in sources):
            yield "holds other operators than in the record"


def _shape_misfits(record: Record, method: pte.Method) -> Iterator[str]:
    inputs = [value.spec.shape for value in method.inputs if value.spec.shape is not None]
    outputs = [value.spec.shape for value in method.outputs if value.spec.shape is not None]
    # A program gives back the inputs that it changes, before its outputs.
    outputs = outputs[max(len(outputs) - len(record.outputs), 0) :]
    sides = (("inputs", inputs, record.inputs), ("outputs", outputs, record.outputs))
    for side, actual, recorded in sides:
        if len(actual) != len(recorded) or not all(map(_is_shape, actual, recorded)):
            yield f"its {side} are {_listed(actual)}, but {_listed(recorded)} in the record"


def _is_shape(actual: Shape, recorded: Shape) -> bool:
    sizes = zip(actual, recorded, strict=False)
    return len(actual) == len(recorded) and all(wanted in (None, size) for size, wanted in sizes)


def _listed(shapes: Sequence[Shape]) -> str:
    return " ".join(str(list(shape)).replace("None", "?") for shape in shapes[:20]) or "none"
