"""The cache's entries: where they lie, which are in use, and which go when it is too large.

A run pins an entry with a shared lock on one byte of a single file, and eviction needs that
byte exclusively. So any number of pins cost one descriptor, and they end with the process.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import stat
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchtasks import interrupts, options
from benchtasks.cache import folder, locks
from benchtasks.errors import BenchError

DEFAULT_CAP = "20GB"
MEMOS = "digests"
_DRAFTS = "drafts"
_MEMO_SECONDS = 30 * 24 * 3600


class _Pins:
    """This process's locks on one cache. Closing any descriptor of the file drops them all."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.file = path.open("a+b")
        self.held: set[int] = set()

    def lock(self, byte: int, operation: int) -> bool:
        try:
            fcntl.lockf(self.file, operation, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
        return True


_pins: dict[Path, _Pins] = {}
_runs: list[None] = []  # one for each `pinning` under way
_mutex = threading.RLock()


def home() -> Path:
    """The entries' folder. Nothing outside it is deleted, whatever shares the cache's folder."""
    return folder.root() / "entries.v1"


def locate(kind: str, key: str) -> Path:
    """Where an entry would be. Changes nothing."""
    return home() / kind / key


def entry(kind: str, key: str) -> Path:
    """An entry's folder, marked as used and kept for as long as we run. It may not exist."""
    path = locate(kind, key)
    with _mutex:
        pins = _own_pins()
        pins.lock(_byte(path), fcntl.LOCK_SH)  # an eviction holds it only for a rename
        pins.held.add(_byte(path))
    with suppress(FileNotFoundError):
        os.utime(path)
    return path


@contextmanager
def draft() -> Iterator[Path]:
    """An empty folder on the cache's file system. What a kill leaves, the next trim removes."""
    path = entry(_DRAFTS, os.urandom(8).hex())
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        remove(path)


def release() -> None:
    """Give up this process's pins, as its end would."""
    with _mutex:
        while _pins:
            _pins.popitem()[1].file.close()


@contextmanager
def pinning() -> Iterator[None]:
    """For a process that outlives its runs: release the pins once none is under way."""
    with _mutex:
        _runs.append(None)
    try:
        yield
    finally:
        with _mutex:
            _runs.pop()
            if not _runs:
                release()


def cap() -> int:
    text = os.environ.get("BENCHTASKS_CACHE_MAX") or DEFAULT_CAP
    try:
        return int(options.SIZE.parse(text, Path()))
    except ValueError:
        cause = f"BENCHTASKS_CACHE_MAX is {text!r}, which is not a size."
        raise BenchError(
            "bad-cache-cap", cause, "Set it to a size such as 500MB or 20GB."
        ) from None


def trim() -> None:
    """Evict the least recently used past the cap. It walks the cache: call it after growth."""
    limit = cap()
    kept = []
    for path in _entries():
        with suppress(FileNotFoundError):
            used, kind = path.lstat().st_mtime, path.parent.name
            if kind == _DRAFTS or (kind == MEMOS and time.time() - used > _MEMO_SECONDS):
                _evict(path)
            elif kind != MEMOS:
                kept.append((used, path, _size(path)))
    total = sum(size for _, _, size in kept)
    for _, path, size in sorted(kept):
        if total > limit and _evict(path):
            total -= size


def clear() -> int:
    """Remove every entry that no other run is using, and return the bytes freed."""
    release()
    sizes = {path: _size(path) for path in _entries()}
    return sum(size for path, size in sizes.items() if _evict(path))


def remove(path: Path) -> None:
    """Delete whatever is at `path`, without following a link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _own_pins() -> _Pins:
    path = home() / "pins"
    if path in _pins and not os.fstat(_pins[path].file.fileno()).st_nlink:
        _pins.pop(path).file.close()  # someone deleted the cache under us
    if path not in _pins:
        _pins[path] = _Pins(path)
    return _pins[path]


def _byte(path: Path) -> int:
    # Entries that collide only protect each other.
    return zlib.crc32(os.fsencode(f"{path.parent.name}/{path.name}"))


def _entries() -> list[Path]:
    kinds = [kind for kind in home().glob("*") if not kind.is_symlink()]
    return [path for kind in kinds for path in kind.glob("*") if path.suffix != locks.SUFFIX]


def _size(path: Path) -> int:
    interrupts.check()
    total, pending = 0, [str(path)]
    while pending:
        name = pending.pop()
        with suppress(OSError):  # other runs are at work in here
            status = os.lstat(name)
            if stat.S_ISDIR(status.st_mode):
                pending += (f"{name}/{child}" for child in os.listdir(name))
            else:
                total += status.st_size
    return total


def _evict(path: Path) -> bool:
    interrupts.check()
    # Renamed first, so that a kill never leaves half an entry; beside the others, because a
    # full disk may have no room for a new folder.
    doomed = path.with_name(f"evicted-{os.urandom(8).hex()}")
    with _mutex:
        pins, byte = _own_pins(), _byte(path)
        if byte in pins.held or not pins.lock(byte, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
        try:
            Path(f"{path}{locks.SUFFIX}").unlink(missing_ok=True)
            path.rename(doomed)
        except FileNotFoundError:
            return False
        finally:
            pins.lock(byte, fcntl.LOCK_UN)
    remove(doomed)
    return True
