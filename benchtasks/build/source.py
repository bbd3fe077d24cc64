"""A runner built with a runtime's own CMake, from a folder, one of its refs, or a git URL."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec import Struct

from benchtasks.build import bundle, checkout, cmake, git, ndk, receipts, toolchain, torch_python
from benchtasks.build.base import CACHED, Bundle, Outcome, RunnerChoice, label
from benchtasks.build.checkout import Snapshot
from benchtasks.build.incremental import BuildDir
from benchtasks.build.receipts import Receipt
from benchtasks.build.recipe import Recipe, Tools, find_tools
from benchtasks.build.sources import Sources
from benchtasks.build.stage import Stage
from benchtasks.cache import digests, eviction, records
from benchtasks.cache.tree import Tree
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress

_KIND = "builds"


class _Setup(Struct, frozen=True):
    """All that decides the runner but the sources."""

    tools: Tools
    defines: dict[str, str]
    inputs: dict[str, str]  # what sets its build directory apart; named as users know it
    key: str  # of that directory
    ours: Tree  # the files that we add to the checkout


class SourceBuild:
    """Builds `choice.source`. All its refs share a build directory, so the second is cheap.

    A bundle is filed under the state of the sources. While that is on file, nothing runs.
    """

    def __init__(self, recipe: Recipe, choice: RunnerChoice, target: Target) -> None:
        self._recipe, self._choice, self._target = recipe, choice, target
        self._sources = Sources(recipe, choice)
        self._stage = Stage(self._sources.key, recipe.name)
        self._family = digests.of([self._sources.key, target])[:16]
        self._configured: tuple[_Setup, str] | None = None  # with the state that it found
        self._provenance: dict[str, Any] = {}
        tools = [choice.python, choice.ndk, choice.android_api, choice.cmake, choice.ninja]
        self.key = self._receipt_key([self._family, self._sources.ref, recipe.defines, tools])
        self.label = label(
            f"{recipe.name} from {self._sources}", recipe.variant, choice.defines, target
        )

    def provenance(self) -> dict[str, Any]:
        found = self._provenance | {"ref": self._sources.ref}
        found.pop("files", None)  # only a runner cache has a use for it
        return found

    def description(self) -> dict[str, str]:
        recipe, choice = self._recipe, self._choice
        own = {k: v for k, v in recipe.defines.items() if not os.path.isabs(v)}  # not our tools
        found = receipts.description(own | recipe.switches | choice.defines, choice)
        found["tool"] = recipe.cmake_targets[0]
        found["runner source"] = digests.tree(recipe.own_files, remember=False).key
        if self._target.system == "android":
            found["--android-api"] = str(choice.android_api or recipe.android_api)
        return found

    def lookup_names(self, may_ask: bool) -> Iterator[str]:
        return self._sources.lookup_names(may_ask)

    def published_names(self) -> list[str]:
        return self._sources.published_names(self._provenance)

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        setup, tree = self._setup(remember=False), self._sources.tree
        files = None if tree else self._sources.snapshot(SILENT, remember=False)
        state = files.content if files else tree and tree.known()
        key = state and self._state_key(setup, state)
        found = receipts.check(key, self._choice, force, use=False) if key else None
        if isinstance(found, Receipt):
            return CACHED, CACHED, found.bundle
        directory, ref = self._directory(setup, {}), self._sources.ref
        if files or found or not directory.configured:
            reason = found or self._why(setup, directory, files)
        else:
            reason = f"{ref} is now {state[:12]}" if state else f"{ref} may have moved"
        ran = Outcome("ran", reason, self._cost(setup, directory))
        fits = files and not force and directory.fits(files, roughly=True)
        return (CACHED if fits else ran), ran, None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        setup = self._setup()
        state = self._sources.state(force, progress)
        self._configured = setup, state
        if isinstance(receipts.check(self._state_key(setup, state), self._choice, force), Receipt):
            return CACHED
        with self._sources.locked(progress):
            if force:
                self._stage.clear()
            directory, files = self._prepare(setup, state, progress)
            if directory.fits(files) and not force:
                return CACHED
            reason = "forced" if force else self._why(setup, directory, files)
            with self._explained(setup):
                directory.configure(files, progress)
            records.write(eviction.locate(_KIND, setup.key) / "inputs", setup.inputs)
        return Outcome("ran", reason)

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        sources = self._sources
        setup, state = self._configured or (self._setup(), sources.state(False, progress))
        key = self._state_key(setup, state)
        make = partial(self._build, setup, state, force, progress)
        outcome, found = receipts.obtain(key, self._choice, force, sources.locked(progress), make)
        self._configured, self._provenance = None, found.provenance
        reused = outcome is CACHED and not sources.tree
        if reused and git.commit(sources.folder, "HEAD") != found.provenance["commit"]:
            # The same files, committed since they were built.
            found.provenance.update(sources.revision(state, sources.snapshot(progress)))
            receipts.issue(key, found)
        return outcome, found.bundle

    def _setup(self, remember: bool = True) -> _Setup:
        recipe, choice = self._recipe, self._choice
        tools = find_tools(recipe, choice, self._target, self._sources.problems(), remember)
        chosen = tools.toolchain.defines
        # The toolchain has already taken the user's compilers and toolchain file into account.
        defines = {**chosen, **recipe.defines, **choice.defines, **({} if tools.ndk else chosen)}
        # No path of the build directory in the runner. Tools that the build runs need a run path.
        defines.setdefault("CMAKE_BUILD_RPATH_USE_ORIGIN", "ON")
        if self._target.system == "android":
            defines |= ndk.page_alignment(defines)
        inputs = {
            **{f"-D {k}": value for k, value in defines.items() if k not in recipe.switches},
            **{
                f"the file {value}": toolchain.identify([value])
                for value in {**recipe.defines, **choice.defines}.values()
                if os.path.isabs(value) and os.path.isfile(value)
            },
            **cmake.environment(),
            "preset": recipe.preset or "",
            "compiler": tools.toolchain.identity,
            "PyTorch": f"{tools.python.path} {tools.python.torch}" if tools.python else "",
            "CMake": choice.cmake or "",
            "Ninja": choice.ninja or "",
        }
        key = f"{self._family}-{digests.of(inputs)[:16]}"
        if remember:
            eviction.entry(_KIND, key)
        ours = digests.tree(recipe.own_files, remember=False)
        return _Setup(tools, recipe.switches | defines, inputs, key, ours)

    def _directory(self, setup: _Setup, found: dict[str, str], unseen: object = ()) -> BuildDir:
        """The build directory. `found` are the defines that only the checkout's files tell."""
        env = {
            "CCACHE_COMPILERCHECK": f"string:{setup.tools.toolchain.identity}",
            "PYTHONDONTWRITEBYTECODE": "1",  # or code generators litter the checkout
        }
        build_dir = eviction.locate(_KIND, setup.key) / "build"
        defines, preset = setup.defines | found, self._recipe.preset
        project = cmake.Project(self._stage.folder, build_dir, defines, preset, self._choice, env)
        return BuildDir(project, digests.of([project.arguments, setup.ours.key, ascii(unseen)]))

    def _receipt_key(self, build: object) -> str:
        recipe = self._recipe
        bundled = [recipe.cmake_targets, recipe.variant]
        return receipts.key([build, recipe.switches | self._choice.defines, bundled], self._choice)

    def _state_key(self, setup: _Setup, state: str) -> str:
        return self._receipt_key([setup.key, setup.ours.key, state])

    def _cost(self, setup: _Setup, directory: BuildDir) -> str:
        """The long waits that lie ahead, in sentences."""
        recipe, sources = self._recipe, self._sources
        costs = []
        if sources.needs_cloning:
            costs += [f"Cloning {sources} into the cache.", recipe.clone_cost]
        if recipe.torch and not setup.tools.python:
            costs.append(torch_python.cost(recipe.torch(sources.folder)))
        if not directory.has_built:
            costs.append(recipe.build_cost)
        return " ".join(filter(None, costs))

    def _prepare(self, setup: _Setup, state: str, progress: Progress) -> tuple[BuildDir, Snapshot]:
        """Put the sources on the stage, and get what they say that they need."""
        recipe, sources = self._recipe, self._sources
        if sources.needs_cloning:
            progress.note(self._cost(setup, self._directory(setup, {})))
        files = sources.check_out(state, progress)
        found = {}
        if recipe.torch:
            pinned = recipe.torch(sources.folder)
            python = setup.tools.python or torch_python.obtain(pinned, progress)
            found["PYTHON_EXECUTABLE"] = python.path
        for wheel in recipe.wheels:
            wheel.fetch(progress)
        for archive in recipe.archives(sources.folder):
            if archive.define not in setup.defines:
                archive.fetch(progress)
                found[archive.define] = str(archive.top)
        linked = self._stage.sync(sources.folder, files, setup.ours, recipe.generated, progress)
        return self._directory(setup, found, linked), files

    @contextmanager
    def _explained(self, setup: _Setup) -> Iterator[None]:
        """Have a failure name the user's own files, and a PyTorch that is likely to blame."""
        try:
            yield
        except BenchError as error:
            folder, named = self._sources.folder, setup.tools.python
            if not self._sources.tree:
                error.detail = error.detail.replace(f"{self._stage.folder}/", f"{folder}/")
            if named and self._recipe.torch:
                error.hint = torch_python.mismatch(named, self._recipe.torch(folder)) or error.hint
            raise

    def _build(
        self, setup: _Setup, state: str, force: bool, progress: Progress, stale: str | None
    ) -> tuple[Outcome, Receipt]:
        if not (self._configured or self._directory(setup, {}).configured):
            raise receipts.not_configured(self.label)
        recipe, sources = self._recipe, self._sources
        directory, files = self._prepare(setup, state, progress)
        key = self._state_key(setup, state if sources.tree else files.content)
        reason = stale or self._why(setup, directory, files)
        revision = sources.revision(state, files)
        extras = receipts.extras(self._choice)
        receipts.withdraw(key)
        if not directory.has_built:
            progress.note(f"Building {self.label}. {recipe.build_cost}")
        with self._explained(setup):
            executable = directory.build(recipe.cmake_targets, files, force, progress)
        project, used_ndk = directory.project, setup.tools.ndk
        search = [project.build_dir, *(project.source / name for name in recipe.generated)]
        search += used_ndk.library_dirs(self._target) if used_ndk else []
        extra = recipe.extra(project.source, project.build_dir)
        contents = bundle.gather(executable, self._target, search, extra, self._choice)
        made_here = (f"{project.build_dir}/", f"{project.source}/")
        foreign = {n: path for n, path in contents.files.items() if not path.startswith(made_here)}
        receipt = Receipt(
            sources=digests.tree(foreign, progress),
            bundle=bundle.publish(contents, self._target, progress),
            extras=extras,
            provenance={
                "origin": "checkout",
                "source": sources.place,
                "ref": sources.ref,
                **revision,
                "files": files.content,
                "target": str(self._target),
                "compiler": project.compiler,
                "ndk": used_ndk and used_ndk.version,
                "cmake_args": project.arguments,
                "environment": cmake.environment(),
            },
        )
        if edited := files.edited_since(sources.folder):
            receipt.provenance.update(dirty=True, files=None)
            progress.note(
                f"{checkout.some(edited)} changed during the build, so this runner may have either "
                "version. The next run builds again."
            )
        else:
            receipts.issue(key, receipt)
        return Outcome("ran", reason), receipt

    def _why(self, setup: _Setup, directory: BuildDir, files: Snapshot | None) -> str:
        """What changed since the last build, or else how it differs from the most similar one."""
        if files is None or (changes := directory.changes(files)) is None:
            entry = eviction.locate(_KIND, setup.key)
            return receipts.nearest_difference(entry, self._family, setup.inputs)
        if not changes and not directory.fits(files, roughly=True):
            return "build directory unfinished or damaged"
        return changes or "no finished build of these sources"
