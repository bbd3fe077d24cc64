"""One trial: start a run, freeze it in a step, strike, and check what is promised after that."""

import contextlib
import json
import re
import signal
import sqlite3

from benchtasks.results import journal
from tests.faults.faults import FAULTS

STEPS = (
    *("opening", "configure", "build-runner", "push", "warmup"),
    *("bench", "compare", "etdump-inspect", "closing"),
)
_KILLED = -signal.SIGKILL


class Driver:
    def __init__(self, world):
        self._world = world
        self._points = {}
        self._database = world.results / "all.sqlite"

    def trial(self, step, fault, rng):
        """Returns the step that the run's own events put it in, and how it ended."""
        world = self._world
        session, *words = self._command(step)
        if step not in self._points:
            self._make_stale(step, fault, rng)
            self._points[step] = world.start(session, *words).ok().points[step]
        self._make_stale(step, fault, rng)
        trap = step, rng.randint(1, self._points[step])
        run = world.start(session, *words, trap=trap, nox=fault.endswith("-nox"))
        assert run.frozen(), run.output
        landed, before = _step_by_events(run.folder), self._result(run)

        with FAULTS[fault](world, run, rng):
            run.thaw()
            run.wait()
        codes = sorted(set(re.findall(r"(?i)(?:error|failed) \[([a-z-]+)\]", run.output)))
        assert run.status in (0, _KILLED) or codes, run.output
        world.assert_nothing_is_left()
        after = self._result(run)
        if before and fault != "corrupt-journal":
            _assert_kept(before, after)
        if run.status == 0:
            self._assert_complete(run, step)

        recoveries = [lambda: world.start(session, *words)]
        recoveries += [lambda: world.resume(session, run)] if after else []
        for recover in rng.sample(recoveries, len(recoveries)):
            self._assert_complete(recover().ok(), step)
        if after:
            _assert_kept(after, self._result(run))
        world.assert_nothing_is_left()
        assert not [*world.tmp.glob("benchtasks-lease*"), *world.store.glob("benchtasks-*")]
        return landed, "killed" if run.status == _KILLED else " ".join(codes) or "succeeded"

    def _command(self, step):
        """The least that gives the step work, and something finished to lose."""
        first, second = self._world.project.models
        if step == "compare":
            return "compare", first, second, "--pairs", 2
        if step == "etdump-inspect":
            return "bench", first, second, "--etdump"
        if step == "bench":
            return "bench", first, second, "--repeats", 2
        sinks = [f"sqlite={self._database}", f"csv={self._database.with_suffix('.csv')}"]
        return "bench", first, *(f"--sink={sink}" for sink in sinks if step == "closing")

    def _make_stale(self, step, fault, rng):
        world = self._world
        world.project.edit(world.project.models[0], rng.randrange(256))
        if step == "configure" or (step, fault) in _COLD:
            world.empty(world.cache)
        if step == "build-runner":
            world.project.set_work(world.project.work + 1)
        if step == "push":
            world.empty(world.store)

    def _result(self, run):
        started = (run.folder / journal.RESULT).exists()
        return self._world.project.checked(run.folder) if started else None

    def _assert_complete(self, run, step):
        result = self._result(run)
        assert result.error is None
        assert len(result.comparisons) == (step == "compare")
        assert len(result.cases) == (2 if step in ("bench", "compare", "etdump-inspect") else 1)
        for case in result.cases:
            assert case.status == "ok", run.output
            assert len(case.processes) == (2 if step in ("bench", "compare") else 1), run.output
            assert bool(case.profile) == (step == "etdump-inspect"), run.output
        if step == "closing":
            assert result.run_id in self._database.with_suffix(".csv").read_text()
            with contextlib.closing(sqlite3.connect(self._database)) as database:
                assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
                assert result.run_id in "".join(database.iterdump())


_COLD = {("opening", "four-runs"), ("build-runner", "four-runs")}


def _assert_kept(before, after):
    """No finished process is lost, and a finished case isn't measured again."""
    later = {case.id: case for case in after.cases}
    for case in filter(lambda case: case.processes, before.cases):
        now = later[case.id]
        assert {p.started for p in case.processes} <= {
            p.started for p in now.processes + now.discarded
        }
        if all(each.status == "ok" for each in before.cases):
            assert now.processes == case.processes


def _step_by_events(folder):
    step, path = "opening", folder / "events.jsonl"
    for event in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        if event["event"] in ("step.started", "step.finished"):
            step = event["session"] if event["event"] == "step.started" else "closing"
    return step
