"""The libraries that a runner needs and its target doesn't bring."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build import elf, toolchain
from benchtasks.devices.base import Target

# A copy of these from the host would clash with the device's kernel, loader or drivers.
_DRIVERS = r"EGL|GL|GLESv\w+|OpenCL|vulkan|cuda|[ac]dsprpc"
_SYSTEM = {
    "linux": re.compile(
        rf"ld-linux|lib(c|m|mvec|dl|pthread|rt|util|resolv|anl|stdc\+\+|gcc_s|{_DRIVERS})\.so"
    ),
    "android": re.compile(
        r"lib(c|m|dl|z|log|stdc\+\+|android|nativewindow|neuralnetworks|jnigraphics|mediandk"
        rf"|camera2ndk|binder_ndk|aaudio|OpenSLES|sync|{_DRIVERS})\.so"
    ),
    "macos": re.compile(r"libSystem\."),
}


class Closure(Struct, frozen=True):
    found: dict[str, str]  # the name a loader asks for -> the file on the host
    absent: list[str]  # places that were tried: a file appearing there changes the answer


def closure(files: Iterable[tuple[str, str]], target: Target, search: Sequence[Path]) -> Closure:
    """What `files` (name, path) need, from their run paths or from anywhere under `search`.

    One that is nowhere on the host is left out: the device may have it, and a trial run tells.
    """
    pending = list(files)
    known = {os.path.basename(name) for name, _ in pending}
    result = Closure({}, [])

    @functools.cache
    def index() -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for top in search:
            for path in breadth_first(top):
                paths.setdefault(os.path.basename(path), []).append(path)
        return paths

    def candidates(name: str, folders: list[str]) -> Iterator[str]:
        yield from (os.path.join(folder, name) for folder in [*folders, *map(str, search)])
        yield from index().get(name, ())
        yield from (os.path.join(folder, name) for folder in _host_folders(target))

    for _, path in pending:
        interrupts.check()
        if not _fits(path, target):  # data, a script, or code for a DSP
            continue
        names, folders = _needs(path, target)
        for name in names:
            if name in known or "/" in name or _SYSTEM[target.system].match(name):
                continue
            for candidate in candidates(name, folders):
                if _fits(candidate, target):
                    known.add(name)
                    result.found[name] = candidate
                    pending.append((name, candidate))
                    break
                if not os.path.exists(candidate):
                    result.absent.append(candidate)
    return result


def breadth_first(top: str | Path) -> Iterator[str]:
    """The files of a build directory or an SDK, shallowest first."""
    folders = [os.fspath(top)] if os.path.isdir(top) else []
    for folder in folders:
        interrupts.check()
        for child in sorted(os.scandir(folder), key=lambda child: child.name):
            if not child.is_dir():
                yield child.path
            elif not child.is_symlink() and child.name not in ("CMakeFiles", ".git"):
                folders.append(child.path)


def _fits(path: str, target: Target) -> bool:
    built_for = elf.target_of(path) if os.path.isfile(path) else None
    return built_for is not None and built_for.cpu == target.cpu


def _needs(path: str, target: Target) -> tuple[list[str], list[str]]:
    origin = os.path.dirname(os.path.realpath(path))
    nearby = [origin, os.path.join(os.path.dirname(origin), "lib")]
    if target.system == "macos":
        names = re.findall(rb"@(?:rpath|loader_path)/([\w.+-]+\.dylib)\0", Path(path).read_bytes())
        return [name.decode() for name in names], nearby
    links = elf.links(path)
    return links.needed, [*links.folders, *nearby]


def _host_folders(target: Target) -> list[str]:
    if target.system != "linux":
        return []
    triple = toolchain.TRIPLES.get(target.cpu, target.cpu)
    named = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    usual = ("/usr/local/lib", f"/usr/lib/{triple}", f"/usr/{triple}/lib", "/usr/lib64", "/usr/lib")
    return [*named, *usual]
