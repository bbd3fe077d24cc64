"""The files that a build is made from: a folder as it is, or one ref of a folder or a URL."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchtasks.build import checkout, git, worktree
from benchtasks.build.base import WORKTREE, RunnerChoice
from benchtasks.build.checkout import Snapshot
from benchtasks.build.recipe import Recipe, missing_program, report, source_problems
from benchtasks.cache import digests, eviction, locks
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress
from benchtasks.urls import without_credentials


class Sources:
    """A build's sources. Their *state* is a ref's commit, or the digest of a folder's files."""

    def __init__(self, recipe: Recipe, choice: RunnerChoice) -> None:
        assert choice.source
        self._recipe, self._choice = recipe, choice
        self.place = without_credentials(choice.source)
        self.ref = choice.ref or ("HEAD" if git.is_url(choice.source) else WORKTREE)
        self.key = digests.of([self.place, recipe.name])[:16]  # the same for all its refs
        self.tree: worktree.WorkTree | None = None
        if self.ref != WORKTREE:
            self.tree = worktree.WorkTree(choice.source, self.ref, recipe.name)
        self.folder = self.tree.folder if self.tree else Path(self.place)

    def __str__(self) -> str:
        return f"{self.place} at {self.ref}" if self.tree else self.place

    @property
    def needs_cloning(self) -> bool:
        cloned = (self.folder / self._recipe.marker).exists()
        return bool(self.tree and self.tree.remote and not cloned)

    def problems(self) -> list[BenchError]:
        """What is wrong with them, as far as it takes no network to tell."""
        if self.tree:
            try:
                if not (missing := missing_program("git", "to check out a ref")):
                    self.tree.known()
            except BenchError as problem:
                return [problem]
            return missing
        if git.is_url(self.place):
            cause = f"{self.place} is a URL, so it has no {WORKTREE}."
            hint = "Give --source the folder that holds your changes."
            return [BenchError("unknown-ref", cause, hint)]
        return source_problems(self._recipe, self.folder)

    @contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Lock them. All refs of a source share their folders, so their builds take turns."""
        with locks.locked(eviction.entry(worktree.KIND, self.key), progress, self.place):
            yield

    def state(self, look_again: bool, progress: Progress) -> str:
        """Find their state, perhaps from the remote; with `look_again`, even for a tag."""
        if not self.tree:
            return self.snapshot(progress).content
        if not (look_again and self.tree.remote) and (commit := self.tree.known()):
            return commit
        with self.locked(progress):
            return self.tree.resolve(progress)

    def snapshot(self, progress: Progress, remember: bool = True) -> Snapshot:
        generated = self._recipe.generated
        return checkout.snapshot(self.folder, generated, progress, remember, self._choice)

    def check_out(self, state: str, progress: Progress) -> Snapshot:
        """Have `folder` hold that state. The caller holds the lock."""
        if self.tree:
            self.tree.sync(state, self._recipe.submodules, self._recipe.generated, progress)
            report(source_problems(self._recipe, self.folder))
        return self.snapshot(progress)

    def revision(self, state: str, files: Snapshot) -> dict[str, Any]:
        """The commit, and whether the files differ from it."""
        if self.tree:
            return {"commit": state, "dirty": False}
        found = git.describe(self.folder) if git.is_repository(self.folder) else None
        if not found:
            return {"commit": None, "dirty": None}
        return {"commit": found["commit"], "dirty": found["dirty"] or files.untracked}

    def lookup_names(self, may_ask: bool) -> Iterator[str]:
        """What a runner cache may know them as. Only the last name can need the network."""
        if not self.tree:
            if (self.folder / self._recipe.marker).exists():
                files = self.snapshot(SILENT, remember=may_ask)
                yield f"files {files.content}"
                if (revision := self.revision(files.content, files))["dirty"] is False:
                    yield f"commit {revision['commit']}"
            return
        if self.tree.remote:
            yield f"release {self.ref}" if self._recipe.is_release else f"tag {self}"
        with suppress(BenchError):  # the build will say what is wrong
            if commit := self.state(False, SILENT) if may_ask else self.tree.known():
                yield f"commit {commit}"

    def published_names(self, built: dict[str, Any]) -> list[str]:
        """What to call them in a runner cache, given the provenance of their build."""
        names = [f"files {built['files']}"] if built.get("files") else []
        if built["dirty"] is not False:
            return names
        if self.tree and self.tree.remote:
            tags = [self.ref] if self.tree.known() and self.ref != built["commit"] else []
            names += [f"tag {self}" for _ in tags]
        else:
            tags = (git.ask(Path(self.place), "tag", "--points-at", built["commit"]) or "").split()
        return [*names, f"commit {built['commit']}", *(f"release {tag}" for tag in tags)]
