"""The copy of a checkout that builds read.

Every ref of a source, and its working tree, is built from this one folder. Only the files that
differ are rewritten, so Ninja compiles only what changed, whatever times the originals have.
A build also never writes into the user's checkout.
"""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build.checkout import Snapshot, changed_at
from benchtasks.cache import eviction, records
from benchtasks.cache.tree import Tree
from benchtasks.progress import Progress

KIND = "stages"
OURS = ".benchtasks"  # the folder in which a build finds our own sources

_NEVER_LINKED = (".git", "__pycache__", OURS)
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".S", ".cmake")

# What the last sync left: each name, what it holds, and its ctime. Names may not be UTF-8.
_Manifest = list[tuple[bytes, bytes, int]]


class _Wanted(Struct, frozen=True):
    origin: str  # the file to copy, or where a link is to lead
    sha256: str | None = None  # None for a link

    def identity(self) -> bytes:
        if self.sha256 is None:
            return os.fsencode(self.origin)
        return f"{self.sha256} {os.access(self.origin, os.X_OK)}".encode()


class Stage:
    """One source's copy, which the caller locks."""

    def __init__(self, key: str, name: str) -> None:
        self._key = key
        self.folder = eviction.locate(KIND, key) / name
        self._manifest = self.folder.with_name("manifest")

    def sync(
        self, top: Path, files: Snapshot, ours: Tree, generated: Sequence[str], progress: Progress
    ) -> list[str]:
        """Make it a copy of `top`, with our files beside the checkout's.

        The snapshot's files are copied, and whatever else lies among them is linked to.
        Returns the linked files that a CMake glob might compile.
        """
        links = dict(_links(top, files.files, generated))
        wanted = {name: _Wanted(f"{top}/{name}", sha256) for name, sha256 in files.files.items()}
        wanted |= {f"{OURS}/{file.name}": _Wanted(file.path, file.sha256) for file in ours.files}
        wanted |= {name: _Wanted(target) for name, target in links.items()}

        home = eviction.entry(KIND, self._key)
        manifest = records.read(self._manifest, _Manifest)
        if manifest is None:
            eviction.remove(home)
        present = {os.fsdecode(name): (identity, at) for name, identity, at in manifest or ()}
        # So that a later sync removes what a killed one added.
        self._record(dict.fromkeys(wanted, (b"", 0)) | present)

        for name in present.keys() - wanted.keys():
            self._remove(name)
        placed = {}
        for index, (name, want) in enumerate(wanted.items()):
            if index % 256 == 0:
                interrupts.check()
                progress.update("Copying the checkout into the cache", index, len(wanted))
            path, identity = f"{self.folder}/{name}", want.identity()
            if present.get(name) != (identity, changed_at(path, follow=False)):
                _place(Path(path), want)
                if name in files.changed_ns and changed_at(want.origin) != files.changed_ns[name]:
                    identity = b""  # edited since it was hashed, so the copy may hold anything
            placed[name] = identity, changed_at(path, follow=False)
        self._record(placed)
        return sorted(name for name in links if name.endswith(_COMPILED))

    def clear(self) -> None:
        """Have the next sync start from nothing."""
        eviction.remove(self._manifest)

    def _record(self, entries: dict[str, tuple[bytes, int]]) -> None:
        records.write(self._manifest, [(os.fsencode(name), *own) for name, own in entries.items()])

    def _remove(self, name: str) -> None:
        path = self.folder / name
        # After a killed sync, a folder on the way may by now be a link into the user's checkout.
        if any((self.folder / parent).is_symlink() for parent in Path(name).parents):
            return
        with suppress(OSError):
            eviction.remove(path)
            os.removedirs(path.parent)


def _place(path: Path, want: _Wanted) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    eviction.remove(path)
    if want.sha256 is None:
        path.symlink_to(want.origin)
    else:
        with suppress(FileNotFoundError):  # just deleted, which counts as an edit during the build
            shutil.copy(want.origin, path)


def _links(top: Path, copied: Iterable[str], generated: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The name and target of all else in the copied folders: ignored files, links to folders."""
    files, folders = set(copied), {""}
    for name in files:
        while (name := posixpath.dirname(name)) not in folders:
            folders.add(name)
    known = files | folders | set(generated)
    real_top = os.path.realpath(top)
    for folder in folders:
        for child in os.listdir(top / folder):
            name = posixpath.join(folder, child)
            if name in known or child in _NEVER_LINKED:
                continue
            real = os.path.realpath(top / name)
            if (top / name).is_symlink() and Path(real).is_relative_to(real_top):
                yield name, os.path.relpath(real, os.path.join(real_top, folder))
            else:
                yield name, real
