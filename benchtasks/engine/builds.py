"""Chooses how each case gets its runner: built, taken from a runner cache, or a replay's own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from benchtasks.build.base import Build
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.request import cases
from benchtasks.request.base import MeasuredRunner, Request
from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Settings

if TYPE_CHECKING:
    from benchtasks.build.runner_cache import RunnerCache


class Builds:
    """Makes each distinct build of one request once."""

    def __init__(self, request: Request) -> None:
        self._publish = request.publish
        self._run_files = cases.run_files(request)
        self._cache: RunnerCache | None = None
        self._made: dict[str, Build] = {}  # by what was asked for
        self.distinct: dict[str, Build] = {}  # by key
        if request.runner_cache:
            from benchtasks.build.runner_cache import RunnerCache

            self._cache = RunnerCache(request.runner_cache)

    def get(
        self,
        runtime: str,
        settings: Settings,
        target: Target,
        traced: bool,
        installed: frozenset[str],
        measured: MeasuredRunner | None = None,
    ) -> Build:
        """The build for these settings. `installed` are the runtimes' tools on the device."""
        unrelated = replace(settings, iterations=1, warmup=0, threads=None, cpus=None)
        same = ascii((runtime, unrelated, target, traced, sorted(installed), measured))
        if same not in self._made:
            build = measured and self._as_measured(measured, runtime, target, traced)
            if not build:
                choice = replace(settings, run_files=self._run_files, may_fetch=bool(self._cache))
                build = RUNTIMES[runtime].runner(choice, target, traced, installed)
            if self._cache or self._publish:
                from benchtasks.build.shared import SharedBuild

                build = SharedBuild(build, runtime, target, self._cache, self._publish)
            self._made[same] = self.distinct.setdefault(build.key, build)
        return self._made[same]

    def _as_measured(
        self, measured: MeasuredRunner, runtime: str, target: Target, traced: bool
    ) -> Build | None:
        from benchtasks.build.shared import FetchedBuild

        assert self._cache
        entry = self._cache.with_hash(measured.traced_sha256 if traced else measured.sha256)
        if entry and (entry.runtime, entry.target) == (runtime, str(target)):
            return FetchedBuild(self._cache, entry, target)
        if not measured.irreplaceable:
            return None
        raise BenchError(
            "replay-needs-option",
            f"The runner cache {self._cache} doesn't have the original's "
            f"{'traced ' if traced else ''}runner for {target}.",
            "Pass --runner-cache none, with the options that built it, such as --source.",
        )
