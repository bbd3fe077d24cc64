"""Our own runner: the harness and one adapter from cmake/, built against the makers' files."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import bundle, cmake, ndk, receipts, toolchain
from benchtasks.build.base import CACHED, Bundle, Outcome, RunnerChoice, label
from benchtasks.build.receipts import Receipt
from benchtasks.build.releases import Release
from benchtasks.build.wheels import Wheel
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_KIND = "builds"
_ANY_SDK = Path("/sdk")
_ANDROID_API = 26


class _Recipe(Struct, frozen=True):
    """All that decides the runner's bytes. An input's name is what users are told changed."""

    inputs: dict[str, str]
    key: str  # of its build directory
    toolchain: toolchain.Toolchain
    sources: dict[str, str]
    ndk: ndk.Ndk | None


class _Stamp(Struct, frozen=True):
    reason: str  # why a build from here would run: at first, why it was configured
    state: str  # a digest of the build directory as the last step left it


def own_files(adapter: str) -> dict[str, str]:
    """The files in cmake/ that this adapter's runner is made from, as {name: path}."""
    unused = re.compile(
        rf"toolchains/|(adapters|checkouts)/(?!{adapter}\b)[^/]+(\.cpp$|\.cmake$|/)"
    )
    files = digests.listing(toolchain.CMAKE_DIR)
    return {name: path for name, path in files.items() if not unused.match(name)}


class HarnessBuild:
    """Builds the harness with one adapter, against a wheel or a prebuilt release.

    `defines` only joins paths to the SDK's folder; `extra` may look inside it.
    Builds whose `extra` differ must differ in `variant`, which is also shown in the label.
    """

    def __init__(
        self,
        adapter: str,
        sdk: Wheel | Release,
        target: Target,
        choice: RunnerChoice,
        defines: Callable[[Path], Mapping[str, str | Path]] = lambda sdk: {},
        extra: Callable[[Path], Mapping[str, Path]] = lambda sdk: {},
        variant: str = "",
    ) -> None:
        self._adapter = adapter
        self._sdk = sdk
        self._target = target
        self._choice = choice
        self._defines = defines
        self._extra = extra
        self._variant = variant
        self._family = f"{adapter}-{target}"
        self._configured = False
        self._provenance: dict[str, Any] = {}
        self.key = receipts.key([[adapter, target, self._requested()], variant], choice)
        self.label = label(sdk, variant, choice.defines, target)

    def provenance(self) -> dict[str, Any]:
        return self._provenance

    def description(self) -> dict[str, str]:
        sources = digests.tree(own_files(self._adapter), remember=False)
        found = receipts.description(self._choice.defines, self._choice)
        if self._target.system == "android":
            found["--android-api"] = str(self._android_api)
        return found | {"runner source": sources.key, "variant": self._variant}

    def lookup_names(self, may_ask: bool) -> Iterator[str]:
        return iter(self.published_names())

    def published_names(self) -> list[str]:
        return [f"{'wheel' if isinstance(self._sdk, Wheel) else 'prebuilt'} {self._sdk}"]

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        found = receipts.check(self._receipt_key, self._choice, force, use=False)
        if isinstance(found, Receipt):
            return CACHED, CACHED, found.bundle
        built = Outcome("ran", found or self._why())
        if force:
            return built, built, None
        return (CACHED if self._stamp() else Outcome("ran", self._why())), built, None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        lock = locks.locked(eviction.entry(_KIND, self._recipe.key), progress, self.label)
        self._configured = True
        if not force and self._stamp():
            return CACHED
        if isinstance(receipts.check(self._receipt_key, self._choice, force), Receipt):
            return CACHED
        with lock:
            if not force and self._stamp():
                return CACHED
            reason = "forced" if force else self._why()
            self._configure(reason, progress)
        return Outcome("ran", reason)

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        lock = locks.locked(eviction.entry(_KIND, self._recipe.key), progress, self.label)
        make = partial(self._build, force, progress)
        outcome, found = receipts.obtain(self._receipt_key, self._choice, force, lock, make)
        self._provenance = found.provenance
        return outcome, found.bundle

    @property
    def _android_api(self) -> int:
        return self._choice.android_api or _ANDROID_API

    def _requested(self) -> dict[str, str]:
        defines = {**self._defines(_ANY_SDK), **self._choice.defines}
        for_android = {"NDK": self._choice.ndk or "", "--android-api": str(self._android_api)}
        return {
            "SDK version": str(self._sdk),
            **({"SDK files": self._sdk.entry[1]} if isinstance(self._sdk, Release) else {}),
            **(for_android if self._target.system == "android" else {}),
            **{f"-D {name}": str(value) for name, value in defines.items()},
            **({"CMake": self._choice.cmake} if self._choice.cmake else {}),
            **({"Ninja": self._choice.ninja} if self._choice.ninja else {}),
        }

    @cached_property
    def _recipe(self) -> _Recipe:
        tools, used_ndk = ndk.toolchain_for(self._target, self._choice, _ANDROID_API)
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
        key = f"{self._family}-{digests.of(inputs)[:24]}"
        return _Recipe(inputs, key, tools, sources, used_ndk)

    @property
    def _receipt_key(self) -> str:
        return receipts.key([self._recipe.key, self._variant], self._choice)

    @property
    def _entry(self) -> Path:
        return eviction.locate(_KIND, self._recipe.key)

    def _project(self) -> cmake.Project:
        entry, tools = self._entry, self._recipe.toolchain
        defines = {
            "BENCHTASKS_ADAPTER": self._adapter,
            **{name: str(value) for name, value in self._defines(self._sdk.folder).items()},
            **self._choice.defines,
            **tools.defines,
        }
        if self._target.system == "android":
            defines |= ndk.page_alignment(defines)
        # ccache can't see the compiler behind a wrapper.
        env = {"CCACHE_COMPILERCHECK": f"string:{tools.identity}"}
        return cmake.Project(entry / "source", entry / "build", defines, None, self._choice, env)

    def _configure(self, reason: str, progress: Progress) -> None:
        recipe, entry = self._recipe, self._entry
        if unfit := re.search("[,;]", str(eviction.home())):
            raise BenchError(
                "bad-cache-dir",
                f"CMake and the linker would split the path {eviction.home()} at its {unfit[0]!r}.",
                "Set BENCHTASKS_CACHE_DIR to a path without commas or semicolons.",
            )
        self._sdk.fetch(progress)
        eviction.remove(entry)
        project = self._project()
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
        records.write(entry / "stamp", _Stamp(reason, self._state(project)))

    def _build(self, force: bool, progress: Progress, stale: str | None) -> tuple[Outcome, Receipt]:
        stamp = self._stamp()
        if not (stamp or self._configured):
            raise receipts.not_configured(self.label)
        reason, extras = stale or self._why(), receipts.extras(self._choice)
        receipts.withdraw(self._receipt_key)
        sdk, project = self._sdk.fetch(progress), self._project()
        if not stamp or stamp.state != self._state(project):
            self._configure(reason, progress)
        executable = project.build(f"benchtasks-{self._adapter}", progress, force)
        used_ndk = self._recipe.ndk
        search = [sdk, *(used_ndk.library_dirs(self._target) if used_ndk else ())]
        contents = bundle.gather(executable, self._target, search, self._extra(sdk), self._choice)
        staged = bundle.publish(contents, self._target, progress)
        provenance = {
            **self._sdk.provenance(),
            "target": str(self._target),
            "compiler": f"{project.compiler} ({self._recipe.toolchain.description})",
            **({"ndk": used_ndk.version} if used_ndk else {}),
            "cmake_args": project.arguments,
            "environment": cmake.environment(),
        }
        receipt = Receipt(bundle=staged, provenance=provenance, extras=extras)
        receipts.issue(self._receipt_key, receipt)
        records.write(self._entry / "stamp", _Stamp("bundle options changed", self._state(project)))
        return Outcome("ran", reason), receipt

    def _state(self, project: cmake.Project) -> str:
        """A digest of the whole directory. Configuring takes a second, so any change redoes it."""
        folders = (project.source, project.build_dir)
        files = [digests.listing(folder) if folder.is_dir() else {} for folder in folders]
        trees = [digests.tree(each, remember=False).key for each in files]
        return digests.of([trees, str(project.build_dir), self._sdk.sha256, sys.prefix])

    def _stamp(self) -> _Stamp | None:
        return records.read(self._entry / "stamp", _Stamp)

    def _why(self) -> str:
        """Why a step would run. For a new build, how it differs from the most similar so far."""
        if stamp := self._stamp():
            return stamp.reason
        if self._entry.exists():
            return "build directory unfinished or damaged"
        return receipts.nearest_difference(self._entry, self._family, self._recipe.inputs)
