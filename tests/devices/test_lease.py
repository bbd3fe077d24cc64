import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.devices import lease
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from tests.devices.bench import Bench, Notes, eventually
from tests.needs import need

# Another host: it takes the lease, starts a runner, and prints the pid of the runner's child.
OTHER_RUN = """
import sys, types, pathlib
from benchtasks.devices import lease
from tests.devices.bench import Bench
folder, serial = sys.argv[1:]
lease.BEAT_SECONDS, lease.PATIENCE_SECONDS = 0.2, 2
bench = Bench(pathlib.Path(folder), types.SimpleNamespace(serials=[serial]))
with bench.hold("the other run") as held:
    bench.launch(held, "sleep 99 & echo $!; wait", on_line=lambda _, pid: print(pid, flush=True))
"""


@pytest.fixture
def other_run(tmp_path):
    started = []

    def start(bench):
        process = subprocess.Popen(
            [sys.executable, "-c", OTHER_RUN, tmp_path, bench.device.id],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"BENCHTASKS_CACHE_DIR": str(tmp_path / "another-cache")},
            stdout=subprocess.PIPE,
        )
        started.append(process)
        return process, int(process.stdout.readline())

    yield start
    for process in started:
        process.kill()
        process.communicate()


def notes_on(bench):
    folder = "/data/local/tmp" if bench.rig else os.environ["BENCHTASKS_LOCK_DIR"]
    return list(bench.host(folder).glob("benchtasks-lease.*"))


def assert_exclusive(bench, meanwhile=lambda: None):
    order, waiting = [], Notes()

    def second():
        with bench.hold("second", waiting):
            order.append("second")

    thread = threading.Thread(target=second)
    with bench.hold("Ann's run; $(id)") as held:
        meanwhile()
        thread.start()
        eventually(lambda: waiting.notes)
        assert bench.launch(held, "sleep 0.1")[0].status == 0
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
    assert notes_on(bench) == []
    return waiting.notes[0]


def test_a_second_run_waits_and_is_told_who_has_the_device(bench):
    note = assert_exclusive(bench)
    assert note == f"Waiting for {bench.device.id}, in use by Ann's run; $(id)."


def test_deleting_its_file_lets_nobody_in(bench):
    assert "another run" in assert_exclusive(bench, lambda: notes_on(bench)[0].unlink())


def test_perl_stands_in_where_there_is_no_flock(tmp_path, cache_dir):
    need(shutil.which("perl"), "needs perl")
    bench = Bench(tmp_path)
    bench.facts = replace(bench.facts, tools=bench.facts.tools - {"flock"})
    assert "Ann" in assert_exclusive(bench)


def test_a_waiter_can_be_interrupted_and_leaves_the_holder_alone(bench):
    class Impatient(Progress):
        def note(self, text):
            os.kill(os.getpid(), signal.SIGINT)

    with bench.hold() as held:
        with (
            pytest.raises(interrupts.Interrupted),
            interrupts.catching(),
            bench.hold("waiter", Impatient()),
        ):
            pass
        assert notes_on(bench)
        assert bench.launch(held, "true")[0].status == 0
    with bench.hold("next", waited := Notes()):
        assert waited.notes == []


def test_killing_the_host_leaves_no_runner_and_no_lease(bench, other_run):
    host, runner = other_run(bench)
    host.kill()
    eventually(lambda: not bench.alive(runner) and not notes_on(bench))


def test_a_host_that_falls_silent_loses_its_runner_and_the_device(phone, other_run):
    host, runner = other_run(phone)
    host.send_signal(signal.SIGSTOP)
    with phone.hold("next", waited := Notes()):
        assert not phone.alive(runner)
    assert "the other run" in waited.notes[0]


def test_heartbeats_keep_it_past_the_devices_patience(phone, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 2)
    with phone.hold() as held:
        assert phone.launch(held, "sleep 2.3")[0].status == 0


def holder_pid(phone):
    listing = phone.sh("ls -l /proc/[0-9]*/fd/9")
    (line,) = (line for line in listing.splitlines() if line.endswith("/data/local/tmp"))
    return line.split("/proc/")[1].split("/")[0]


def test_the_next_holder_kills_the_runner_of_one_that_was_killed(phone, other_run):
    host, runner = other_run(phone)
    host.send_signal(signal.SIGSTOP)
    phone.sh(f"kill -9 {holder_pid(phone)}")
    assert phone.alive(runner)
    with phone.hold():
        assert not phone.alive(runner)


def test_a_process_that_reused_the_runners_pid_is_spared(bench):
    with closing(bench.device.start("echo $$; exec sleep 1000")) as bystander:
        pid = int(bystander.read(30).data)
        with bench.hold():
            (note,) = notes_on(bench)
        boot = bench.sh("cat /proc/sys/kernel/random/boot_id").strip()
        note.write_text(f"a killed run\n{pid} {pid} 1 {boot}\n")
        with bench.hold():
            assert bench.alive(pid)


@pytest.mark.parametrize("how", ["-9", "-15"])
def test_a_process_measured_without_the_lease_gives_no_result(phone, how):
    with phone.hold() as held:
        with pytest.raises(BenchError, match="lease-lost"):
            phone.launch(held, f"kill {how} {holder_pid(phone)}")
        with pytest.raises(BenchError, match="lease-lost"):
            held.check()


def test_a_device_that_stops_answering_is_given_up(phone, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 1)
    with pytest.raises(BenchError, match=r"device-lost.*no answer"), phone.hold() as held:
        phone.launch(held, f"kill -STOP {holder_pid(phone)}; exec sleep 1000", timeout=None)


def test_an_interrupt_does_not_wait_long_for_a_silent_device(phone, monkeypatch):
    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 10**6)
    monkeypatch.setattr(lease, "LEAVING_SECONDS", 0.1)
    with phone.hold() as held, pytest.raises(interrupts.Interrupted), interrupts.catching():
        phone.launch(
            held,
            f"kill -STOP {holder_pid(phone)}; echo; exec sleep 1000",
            on_line=lambda *_: os.kill(os.getpid(), signal.SIGINT),
        )


def test_a_lock_folder_that_cannot_be_made_is_explained(tmp_path, cache_dir, monkeypatch):
    monkeypatch.setenv("BENCHTASKS_LOCK_DIR", "/dev/null/absent")
    with pytest.raises(BenchError, match=r"lease-unavailable.*absent"), Bench(tmp_path).hold():
        pass
