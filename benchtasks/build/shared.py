"""Builds that take their runner from a runner cache if they can, or publish it to one."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import bundle, receipts, runner_cache
from benchtasks.build.base import Build, Bundle, Outcome, Shareable
from benchtasks.build.downloads import Unavailable
from benchtasks.build.runner_cache import Entry, Published, RunnerCache
from benchtasks.cache import digests, eviction, records
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_KIND = "fetched"


class _Fetched(Struct, frozen=True):
    """What is kept of a fetch, so that the next run needs no network."""

    entry: Entry
    bundle: Bundle


_FETCHED = Outcome("skipped", "the runner cache has it")


class FetchedBuild:
    """One particular runner of a cache."""

    def __init__(self, cache: RunnerCache, entry: Entry, target: Target) -> None:
        self.entry = entry
        self._cache, self._target = cache, target
        self.key = digests.of([str(cache), entry])
        self.label = f"{entry.runtime} runner {entry.sha256[:12]} for {target}"

    def provenance(self) -> dict[str, Any]:
        return self.entry.provenance | {"runner_cache": str(self._cache)}

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        kept = None if force else _kept(self.key, use=False)
        return _FETCHED, self._outcome(kept), kept.bundle if kept else None

    def configure(self, force: bool, progress: Progress) -> Outcome:
        return _FETCHED

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        if kept := None if force else _kept(self.key, use=True):
            return self._outcome(kept), kept.bundle
        try:
            fetched = self._cache.fetch(self.entry, self._target, progress)
        except Unavailable as why:
            raise BenchError(
                "runner-cache-unreachable",
                f"The runner cache {self._cache} lists this runner, but it can't be read ({why}).",
                "Check the network, and that all the published files were uploaded.",
            ) from None
        _keep(self.key, _Fetched(self.entry, fetched))
        if commit := self.entry.provenance.get("commit"):  # a fork's tag can pass for a release
            source = self.entry.provenance.get("source")
            progress.note(f"The cache's runner was built from {source} at {str(commit)[:12]}.")
        return self._outcome(None), fetched

    def _outcome(self, kept: _Fetched | None) -> Outcome:
        return Outcome("cached" if kept else "ran", f"from the runner cache {self._cache}")


class SharedBuild:
    """A build, with the cache to try first and the folder to publish to; either may be None.

    It prefers what it fetched earlier, then what is already built here, then the cache.
    """

    def __init__(
        self, own: Build, runtime: str, target: Target, cache: RunnerCache | None, to: str | None
    ) -> None:
        self._own, self._runtime, self._target = own, runtime, target
        self._cache, self._to = cache, to
        self._chosen: Build | None = None
        self._fetched: tuple[Outcome, Bundle] | None = None
        self.key, self.label = own.key, own.label

    def provenance(self) -> dict[str, Any]:
        return (self._chosen or self._own).provenance()

    def forecast(self, force: bool) -> tuple[Outcome, Outcome, Bundle | None]:
        found, _ = self._look_up(force, may_ask=False)
        if isinstance(found, FetchedBuild):
            self._chosen = found
            return found.forecast(False)
        try:
            configure, build, built = self._own.forecast(force)
        except BenchError as error:
            error.detail = "\n".join(filter(None, [found, error.detail]))
            raise
        cost = " ".join(filter(None, [found, build.cost]))
        return configure, Outcome(build.status, build.reason, cost), built

    def configure(self, force: bool, progress: Progress) -> Outcome:
        return self._choose(force, progress).configure(force, progress)

    def build(self, force: bool, progress: Progress) -> tuple[Outcome, Bundle]:
        chosen = self._chosen or self._choose(force, progress)
        outcome, staged = self._fetched or chosen.build(force, progress)
        if self._to and staged.on_device:
            progress.note(f"{self.label} is on the device, so it isn't published.")
        elif self._to:
            entry = self._entry(chosen, staged)
            runner_cache.publish(Path(self._to), entry, staged.tree.files, progress)
            progress.note(f"Published {self.label} to {self._to}.")
        return outcome, staged

    def _choose(self, force: bool, progress: Progress) -> Build:
        """Pick the cache's runner or our own. It is fetched now, in time to build if that fails."""
        found, key = self._look_up(force, may_ask=True)
        self._chosen, self._fetched = self._own, None
        if isinstance(found, FetchedBuild):
            try:
                self._fetched = found.build(False, progress)
            except BenchError as error:
                if error.code != "runner-cache-unreachable":
                    raise
                progress.note(f"{error.message} It will be built here.")
            else:
                self._chosen = found
                if self._fetched[0].status == "ran" or not _kept(key, use=True):
                    _keep(key, _Fetched(found.entry, self._fetched[1]))
        elif found:
            progress.note(found)
        return self._chosen

    def _look_up(self, force: bool, may_ask: bool) -> tuple[FetchedBuild | str, str]:
        """The cache's runner and the key to remember it by, or else a sentence on why not."""
        own, cache = self._own, self._cache
        if force or not cache or not isinstance(own, Shareable):
            return "", ""
        wanted, names, built_here = own.description(), [], None
        for name in own.lookup_names(may_ask):
            names.append(name)
            key = digests.of([str(cache), self._runtime, self._target, wanted, name])
            if kept := _kept(key, use=False):
                return FetchedBuild(cache, kept.entry, self._target), key
            if built_here is None:
                built_here = self._is_built_here()
            for entry in () if built_here else self._candidates(cache):
                if name in entry.sources and entry.description == wanted:
                    return FetchedBuild(cache, entry, self._target), key
        if built_here:
            return "", ""
        return f"{self._why_not(cache, wanted, names)}, so the runner is built here.", ""

    def _is_built_here(self) -> bool:
        with suppress(BenchError):  # there may be no compiler
            return self._own.forecast(False)[2] is not None
        return False

    def _candidates(self, cache: RunnerCache) -> list[Entry]:
        entries = cache.entries if isinstance(cache.entries, list) else []
        return [e for e in entries if (e.runtime, e.target) == (self._runtime, str(self._target))]

    def _why_not(self, cache: RunnerCache, wanted: dict[str, str], names: list[str]) -> str:
        if isinstance(cache.entries, Unavailable):
            return f"The runner cache {cache} can't be read ({cache.entries})"
        has_no = f"The runner cache {cache} has no {self._runtime} runner for {self._target}"
        candidates = self._candidates(cache)
        if same_sources := [entry for entry in candidates if set(names) & set(entry.sources)]:
            differing = [receipts.differences(each.description, wanted) for each in same_sources]
            differing.sort(key=len)
            nearest = ", ".join(differing[0])
            try_it = "; --backends chooses another set" if "_BUILD_" in nearest else ""
            return f"{has_no} like this one (the nearest differs in {nearest}{try_it})"
        sources = {name for entry in candidates for name in entry.sources}
        if releases := sorted(
            n.removeprefix("release v") for n in sources if n.startswith("release v")
        ):
            return f"{has_no} from these sources (it has --sdk-version {' or '.join(releases)})"
        return f"{has_no} from these sources" if candidates else has_no

    def _entry(self, chosen: Build, staged: Bundle) -> Entry:
        if isinstance(chosen, FetchedBuild):
            return chosen.entry
        shareable = chosen if isinstance(chosen, Shareable) else None  # else only --replay finds it
        return Entry(
            runtime=self._runtime,
            target=str(self._target),
            sources=shareable.published_names() if shareable else [],
            description=shareable.description() if shareable else {},
            provenance=chosen.provenance(),
            executable=staged.executable,
            library_dirs=list(staged.library_dirs),
            files=[Published(f.name, f.sha256, f.size, f.executable) for f in staged.tree.files],
        )


def _kept(key: str, use: bool) -> _Fetched | None:
    folder = (eviction.entry if use else eviction.locate)(_KIND, key)
    kept = records.read(folder / "record", _Fetched)
    return kept if kept and not bundle.damage(kept.bundle, use) else None


def _keep(key: str, fetched: _Fetched) -> None:
    records.write(eviction.entry(_KIND, key) / "record", fetched)
