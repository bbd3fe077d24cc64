"""Runners that need no compiling: the user's own, the makers', or one on the device."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchtasks.build import bundle, libraries, ndk, receipts
from benchtasks.build.base import ALREADY_BUILT, CACHED, Build, Bundle, Outcome, RunnerChoice
from benchtasks.build.receipts import Receipt
from benchtasks.build.releases import Release
from benchtasks.build.wheels import Wheel
from benchtasks.cache import digests, eviction, locks
from benchtasks.cache.tree import Tree
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.options import ON_DEVICE
from benchtasks.progress import Progress

Extra = Callable[[Path], Mapping[str, Path]]


def supplied(
    choice: RunnerChoice,
    target: Target,
    names: Sequence[str],
    extra: Extra = lambda executable: {},
    dirs_on_device: Sequence[str] = (".",),
) -> Build | None:
    """The runner that --runner or --build-dir names, if either does.

    `names` are what it may be called in a build directory, the preferred first. `extra` is
    given the runner's file, and names what it loads without linking to it. `dirs_on_device`
    are where a `device:` runner's libraries lie, seen from its folder.
    """
    if choice.runner and choice.runner.startswith(ON_DEVICE):
        path = choice.runner.removeprefix(ON_DEVICE)
        if not path.startswith("/") or path.endswith("/"):
            message = f"{choice.runner} does not name a file by its absolute path."
            raise BenchError("bad-runner", message, "Write it as device:/path/to/runner.")
        return OnDevice(path, dirs_on_device)
    # As in benchmark_android.sh, --build-dir is for CMake alone.
    if choice.runner or (choice.build_dir and choice.build_tool == "cmake"):
        return _Supplied(choice, target, names, extra)
    return None


class _Staged(ABC):
    """A build that only has to be bundled."""

    key: str

    def __init__(self, choice: RunnerChoice, target: Target) -> None:
        self._choice = choice
        self._target = target
        self._provenance: dict[str, Any] = {}

    def _receipt_key(self) -> str:
        return self.key

    @abstractmethod
    def _stage(self, progress: Progress) -> Receipt: ...

    def provenance(self) -> dict[str, Any]:
        return self._provenance

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        found = receipts.check(self._receipt_key(), self._choice, force, use=False)
        if isinstance(found, Receipt):
            return ALREADY_BUILT, CACHED, found.bundle
        return ALREADY_BUILT, Outcome("ran", found or "first build"), None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        return ALREADY_BUILT

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        key = self._receipt_key()

        def make(stale: str | None) -> tuple[Outcome, Receipt]:
            receipts.withdraw(key)
            receipts.issue(key, receipt := self._stage(progress))
            return Outcome("ran", stale or "first build"), receipt

        lock = locks.locked(eviction.entry(receipts.KIND, key), progress, "the runner's bundle")
        outcome, found = receipts.obtain(key, self._choice, force, lock, make)
        self._provenance = {**found.provenance, "target": str(self._target)}
        return outcome, found.bundle


class WheelTools(_Staged):
    """A tool that a wheel or a prebuilt release ships. `executable` is its path in there."""

    def __init__(
        self,
        sdk: Wheel | Release,
        executable: str,
        target: Target,
        choice: RunnerChoice,
        extra: Extra = lambda sdk: {},
    ) -> None:
        super().__init__(choice, target)
        self._sdk = sdk
        self._executable = executable
        self._extra = extra
        self.key = receipts.key([sdk.entry, executable], choice)
        self.label = f"{sdk} for {target}"

    def _stage(self, progress: Progress) -> Receipt:
        extras = receipts.extras(self._choice)
        sdk = self._sdk.fetch(progress)
        if not (executable := sdk / self._executable).is_file():
            raise BenchError(
                "unknown-sdk-version",
                f"The release of {self._sdk} has no {self._executable}.",
                "Choose another --sdk-version, or leave it out.",
            )
        contents = bundle.gather(executable, self._target, [sdk], self._extra(sdk), self._choice)
        staged = bundle.publish(contents, self._target, progress)
        return Receipt(bundle=staged, provenance=self._sdk.provenance(), extras=extras)


class _Supplied(_Staged):
    def __init__(
        self, choice: RunnerChoice, target: Target, names: Sequence[str], extra: Extra
    ) -> None:
        super().__init__(choice, target)
        self._names = names
        self._extra = extra
        self._path = Path(choice.runner or choice.build_dir or "")
        self.key = receipts.key([str(self._path), names, target, choice.ndk], choice)
        self.label = f"{self._path} for {target}"

    def _receipt_key(self) -> str:
        executable = self._executable()
        # A link that now leads elsewhere may lead to other libraries too.
        places = [str(executable), os.path.realpath(executable), os.environ.get("LD_LIBRARY_PATH")]
        places += map(str, self._search())
        extra = {name: str(path) for name, path in self._extra(executable).items()}
        return digests.of([self.key, places, extra])

    def _executable(self) -> Path:
        if self._choice.runner:
            if self._path.is_file():
                return self._path
            hint = "Give --runner the runner's file, or --build-dir the folder it was built in."
            raise BenchError("runner-missing", f"The runner {self._path} is not a file.", hint)
        for name in self._names:
            if (self._path / name).is_file():
                return self._path / name
            for path in libraries.breadth_first(self._path):
                if path.endswith(f"/{name}") and os.path.isfile(path):
                    return Path(path)
        raise BenchError(
            "runner-missing",
            f"There is no {' or '.join(self._names)} in {self._path}.",
            "Build it there first, or leave out --build-dir to have it built for you.",
        )

    def _search(self) -> list[Path]:
        folders = [] if self._choice.runner else [self._path]
        if self._target.system == "android":
            try:
                folders += ndk.find(self._choice.ndk).library_dirs(self._target)
            except BenchError:
                if self._choice.ndk:  # otherwise the runner may well do without one
                    raise
        return folders

    def _stage(self, progress: Progress) -> Receipt:
        executable, extras = self._executable(), receipts.extras(self._choice)
        bundle.check_runner(executable, self._target)
        extra, search = self._extra(executable), self._search()
        contents = bundle.gather(executable, self._target, search, extra, self._choice)
        # Digested before they are copied, so that a change in between shows next time.
        sources = digests.tree(contents.files, progress)
        origin = "file" if self._choice.runner else "build-dir"
        return Receipt(
            bundle=bundle.publish(contents, self._target, progress),
            provenance={"origin": origin, "source": str(executable)},
            extras=extras,
            sources=sources,
            absent=contents.absent,
        )


class OnDevice:
    """A runner that is already installed. `library_dirs` start from its folder."""

    _SKIPPED = Outcome("skipped", "the runner is on the device")

    def __init__(self, path: str, library_dirs: Sequence[str]) -> None:
        folder, executable = posixpath.split(path)
        self._bundle = Bundle(
            tree=Tree(()), executable=executable, library_dirs=tuple(library_dirs), on_device=folder
        )
        self._path = path
        self.key = digests.of(self._bundle)
        self.label = ON_DEVICE + self._path

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        return self._SKIPPED, self._SKIPPED, self._bundle

    def configure(self, force: bool, progress: Progress) -> Outcome:
        return self._SKIPPED

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        return self._SKIPPED, self._bundle

    def provenance(self) -> dict[str, Any]:
        return {"origin": "device", "source": self._path}
