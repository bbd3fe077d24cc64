"""One build directory of a checkout: what it last saw, and bringing it up to date."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.build import checkout, cmake
from benchtasks.build.checkout import Snapshot, changed_at
from benchtasks.cache import eviction, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_NINJA_LOG = ".ninja_log"
_BINARY = re.compile(r"\.(o|a|dylib|so[.\d]*)$|/[^/.]+$")


class _Seen(Struct, frozen=True):
    """What the last build read and made. Names may not be UTF-8."""

    sources: list[tuple[bytes, str]]  # name, digest
    outputs: list[tuple[bytes, int]]  # path, ctime


class _Configured(Struct, frozen=True):
    layout: str
    settings: str
    generated: list[int]  # the ctimes of what CMake wrote, but for the build's own changes to it


class BuildDir:
    """A build directory, which the caller locks. Its records lie inside, and go with it.

    `settings` is a digest of all that configuring depends on besides the checkout's layout.
    """

    def __init__(self, project: cmake.Project, settings: str) -> None:
        self.project = project
        self._settings = settings
        self._folder = project.build_dir
        self._stamp = self._folder / "benchtasks.configured"
        self._seen = self._folder / "benchtasks.seen"
        self._left = self._folder / "benchtasks.left"

    @property
    def configured(self) -> bool:
        return records.read(self._stamp, _Configured) is not None

    @property
    def has_built(self) -> bool:
        return self._seen.exists()

    def fits(self, files: Snapshot, roughly: bool = False) -> bool:
        """Whether it is configured for these files and, unless `roughly`, these settings."""
        stamp = records.read(self._stamp, _Configured)
        if stamp and roughly:
            stamp = replace(stamp, settings=self._settings)
        return stamp == self._configuration(files)

    def changes(self, files: Snapshot) -> str | None:
        """How the checkout differs from the last build's. None if there was none."""
        seen = records.read(self._seen, _Seen)
        if seen is None:
            return None
        return checkout.changes({os.fsdecode(n): sha for n, sha in seen.sources}, files.files)

    def configure(self, files: Snapshot, progress: Progress) -> None:
        with self._watched(progress):
            self._configure(files, progress)

    def build(
        self, targets: Sequence[str], files: Snapshot, force: bool, progress: Progress
    ) -> Path:
        """Make the first of the targets that this checkout can build, and return its file."""
        with self._watched(progress):
            seen = records.read(self._seen, _Seen)
            if not self.fits(files) or (seen is None and _ninja_has_run(self._folder)):
                self._configure(files, progress)
            # Ninja trusts any output that is new enough, also one that another build overwrote.
            for path, at in seen.outputs if seen else ():
                if changed_at(path) != at and os.path.isfile(path):
                    os.unlink(path)
            sources = [(os.fsencode(name), sha256) for name, sha256 in files.files.items()]
            # Without outputs: after a kill, Ninja's own log is all there is to go by.
            records.write(self._seen, _Seen(sources, []))
            try:
                executable = self._first_that_builds(targets, force, progress)
            finally:
                with interrupts.shielded(), suppress(OSError):
                    outputs = [(os.fsencode(p), changed_at(p)) for p in _binaries(self._folder)]
                    records.write(self._seen, _Seen(sources, outputs))
            records.write(self._stamp, self._configuration(files))
        return executable

    @contextmanager
    def _watched(self, progress: Progress) -> Iterator[None]:
        """Start afresh if anything but us has changed a rule, a record or a generated source.

        Nothing would notice that, or make it again. Binaries are mended one by one.
        """
        left = records.read(self._left, list[tuple[bytes, int]]) or []
        if any(changed_at(path) != at for path, at in left):
            progress.note(f"The build directory {self._folder} is damaged; starting afresh.")
            eviction.remove(self._folder)
        eviction.remove(self._left)
        try:
            yield
        finally:
            with interrupts.shielded(), suppress(OSError):
                spared = {str(self.project.log), *_binaries(self._folder)}
                paths = (f"{top}/{n}" for top, _, names in os.walk(self._folder) for n in names)
                own = (path for path in paths if path not in spared and not os.path.islink(path))
                records.write(self._left, [(os.fsencode(path), changed_at(path)) for path in own])

    def _configure(self, files: Snapshot, progress: Progress) -> None:
        eviction.remove(self._stamp)
        if _ninja_has_run(self._folder) and not records.read(self._seen, _Seen):
            eviction.remove(self._folder)  # nobody knows what its objects were made from
        self.project.configure(progress)
        records.write(self._stamp, self._configuration(files))

    def _first_that_builds(self, targets: Sequence[str], force: bool, progress: Progress) -> Path:
        wanted, *fallbacks = targets
        try:
            return self.project.build(wanted, progress, force)
        except BenchError as error:
            if not fallbacks:
                raise
            absent = error.code == "no-such-target"
        # If the fault lies in the checkout, this raises it.
        fallback = self._first_that_builds(fallbacks, force and absent, progress)
        with suppress(BenchError):  # the failure may have been a passing one, such as low memory
            return self.project.build(wanted, progress)
        progress.note(
            f"This checkout can't build {wanted}, so {fallback.name} is used instead. "
            f"{self.project.log} says why."
        )
        return fallback

    def _configuration(self, files: Snapshot) -> _Configured:
        generated = [changed_at(self._folder / name) for name in ("CMakeCache.txt", "build.ninja")]
        return _Configured(files.layout, self._settings, generated)


def _ninja_has_run(build_dir: Path) -> bool:
    return (build_dir / _NINJA_LOG).exists()


def _binaries(build_dir: Path) -> list[str]:
    """The objects, libraries and programs made so far, also those outside the build directory."""
    text = os.fsdecode((build_dir / _NINJA_LOG).read_bytes()) if _ninja_has_run(build_dir) else ""
    rows = (line.split("\t") for line in text.split("\n"))
    outputs = (row[3] for row in rows if len(row) == 5 and "\0" not in row[3])
    paths = {os.path.normpath(os.path.join(build_dir, output)) for output in outputs}
    return sorted(path for path in paths if _BINARY.search(path) and os.path.isfile(path))
