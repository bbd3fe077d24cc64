"""What a program was built for, which libraries it names, and where it looks for them."""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from benchtasks.devices.base import Target
from benchtasks.errors import BenchError

_MACHINES = {3: "x86", 40: "armv7", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
_MACH_O = {b"\xcf\xfa\xed\xfe\x0c\0\0\x01": "aarch64", b"\xcf\xfa\xed\xfe\x07\0\0\x01": "x86_64"}
_INTERP, _NOTE = 3, 4
_DT_RUNPATH = 29
_ANDROID_NOTE = b"\x01\0\0\0Android\0"


class Header(Struct, frozen=True):
    target: Target
    loader: str | None = None  # None for a static program, which needs no libc


class Links(Struct, frozen=True):
    needed: list[str]
    run_path: list[str]  # with ${ORIGIN} spelled $ORIGIN
    rpath_tags: list[int]  # where in the file a DT_RPATH in force is declared
    has_symbols: bool
    has_debug_info: bool


def header(path: str | Path) -> Header | None:
    """A native program's or library's header, else None. Warm runs call this, so no pyelftools."""
    try:
        with open(path, "rb") as file:
            head = file.read(64)
            if cpu := _MACH_O.get(head[:8]):
                return Header(Target("macos", cpu), "dyld")
            return _elf_header(file, head) if head.startswith(b"\x7fELF") else None
    except (OSError, OverflowError, ValueError, struct.error):
        return None


def target_of(path: str | Path) -> Target | None:
    """What a file was built for. None if it is missing, a script or no program."""
    found = header(path)
    return found.target if found else None


def links(path: str | Path) -> Links:
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    with open(path, "rb") as file:
        try:
            elf = ELFFile(file)
            segments = [each for each in elf.iter_segments() if isinstance(each, DynamicSegment)]
            stride = elf.structs.Elf_Dyn.sizeof()
            tags = {
                segment["p_offset"] + index * stride: vars(tag)
                for segment in segments
                for index, tag in enumerate(segment.iter_tags())
            }
            has_symbols = any(elf.iter_sections("SHT_SYMTAB"))
            has_debug_info = any(each.name.endswith("debug_info") for each in elf.iter_sections())
        except Exception as error:  # on a damaged file, pyelftools raises all sorts
            message = f"{path} is cut short or damaged ({error})."
            raise BenchError("bad-runner", message, "Build or copy it again.") from None
    needed, runpath, rpath = (
        {offset: tag[key] for offset, tag in tags.items() if key in tag}
        for key in ("needed", "runpath", "rpath")
    )
    folders = ":".join((runpath or rpath).values()).replace("${ORIGIN}", "$ORIGIN").split(":")
    rpath_tags = [] if runpath else list(rpath)
    return Links(list(needed.values()), folders, rpath_tags, has_symbols, has_debug_info)


def demote_rpath(path: Path) -> None:
    """Turn a DT_RPATH that leads out of the file's folder into a DT_RUNPATH, in place.

    The loader tries the first before LD_LIBRARY_PATH, and the second after it.
    """
    found = links(path)
    if all(each.startswith("$ORIGIN") and ".." not in each for each in found.run_path):
        return
    with path.open("r+b") as file:
        for offset in found.rpath_tags:
            file.seek(offset)
            file.write(bytes([_DT_RUNPATH]))  # every target is little-endian


def _elf_header(file: BinaryIO, head: bytes) -> Header:
    wide = head[4:5] == b"\2"
    machine, table, stride, count = struct.unpack_from(
        "<18xH12xQ14xHH" if wide else "<18xH8xI10xHH", head
    )
    loader, android = None, False
    for index in range(count):
        file.seek(table + index * stride)
        kind, offset, size = struct.unpack_from("<I4xQ16xQ" if wide else "<II8xI", file.read(40))
        if kind in (_INTERP, _NOTE):
            file.seek(offset)
            content = file.read(min(size, 4096))
            if kind == _INTERP:
                loader = os.fsdecode(content.rstrip(b"\0"))
            android |= _ANDROID_NOTE in content or content.startswith(b"/system/bin/")
    cpu = _MACHINES.get(machine, f"machine{machine}")
    return Header(Target("android" if android else "linux", cpu), loader)
