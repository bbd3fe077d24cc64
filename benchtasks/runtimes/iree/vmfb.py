"""What a compiled module (.vmfb) holds. The slots follow bytecode_module_def.fbs."""

from __future__ import annotations

import mmap
import re
import struct

from msgspec import Struct

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Signature
from benchtasks.runtimes.formats import flatbuffer, modelfile
from benchtasks.runtimes.formats.flatbuffer import Slots, Table

_MODULE = Slots(exported_functions=7, function_signatures=8, rodata_segments=9)
_SEGMENT = Slots(embedded_data=2, external_data_offset=3, external_data_length=4)
_EXPORT = Slots(local_name=0, internal_ordinal=1)
_SIGNATURE = Slots(calling_convention=0, attrs=1)
_ATTR = Slots(key=0, value=1)
# The compiler's targets, by the names of their executable formats.
_TARGETS = {
    "llvm-cpu": r"(embedded|system)-(elf|dylib|dll|wasm)-\w+",
    "vmvx": r"vmvx-bytecode-fb",
    "vulkan-spirv": r"vulkan-spirv-fb(-ptr)?",
    "metal-spirv": r"metal-msl-fb",
    "cuda": r"cuda-nvptx-fb",
    "rocm": r"rocm-hsaco-fb",
}
_LONGEST_FORMAT = 40
_KINDS = {"f": "float", "bf": "bfloat", "i": "int", "si": "int", "ui": "uint"}


class Module(Struct, frozen=True):
    functions: dict[str, Signature]
    targets: tuple[str, ...]  # that it holds code for, each once


def read(path: str) -> Module:
    with modelfile.mapped(path) as data:
        start = _start(data)
        modelfile.require_size(data, start + 12)
        if data[start + 8 : start + 12] != b"IREE":
            raise modelfile.foreign(path, "an IREE module")
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        modelfile.require_size(data, end)
        module = flatbuffer.root(data, start + 4, end)
        targets = []
        for segment in module.tables(_MODULE.rodata_segments):
            at = end + segment.scalar(_SEGMENT.external_data_offset, "Q")
            modelfile.require_size(data, at + segment.scalar(_SEGMENT.external_data_length, "Q"))
            if segment.length(_SEGMENT.embedded_data) <= _LONGEST_FORMAT:
                text = segment.string(_SEGMENT.embedded_data) or ""
                targets += [name for name, its in _TARGETS.items() if re.fullmatch(its, text)]
        signatures = module.tables(_MODULE.function_signatures)
        functions = {
            name: _signature(signatures[export.scalar(_EXPORT.internal_ordinal, "i")])
            for export in module.tables(_MODULE.exported_functions)
            if (name := export.string(_EXPORT.local_name)) and not name.startswith("__")
        }
        return Module(functions, tuple(dict.fromkeys(targets)))


def _start(data: mmap.mmap) -> int:
    """Where the FlatBuffer's length lies. The compiler wraps it in a zip, uncompressed."""
    if data[:4] != b"PK\3\4" or len(data) < 30:
        return 0
    name, extra = struct.unpack_from("<HH", data, 26)
    return int(30 + name + extra)


def _signature(table: Table) -> Signature:
    """From a declaration such as `sync func @main(%input0: tensor<?x4xf32>) -> (%output0: i32)`."""
    attrs = table.tables(_SIGNATURE.attrs)
    attributes = {each.string(_ATTR.key): each.string(_ATTR.value) for each in attrs}
    declaration = re.sub(r"\{[^{}]*\}", "", attributes.get("iree.abi.declaration") or "")
    inputs, arrow, outputs = declaration.partition(") -> (")
    if arrow:
        return Signature(_specs(inputs), _specs(outputs))
    convention = table.string(_SIGNATURE.calling_convention) or ""
    return Signature(() if convention.startswith("0v_") else None)


def _specs(text: str) -> tuple[TensorSpec, ...] | None:
    specs = []
    for declared in re.findall(r": ([^\s,)]+)", text):
        found = re.fullmatch(
            r"(tensor<)?((?:(?:\d{1,18}|\?)x)*)(?:i1|(f|bf|i|si|ui)(8|16|32|64))>?", declared
        )
        if not found:
            return None
        is_tensor, lengths, kind, bits = found.groups()
        shape = tuple(-1 if length == "?" else int(length) for length in lengths.split("x")[:-1])
        dtype = _KINDS[kind] + bits if kind else "bool"
        specs.append(TensorSpec(dtype, shape if is_tensor else None))
    return tuple(specs)
