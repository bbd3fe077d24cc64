"""Puts models from git in the cache: copied from a commit, or exported in a work tree of it."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchtasks.build import git, process, worktree
from benchtasks.build.repository import Repository
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.errors import BenchError, explain
from benchtasks.options import IN_GIT
from benchtasks.progress import Progress
from benchtasks.request import cases, committed
from benchtasks.request.base import ModelSpec, Request
from benchtasks.runtimes import RUNTIMES

_KIND = "models"
_OF_THE_SAME_COMMIT = ("data", "etrecords")  # options whose files go with a model


def fetched(request: Request, progress: Progress, may_export: bool) -> Request:
    """The request, with the path of a copy for each model from git, or with why there is none."""
    models = []
    for model in request.models:
        try:
            is_in_git = model.path.startswith(IN_GIT)
            models.append(_fetch(model, request, progress, may_export) if is_in_git else model)
        except (BenchError, OSError) as error:
            models.append(replace(model, error=explain(error)))
    return replace(request, models=tuple(models))


def _fetch(model: ModelSpec, request: Request, progress: Progress, may_export: bool) -> ModelSpec:
    ref, path = committed.split(model)
    repository, asked = Repository.around(request.cwd), cases.axes_of(model, request)
    commit, name = repository.commit(ref or ""), repository.name_of(path)
    if name is None:
        raise BenchError(
            "model-not-found", f"{path} is not in {repository.top}.", "Check the path."
        )
    given = {key: asked[key][0] for key in _OF_THE_SAME_COMMIT if len(asked.get(key, ())) == 1}
    within = {one: repository.name_of(one) for paths in given.values() for one in paths}
    names = [name, *filter(None, within.values())]
    if command := asked.get("export", [None])[0]:
        export = partial(_export, repository, commit, command, names, progress, may_export)
        recipe = [repository.tree(commit), command, names]
        folder = _entry(recipe, export, progress, again=request.rebuild and may_export)
    else:
        folder = _copied(repository, commit, names, progress)
    if not (folder / name).exists():
        raise BenchError(
            "model-not-found",
            f"{ref} has no {name}.",
            "The path starts at the repository's top, unless it begins with ./ as in git. For a "
            "model that isn't committed, give --export the command that makes it. A renamed file "
            "isn't followed.",
        )
    moved = {
        one: str(folder / own) for one, own in within.items() if own and (folder / own).exists()
    }
    head = repository.commit("HEAD")
    for one, own in within.items():
        if own and one not in moved and repository.files(head, own):
            hint = f"Give each side its own files in an experiment, as {ref}'s have another name."
            raise BenchError("data-not-found", f"{ref} has no {own}.", hint)
    values = {key: tuple(moved.get(one, one) for one in paths) for key, paths in given.items()}
    unnamed = [str(folder / one) for one in _weights(folder, name) if one.endswith(".ptd")]
    if "data" not in asked and (found := tuple(filter(os.path.exists, unnamed))):
        values["data"] = found
    origin = f"{IN_GIT}{commit}:{name}"
    return replace(model, path=str(folder / name), values=model.values | values, origin=origin)


def _weights(top: Path, name: str) -> Iterator[str]:
    """The names of the further files that a model under `top` reads."""
    for runtime in cases.able_to_load(str(top / name)) if (top / name).is_file() else ():
        for own in RUNTIMES[runtime].weights(str(top / name)):
            found = posixpath.normpath(posixpath.join(posixpath.dirname(name), own))
            if found.split("/")[0] not in ("", ".."):
                yield found


def _copied(repository: Repository, commit: str, names: list[str], progress: Progress) -> Path:
    """A folder with these files of the commit, and with the weights that the first one names."""

    def with_files(wanted: list[str]) -> Path:
        blobs = {k: blob for one in wanted for k, blob in repository.files(commit, one).items()}

        def write(folder: Path) -> None:
            for name, blob in blobs.items():
                repository.copy(blob, folder / name, progress)

        return _entry(blobs, write, progress)

    folder = with_files(names)
    return with_files([*names, *_weights(folder, names[0])])


def _export(
    repository: Repository,
    commit: str,
    command: str,
    names: list[str],
    progress: Progress,
    may_export: bool,
    folder: Path,
) -> None:
    """Run the command in a work tree of the commit, and copy what it made into `folder`."""
    what = f"Exporting {names[0]} at {commit[:12]}"
    if not may_export:
        cause = f"{names[0]} hasn't been exported at {commit[:12]} yet, so it can't be read."
        raise BenchError("not-exported", cause, "A session that measures or pushes exports it.")
    tree = worktree.WorkTree(str(repository.top), commit, "export")
    with locks.locked(eviction.entry(worktree.KIND, tree.home.name), progress, "the work tree"):
        progress.note(f"{what}.")
        tree.sync(commit, (), (), progress)
        git.ask(
            tree.folder, "clean", "-qffdx"
        )  # or the last commit's model would pass for this one's
        in_lfs = git.ask(tree.folder, "ls-files", "-z", ":(attr:filter=lfs)") or ""
        for name in in_lfs.split("\0")[:-1]:
            repository.fill(tree.folder / name, progress)
        (log := tree.home / "export.log").unlink(missing_ok=True)
        hint = "It runs at the top of a clean copy of that commit, with your environment."
        argv = ["/bin/sh", "-c", command]
        process.run(
            argv,
            log=log,
            progress=progress,
            what=what,
            code="export-failed",
            hint=hint,
            cwd=tree.folder,
        )
        if not (tree.folder / names[0]).exists():
            raise BenchError("export-failed", f"{what} left no such file.", hint)
        for name in (*names, *_weights(tree.folder, names[0])):
            if (made := tree.folder / name).is_dir():
                shutil.copytree(made, folder / name, dirs_exist_ok=True)
            elif made.is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(made, folder / name)


def _entry(
    recipe: object, write: Callable[[Path], None], progress: Progress, again: bool = False
) -> Path:
    """The cache's folder for this recipe. `write` fills it, unless it is there and whole."""
    entry = eviction.entry(_KIND, digests.of(ascii(recipe))[:32])
    folder, stamp = entry / "files", entry / "stamp"

    def content() -> str | None:
        return digests.tree(digests.listing(folder), progress).key if folder.is_dir() else None

    with locks.locked(entry, progress, "a model from git"):
        if not again and (stored := records.read(stamp, str)) and stored == content():
            return folder
        with eviction.draft() as draft:
            (made := draft / "files").mkdir()
            write(made)
            for path in digests.listing(made).values():
                digests.seal(path)
            eviction.remove(entry)
            entry.mkdir(parents=True)
            made.rename(folder)
        records.write(stamp, content())
    eviction.trim()
    return folder
