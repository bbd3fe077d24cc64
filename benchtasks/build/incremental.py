"""One build directory of a checkout: what it last saw, and bringing it up to date."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build import checkout, cmake, ninja
from benchtasks.build.checkout import Snapshot
from benchtasks.cache import eviction, records
from benchtasks.progress import Progress


class _Seen(Struct, frozen=True):
    """Every output was made from these sources, or from later ones. Names may not be UTF-8."""

    sources: list[tuple[bytes, str, int]]  # name, digest, ctime
    outputs: list[tuple[bytes, int]]  # path, ctime


class _Configured(Struct, frozen=True):
    layout: str
    generated: list[int]  # the ctimes of what CMake wrote, but for the build's own changes to it


class BuildDir:
    """The caller locks it. Its records lie inside, so that they go when it does."""

    def __init__(self, project: cmake.Project) -> None:
        self.project = project
        self._folder = project.build_dir
        self._stamp = self._folder / "benchtasks.configured"
        self._seen = self._folder / "benchtasks.seen"
        self._left = self._folder / "benchtasks.left"

    @property
    def configured(self) -> bool:
        return records.read(self._stamp, _Configured) is not None

    def fits(self, files: Snapshot) -> bool:
        return records.read(self._stamp, _Configured) == self._configuration(files)

    def changes(self, files: Snapshot) -> str | None:
        """How the checkout differs from the last build's. None if there was none."""
        seen = records.read(self._seen, _Seen)
        if seen is None:
            return None
        return checkout.changes({os.fsdecode(n): sha for n, sha, _ in seen.sources}, files.files)

    def configure(self, files: Snapshot, progress: Progress) -> None:
        with self._watched(progress):
            self._configure(files, progress)

    def build(
        self, target: str, files: Snapshot, force: bool, progress: Progress
    ) -> tuple[Path, list[str]]:
        """The target's file, and the sources that were edited while it was being made."""
        with self._watched(progress):
            return self._build(target, files, force, progress)

    @contextmanager
    def _watched(self, progress: Progress) -> Iterator[None]:
        """Start afresh if anything but us has changed a rule, a record or a generated source.

        Nothing would notice that, or make it again. Binaries are mended one by one.
        """
        left = records.read(self._left, list[tuple[bytes, int]]) or []
        if any(_ctime(path) != at for path, at in left):
            progress.note(f"The build directory {self._folder} is damaged; starting afresh.")
            eviction.remove(self._folder)
        eviction.remove(self._left)
        try:
            yield
        finally:
            with interrupts.shielded(), suppress(OSError):
                spared = {str(self.project.log), *ninja.binaries(self._folder)}
                paths = (f"{top}/{n}" for top, _, names in os.walk(self._folder) for n in names)
                own = (path for path in paths if path not in spared and not os.path.islink(path))
                records.write(self._left, [(os.fsencode(path), _ctime(path)) for path in own])

    def _configure(self, files: Snapshot, progress: Progress) -> None:
        eviction.remove(self._stamp)
        if ninja.last_active(self._folder) and not records.read(self._seen, _Seen):
            eviction.remove(self._folder)  # nobody knows what its objects were made from
        self.project.configure(progress)
        records.write(self._stamp, self._configuration(files))

    def _build(
        self, target: str, files: Snapshot, force: bool, progress: Progress
    ) -> tuple[Path, list[str]]:
        seen = records.read(self._seen, _Seen)
        if not self.fits(files) or (seen is None and ninja.last_active(self._folder)):
            self._configure(files, progress)
        if seen:
            self._invalidate(seen, files)
        sources = [(os.fsencode(n), sha, files.changed_ns[n]) for n, sha in files.files.items()]
        # Without outputs: after a kill, Ninja's own log is all there is to go by.
        records.write(self._seen, _Seen(sources, []))
        try:
            executable = self.project.build(target, progress, force)
        finally:
            with interrupts.shielded(), suppress(OSError):
                outputs = [(os.fsencode(p), _ctime(p)) for p in ninja.binaries(self._folder)]
                records.write(self._seen, _Seen(sources, outputs))
        records.write(self._stamp, self._configuration(files))
        top = self.project.source
        edited = [name for name, at in files.changed_ns.items() if _ctime(f"{top}/{name}") != at]
        return executable, edited

    def _configuration(self, files: Snapshot) -> _Configured:
        names = ("CMakeCache.txt", "build.ninja")
        return _Configured(files.layout, [_ctime(self._folder / name) for name in names])

    def _invalidate(self, seen: _Seen, files: Snapshot) -> None:
        top = self.project.source
        before = {os.fsdecode(name): (sha256, at) for name, sha256, at in seen.sources}
        horizon = ninja.last_active(self._folder)
        backdated = [
            path
            for name, sha256 in files.files.items()
            if before.get(name) != (sha256, files.changed_ns[name])
            and _mtime(path := f"{top}/{name}") <= horizon
        ]
        stale = {os.fsdecode(path) for path, at in seen.outputs if _ctime(path) != at}
        if backdated:
            stale |= ninja.made_from(self._folder, backdated)
        _delete(path for path in stale if os.path.relpath(path, top) not in files.files)


def _delete(paths: Iterable[str]) -> None:
    for path in filter(os.path.isfile, paths):  # the others are Ninja's phony targets
        os.unlink(path)


def _ctime(path: str | bytes | Path) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _mtime(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
