"""What a run doesn't keep, doesn't go on with, and doesn't stumble over."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.e2e import scripted
from tests.e2e.command import MODELS, ROOT

ADD = (MODELS / "add.pte", "--device=local")


@pytest.mark.parametrize(
    ("session", "words", "kept"),
    [
        ("bench", (), 0),
        ("bench", ("--keep-outputs",), 1),
        ("bench", ("--validate=true",), 1),
        ("compare", (MODELS / "add.pte", "--pairs=2"), 0),
    ],
)
def test_output_tensors_are_kept_only_when_asked_for(session, words, kept, bench):
    ran = bench(*ADD, *words, session=session).ok()
    assert len(list(ran.folder.glob("cases/*/output-*"))) == kept


def test_compare_stops_when_a_side_has_failed(bench, tmp_path):
    good, bad = scripted.runner(tmp_path / "a"), scripted.runner(tmp_path / "b", before="exit 3")
    ran = bench(*ADD, "--runner", good, "--runner", bad, "--pairs=20", session="compare")
    baseline, candidate = ran.cases
    assert (ran.status, baseline["status"], candidate["status"]) == (1, "pending", "failed")
    assert len(baseline["processes"]) <= 1
    assert ran.result["comparisons"][0]["error"]["message"].startswith("The candidate failed")


def test_backend_sets_that_share_one_binary_are_warned_of(bench, tmp_path):
    given = ("--runner", scripted.runner(tmp_path), "--backends=xnnpack")
    ran = bench(*ADD, *given, "--backends=vulkan,xnnpack").ok()
    assert all("same-runner" in [w["code"] for w in case["warnings"]] for case in ran.cases)
    assert "same-runner" not in bench(*ADD, *given, "--num-threads=1", "--num-threads=2").warnings


def test_time_for_which_the_host_was_stopped_is_not_held_against_the_runner(bench, tmp_path):
    wait = f": >{tmp_path}/started; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    ran = bench.start(*ADD, "--runner", scripted.runner(tmp_path, before=wait), "--timeout=6")
    ran.until((tmp_path / "started").exists).process.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    time.sleep(6.5)
    ran.process.send_signal(signal.SIGCONT)
    assert ran.wait().ok().case["stats"]["count"] == 10


@pytest.mark.parametrize("redirection", [">&-", ">&- 2>&-", ">/dev/full"])
@pytest.mark.parametrize("words", [["--help"], ["bench", *ADD, "--output=run"]])
def test_a_closed_or_full_stdout_costs_no_result(redirection, words, tmp_path):
    argv = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "benchtasks", *words]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    full = "Can't print any more (No space left on device), so output is missing.\n"
    assert (done.returncode, done.stderr) == ((1, full) if "full" in redirection else (0, ""))
    assert "--help" in words or '"status": "ok"' in (tmp_path / "run/result.json").read_text()


def test_four_ssh_sessions_are_enough_for_a_large_model_and_a_sustained_run(bench, sshd, tmp_path):
    sshd.stop()
    sshd.start(settings="MaxSessions 4\n")
    (model := tmp_path / "large.pte").write_bytes(ADD[0].read_bytes() + bytes(5 << 20))
    bench(model, "--device", sshd.url, "--push-dir", tmp_path / "store", "--duration=1.5s").ok()
