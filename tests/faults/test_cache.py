"""Whatever came before, what runs on the device is what a clean run would have put there."""

import os
import random
import signal

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from benchtasks.cache import digests
from tests.faults import faults

BYTES = st.integers(0, 255)


class History(RuleBasedStateMachine):
    """Each history starts from the same files, and from the cache and store that the last left."""

    def __init__(self, world):
        super().__init__()
        self.world, self.project = world, world.project
        self.project.reset()

    @rule(work=st.integers(101, 103), backdated=st.booleans())
    def edit_a_header(self, work, backdated):
        self.project.set_work(work, backdated)

    @rule()
    def add_or_remove_a_source(self):
        self.project.toggle_optional_source()

    @rule(name=st.sampled_from(["a.pte", "input.bin", "ballast"]), byte=BYTES, old=st.booleans())
    def edit_a_file(self, name, byte, old):
        self.project.edit(self.project.folder / name, byte, backdated=old)

    @rule()
    def switch_a_definition(self):
        self.project.option ^= 1

    @rule(what=st.sampled_from(list(faults.CORRUPTIBLE)), seed=BYTES)
    def corrupt(self, what, seed):
        faults.corrupt(what, self.world, random.Random(seed))

    @rule(
        step=st.sampled_from(["build-runner", "configure", "push"]),
        point=st.integers(1, 100),
        number=st.sampled_from([signal.SIGKILL, signal.SIGINT]),
    )
    def interrupt(self, step, point, number):
        run = self.world.start("push", self.project.models[0], trap=(step, point))
        assert run.frozen(), run.output
        os.kill(run.pid, number)
        run.thaw()
        run.wait()

    @rule()
    def run(self):
        measure(self.world)

    def teardown(self):
        self.run()


def measure(world):
    (case,) = world.project.checked(world.start("bench", world.project.models[0]).ok().folder).cases
    world.empty(world.results)
    assert case.status == "ok"
    return case.runner.sha256, case.model.sha256, case.files, case.stats


def test_no_history_leaves_anything_stale(world, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_NS", 0)  # or no digest of a fresh edit is remembered
    run_state_machine_as_test(
        lambda: History(world),
        settings=settings(
            max_examples=int(os.environ.get("BENCHTASKS_FAULTS_HISTORIES", "4")),
            stateful_step_count=12,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    after_all_that = measure(world)
    world.empty(world.cache)
    world.empty(world.store)
    assert measure(world) == after_all_that
