"""Our own runner: the harness and one adapter from cmake/, built against the makers' wheel."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import bundle, cmake, receipts, toolchain
from benchtasks.build.base import CACHED, Bundle, Outcome, RunnerChoice, label
from benchtasks.build.receipts import Receipt
from benchtasks.build.wheels import Wheel
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_KIND = "builds"
_ANY_SDK = Path("/sdk")


class _Recipe(Struct, frozen=True):
    """All that decides the runner's bytes. An input's name is what users are told changed."""

    family: str
    inputs: dict[str, str]
    toolchain: toolchain.Toolchain
    sources: dict[str, str]

    @property
    def key(self) -> str:
        return f"{self.family}-{digests.of(self.inputs)[:24]}"


class _Stamp(Struct, frozen=True):
    reason: str  # why it was configured
    state: str  # a digest of the build directory as the last step left it
    built: bool = False


def own_files(adapter: str) -> dict[str, str]:
    """The files in cmake/ that this adapter's runner is made from, as {name: path}."""
    unused = re.compile(rf"toolchains/|(adapters|checkouts)/(?!{adapter}\b)[^/]+\.(cpp|cmake)$")
    files = digests.listing(toolchain.CMAKE_DIR)
    return {name: path for name, path in files.items() if not unused.match(name)}


class HarnessBuild:
    """Builds the harness with one adapter, against a wheel.

    `defines` only joins paths to the SDK's folder; `extra` may look inside it.
    Builds whose `extra` differ must differ in `variant`, which is also shown in the label.
    """

    def __init__(
        self,
        adapter: str,
        wheel: Wheel,
        target: Target,
        choice: RunnerChoice,
        defines: Callable[[Path], Mapping[str, str | Path]] = lambda sdk: {},
        extra: Callable[[Path], Mapping[str, Path]] = lambda sdk: {},
        variant: str = "",
    ) -> None:
        self._adapter = adapter
        self._wheel = wheel
        self._target = target
        self._choice = choice
        self._defines = defines
        self._extra = extra
        self._variant = variant
        self._configured: _Recipe | None = None
        self._provenance: dict[str, Any] = {}
        self.key = self._receipt_key([adapter, target, self._requested()])
        self.label = label(wheel, variant, choice.defines, target)

    def provenance(self) -> dict[str, Any]:
        return self._provenance

    def description(self) -> dict[str, str]:
        sources = digests.tree(own_files(self._adapter), remember=False)
        found = receipts.description(self._choice.defines, self._choice)
        return found | {"runner source": sources.key, "variant": self._variant}

    def lookup_names(self, may_ask: bool) -> Iterator[str]:
        return iter(self.published_names())

    def published_names(self) -> list[str]:
        return [f"wheel {self._wheel}"]

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        recipe = self._recipe()
        found = receipts.check(self._receipt_key(recipe.key), self._choice, force, use=False)
        if isinstance(found, Receipt):
            return CACHED, CACHED, found.bundle
        stamp = None if force else _stamp(recipe)
        if stamp:
            return CACHED, Outcome("ran", found or _why_build(stamp)), None
        reason = "forced" if force else _why_configure(recipe)
        return Outcome("ran", reason), Outcome("ran", found or reason), None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        recipe = self._configured = self._recipe()
        entry = eviction.entry(_KIND, recipe.key)
        key = self._receipt_key(recipe.key)
        if not force and (
            _stamp(recipe) or isinstance(receipts.check(key, self._choice, force), Receipt)
        ):
            return CACHED
        with locks.locked(entry, progress, self.label):
            if not force and _stamp(recipe):
                return CACHED
            reason = "forced" if force else _why_configure(recipe)
            self._configure(recipe, reason, progress)
        return Outcome("ran", reason)

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        recipe = self._configured or self._recipe()
        lock = locks.locked(eviction.entry(_KIND, recipe.key), progress, self.label)
        key, make = self._receipt_key(recipe.key), partial(self._build, recipe, force, progress)
        outcome, found = receipts.obtain(key, self._choice, force, lock, make)
        self._provenance = found.provenance
        return outcome, found.bundle

    def _requested(self) -> dict[str, str]:
        defines = {**self._defines(_ANY_SDK), **self._choice.defines}
        return {
            "SDK version": str(self._wheel),
            **{f"-D {name}": str(value) for name, value in defines.items()},
            **({"CMake": self._choice.cmake} if self._choice.cmake else {}),
            **({"Ninja": self._choice.ninja} if self._choice.ninja else {}),
        }

    def _recipe(self) -> _Recipe:
        tools = toolchain.select(self._target, self._choice)
        sources = own_files(self._adapter)
        inputs = {
            **self._requested(),
            **{
                f"-D {name}": toolchain.identify([value])
                for name, value in self._choice.defines.items()
                if os.path.isabs(value) and os.path.isfile(value)  # its content counts too
            },
            **cmake.environment(),
            "compiler": tools.identity,
            "runner source": digests.tree(sources, remember=False).key,
        }
        return _Recipe(f"{self._adapter}-{self._target}", inputs, tools, sources)

    def _receipt_key(self, build: object) -> str:
        return receipts.key([build, self._variant], self._choice)

    def _project(self, recipe: _Recipe) -> cmake.Project:
        entry = eviction.locate(_KIND, recipe.key)
        defines = {
            "BENCHTASKS_ADAPTER": self._adapter,
            **{name: str(value) for name, value in self._defines(self._wheel.folder).items()},
            **self._choice.defines,
            **recipe.toolchain.defines,
        }
        # ccache can't see the compiler behind a wrapper.
        env = {"CCACHE_COMPILERCHECK": f"string:{recipe.toolchain.identity}"}
        return cmake.Project(entry / "source", entry / "build", defines, None, self._choice, env)

    def _configure(self, recipe: _Recipe, reason: str, progress: Progress) -> _Stamp:
        entry = eviction.locate(_KIND, recipe.key)
        if unfit := re.search("[,;]", str(eviction.home())):
            raise BenchError(
                "bad-cache-dir",
                f"CMake and the linker would split the path {eviction.home()} at its {unfit[0]!r}.",
                "Set BENCHTASKS_CACHE_DIR to a path without commas or semicolons.",
            )
        self._wheel.fetch(progress)
        eviction.remove(entry)
        project = self._project(recipe)
        # A copy, so that an edit during the build can't end up under this key.
        for name, path in recipe.sources.items():
            (project.source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, project.source / name)
        copied = digests.tree(digests.listing(project.source), remember=False)
        if copied.key != recipe.inputs["runner source"]:
            message = f"The files in {toolchain.CMAKE_DIR} changed during this run."
            raise BenchError("source-changed", message, "Run again.")
        project.configure(progress)
        records.write(entry / "inputs", recipe.inputs)
        stamp = _Stamp(reason, self._state(project))
        records.write(entry / "stamp", stamp)
        return stamp

    def _build(
        self, recipe: _Recipe, force: bool, progress: Progress, stale: str | None
    ) -> tuple[Outcome, Receipt]:
        stamp = _stamp(recipe)
        if not (stamp or self._configured):
            raise receipts.not_configured(self.label)
        reason = stale or (_why_build(stamp) if stamp else _why_configure(recipe))
        key, extras = self._receipt_key(recipe.key), receipts.extras(self._choice)
        receipts.withdraw(key)
        sdk, project = self._wheel.fetch(progress), self._project(recipe)
        if not stamp or stamp.state != self._state(project):
            stamp = self._configure(recipe, reason, progress)
        executable = project.build(f"benchtasks-{self._adapter}", progress, force)
        staged = bundle.stage(
            executable, self._target, [sdk], self._extra(sdk), self._choice, progress
        )
        provenance = {
            **self._wheel.provenance(),
            "target": str(self._target),
            "compiler": f"{project.compiler} ({recipe.toolchain.description})",
            "cmake_args": project.arguments,
            "environment": cmake.environment(),
        }
        receipt = Receipt(bundle=staged, provenance=provenance, extras=extras)
        receipts.issue(key, receipt)
        built = _Stamp(stamp.reason, self._state(project), built=True)
        records.write(project.build_dir.with_name("stamp"), built)
        return Outcome("ran", reason), receipt

    def _state(self, project: cmake.Project) -> str:
        """A digest of the whole directory. Configuring takes a second, so any change redoes it."""
        folders = (project.source, project.build_dir)
        files = [digests.listing(folder) if folder.is_dir() else {} for folder in folders]
        trees = [digests.tree(each, remember=False).key for each in files]
        return digests.of([trees, str(project.build_dir), self._wheel.sha256, sys.prefix])


def _stamp(recipe: _Recipe) -> _Stamp | None:
    return records.read(eviction.locate(_KIND, recipe.key) / "stamp", _Stamp)


def _why_build(stamp: _Stamp) -> str:
    return "bundle options changed" if stamp.built else stamp.reason


def _why_configure(recipe: _Recipe) -> str:
    """How it differs from the most similar build so far; of equals, the last one used."""
    entry = eviction.locate(_KIND, recipe.key)
    if entry.exists():
        return "build directory unfinished or damaged"
    return receipts.nearest_difference(entry, recipe.family, recipe.inputs)
