"""A lease that outlasts its step."""

import threading

import pytest

from benchtasks.devices import keeper
from benchtasks.devices.keeper import Keeper
from benchtasks.progress import SILENT
from tests.devices.bench import Notes, eventually


@pytest.fixture
def ours(bench, monkeypatch):
    """Its idle lease lasts as long as the test needs, unless that sets another time."""
    monkeypatch.setattr(keeper, "LINGER_SECONDS", 600)
    yield (made := Keeper(bench.device, bench.facts))
    made.release()


def step(ours, name="a step", linger=True):
    with ours.hold(name, SILENT, linger) as held:
        return held


def assert_free(bench):
    with bench.hold("another run", notes := Notes()):
        assert notes.notes == []


def test_the_next_step_has_the_same_lease_under_its_own_name(bench, ours):
    first, waiting = step(ours, "push"), Notes()

    def another_run():
        with bench.hold("another run", waiting):
            pass

    thread = threading.Thread(target=another_run)
    with ours.hold("Ann's bench; $(id)\nbye", SILENT, linger=False) as second:
        assert second is first
        thread.start()
        eventually(lambda: waiting.notes)
        assert bench.launch(second, "true")[0].status == 0
    thread.join()
    assert waiting.notes[0] == f"Waiting for {bench.device.id}, in use by Ann's bench; $(id) bye."


def test_an_idle_lease_ends_by_itself(bench, ours, monkeypatch):
    monkeypatch.setattr(keeper, "LINGER_SECONDS", 0.05)
    first = step(ours)
    with bench.hold("another run"):
        pass
    assert step(ours, linger=False) is not first


def test_one_that_ended_while_idle_is_taken_again(bench, ours):
    (ended := step(ours)).close()
    with ours.hold("the next step", SILENT, linger=False) as held:
        assert held is not ended
        assert bench.launch(held, "true")[0].status == 0


def test_the_last_step_a_failed_one_and_a_release_free_the_device_at_once(bench, ours):
    step(ours, linger=False)
    assert_free(bench)
    with pytest.raises(ZeroDivisionError), ours.hold("a step", SILENT, linger=True):
        raise ZeroDivisionError
    assert_free(bench)
    step(ours)
    ours.release()
    assert_free(bench)
