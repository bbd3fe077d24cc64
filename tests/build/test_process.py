import errno
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchtasks import interrupts
from benchtasks.build import process
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.build.samples import Listener


def run(script: str, log: Path, progress=SILENT):
    argv = ["sh", "-c", script]
    process.run(argv, log=log, progress=progress, what="Building", code="broke", hint="Mend it.")


@pytest.fixture
def witness(tmp_path):
    """A pipe that ends only when every process that holds it is gone."""
    os.mkfifo(tmp_path / "witness")
    reader = os.open(tmp_path / "witness", os.O_RDONLY | os.O_NONBLOCK)
    yield reader
    os.close(reader)


def read(witness):
    assert select.select([witness], [], [], 30)[0]
    return os.read(witness, 100)


def test_output_goes_to_the_log_and_counters_to_progress(tmp_path, capfd):
    progress = Listener()
    run(
        r"printf '[1/4] a\nProgress 5 of 10\nReceiving: 50%% (3/6)\r'; echo e >&2",
        tmp_path / "log",
        progress,
    )
    assert [update[1:] for update in progress.updates[1:]] == [(1, 4, ""), (5, 10, "B"), (3, 6, "")]
    assert (tmp_path / "log").read_text().endswith("e\n")
    assert capfd.readouterr() == ("", "")


def test_a_failure_shows_the_first_error_and_the_log(tmp_path):
    with pytest.raises(BenchError, match=r"\[broke\] Building failed with status 3") as caught:
        run(r"seq 100; printf 'a.cpp:1: error: no \377\n'; seq 500 900; exit 3", tmp_path / "log")
    lines = caught.value.detail.splitlines()
    assert lines[2].startswith("a.cpp:1: error: no")
    assert lines[-1] == f"Full log: {tmp_path / 'log'}"
    assert len(lines) < 25


def test_a_tool_that_hits_a_full_disk_is_told_apart(tmp_path):
    with pytest.raises(OSError, match="No space") as caught:
        run("echo 'ld: No space left on device'; exit 1", tmp_path / "log")
    assert caught.value.errno == errno.ENOSPC


def test_a_daemon_that_keeps_the_output_open_is_not_waited_for(tmp_path):
    run(f"sleep 600 & echo $! >'{tmp_path}/pid'", tmp_path / "log")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)  # raises if it had ended


def test_an_interrupt_ends_the_tool_and_its_children(tmp_path, witness):
    class Interrupter(Listener):
        def update(self, text, done=None, total=None, unit=""):
            if done:
                signal.raise_signal(signal.SIGTERM)

    script = f"exec 4>'{tmp_path}/witness'; trap '' TERM; sleep 600 & echo '[1/2]'; wait"
    with interrupts.catching(), pytest.raises(interrupts.Interrupted):
        run(script, tmp_path / "log", Interrupter())
    assert read(witness) == b""


def test_a_tool_does_not_outlive_a_killed_run(tmp_path, witness):
    code = "from tests.build.test_process import *; run(sys.argv[1], Path(sys.argv[2]))"
    script = f"exec 4>'{tmp_path}/witness'; sleep 600 & echo up >&4; wait"
    with subprocess.Popen([sys.executable, "-c", code, script, tmp_path / "log"]) as child:
        assert read(witness) == b"up\n"
        child.kill()
    assert read(witness) == b""
