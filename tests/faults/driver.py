"""One trial: start a run, freeze it in a step, strike, and check what is promised after that."""

import contextlib
import json
import re
import signal
import sqlite3

from benchtasks.results import journal
from tests.faults.faults import CODES, FAULTS

STEPS = (
    *("opening", "configure", "build-runner", "push", "warmup"),
    *("bench", "compare", "etdump-inspect", "closing"),
)
_KILLED = -signal.SIGKILL
_COLD = {("opening", "four-runs"), ("build-runner", "four-runs")}


class Driver:
    def __init__(self, world):
        self._world = world
        self._points = {}
        self._database = world.results / "all.sqlite"

    def trial(self, step, fault, rng):
        """Returns the step that the run's own events put it in, whether at its end, and the end."""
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
        if at_its_end := run.points[step] < trap[1]:  # the rehearsal had to wait more often
            self._points[step] = run.points[step]

        with FAULTS[fault](world, run, rng):
            run.thaw()
            run.wait()
        codes = sorted(set(re.findall(r"(?i)(?:error|failed) \[([a-z-]+)\]", run.output)))
        assert set(codes) <= CODES.get(fault.partition("-nox")[0], set()), run.output
        # A signal that comes before a run has begun ends it as it would any program.
        assert codes or run.status in (0, _KILLED) or not before, run.output
        world.assert_nothing_is_left()
        after = self._result(run)
        if before and fault != "corrupt-journal":
            _assert_kept(before, after)
        for case in after.cases if after else ():
            assert case.status != "ok" or len(case.processes) == _processes(step), run.output
        if run.status == 0:
            self._assert_complete(run, step)

        recoveries = [lambda: world.start(session, *words)]
        recoveries += [lambda: world.resume(session, run)] if after else []
        for recover in rng.sample(recoveries, len(recoveries)):
            self._assert_complete(recover().ok(), step)
        if after:
            _assert_kept(after, self._result(run))
        if fault in ("corrupt-build", "corrupt-stamp"):  # only a build reads most of these
            world.project.set_work(world.project.work + 1)
            self._assert_complete(world.start(session, *words).ok(), step)
        world.assert_nothing_is_left()
        assert not [*world.tmp.glob("benchtasks-lease*"), *world.store.glob("benchtasks-*")]
        ending = "killed" if run.status < 0 else " ".join(codes) or "succeeded"
        ending += " with a new lease" * ("Taking it again" in run.output)
        return landed, at_its_end, ending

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
            assert len(case.processes) == _processes(step), run.output
            assert bool(case.profile) == (step == "etdump-inspect"), run.output
        if step == "closing":
            assert result.run_id in self._database.with_suffix(".csv").read_text()
            with contextlib.closing(sqlite3.connect(self._database)) as database:
                assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
                assert result.run_id in "".join(database.iterdump())


def _processes(step):
    return 2 if step in ("bench", "compare") else 1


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
