"""Zip files that builds need: downloaded once, unpacked in the cache, and mended from the file."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build import downloads
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress


class _Stamp(Struct, frozen=True):
    sha256: str
    names: list[str]
    content: str


def require_version(name: str, version: str) -> None:
    """Raise unless the text can be one release's number, as it becomes part of an address."""
    if not re.fullmatch(r"\d[\w.+!-]*", version):
        raise BenchError(
            "unknown-sdk-version",
            f"{version!r} is not a version of {name}.",
            "Give --sdk-version one exact version, such as 1.2.3.",
        )


class Archive(Struct, frozen=True):
    """A zip file with an entry in the cache. A subclass says where that is, and downloads it."""

    @property
    def entry(self) -> tuple[str, str]:
        """Its kind and key in the cache."""
        raise NotImplementedError

    def download(self, folder: Path, progress: Progress) -> Path:
        """Put the zip file in an empty folder."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        """Where it is unpacked, if it is."""
        return eviction.locate(*self.entry) / "sdk"

    @property
    def sha256(self) -> str | None:
        """The zip file's hash, once it is fetched."""
        stamp = self._stamp()
        return stamp.sha256 if stamp else None

    def fetch(self, progress: Progress) -> Path:
        """Return `folder`, whole. Damage is mended from the kept zip file, without the network."""
        entry = eviction.entry(*self.entry)
        with locks.locked(entry, progress, str(self)):
            if self._whole():
                return self.folder
            archive = self._kept_archive()
            if archive:
                progress.note(f"The cached {self} is damaged or partial; unpacking it again.")
            else:
                eviction.remove(entry)
                archive = self.download(entry, progress)
            self._unpack(archive, progress)
        return self.folder

    def _stamp(self) -> _Stamp | None:
        return records.read(self.folder.with_name("stamp"), _Stamp)

    def _content(self, names: list[str]) -> str:
        folder = self.folder
        return digests.tree({name: f"{folder}/{name}" for name in names}).key

    def _whole(self) -> bool:
        stamp = self._stamp()
        try:
            return stamp is not None and self._content(stamp.names) == stamp.content
        except OSError:
            return False

    def _kept_archive(self) -> Path | None:
        import zipfile
        import zlib

        for archive in (*self.folder.parent.glob("*.whl"), *self.folder.parent.glob("*.zip")):
            try:
                with zipfile.ZipFile(archive) as opened:
                    return None if opened.testzip() else archive
            except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
                break
        return None

    def _unpack(self, archive: Path, progress: Progress) -> None:
        import zipfile
        import zlib

        folder = self.folder
        eviction.remove(folder.with_name("stamp"))
        eviction.remove(folder)
        try:
            with zipfile.ZipFile(archive) as opened:
                members = [member for member in opened.infolist() if not member.is_dir()]
                for done, member in enumerate(members):
                    interrupts.check()
                    progress.update(f"Unpacking {self}", done, len(members))
                    path = opened.extract(member, folder)
                    os.chmod(path, 0o755 if member.external_attr >> 16 & 0o100 else 0o644)
                    digests.seal(path)
        except (zipfile.BadZipFile, zlib.error) as error:
            message = f"{archive.name} is damaged ({error})."
            raise BenchError("download-failed", message, "Run again to fetch it anew.") from None
        names = list(digests.listing(folder))
        sha256 = digests.of_file(archive)
        records.write(folder.with_name("stamp"), _Stamp(sha256, names, self._content(names)))


class SourceArchive(Archive, frozen=True):
    """A library's sources that a checkout would download into each of its build directories."""

    name: str
    url: str
    expected_sha256: str
    define: str  # the CMake variable that names a copy instead

    def __str__(self) -> str:
        return self.name

    @property
    def entry(self) -> tuple[str, str]:
        return "archives", self.expected_sha256

    @property
    def top(self) -> Path:
        """The sources' top folder, once they are fetched."""
        children = list(self.folder.glob("*"))
        return children[0] if len(children) == 1 else self.folder

    def download(self, folder: Path, progress: Progress) -> Path:
        draft = folder / "download"
        try:
            found = downloads.save(self.url, draft, progress, f"Downloading {self.name}")
            if found != self.expected_sha256:
                raise downloads.Unavailable("its hash is not the one that the checkout names")
        except downloads.Unavailable as error:
            raise BenchError(
                "download-failed",
                f"The build needs {self.name}, which could not be downloaded ({error}).",
                f"Check the network, or unpack {self.url} and pass -D {self.define}=FOLDER.",
            ) from None
        return draft.rename(folder / "sources.zip")
