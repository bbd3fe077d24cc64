"""SHA-256 of files, remembered so that an unchanged file is read only once."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from benchtasks import interrupts
from benchtasks.cache import eviction, records
from benchtasks.cache.tree import File, Tree
from benchtasks.progress import SILENT, Progress

# Timestamps are coarse: a file this young can change again and keep them.
SETTLE_NS = 2 * 10**9
_SEALED_NS = 1_000_000_002 * 10**9
_CHUNK = 1 << 20


class Memo:
    """The digests of one set of files, kept in one record under `name`."""

    def __init__(self, name: str) -> None:
        self._path = eviction.locate(eviction.MEMOS, hashlib.sha256(os.fsencode(name)).hexdigest())
        self._stored = records.read(self._path, dict[str, str]) or {}
        self._seen: dict[str, str] = {}

    def file(self, name: str, path: str, progress: Progress = SILENT) -> File:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
            raise OSError(errno.EINVAL, "Not a regular file", path)
        size, modified, changed = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        signature = f"{status.st_dev} {status.st_ino} {size} {modified} {changed}"
        settled = modified == _SEALED_NS or time.time_ns() - changed > SETTLE_NS
        sha256 = self._stored.get(signature) or _read(path, size, progress)
        if settled:
            self._seen[signature] = sha256
        return File(name, path, size, sha256, bool(status.st_mode & stat.S_IXUSR))

    def save(self) -> None:
        """Keep what was asked for since this memo was opened, and forget the rest."""
        if self._seen != self._stored:
            with suppress(OSError):  # without it the next run is slower, no more
                records.write(self._path, self._seen)


def tree(files: Mapping[str, str], progress: Progress = SILENT, remember: bool = True) -> Tree:
    """Digest {name in the tree: path on the host}. Without `remember`, nothing is written."""
    memo = Memo("\0".join(sorted(files.values())))
    found = tuple(memo.file(name, files[name], progress) for name in sorted(files))
    if remember:
        memo.save()
    return Tree(found)


def changed(files: Sequence[File], remember: bool) -> list[str]:
    """The names of the files that are gone, or no longer as they were digested."""
    present = {file.name: file.path for file in files if os.path.isfile(file.path)}
    now = set(tree(present, remember=remember).files)
    return [file.name for file in files if file not in now]


def of_file(path: str | Path) -> str:
    """One file's SHA-256. Nothing is written."""
    return tree({"": str(path)}, remember=False).sha256


def listing(folder: str | Path) -> dict[str, str]:
    """Every file under `folder`, as `tree` takes them. Links are followed, except in circles."""
    files: dict[str, str] = {}

    def walk(path: str, prefix: str, above: frozenset[str]) -> None:
        interrupts.check()
        if (real := os.path.realpath(path)) in above:
            return
        with os.scandir(path) as children:
            for child in children:
                if child.is_dir():
                    walk(child.path, f"{prefix}{child.name}/", above | {real})
                elif child.is_file():
                    files[prefix + child.name] = child.path

    walk(os.fspath(folder), "", frozenset())
    return files


def seal(path: str | Path) -> None:
    """Backdate a file we just wrote. Any write now shows, so its digest needs no settling."""
    os.utime(path, ns=(_SEALED_NS, _SEALED_NS))


def of(value: object) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def _read(path: str, size: int, progress: Progress) -> str:
    digest, done = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK):
            interrupts.check()
            digest.update(chunk)
            done += len(chunk)
            if size > _CHUNK:
                progress.update(f"Hashing {os.path.basename(path)}", done, size, "B")
    return digest.hexdigest()
