"""The Build protocol: one way of getting one runner for one target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from benchtasks.cache.tree import Tree
from benchtasks.devices.base import Target
from benchtasks.progress import Progress

WORKTREE = "WORKTREE"  # as a ref: the checkout's files as they are, committed or not


class RunnerChoice(Struct, frozen=True, kw_only=True):
    """What the user said about the runner. Paths are absolute."""

    source: str | None = None  # a folder or a git URL
    ref: str | None = None
    python: str | None = None
    defines: dict[str, str] = {}
    build_tool: Literal["cmake", "buck"] = "cmake"
    build_dir: str | None = None
    runner: str | None = None  # a file, or `device:/path`
    sdk_version: str | None = None
    ndk: str | None = None
    android_api: int | None = None
    cmake: str | None = None  # programs to use in place of PyPI's
    ninja: str | None = None
    buck_target: str | None = None
    buck_modes: tuple[str, ...] | None = None
    extra_files: tuple[str, ...] = ()  # added to the bundle
    include_symbols: bool | None = None  # None: all but, on Android, the debug information
    upstream_tool: bool = False  # the runtime's own tool, where ours is the default
    may_fetch: bool = False  # there is a runner cache, which can stand in for a compiler
    invoked_from: str = "."  # the user's folder, which may lie in a checkout
    run_files: tuple[str, ...] = ()  # the request's models, inputs and sinks: not sources


class Bundle(Struct, frozen=True, kw_only=True):
    """A runner with every library it needs. Immutable, and named by its content."""

    tree: Tree
    executable: str  # its name in the tree
    library_dirs: tuple[str, ...] = (".",)  # in the tree, for the loader's search path
    on_device: str | None = None  # the tree's folder, where it is already on the device
    symbols: str | None = None  # the host's folder with its files as they were before stripping

    @property
    def name(self) -> str:
        """The executable's file name."""
        return self.executable.rpartition("/")[2]


class Outcome(Struct, frozen=True):
    status: Literal["ran", "cached", "skipped"]
    reason: str  # for "ran", what was stale
    cost: str = ""  # in a forecast: the long waits that it would take


CACHED = Outcome("cached", "unchanged")
ALREADY_BUILT = Outcome("skipped", "the runner is already built")  # so nothing is configured


def label(what: object, variant: str, defines: Mapping[str, str], target: Target) -> str:
    """Name a build, as in `executorch 1.6.0 [xnnpack] -DA=1 for linux-x86_64`."""
    words = [str(what), variant and f"[{variant}]", *(f"-D{k}={v}" for k, v in defines.items())]
    return f"{' '.join(filter(None, words))} for {target}"


class Build(Protocol):
    """One way to get one runner. Making it changes nothing; the methods do the work."""

    key: str  # equal for builds that are the same work
    label: str

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        """What `configure` and `build` would do, and the bundle if it is fresh. Changes nothing."""

    def configure(self, force: bool, progress: Progress) -> Outcome: ...

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        """Make the bundle. Raises `not-configured` when `configure` has not run for this key."""

    def provenance(self) -> dict[str, Any]:
        """JSON values that say how to get this runner again; call it after `build`.

        Where they apply: origin (wheel, release, checkout, buck, build-dir, file, device),
        version, source, ref, commit, dirty, compiler, ndk, cmake_args, target.
        """


@runtime_checkable
class Shareable(Protocol):
    """A build that a runner cache can stand in for. No method needs a compiler."""

    def description(self) -> dict[str, str]:
        """What decides the runner's bytes, less the sources, the target and the compiler."""

    def lookup_names(self, may_ask: bool) -> Iterator[str]:
        """Names for its sources, the cheapest first. Without `may_ask`, it uses no network."""

    def published_names(self) -> list[str]:
        """Every name that its sources go by. Call it after `build`."""
