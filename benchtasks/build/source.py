"""A runtime's own tool, built with its own CMake from a folder, one of its refs, or a git URL."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import (
    bundle,
    checkout,
    cmake,
    git,
    receipts,
    toolchain,
    torch_python,
    worktree,
)
from benchtasks.build.base import WORKTREE, Bundle, Outcome, RunnerChoice
from benchtasks.build.checkout import Snapshot
from benchtasks.build.incremental import BuildDir
from benchtasks.build.receipts import Receipt
from benchtasks.build.recipe import Recipe, Tools, find_tools, report, source_problems
from benchtasks.build.worktree import WorkTree
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress

__all__ = ["Recipe", "SourceBuild"]

_KIND = "builds"
_CACHED = Outcome("cached", "unchanged")


class _Setup(Struct, frozen=True):
    tools: Tools
    inputs: dict[str, str]  # all but the sources that decides the runner; named as users know it
    key: str
    directory: BuildDir


class SourceBuild:
    """`choice.source` must be set.

    A bundle is filed under its build directory and the *state* of the sources: a ref's commit, or
    the digest of a folder's files. While that is on file, nothing runs.
    """

    def __init__(self, recipe: Recipe, choice: RunnerChoice, target: Target) -> None:
        assert choice.source
        self._recipe, self._choice, self._target = recipe, choice, target
        self._source = git.public(choice.source)
        self._ref = choice.ref or ("HEAD" if git.is_url(choice.source) else WORKTREE)
        self._tree = (
            None if self._ref == WORKTREE else WorkTree(choice.source, self._ref, recipe.name)
        )
        self._folder = self._tree.folder if self._tree else Path(self._source)
        self._family = digests.of([recipe.name, self._source, self._ref, target])[:16]
        self._configured: tuple[_Setup, str] | None = None  # with the state that it found
        self._provenance: dict[str, Any] = {}

    @property
    def key(self) -> str:
        c = self._choice
        tools = [c.python, c.ndk, c.android_api, c.cmake, c.ninja]
        return self._receipt_key([self._family, self._recipe.defines, c.defines, tools])

    @property
    def label(self) -> str:
        ref = "" if self._ref == WORKTREE else f" at {self._ref}"
        variant = f" [{self._recipe.variant}]" if self._recipe.variant else ""
        defines = "".join(f" -D{name}={value}" for name, value in self._choice.defines.items())
        return f"{self._recipe.name} from {self._source}{ref}{variant}{defines} for {self._target}"

    def provenance(self) -> dict[str, Any]:
        return self._provenance

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        setup = self._setup(remember=False)
        files = None if self._tree else self._snapshot(SILENT, remember=False)
        state = files.content if files else self._tree and self._tree.known()
        found = self._receipt(setup, state, force, use=False) if state else None
        if isinstance(found, Receipt):
            return _CACHED, _CACHED, found.bundle
        if files:
            ran = Outcome("ran", found or self._why(setup, files))
            return (_CACHED if setup.directory.fits(files) and not force else ran), ran, None
        if not (found or setup.directory.configured):
            found = self._why_new(setup)
        moved = f"{self._ref} is now {state[:12]}" if state else f"{self._ref} may have moved"
        return Outcome("ran", found or moved), Outcome("ran", found or moved), None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        setup = self._setup()
        state = self._state(force, progress)
        self._configured = setup, state
        if isinstance(self._receipt(setup, state, force), Receipt):
            return _CACHED
        with locks.locked(self._home(), progress, self._source):
            files = self._prepare(setup, state, progress)
            if setup.directory.fits(files) and not force:
                return _CACHED
            reason = "forced" if force else self._why(setup, files)
            setup.directory.configure(files, progress)
            records.write(eviction.locate(_KIND, setup.key) / "inputs", setup.inputs)
        return Outcome("ran", reason)

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        setup, state = self._configured or (self._setup(), self._state(False, progress))
        outcome, found = _CACHED, self._receipt(setup, state, force)
        if not isinstance(found, Receipt):
            if not (self._configured or setup.directory.configured):
                raise BenchError(
                    "not-configured",
                    f"{self.label} has not been configured.",
                    "Run the configure session first, or let build-runner run it.",
                )
            with locks.locked(self._home(), progress, self._source):
                found = self._receipt(setup, state, force)  # another run may have just made it
                if not isinstance(found, Receipt):
                    outcome, found = self._build(setup, state, found, force, progress)
        self._configured, self._provenance = None, found.provenance
        reused = outcome is _CACHED and not self._tree
        if reused and git.commit(self._folder, "HEAD") != found.provenance["commit"]:
            # The same files, committed since they were built.
            found.provenance.update(self._revision(self._snapshot(progress)))
            receipts.issue(self._receipt_key([setup.key, state]), found)
        return outcome, found.bundle

    def _setup(self, remember: bool = True) -> _Setup:
        recipe, choice = self._recipe, self._choice
        tools = find_tools(recipe, choice, self._target, self._tree, remember)
        chosen = tools.toolchain.defines
        # The toolchain has already taken the user's compilers and toolchain file into account.
        defines = {**chosen, **recipe.defines, **choice.defines, **({} if tools.ndk else chosen)}
        # No path of the build directory in the runner. Tools that the build runs need a run path.
        defines.setdefault("CMAKE_BUILD_RPATH_USE_ORIGIN", "ON")
        if tools.python:
            defines["PYTHON_EXECUTABLE"] = tools.python.path
        inputs = {
            **{f"-D {name}": value for name, value in defines.items()},
            **{
                f"the file {value}": toolchain.identify([value])
                for value in {**recipe.defines, **choice.defines}.values()
                if os.path.isabs(value) and os.path.isfile(value)
            },
            **cmake.environment(),
            "preset": recipe.preset or "",
            "compiler": tools.toolchain.identity,
            "PyTorch": tools.python.torch if tools.python else "",
            "CMake": choice.cmake or "",
            "Ninja": choice.ninja or "",
        }
        key = f"{self._family}-{digests.of(inputs)[:16]}"
        entry = (eviction.entry if remember else eviction.locate)(_KIND, key)
        env = {
            "CCACHE_COMPILERCHECK": f"string:{tools.toolchain.identity}",
            "PYTHONDONTWRITEBYTECODE": "1",  # or code generators litter the checkout
        }
        project = cmake.Project(self._folder, entry / "build", defines, recipe.preset, choice, env)
        return _Setup(tools, inputs, key, BuildDir(project))

    def _home(self) -> Path:
        """What to lock. Builds write into their checkout, so those of one checkout take turns."""
        name = self._tree.home.name if self._tree else digests.of(os.path.realpath(self._folder))
        return eviction.entry(worktree.KIND, name)

    def _state(self, force: bool, progress: Progress) -> str:
        if not self._tree:
            return self._snapshot(progress).content
        home = self._home()
        if not (force and self._tree.remote) and (commit := self._tree.known()):
            return commit
        with locks.locked(home, progress, self._source):
            return self._tree.resolve(progress)

    def _snapshot(self, progress: Progress, remember: bool = True) -> Snapshot:
        generated = self._recipe.generated
        return checkout.snapshot(self._folder, generated, progress, remember, self._choice)

    def _receipt_key(self, build: object) -> str:
        recipe = self._recipe
        parts = [build, recipe.cmake_target, recipe.variant, recipe.library_dirs]
        return receipts.key(parts, self._choice)

    def _receipt(
        self, setup: _Setup, state: str, force: bool, use: bool = True
    ) -> Receipt | str | None:
        key = self._receipt_key([setup.key, state])
        return "forced" if force else receipts.check(key, self._choice, use)

    def _prepare(self, setup: _Setup, state: str, progress: Progress) -> Snapshot:
        recipe = self._recipe
        install = recipe.torch if setup.tools.prepare_python else None
        if self._tree:
            if self._tree.remote and not self._tree.folder.joinpath(recipe.marker).exists():
                cloning = f"Cloning {self._source} at {self._ref} into the cache."
                costs = [
                    recipe.clone_cost,
                    install and torch_python.cost(install),
                    recipe.build_cost,
                ]
                progress.note(" ".join(filter(None, [cloning, *costs])))
            self._tree.sync(state, recipe.submodules, recipe.generated, progress)
            report(source_problems(recipe, self._folder))
        if install:
            torch_python.prepare(install, progress)
        return self._snapshot(progress)

    def _build(
        self, setup: _Setup, state: str, stale: str | None, force: bool, progress: Progress
    ) -> tuple[Outcome, Receipt]:
        recipe, project = self._recipe, setup.directory.project
        files = self._prepare(setup, state, progress)
        key = self._receipt_key([setup.key, state if self._tree else files.content])
        reason = stale or self._why(setup, files)
        revision = {"commit": state, "dirty": False} if self._tree else self._revision(files)
        extras = receipts.extras(self._choice)
        receipts.withdraw(key)
        if setup.directory.changes(files) is None:
            progress.note(f"Building {self.label}. {recipe.build_cost}")
        executable, edited = setup.directory.build(recipe.cmake_target, files, force, progress)
        ndk = setup.tools.ndk
        search = [project.build_dir, *(self._folder / name for name in recipe.generated)]
        search += ndk.library_dirs(self._target) if ndk else []
        extra = recipe.extra(self._folder, project.build_dir)
        contents = bundle.gather(
            executable, self._target, search, extra, self._choice, recipe.library_dirs
        )
        made_here = (f"{project.build_dir}/", f"{self._folder}/")
        foreign = {n: path for n, path in contents.files.items() if not path.startswith(made_here)}
        receipt = Receipt(
            sources=digests.tree(foreign, progress),
            bundle=bundle.publish(contents, self._target, progress),
            extras=extras,
            provenance={
                "origin": "checkout",
                "source": self._source,
                "ref": self._ref,
                **revision,
                "target": str(self._target),
                "compiler": project.compiler,
                "ndk": ndk and ndk.version,
                "cmake_args": project.arguments,
                "environment": cmake.environment(),
            },
        )
        if edited:
            receipt.provenance["dirty"] = True
            progress.note(
                f"{checkout.some(edited)} changed during the build, so this runner may have either "
                "version. The next run builds again."
            )
        else:
            receipts.issue(key, receipt)
        return Outcome("ran", reason), receipt

    def _revision(self, files: Snapshot) -> dict[str, Any]:
        found = git.describe(self._folder) if git.is_repository(self._folder) else None
        if not found:
            return {"commit": None, "dirty": None}
        return {"commit": found["commit"], "dirty": found["dirty"] or files.untracked}

    def _why(self, setup: _Setup, files: Snapshot) -> str:
        changes = setup.directory.changes(files)
        if changes is None:
            return self._why_new(setup)
        if not changes and not setup.directory.fits(files):
            return "build directory unfinished or damaged"
        return changes or "no finished build of these sources"

    def _why_new(self, setup: _Setup) -> str:
        """How it differs from the most similar build of this checkout."""
        entry, now = eviction.locate(_KIND, setup.key), setup.inputs
        differences = [
            [name for name in before | now if before.get(name) != now.get(name)]
            for other in entry.parent.glob(f"{self._family}-*/")
            if other != entry and (before := records.read(other / "inputs", dict[str, str]))
        ]
        names = min(differences, key=len, default=[])
        return ", ".join(f"{name} changed" for name in names) or "first build"
