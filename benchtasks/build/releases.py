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

_ZIP, _ELF = b"PK\3\4", b"\x7fELF"


class Release(Archive, frozen=True):
    """One zip file, which is unpacked, or some programs and libraries, which lie side by side."""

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
    def _is_zip(self) -> bool:
        return self.paths[0].endswith((".aar", ".zip"))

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
        if not self._is_zip:
            with zipfile.ZipFile(draft := folder / "files/all", "w") as archive:
                for file in files:
                    file.chmod(0o755)
                    archive.write(file, file.name)
        kept = draft.rename(folder / "release.zip")
        shutil.rmtree(folder / "files")
        return kept

    def _save(self, path: str, file: Path, progress: Progress) -> str:
        place, mark, query = (
            self.site.partition("?") if downloads.is_url(self.site) else (self.site, "", "")
        )
        location = f"{place.rstrip('/')}/{path}{mark}{query}"
        try:
            sha256 = downloads.save(location, file, progress, f"Downloading {file.name}")
            with file.open("rb") as saved:
                if saved.read(4) != (_ZIP if self._is_zip else _ELF):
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
