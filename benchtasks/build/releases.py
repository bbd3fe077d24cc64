"""The makers' prebuilt files for a target without wheels: fetched once, hashed and cached."""

from __future__ import annotations

import posixpath
import shutil
from pathlib import Path

from benchtasks.build import downloads
from benchtasks.build.archives import Archive, require_version
from benchtasks.cache import digests, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from benchtasks.urls import without_credentials

_STARTS = {".aar": b"PK\3\4", ".zip": b"PK\3\4", ".gz": b"\x1f\x8b"}  # of the archives
_ELF = b"\x7fELF"


class Release(Archive, frozen=True):
    """One zip or tar file, which is unpacked, or some programs and libraries side by side."""

    name: str
    version: str
    site: str  # the makers' address, or a mirror of it: a folder or a URL
    paths: tuple[str, ...]  # within the site
    flag: str  # the option that names a mirror

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def entry(self) -> tuple[str, str]:
        return "archives", digests.of([without_credentials(self.site), self.paths])

    @property
    def _suffix(self) -> str:
        return posixpath.splitext(self.paths[0])[1]

    def provenance(self) -> dict[str, object]:
        hashes = records.read(self.folder.with_name("hashes"), dict[str, str])
        site = without_credentials(self.site)
        return {"origin": "release", "version": self.version, "site": site, "sha256": hashes}

    def download(self, folder: Path, progress: Progress) -> Path:
        import zipfile

        require_version(self.name, self.version)
        files = {folder / "files" / posixpath.basename(path): path for path in self.paths}
        hashes = {file.name: self._save(path, file, progress) for file, path in files.items()}
        records.write(folder / "hashes", hashes)
        draft = next(iter(files))
        if self._suffix == ".gz":
            draft = self._repacked(draft)
        elif self._suffix not in _STARTS:
            with zipfile.ZipFile(draft := folder / "files/all", "w") as archive:
                for file in files:
                    file.chmod(0o755)
                    archive.write(file, file.name)
        kept = draft.rename(folder / "release.zip")
        shutil.rmtree(folder / "files")
        return kept

    def _repacked(self, path: Path) -> Path:
        """A tar file's content as a zip file, in which each link has become a copy."""
        import tarfile
        import zipfile
        import zlib

        try:
            with tarfile.open(path) as tar, zipfile.ZipFile(path.with_name("all"), "w") as archive:
                for member in tar:
                    if content := tar.extractfile(member):
                        entry = zipfile.ZipInfo(member.name)
                        entry.external_attr = member.mode << 16
                        archive.writestr(entry, content.read(), zipfile.ZIP_DEFLATED, 1)
        except (tarfile.TarError, EOFError, KeyError, zlib.error, OSError) as error:
            cause = f"{path.name} can't be unpacked ({error})."
            raise BenchError("download-failed", cause, "Run again to fetch it anew.") from None
        return path.with_name("all")

    def _save(self, path: str, file: Path, progress: Progress) -> str:
        location = downloads.within(self.site, path)
        try:
            sha256 = downloads.save(location, file, progress, f"Downloading {file.name}")
            with file.open("rb") as saved:
                if not saved.read(4).startswith(_STARTS.get(self._suffix, _ELF)):
                    raise downloads.Unavailable("what arrived is some other kind of file")
        except downloads.Unavailable as error:
            raise BenchError(
                "download-failed",
                f"{self} is not in the cache, and {without_credentials(location)} can't be read "
                f"({error}).",
                f"Check the network and --sdk-version, or give {self.flag} a folder or URL that "
                f"holds {path}.",
            ) from None
        return sha256
