"""What a checkout's files hold, and how that differs from what a build last saw."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtasks import interrupts
from benchtasks.build import git
from benchtasks.build.base import RunnerChoice
from benchtasks.cache import digests, folder
from benchtasks.progress import Progress
from benchtasks.units import plural

# A folder that holds one of these, untracked, is a build, a virtual environment or a run's results.
_NOT_SOURCES = frozenset({"CMakeCache.txt", "pyvenv.cfg", "events.jsonl"})
# Models, tensors, traces and reports. Not .json, .csv, .xml or .bin, which a build may well read.
_DATA_FILES = (
    *(".pte", ".ptd", ".vmfb", ".circle", ".tflite", ".onnx", ".npy"),
    *(".etdump", ".html", ".md", ".sqlite"),
)
_CMAKE_FILES = ("CMakeLists.txt", ".cmake", "Presets.json")


class Snapshot(Struct, frozen=True):
    files: dict[str, str]  # name -> SHA-256, in order
    changed_ns: dict[str, int]  # name -> ctime, read before the content
    untracked: bool

    @property
    def content(self) -> str:
        return _digest(f"{name}\0{sha256}" for name, sha256 in self.files.items())

    @property
    def layout(self) -> str:
        """What configuring depends on: CMake's own files, and the names that its globs find."""
        return _digest(
            f"{name}\0{sha256 if name.endswith(_CMAKE_FILES) else ''}"
            for name, sha256 in self.files.items()
        )

    def edited_since(self, top: Path) -> list[str]:
        """The files under `top` that were written to since this was taken."""
        return [name for name, at in self.changed_ns.items() if changed_at(f"{top}/{name}") != at]


def changed_at(path: str | bytes | Path, follow: bool = True) -> int:
    """A file's ctime, which every write moves. 0 if there is no such file."""
    try:
        return os.stat(path, follow_symlinks=follow).st_ctime_ns
    except OSError:
        return 0


def snapshot(
    top: Path,
    generated: Sequence[str],
    progress: Progress,
    remember: bool = True,
    choice: RunnerChoice | None = None,
) -> Snapshot:
    """Digest the files that git doesn't ignore, but for what builds write and runs use."""
    tracked: list[str] = []
    others: list[str] = []
    _list(top, "", tracked, others)
    skipped = (
        *(f"{name}/" for name in generated),
        os.path.relpath(folder.root(), top) + "/",
        *(
            name.rpartition("/")[0] + "/"
            for name in others
            if "/" in name and name.rpartition("/")[2] in _NOT_SOURCES
        ),
    )
    others = [n for n in others if not n.startswith(skipped) and "__pycache__/" not in n]
    others = _without_data(top, others, choice or RunnerChoice())
    names = sorted({*tracked, *others})
    memo, files, changed_ns = digests.Memo(f"checkout {top}"), {}, {}
    for index, name in enumerate(names):
        if index % 256 == 0:
            interrupts.check()
            progress.update("Reading the checkout", index, len(names))
        with suppress(OSError):  # deleted, or a link to a folder: nothing a compiler could read
            changed = os.stat(path := f"{top}/{name}").st_ctime_ns
            files[name], changed_ns[name] = memo.file(name, path).sha256, changed
    if remember:
        memo.save()
    return Snapshot(files, changed_ns, any(name in files for name in others))


def changes(before: dict[str, str], now: dict[str, str]) -> str:
    """Say what differs, if anything: `a.cpp and 2 other files changed; b.cpp appeared`."""
    groups = (
        ([name for name, sha256 in now.items() if before.get(name, sha256) != sha256], "changed"),
        (now.keys() - before.keys(), "appeared"),
        (before.keys() - now.keys(), "disappeared"),
    )
    return "; ".join(f"{some(names)} {verb}" for names, verb in groups if names)


def some(names: Collection[str]) -> str:
    first = os.fsencode(min(names)).decode(errors="replace")
    return first if len(names) == 1 else f"{first} and {plural(len(names) - 1, 'other file')}"


def _without_data(top: Path, untracked: list[str], choice: RunnerChoice) -> list[str]:
    """The untracked files less a run's data. What a -D names stays: a build may read a model."""
    root = os.path.realpath(top)
    own = {
        os.path.relpath(form, root)
        for path in (choice.run_files if untracked else ())
        for parent, name in [os.path.split(path)]
        for form in (os.path.realpath(path), os.path.join(os.path.realpath(parent), name))
    }
    folders = tuple(f"{name}/" for name in own if os.path.isdir(f"{root}/{name}"))
    defined = "\0".join(choice.defines.values())
    return [
        name
        for name in untracked
        if not (name.endswith(_DATA_FILES) or name in own or name.startswith(folders))
        or os.path.basename(name) in defined
    ]


def _list(top: Path, prefix: str, tracked: list[str], others: list[str]) -> None:
    interrupts.check()
    arguments = ("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
    listed = git.ask(top, *arguments) if git.is_repository(top) else None
    if listed is None:
        _walk(top, prefix, tracked, others)
        return
    for entry in listed.split("\0")[:-1]:
        if entry.startswith("? "):
            if entry.endswith("/"):  # a repository of its own
                _list(top / entry[2:], prefix + entry[2:], others, others)
            else:
                others.append(prefix + entry[2:])
        elif entry.startswith("160000", 2):
            name = entry.partition("\t")[2]
            _list(top / name, f"{prefix}{name}/", tracked, others)
        else:
            tracked.append(prefix + entry.partition("\t")[2])


def _walk(top: Path, prefix: str, tracked: list[str], others: list[str]) -> None:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        children = list(os.scandir(top))
        if prefix and any(child.name in _NOT_SOURCES for child in children):
            return
        for child in children:
            if child.name == ".git":
                continue
            if child.is_dir(follow_symlinks=False):
                _list(Path(child.path), f"{prefix}{child.name}/", tracked, others)
            else:
                others.append(prefix + child.name)


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()
