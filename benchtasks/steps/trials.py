"""Measuring a few commits side by side, time and again within one run, for `bisect`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from benchtasks.build import git
from benchtasks.build.repository import Repository
from benchtasks.build.worktree import WorkTree
from benchtasks.engine import bisecting, racing
from benchtasks.errors import BenchError
from benchtasks.request import cases, committed
from benchtasks.request.base import Request
from benchtasks.results import accuracy, metrics, stats
from benchtasks.results.metrics import Metric
from benchtasks.results.model import CaseResult, Comparison, Process, Side
from benchtasks.steps import build_runner, compare, configure, device_work, etdump_inspect
from benchtasks.steps.lifecycle import judging, opening
from benchtasks.steps.run import Run
from benchtasks.steps.tasks import LoggedProgress


class Trials:
    """Each trial gives the run a new plan, and leaves its cases in the run's result."""

    def __init__(self, run: Run, metric: Metric) -> None:
        self._run, self._metric = run, metric
        if len(found := cases.expand(run.request)) != 1 or len(run.request.devices) > 1:
            cause = "bisect follows one model with one set of options, on one device."
            raise BenchError("too-many-cases", cause, "Leave out what makes several cases.")
        (case,) = found
        self._model = replace(case.model, values={})
        settings = run.request.settings | case.model.values
        # With a --ref as well, the runtime is fixed, and so the model is what changes.
        self.source = None if case.settings.ref else case.settings.source
        self._traces = settings.pop("etdump", True)
        self._asked = replace(run.request, settings=settings, resumed=None, notices=(), pairs=None)
        self._runtime = case.runtime or ""

    def repository(self) -> Repository:
        """The one whose commits are searched. That of a URL is fetched."""
        if not self.source:
            return Repository.around(self._asked.cwd)
        if git.is_url(self.source):
            tree = WorkTree(self.source, "HEAD", "history")
            return Repository(tree.with_history(LoggedProgress(self._run.log)))
        if not git.is_repository(Path(self.source)):
            cause = f"{self.source} is not a git repository."
            raise BenchError("not-a-repository", cause, "Give --source the top of a clone.")
        return Repository(Path(self.source))

    def prepare(self, commits: Sequence[str], profiled: bool = False) -> list[CaseResult]:
        """Build and hash what these commits give. Some of the cases may have failed."""
        run = self._run
        run.request = self._request(commits, profiled and self._traces)
        run.variants, run.checked, run.unconfigured = {}, {}, set()
        run.result.comparisons, run.result.rankings = [], []
        opening.make_plan(run)
        if len(run.plan.groups) != 1:
            cause = "bisect works on one device, and there are several."
            raise BenchError("too-many-cases", cause, "Name one with --device.")
        configure.perform(run)
        build_runner.perform(run)
        device_work.prepare(run)
        return run.result.cases

    def compare(self) -> Comparison:
        """Measure two prepared commits until the metric has a verdict; profile them if due."""
        run = self._run
        compare.perform(run)
        etdump_inspect.perform(run)
        run.result.error = None  # that of a profile, which the answer can do without
        judging.judge(run)
        return run.result.comparisons[0]

    def place(self) -> tuple[Side, float | None, int]:
        """The side and position of the second of three prepared commits, and the rounds taken."""
        run = self._run
        good, own, bad = run.variants.values()
        seconds = 0 if self._metric.exact else run.request.max_time
        placing = bisecting.Placing(
            (good, own, bad), self._figures, seconds, time.monotonic, run.seed
        )
        compare.measure(run, lambda batch: racing.InSequence([placing]))
        if not self._metric.exact:
            return placing.side, placing.position, placing.rounds
        values = stats.all_known(map(self._exact, run.result.cases))
        if not values or values[0] == values[2]:
            return "unclear", None, placing.rounds
        position = (values[1] - values[0]) / (values[2] - values[0])
        return bisecting.side_of(position), position, placing.rounds

    def _figures(self, processes: Sequence[Process]) -> list[float] | None:
        if self._metric is metrics.LATENCY:
            return stats.log_centres(processes)
        if self._metric.unit == "share":  # which is often zero
            return stats.all_known(map(self._metric.in_process, processes))
        return self._metric.logarithms(processes)

    def _exact(self, case: CaseResult) -> float | None:
        found = metrics.of(case).get(self._metric.name)
        is_reference = case is self._run.result.cases[0]  # for the others' accuracy
        unmeasured = getattr(accuracy.EXACT, self._metric.name, None) if is_reference else None
        return found.value if found else unmeasured

    def _request(self, commits: Sequence[str], profiled: bool) -> Request:
        asked = replace(self._asked, fail_on_regression=bool(self._asked.metrics))
        settings = asked.settings | {"etdump": profiled}
        if not self.source:
            models = tuple(committed.at(self._model, commit) for commit in commits)
            return replace(
                asked, models=models, settings=settings, given_axes=frozenset({"models"})
            )
        refs = tuple(one if git.is_url(self.source) else one[:12] for one in commits)
        return replace(
            asked,
            models=(self._model,),
            settings=settings | {"ref": refs},
            given_axes=frozenset({"ref"}),
            # A traced runner beside the other would take a second whole build.
            always_traced=self._traces and not settings.get("upstream_tool"),
        )
