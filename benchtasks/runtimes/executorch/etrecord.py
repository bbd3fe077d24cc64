"""What an ETRecord says of a program's instructions, read without PyTorch.

A record is a zip. Only three kinds of entry are opened, all JSON, and never its pickles:

    debug_handle_map                      method -> instruction -> the handles of its nodes
    delegate_map                          method -> instruction -> its delegate and that one's ids
    edge_dialect_exported_program/METHOD  the graph: each node's handle, module and stack trace

A handle stands for one PyTorch operator, and is shared by the nodes that it was decomposed into.
"""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import TypeVar

import msgspec
from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.formats.modelfile import Malformed
from benchtasks.runtimes.profiles import Line, Place

MOST_JSON_BYTES = 256_000_000
SAVE = (
    "Export with generate_etrecord=True, and save the record with "
    "program.get_etrecord().save(FILE) when you write the .pte."
)

_MARK = "ETRECORD_V0"
_GRAPH = "edge_dialect_exported_program"
_LONGEST_TEXT = 1000
_DEEPEST_MODULE = 64
_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9})\b.*(?:\n {4}(.*))?')
_TORCH_CODE = re.compile(r"^<|(^|[\\/])torch[\\/](_|nn|fx|ao|amp|autograd|export|functional|utils)")
# Python writes these into JSON, which has no such numbers: alone, or in a list of floats.
_NOT_FINITE = re.compile(rb'": (-?Infinity|NaN|\[(?=[^]["]*[IN])[^]["]*\])')
_NO_MODULE = "_empty_nn_module_stack"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)

_T = TypeVar("_T")
_refusal = partial(modelfile.refusal, noun="etrecord")

Shape = tuple[int | None, ...]  # None for a dimension that is left open


class Delegate(Struct, frozen=True):
    name: str  # such as XnnpackBackend
    delegate_map: dict[str, list[int]] | None = None  # the id of one of its events -> handles


class Record(Struct, frozen=True):
    """One method of an export."""

    method: str
    kernels: dict[int, int]  # instruction -> handle
    delegated: dict[int, list[int]]  # instruction -> handles
    delegates: dict[int, Delegate]  # by instruction
    operators: dict[int, set[str]]  # by handle, without namespace or overload: "add"
    places: dict[int, set[Place]]  # by handle, if known; empty for what a tool has inserted
    classes: dict[str, str]  # by module name
    inputs: list[Shape]  # these two of the tensors only
    outputs: list[Shape]
    branches: bool  # it has control flow, inside which instructions have no handles


# The parts of torch.export's schema that are read.


class _Metadata(Struct):
    debug_handle: str = ""
    nn_module_stack: str = ""
    stack_trace: str = ""


class _Node(Struct):
    target: str
    metadata: _Metadata


class _Size(Struct):
    as_int: int | None = None


class _Tensor(Struct):
    sizes: list[_Size]


class _Name(Struct):
    name: str


class _Argument(Struct):
    as_tensor: _Name | None = None


class _UserValue(Struct):
    arg: _Argument


class _Spec(Struct):
    user_input: _UserValue | None = None
    user_output: _UserValue | None = None


class _Signature(Struct):
    input_specs: list[_Spec]
    output_specs: list[_Spec]


class _Graph(Struct):
    nodes: list[_Node]
    tensor_values: dict[str, _Tensor]


class _GraphModule(Struct):
    graph: _Graph
    signature: _Signature


class _Program(Struct):
    graph_module: _GraphModule


def read(path: str, method: str | None = None) -> list[Record]:
    """The methods of the record at `path`: all, or only the one named if it has that."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "doesn't exist"
        raise _refusal(path, "not-found", cause, "Check the path given to --etrecord.")
    with open(path, "rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise _foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                if _MARK not in archive.namelist():
                    raise _foreign(path)
                return list(_methods(_Entries(path, archive), method))
        except (Malformed, OSError, RecursionError, msgspec.MsgspecError, *_UNREADABLE) as error:
            cause = f"is truncated or damaged: {str(error)[:200] or 'it ends too soon'}"
            raise _refusal(path, "corrupt", cause, "Copy it again, or export again.") from error


def _foreign(path: str) -> BenchError:
    if placeholder := modelfile.placeholder(path):
        return modelfile.foreign(path, "an ETRecord", "etrecord", placeholder)
    return _refusal(path, "foreign", "is not an ETRecord", SAVE)


class _Entries:
    """Unpacks a record's JSON, up to a limit for all of it."""

    def __init__(self, path: str, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive
        self._allowance = MOST_JSON_BYTES
        self.names = set(archive.namelist())

    def decode(self, name: str, kind: type[_T]) -> _T:
        if name not in self.names:
            raise Malformed(f"it has no entry {name}")
        entry = self._archive.getinfo(name)
        # With other kinds of compression, zipfile unpacks more than it is asked for.
        is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not is_plain or entry.flag_bits & 1:
            raise Malformed(f"{name} is encrypted, or compressed in an unusual way")
        self._allowance -= entry.file_size
        if self._allowance < 0:
            cause = f"holds over {MOST_JSON_BYTES // 10**6} MB of graphs, which is the limit"
            hint = "Export the method by itself or a part of the model, or leave out --etrecord."
            raise _refusal(self._path, "too-large", cause, hint)
        with self._archive.open(entry) as file:
            text = file.read(entry.file_size)
        return msgspec.json.decode(_NOT_FINITE.sub(b'": null', text), type=kind)


def _methods(entries: _Entries, wanted: str | None) -> Iterator[Record]:
    handles = entries.decode("debug_handle_map", dict[str, dict[int, int | list[int]]])
    delegates = entries.decode("delegate_map", dict[str, dict[int, Delegate]])
    for method, own in handles.items():
        if wanted not in (None, method):
            continue
        # Older records hold one graph, under a name without the method's.
        is_older = _GRAPH in entries.names and (len(handles) == 1 or method == "forward")
        program = entries.decode(_GRAPH if is_older else f"{_GRAPH}/{method}", _Program)
        yield _record(method, own, delegates.get(method, {}), program.graph_module)


def _record(
    method: str,
    handles: dict[int, int | list[int]],
    delegates: dict[int, Delegate],
    module: _GraphModule,
) -> Record:
    graph, signature = module.graph, module.signature
    record = Record(
        method=method,
        kernels={at: own for at, own in handles.items() if isinstance(own, int)},
        delegated={at: own for at, own in handles.items() if isinstance(own, list)},
        delegates=delegates,
        operators={},
        places={},
        classes={},
        inputs=_shapes(graph, [spec.user_input for spec in signature.input_specs]),
        outputs=_shapes(graph, [spec.user_output for spec in signature.output_specs]),
        branches=any(".higher_order." in node.target for node in graph.nodes),
    )
    if record.delegated.keys() != delegates.keys():
        raise Malformed("its two maps disagree about the delegate calls")
    for node in graph.nodes:
        if not node.metadata.debug_handle.isdecimal():
            continue
        handle = int(node.metadata.debug_handle)
        record.operators.setdefault(handle, set()).add(_operator(node.target))
        stack = _module_stack(node.metadata.nn_module_stack)
        if _is_inserted(node, stack):
            record.places.setdefault(handle, set())
        elif stack:
            record.classes.update(stack)
            place = Place(_lineage(stack[-1][0]), _line(node.metadata.stack_trace))
            record.places.setdefault(handle, set()).add(place)
    return record


def _shapes(graph: _Graph, values: list[_UserValue | None]) -> list[Shape]:
    names = [value.arg.as_tensor.name for value in values if value and value.arg.as_tensor]
    if not graph.tensor_values.keys() >= set(names):
        raise Malformed("an input or output has no shape")
    shapes = {name: graph.tensor_values[name].sizes for name in names}
    sizes = {name: tuple(size.as_int for size in shape) for name, shape in shapes.items()}
    return [sizes[name] for name in names]


def _operator(target: str) -> str:
    """`add` for both `torch.ops.aten.add.Tensor` and `_operator.add`."""
    parts = target.split(".")
    return parts[-2] if "ops" in parts[:-2] else parts[-1]


def _module_stack(text: str) -> list[tuple[str, str]]:
    """The name and class of each module that was running, outermost first. Empty if unknown."""
    stack = []
    for entry in text.split(";"):
        # An entry is "key,name,class". The key repeats the name, with any commas in that.
        parts = entry.split(",")
        if len(parts) < 3 or len(parts) % 2 == 0:
            return []
        kind = parts[-1].rpartition(".")[2][:_LONGEST_TEXT]
        stack.append((",".join(parts[len(parts) // 2 : -1]), kind))
    return stack


def _is_inserted(node: _Node, stack: list[tuple[str, str]]) -> bool:
    """Whether the exporter added the node to work out a size, or a quantiser did."""
    if ".quantized_decomposed." in node.target:
        # These are said to be the whole model's, whichever layer they serve.
        return not any(name for name, _ in stack)
    return node.metadata.nn_module_stack.startswith(_NO_MODULE)


def _lineage(name: str) -> tuple[str, ...]:
    """("", "a", "a.b") for the module a.b."""
    parts = name.split(".") if name else []
    if len(name) > _LONGEST_TEXT or len(parts) > _DEEPEST_MODULE:
        raise Malformed("a module's name is impossibly long")
    return tuple(".".join(parts[:depth]) for depth in range(len(parts) + 1))


def _line(stack_trace: str) -> Line | None:
    """The innermost line that isn't PyTorch's own."""
    for file, number, code in reversed(_FRAME.findall(stack_trace)):
        if not _TORCH_CODE.search(file):
            return Line(file[-_LONGEST_TEXT:], int(number), code.strip()[:_LONGEST_TEXT] or None)
    return None
