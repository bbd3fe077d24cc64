"""A runner cache: published bundles in a folder, or behind a URL that serves such a folder.

    index.json    what each runner was built from, and its files' names and hashes
    SHA256        each file, named by its hash

There are no subfolders, so that the assets of a GitHub release can be one.
"""

from __future__ import annotations

import posixpath
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from benchtasks import atomic, units
from benchtasks.build import bundle, downloads
from benchtasks.build.base import Bundle
from benchtasks.build.downloads import Unavailable
from benchtasks.cache import digests, eviction, locks
from benchtasks.cache.tree import File, Tree
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.urls import without_credentials

INDEX = "index.json"
FORMAT = 1
LARGEST_INDEX = 64_000_000

_Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Published(Struct, frozen=True):
    name: str  # its path in the bundle
    sha256: _Sha256
    size: Annotated[int, Meta(ge=0)]
    executable: bool


class Entry(Struct, frozen=True, kw_only=True):
    """One runner in the index."""

    runtime: str
    target: str
    sources: list[str]  # as `Shareable.published_names` gives them
    description: dict[str, str]  # likewise
    provenance: dict[str, Any]
    executable: str
    library_dirs: Annotated[list[str], Meta(min_length=1)]
    files: Annotated[list[Published], Meta(min_length=1)]

    @property
    def sha256(self) -> str:
        """The runner's hash, as results record it."""
        files = (File(f.name, "", f.size, f.sha256, f.executable) for f in self.files)
        return Tree(tuple(sorted(files, key=lambda file: file.name))).sha256


class Index(Struct):
    format: int
    runners: dict[str, Any]  # the oldest first, each under the digest of its own JSON


class RunnerCache:
    """Reads a runner cache. A URL's credentials and query go with its requests alone."""

    def __init__(self, location: str) -> None:
        self._location = location

    def __str__(self) -> str:
        return without_credentials(self._location)

    @cached_property
    def entries(self) -> list[Entry] | Unavailable:
        """Its runners, the newest first, or why the index can't be read. Asked for only once."""
        try:
            listed = self.index().runners
        except Unavailable as why:
            return why
        return [self._checked(digest, listed[digest]) for digest in reversed(listed)]

    def with_hash(self, sha256: str | None) -> Entry | None:
        entries = self.entries if isinstance(self.entries, list) else []
        return next((entry for entry in entries if entry.sha256 == sha256), None)

    def fetch(self, entry: Entry, target: Target, progress: Progress) -> Bundle:
        """Bring a runner into the host's cache. Raises Unavailable if a file can't be read."""
        with eviction.draft() as draft:
            for file in entry.files:
                path, doing = draft / file.name, f"Fetching {file.name}"
                location = downloads.within(self._location, file.sha256)
                if downloads.save(location, path, progress, doing, file.size) != file.sha256:
                    raise self._damaged(f"its {file.name} doesn't have the hash in its index")
                path.chmod(0o755 if file.executable else 0o644)
            files = {file.name: str(draft / file.name) for file in entry.files}
            contents = bundle.Contents(entry.executable, files, tuple(entry.library_dirs))
            return bundle.publish(contents, target, progress)

    def index(self) -> Index:
        """Read the index afresh, unchecked. Raises Unavailable."""
        data = bytearray()
        for chunk in downloads.chunks(downloads.within(self._location, INDEX)):
            data += chunk
            if len(data) > LARGEST_INDEX:
                raise Unavailable(f"its {INDEX} is above {units.size(LARGEST_INDEX)}")
        try:
            index = msgspec.json.decode(data, type=Index)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Unavailable(f"its {INDEX} is no index of runners") from None
        if index.format != FORMAT:
            raise Unavailable(f"its {INDEX} has format {index.format}; update benchtasks")
        return index

    def _checked(self, digest: str, listed: object) -> Entry:
        try:
            entry = msgspec.convert(listed, Entry)
        except msgspec.ValidationError as error:
            raise self._damaged(f"an entry of its index is malformed ({error})") from None
        names = [file.name for file in entry.files]
        folders = [folder for folder in entry.library_dirs if folder != "."]
        if outside := [path for path in (*names, *folders) if not _stays_inside(path)]:
            raise self._damaged(f"its index names {outside[0]!r}, a path that leaves the bundle")
        if entry.executable not in names or digests.of(listed) != digest:
            raise self._damaged("an entry of its index was changed after it was published")
        return entry

    def _damaged(self, cause: str) -> BenchError:
        return BenchError(
            "runner-cache-damaged",
            f"Refused the runner cache {self}: {cause}.",
            "Have it published again, or pass --runner-cache none to build the runner here.",
        )


def publish(folder: Path, entry: Entry, files: Sequence[File], progress: Progress) -> None:
    """Add a runner to a folder. Its files go first, so that a reader never misses one."""
    folder.mkdir(parents=True, exist_ok=True)
    with locks.locked(folder / ".publishing", progress, str(folder)):
        try:
            index = Index(FORMAT, {})
            if (folder / INDEX).exists():
                index = RunnerCache(str(folder)).index()
        except Unavailable as why:
            cause = f"Can't publish to {folder}: {why}."
            raise BenchError("bad-publish-dir", cause, "Give --publish another folder.") from None
        for file in files:
            target = folder / file.sha256
            if not target.is_file() or digests.of_file(target) != file.sha256:
                shutil.copyfile(file.path, draft := folder / ".incoming")
                draft.replace(target)
        # Less any damaged entry, and this one, which is to count as the newest.
        new = digests.of(msgspec.to_builtins(entry))
        intact = {
            d: listed for d, listed in index.runners.items() if digests.of(listed) == d != new
        }
        index.runners = intact | {new: entry}
        atomic.write(folder / INDEX, msgspec.json.format(msgspec.json.encode(index)) + b"\n")


def _stays_inside(path: str) -> bool:
    plain = posixpath.normpath(path) == path and not set(path) & set("\0:;")
    return plain and not path.startswith("/") and not {".", ".."} & set(path.split("/"))
