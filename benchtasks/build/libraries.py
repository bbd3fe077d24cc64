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
from benchtasks.errors import BenchError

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


class _Places(Struct, frozen=True):
    """Folders to look in, before and after the folder that the runner was taken from."""

    near: tuple[str, ...] = ()
    far: tuple[str, ...] = ()


def closure(files: Iterable[tuple[str, str]], target: Target, search: Sequence[Path]) -> Closure:
    """What `files` (name, path; the runner first) need, from run paths or under `search`.

    One that is nowhere on the host is left out: the device may have it, and a trial run tells.
    """
    named = dict(files)
    known = set(map(os.path.basename, named))
    pending = [(path, _Places()) for path in named.values()]
    homes = [top for top in search if _inside(pending[0][0], top)]
    result = Closure({}, [])

    @functools.cache
    def index(top: Path) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in breadth_first(top):
            paths.setdefault(os.path.basename(path), []).append(path)
        return paths

    def candidates(name: str, places: _Places) -> Iterator[str]:
        others = [top for top in search if top not in homes]
        for folders, tops in (places.near, homes), (places.far, others):
            distinct = dict.fromkeys([*folders, *map(str, tops)])
            yield from (os.path.join(folder, name) for folder in distinct)
            yield from (path for top in tops for path in index(top).get(name, ()))
        yield from (os.path.join(folder, name) for folder in _host_folders(target))

    for path, inherited in pending:
        interrupts.check()
        if not fits(path, target):  # data, a script, or code for a DSP
            continue
        names, own = _needs(path, target, homes)
        # A DT_RPATH also serves the libraries' own needs.
        places = _Places(own.near + inherited.near, own.far + inherited.far)
        for name in names:
            if name in known or _SYSTEM[target.system].match(os.path.basename(name)):
                continue
            if "/" in name:
                _refuse_host_path(path, name)
                continue
            for candidate in candidates(name, places):
                if fits(candidate, target):
                    known.add(name)
                    result.found[name] = candidate
                    pending.append((candidate, places))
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


def fits(path: str, target: Target) -> bool:
    built_for = elf.target_of(path) if os.path.isfile(path) else None
    return built_for is not None and built_for.cpu == target.cpu


def _needs(path: str, target: Target, homes: Sequence[Path]) -> tuple[list[str], _Places]:
    real = Path(os.path.realpath(path))
    origin, lib = str(real.parent), str(real.parent.parent / "lib")
    if target.system == "macos":
        names = re.findall(rb"@(?:rpath|loader_path)/([\w.+-]+\.dylib)\0", real.read_bytes())
        return [name.decode() for name in names], _Places((origin, lib))
    links = elf.links(path)
    relative = [each.replace("$ORIGIN", origin) for each in links.run_path if "$ORIGIN" in each]
    # An absolute run path tells where the file was built, and it may have been copied since.
    absolute = [each for each in links.run_path if os.path.isabs(each)]
    moved = [copy for each in absolute for copy in _copies(Path(each), real)]
    at_home = [each for each in absolute if any(_inside(each, home) for home in homes)]
    near = (*relative, *moved, *at_home, origin)
    return links.needed, _Places(near, (*absolute, lib)) if absolute else _Places((*near, lib))


def _copies(folder: Path, file: Path) -> Iterator[str]:
    """Where `folder` is in `file`'s tree, if that is a copy of a tree that holds both."""
    for original in (folder, *folder.parents):
        for copy in file.parents:
            if os.path.isfile(twin := original / file.relative_to(copy)):
                if twin.resolve() != file:
                    yield str(copy / folder.relative_to(original))
                return


def _inside(path: str, top: Path) -> bool:
    return any(Path(form(path)).is_relative_to(form(top)) for form in (str, os.path.realpath))


def _refuse_host_path(path: str, library: str) -> None:
    if os.path.isabs(library) and os.path.exists(library):
        raise BenchError(
            "bad-runner",
            f"{path} names the library {library} by its path, so it would not use a bundled copy.",
            "Link that library with -Wl,-soname,NAME or through -L and -l, and build again.",
        )


def _host_folders(target: Target) -> list[str]:
    if target.system != "linux":
        return []
    triple = toolchain.TRIPLES.get(target.cpu, target.cpu)
    named = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    usual = ("/usr/local/lib", f"/usr/lib/{triple}", f"/usr/{triple}/lib", "/usr/lib64", "/usr/lib")
    return [*named, *usual]
