"""Our own runners taking turns, and what they notice of other work."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.devices.watching import eventually
from tests.e2e.command import MODELS, ROOT

WORK, MORE = ROOT / "examples/work.pte", ROOT / "examples/work_plus30.pte"
LOCAL = ("--device", "local")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's counts")


def runners(store, shell=lambda script: subprocess.check_output(script, shell=True, text=True)):
    """The pid, state and arguments of each process that runs from this store."""
    rows = (line.split(None, 2) for line in shell("ps -Aww -o pid,stat,args").splitlines()[1:])
    ours = re.compile(rf"\S*benchtasks-executorch .*{re.escape(str(store))}")
    return [(int(pid), state, args) for pid, state, args in rows if ours.match(args)]


@pytest.mark.parametrize("where", ["local", "adb"])
def test_variants_take_turns_and_each_gets_its_own_counts(bench, rig, where):
    device = LOCAL if where == "local" else ("--device", rig().serials[0])
    given = ("--pairs=2", "--iterations=45", "--warmup=4", "--num-threads=1", "--remeasure=0")
    ran = bench(WORK, MORE, MODELS / "conv_xnnpack.pte", *device, *given, session="compare").ok()
    assert [one["turns"] for one in ran.result["comparisons"]] == [True, True]
    for process in (process for case in ran.cases for process in case["processes"]):
        assert (len(process["warmup_ms"]), len(process["samples_ms"])) == (4, 45)
        assert process["usage"]["inferences"] >= 45
        assert process["usage"]["cpu_ms"] <= 1.1 * process["usage"]["wall_ms"] + 5
        assert '"event":"samples"' in (ran.folder / process["log"]).read_text()
    assert all("cpu_time" in case["metrics"] for case in ran.cases)


@pytest.mark.parametrize(
    ("option", "reason"),
    [("--no-turns", "switched off"), ("--cooldown=0.01", "cool-down"), ("--warmup=0", "of 0")],
)
def test_whole_processes_are_recorded_with_the_reason(bench, option, reason):
    ran = bench(WORK, MORE, *LOCAL, "--pairs=2", "--remeasure=0", option, session="compare").ok()
    (comparison,) = ran.result["comparisons"]
    assert (comparison["turns"], reason in comparison["no_turns"]) == (False, True)


def test_each_variant_keeps_to_its_own_cores(bench):
    cores = sorted(os.sched_getaffinity(0))
    given = ("--cpus", f"{cores[0]},", "--cpus", f"{cores[-1]},", "--pairs=2", "--remeasure=0")
    ran = bench(WORK, *LOCAL, *given, session="compare").ok()
    assert ran.result["comparisons"][0]["turns"]
    assert [case["effective"]["cpus"] for case in ran.cases] == [cores[:1], cores[-1:]]


@pytest.mark.parametrize("where", ["local", "adb"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_run_leaves_no_stopped_process(bench, rig, tmp_path, where, ending):
    if where == "local":
        store, device = tmp_path / "store", LOCAL
        alive = lambda: runners(store)  # noqa: E731
    else:
        store, device = (
            f"/data/local/tmp/{tmp_path.name}",
            ("--device", (started := rig()).serials[0]),
        )
        alive = lambda: runners(store, lambda script: started.shell(0, script))  # noqa: E731
    given = (WORK, MORE, *device, "--push-dir", store, "--iterations=1000000")
    ran = bench.start(*given, session="compare")
    ran.until(lambda: any(state.startswith("T") for _, state, _ in alive()))
    ran.process.send_signal(ending)
    ran.wait()
    eventually(lambda: not alive())


def test_a_busy_loop_on_the_pinned_core_is_named_and_measured_again(bench, tmp_path, monkeypatch):
    core = max(os.sched_getaffinity(0))
    # With its own store and lease, the loop doesn't spin while other tests have their turn.
    monkeypatch.setenv("BENCHTASKS_LOCK_DIR", str(tmp_path))
    given = (WORK, *LOCAL, "--push-dir", tmp_path / "store")
    bench(*given, session="push").ok()
    with subprocess.Popen(["taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]) as busy:
        try:
            ran = bench(*given, f"--cpus={core},", "--num-threads=1", "--iterations=300").ok()
        finally:
            busy.kill()
    assert re.search(r"Warning \[disturbed\].*waited for a core \d+% of the time", ran.output)
    assert ran.case["processes"][0]["usage"]["preemptions"] > 0
    assert ["disturbed" in one["reason"] for one in ran.case["discarded"]] == [True, True]


def test_a_pause_is_named(bench, tmp_path):
    store = tmp_path / "store"
    ran = bench.start(WORK, *LOCAL, "--push-dir", store, "--iterations=3000", "--remeasure=0")

    def pause():
        for pid, _, args in runners(store):
            if "3000" in args:
                with suppress(ProcessLookupError):  # it has ended since it was listed
                    os.kill(pid, signal.SIGSTOP)
                    os.kill(pid, signal.SIGCONT)

    eventually(lambda: pause() or ran.process.poll() is not None or "Results:" in ran.output)
    assert "a signal stopped it" in ran.wait().ok().output


def test_operators_that_changed_come_from_several_rounds(bench):
    given = (WORK, MODELS / "conv_portable.pte", *LOCAL, "--pairs=2", "--remeasure=0", "--etdump")
    ran = bench(*given, session="compare").ok()
    assert [case["profile"]["processes"] for case in ran.cases] == [5, 5]
    more = ran.result["comparisons"][0]["more_operators"]
    assert f"And {more} more that changed less" in ran.output


def test_tune_doesn_t_race_the_default_against_itself(bench):
    own = bench(WORK, *LOCAL).ok().case["effective"]["threads"]
    counts = (f"--num-threads={own}", f"--num-threads={own + 1}")
    ran = bench(WORK, *LOCAL, *counts, "--max-time=1ms", "--remeasure=0", session="tune").ok()
    cases = ran.cases
    assert [case["params"]["threads"] for case in cases] == [None, own + 1]
    assert bench("--resume", ran.folder, session="tune", folder=ran.folder).ok().cases == cases
