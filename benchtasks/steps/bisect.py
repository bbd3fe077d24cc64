"""bisect: the commit of the runtime or of the model that changed a metric."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from benchtasks import units
from benchtasks.cache import digests
from benchtasks.engine.bisecting import Search
from benchtasks.errors import BenchError
from benchtasks.request import gates
from benchtasks.results import metrics
from benchtasks.results.causes import SHORT
from benchtasks.results.model import (
    Bisection,
    CaseResult,
    Commit,
    MetricChange,
    Notice,
    Side,
    Trial,
)
from benchtasks.steps.lifecycle import resuming
from benchtasks.steps.run import Run
from benchtasks.steps.trials import Trials

_REASONS: dict[Side, str] = {
    "between": "the change is spread over several",
    "beyond": "some lie far outside both ends",
    "unclear": "some could not be told from either end within --max-time",
    "skipped": "some don't build or run",
}


def perform(run: Run) -> None:
    asked = run.request
    if not asked.good:
        cause = "bisect needs to know a commit from before the change."
        raise BenchError("no-commits", cause, "Give --good REF, and --bad REF unless that is HEAD.")
    if len(names := list(gates.thresholds(asked.metrics))) > 1:
        raise BenchError("options-clash", "bisect follows one metric.", "Give --metric once.")
    try:
        _Bisect(run, names[0] if names else metrics.LATENCY.name).search()
    finally:
        run.request = replace(asked, fail_on_regression=False)  # finding one is no failure


class _Bisect:
    def __init__(self, run: Run, metric: str) -> None:
        self._run, self._trials = run, Trials(run, metrics.REGISTRY[metric])
        self._repository = repository = self._trials.repository()
        self._found = run.result.bisect = run.result.bisect or Bisection(
            good=repository.commit(run.request.good or ""),
            bad=repository.commit(run.request.bad),
            metric=metric,
        )
        self._parents = repository.between(self._found.good, self._found.bad)
        self._found.culprit, self._found.suspects, self._found.reason = None, [], None

    def search(self) -> None:
        found, search = self._found, Search(self._parents, self._found.good)
        if not found.steps:
            self._confirm_the_ends()
        for earlier in found.steps[2:]:  # of a resumed search
            search.observe(earlier.commit, earlier.side)
        while commit := search.next():
            with self._trial(
                commit, f"{units.plural(len(search.suspects), 'commit')} left"
            ) as steps:
                steps.append(self._place(commit))
            search.observe(commit, found.steps[-1].side)
        self._conclude(search)

    def _confirm_the_ends(self) -> None:
        found = self._found
        with self._trial(found.bad, f"against {found.good[:SHORT]}") as steps:
            with self._run.step_log.in_passing():
                cases = _working(self._trials.prepare([found.good, found.bad]))
            if _content(cases[0]) == _content(cases[1]):
                what = "runner" if self._trials.source else "model"
                hint = "To search the runtime's commits, give --source; for the model's, don't."
                raise BenchError("no-difference", f"Both commits give the same {what}.", hint)
            change = self._change()
            if change.verdict not in ("worse", "better"):
                raise _no_difference(found, change)
            found.ratio, found.verdict = change.ratio, change.verdict
            note = f"{change.verdict} in {found.metric}" + _by(change)
            steps.append(Trial(commit=found.good, side="good", content=_content(cases[0])))
            steps.append(Trial(commit=found.bad, side="bad", content=_content(cases[1]), note=note))

    def _place(self, commit: str) -> Trial:
        """Set a commit against both ends, unless it doesn't build or has another's bytes."""
        found = self._found
        with self._run.step_log.in_passing():
            good, own, bad = self._trials.prepare([found.good, commit, found.bad])
            content = None if own.error else _content(own)
            if twin := next(
                (one for one in found.steps if content and one.content == content), None
            ):
                note = f"the same bytes as {twin.commit[:SHORT]}"
                return Trial(commit=commit, side=twin.side, content=content, note=note)
            if not (good.error or own.error or bad.error):
                side, position, rounds = self._trials.place()
        _working([good, bad] + ([own] if own.error and own.error.code in resuming.MISHAPS else []))
        if own.error:
            return Trial(commit=commit, side="skipped", content=content, note=own.error.message)
        note = units.plural(rounds, "round")
        note += "" if position is None else f", at {position:.0%} of the way from good to bad"
        return Trial(commit=commit, side=side, content=content, position=position, note=note)

    def _conclude(self, search: Search) -> None:
        """Compare across the suspects that are left, which confirms a lone one."""
        found, suspects = self._found, search.suspects
        before = [*self._parents[search.bad][: len(suspects) == 1], search.good]
        task = self._run.task(f"{search.bad[:SHORT]} against what came before")
        with task.working():
            change = self._across(list(dict.fromkeys(before)), search.bad)
        task.finish("ran", change.verdict + _by(change))
        if change.verdict == "inconclusive":
            found.reason = "the last comparison had no verdict within --max-time"
        elif change.verdict != found.verdict:
            suspects = list(self._parents)
            found.reason = (
                f"the search ended at {search.bad[:SHORT]}, where no change was confirmed"
            )
        elif len(suspects) == 1:
            found.culprit, found.own_ratio = search.bad, change.ratio
        else:
            found.reason = " and ".join(_REASONS[side] for side in sorted(set(search.obstacles)))
        found.suspects = list(map(Commit, suspects, self._repository.subjects(suspects)))
        if not found.culprit:
            message = f"bisect names a range of commits, as {found.reason}."
            self._run.warn(None, [Notice("no-culprit", message)])

    def _across(self, baselines: Sequence[str], commit: str) -> MetricChange:
        """The commit against the first baseline that builds, with a profile if there can be one."""
        with self._run.step_log.in_passing():
            for baseline in baselines:
                for profiled in (True, False):
                    if not any(
                        one.error for one in self._trials.prepare([baseline, commit], profiled)
                    ):
                        return self._change()
        return self._change()

    def _change(self) -> MetricChange:
        with self._run.step_log.in_passing():
            comparison = self._trials.compare()
        _working(self._run.result.cases)
        if not (change := comparison.metrics.get(self._found.metric)):
            cause = f"{self._found.metric} wasn't measured on both sides."
            hint = "See what each metric needs in docs/gates.md."
            raise BenchError("metric-not-measured", cause, hint)
        return change

    @contextmanager
    def _trial(self, commit: str, about: str) -> Iterator[list[Trial]]:
        """A task for one commit. The steps that the block adds are saved, and the last is told."""
        (subject,) = self._repository.subjects([commit])
        task = self._run.task(f"{commit[:SHORT]} {subject[:60]} ({about})", commit=commit)
        with task.working():
            yield self._found.steps
        self._run.recorder.save()
        last = self._found.steps[-1]
        task.finish("skipped" if last.side == "skipped" else "ran", f"{last.side}: {last.note}")


def _working(cases: Sequence[CaseResult]) -> Sequence[CaseResult]:
    """Raise the first failure among the cases."""
    for case in cases:
        if error := case.error:
            raise BenchError(error.code, f"{case.label}: {error.message}", error.hint, error.detail)
    return cases


def _content(case: CaseResult) -> str:
    """What names all the bytes that a case runs."""
    weights = [file.sha256 for file in case.files.get("data", ())]
    return digests.of([case.runner.sha256, case.model.sha256, weights])


def _by(change: MetricChange) -> str:
    return f" ({units.change(change.ratio)})" if change.ratio else ""


def _no_difference(found: Bisection, change: MetricChange) -> BenchError:
    cause = f"Between the two commits, {found.metric} is {change.verdict}{_by(change)}."
    hint = "Check the commits and the options, or lower --threshold."
    if change.verdict == "inconclusive":
        hint = "Raise --max-time, or reduce the noise."
    return BenchError("no-difference", cause, hint)
