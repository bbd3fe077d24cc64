"""Stripping a bundle's copies, and keeping the originals on the host to explain a crash."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from benchtasks.build import elf, libraries, process, toolchain
from benchtasks.cache import eviction
from benchtasks.cache.tree import Tree
from benchtasks.devices.base import Target
from benchtasks.progress import Progress

KIND = "symbols"


class Strip(Struct, frozen=True):
    programs: list[str]  # to try, in order
    names_too: bool  # the functions' names as well as the debug information

    def apply(self, files: Mapping[str, Path], target: Target, progress: Progress) -> list[str]:
        """Strip the files in place, and return the names of those that changed."""
        heavy = [name for name, path in files.items() if self._would_shrink(path, target)]
        if not heavy:
            return []
        if not (program := next(filter(None, map(shutil.which, self.programs)), None)):
            progress.note(
                f"No strip program for {target} was found, so the runner keeps its symbols."
            )
            return []
        option = "--strip-unneeded" if self.names_too else "--strip-debug"
        process.run(
            [program, option, *(files[name] for name in heavy)],
            log=eviction.entry("logs", "strip") / "strip.log",
            progress=progress,
            what="Stripping the runner",
            code="strip-failed",
            hint="Pass --include-symbols.",
        )
        return heavy

    def _would_shrink(self, path: Path, target: Target) -> bool:
        if not libraries.fits(str(path), target):
            return False
        links = elf.links(path)
        return links.has_symbols if self.names_too else links.has_debug_info


def wanted(include_symbols: bool | None, target: Target, search: Sequence[Path]) -> Strip | None:
    """How to strip, if at all. The NDK adds debug information to a release build too."""
    if include_symbols or (include_symbols is None and target.system != "android"):
        return None
    if target.system == "macos":  # stripping would break the code signature
        return None
    # The NDK's lies in the toolchain whose libraries are being searched.
    programs = [str(above / "bin/llvm-strip") for folder in search for above in folder.parents]
    programs += ["llvm-strip", f"{toolchain.TRIPLES.get(target.cpu)}-strip"]
    if toolchain.host() == Target("linux", target.cpu):  # Apple's knows no ELF
        programs.append("strip")
    return Strip(programs, names_too=include_symbols is False)


def keep(originals: Mapping[str, str], bundle: Tree) -> str | None:
    """Copy a bundle's unstripped files into the cache, and return their folder."""
    if not originals:
        return None
    folder = eviction.entry(KIND, bundle.key)
    for name, path in originals.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    return str(folder)
