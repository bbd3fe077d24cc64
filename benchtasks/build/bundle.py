"""Staging a runner with its libraries, as a cache entry named by its content."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.build import elf, libraries, symbols
from benchtasks.build.base import Bundle, RunnerChoice
from benchtasks.cache import digests, eviction, locks
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_KIND = "bundles"
_LIBC = {"android": "Android (bionic)", "linux": "Linux (glibc)", "macos": "macOS"}


class Contents(Struct, frozen=True):
    """What goes into a bundle, where it lies now."""

    executable: str
    files: dict[str, str]
    library_dirs: tuple[str, ...]
    absent: list[str] = []  # as in `libraries.Closure`
    strip: symbols.Strip | None = None


def gather(
    executable: Path,
    target: Target,
    search: Sequence[Path],
    extra: Mapping[str, Path],
    choice: RunnerChoice,
) -> Contents:
    """Find a runner, `extra` ({name: file or folder}), the user's files and their libraries."""
    _check_cpu(executable, target)
    added = extra_files(choice)
    if executable.name in added:
        raise _clash(executable.name)
    files = {**_expand(extra), **added, executable.name: str(executable)}
    # The runner goes first, so that its run path decides between two copies of a library.
    needed = libraries.closure(reversed(files.items()), target, search)
    strip = symbols.wanted(choice.include_symbols, target, search)
    return Contents(executable.name, files | needed.found, (".",), needed.absent, strip)


def publish(contents: Contents, target: Target, progress: Progress) -> Bundle:
    """Copy the contents into the cache, where a bundle of the same files is mended and reused."""
    with eviction.draft() as draft:
        copies = {name: draft / "files" / name for name in contents.files}
        for done, (name, copy) in enumerate(copies.items()):
            interrupts.check()
            progress.update("Bundling the runner", done, len(copies))
            source = contents.files[name]
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            runs = name == contents.executable or os.stat(source).st_mode & 0o100
            copy.chmod(0o755 if runs else 0o644)
            if target.system != "macos" and libraries.fits(source, target):
                elf.demote_rpath(copy)
        stripped = contents.strip.apply(copies, target, progress) if contents.strip else []
        wanted = digests.tree({name: str(copy) for name, copy in copies.items()}, remember=False)
        folder = eviction.entry(_KIND, wanted.key)
        with locks.locked(folder, progress, "the runner's bundle"):
            if not folder.is_dir():
                eviction.remove(folder)
            placed = [replace(file, path=str(folder / file.name)) for file in wanted.files]
            for name in digests.changed(placed, remember=False):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                eviction.remove(folder / name)
                digests.seal(copies[name])
                copies[name].rename(folder / name)
            tree = digests.tree({name: str(folder / name) for name in copies})
            kept = symbols.keep({name: contents.files[name] for name in stripped}, tree)
    return Bundle(
        tree=tree, executable=contents.executable, library_dirs=contents.library_dirs, symbols=kept
    )


def damage(bundle: Bundle, use: bool = True) -> str | None:
    """Why the bundle must be staged again, if it must.

    With `use`, it is also kept from eviction; without, nothing changes.
    """
    key, first = bundle.tree.key, bundle.tree.files[0]
    folder = (eviction.entry if use else eviction.locate)(_KIND, key)
    if first.path != str(folder / first.name) or not folder.exists():
        return "bundle missing"
    if use and bundle.symbols:
        eviction.entry(symbols.KIND, key)
    names = digests.changed(bundle.tree.files, remember=use)
    return f"bundle damaged: {', '.join(names)}" if names else None


def extra_files(choice: RunnerChoice) -> dict[str, str]:
    """The user's additions, under their own names."""
    named: dict[str, Path] = {}
    for path in map(Path, choice.extra_files):
        if not path.exists():
            message = f"The extra file {path} does not exist."
            raise BenchError("bad-extra-file", message, "Correct the path, or leave it out.")
        if named.setdefault(path.name, path) != path:
            raise _clash(path.name)
    return _expand(named)


def check_runner(path: Path, target: Target) -> None:
    """Refuse a file that can't run on the target. Scripts and static programs need no libc."""
    header = _check_cpu(path, target)
    if header is None or (header.loader is None and target.system != "macos"):
        return
    built = "Linux (musl)" if "musl" in str(header.loader) else _LIBC[header.target.system]
    if built != _LIBC[target.system]:
        raise BenchError(
            "wrong-libc",
            f"{path} was built for {built}, but the target is {_LIBC[target.system]}.",
            f"Use a runner built for {target}.",
        )


def _check_cpu(path: Path, target: Target) -> elf.Header | None:
    header = elf.header(path)
    if header is None:
        with path.open("rb") as file:
            if file.read(4).startswith((b"#!", b"\xca\xfe\xba\xbe")):  # or a universal Mach-O
                return None
        raise BenchError(
            "bad-runner",
            f"{path} is neither a program nor a script that starts with #!.",
            "Name the runner's executable.",
        )
    if header.target.cpu != target.cpu:
        raise BenchError(
            "wrong-cpu",
            f"{path} was built for {header.target.cpu}, but the target's CPU is {target.cpu}.",
            f"Use a runner, or a compiler, for {target}.",
        )
    return header


def _clash(name: str) -> BenchError:
    message = f"Two files would be called {name} in the runner's bundle."
    return BenchError("bad-extra-file", message, "Rename one of them, or leave it out.")


def _expand(named: Mapping[str, Path]) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, path in named.items():
        if path.is_dir():
            files |= {f"{name}/{inner}": each for inner, each in digests.listing(path).items()}
        else:
            files[name] = str(path)
    return files
