import os
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from benchtasks import interrupts
from benchtasks.devices import logcat, probe, transcript
from benchtasks.devices.base import Command, Target
from benchtasks.devices.kept_shell import KeptShell
from benchtasks.devices.store import Store
from benchtasks.errors import BenchError, DeviceLost
from tests.devices.bench import ODD_NAME, Bench, eventually
from tests.needs import need

# Prints its pid and its child's, then hangs.
HANGS = "sleep 1000 & echo $$ $!; wait"

RUNNER = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
int main(int, char** argv) {
  int lines = atoi(argv[1]), megabytes = atoi(argv[2]);
  static void* volatile memory = malloc(megabytes << 20);
  memset(memory, 1, megabytes << 20);
  for (int i = 1; i <= lines; i++) fprintf(stderr, "Iteration %d of %d: 0.003 ms\n", i, lines);
  if (argv[3]) abort();
  fprintf(stderr, "Model executed\n");
}
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    need(shutil.which("c++"), "needs a C++ compiler")
    path = tmp_path_factory.mktemp("runner") / "executor_runner"
    subprocess.run(["c++", "-xc++", "-", "-o", path], input=RUNNER, text=True, check=True)
    return path


def runner(bench, compiled, *arguments, **fields):
    """On the rig, its stderr goes to logcat."""
    remote = f"{bench.store.root}/executor_runner"
    bench.host(remote).parent.mkdir(exist_ok=True)
    shutil.copy(compiled, bench.host(remote))
    fields = {"logcat_tag": "ExecuTorch", "last_line": "Model executed"} | fields
    return Command(argv=(remote, *map(str, arguments)), **fields)


def test_lines_status_and_log_are_the_programs_own(bench):
    with bench.hold() as held:
        ended, lines = bench.launch(held, r"printf 'a\n\n\377b'; printf oops >&2; exit 3")
    assert ended.status == 3
    assert [text for stream, text in lines if stream == "stdout"] == ["a", "", "\ufffdb"]
    assert [text for stream, text in lines if stream == "stderr"] == ["oops"]
    everything = ["", "a", "oops", "\ufffdb"]
    assert sorted(ended.tail.split("\n")) == everything
    assert sorted((bench.folder / "log").read_text().splitlines()) == everything
    assert ended.peak_rss_bytes is None


def test_arguments_and_environment_stay_text_in_an_emptied_folder(bench):
    bench.sh(f"mkdir -p {bench.store.scratch}; touch {bench.store.scratch}/stale")
    script = 'ls; cat; printf "%s|%s\n" "$1" "$ODD"'
    command = Command(argv=("sh", "-c", script, "sh", ODD_NAME), env={"ODD": ODD_NAME})
    with bench.hold() as held:
        _, lines = bench.launch(held, command)
    assert "\n".join(text for _, text in lines) == f"{ODD_NAME}|{ODD_NAME}"


@pytest.mark.parametrize(
    "left",
    [
        "mkdir {0}",
        "mkdir {0}; touch {0}/.stale",
        "mkdir {0}; touch {0}/..x",
        "mkdir {0}; ln -s nowhere {0}/input.0",
        "touch {0}",
        "mkdir {0}-2; ln -s {0}-2 {0}",
    ],
)
def test_whatever_was_left_it_starts_in_an_empty_folder_of_its_own(bench, left):
    bench.sh(f"mkdir -p {bench.store.root}; {left.format(bench.store.scratch)}")
    with bench.hold() as held:
        _, lines = bench.launch(held, "ls -A; pwd -P")
    assert [text.rpartition("/")[2] for _, text in lines] == ["benchtasks-scratch"]


def test_it_gets_its_libraries_and_cores(phone):
    cpu = max(os.sched_getaffinity(0))
    script = 'echo "$LD_LIBRARY_PATH"; grep Cpus_allowed_list /proc/self/status'
    with phone.hold() as held:
        _, lines = phone.launch(held, script, library_dirs=["/a b", "/c'"], cpus=[cpu])
        assert [text for _, text in lines] == ["/a b:/c'", f"Cpus_allowed_list:\t{cpu}"]
        with pytest.raises(BenchError, match="launch-failed"):
            phone.launch(held, "true", cpus=[1000])


def test_the_cores_are_read_back_rather_than_taken_from_the_request(phone):
    allowed = sorted(os.sched_getaffinity(0))
    with phone.hold() as held:
        assert phone.launch(held, "true", cpus=[allowed[-1], 1000])[0].cpus == (allowed[-1],)
        assert phone.launch(held, "true", cpus=[*allowed, 1000])[0].cpus == tuple(allowed)
        assert phone.launch(held, "true")[0].cpus is None


# As on a Qualcomm kernel, whose isolated core comes back once something is busy beside the caller.
SLEEPY_TASKSET = """#!/bin/sh
if [ "$2" = true ] && [ "$(grep -l "^PPid:.$PPID$" /proc/[0-9]*/status | wc -l)" -gt 1 ]; then
  : >"$0.awake"
fi
[ -e "$0.awake" ] && exec /system/bin/taskset "$@"
echo "taskset: failed to set $$'s affinity: Invalid argument" >&2
exit 1
"""


def test_an_isolated_core_is_woken_and_the_load_ends_before_the_program_starts(phone, monkeypatch):
    taskset = phone.host("/data/local/tmp/taskset")
    taskset.write_text(SLEEPY_TASKSET)
    taskset.chmod(0o755)
    start = phone.device.start
    monkeypatch.setattr(phone.device, "start", lambda s: start(f"PATH=/data/local/tmp:$PATH; {s}"))
    cpu = max(os.sched_getaffinity(0))
    waking = "grep -l 'busy[=]' /proc/[0-9]*/cmdline | wc -l"
    with phone.hold() as held:
        ended, lines = phone.launch(held, waking, cpus=[cpu])
    assert (ended.status, ended.cpus) == (0, (cpu,))
    assert lines[-1] == ("stdout", "1")  # the script itself, and none of its forks


def test_cores_that_stay_refused_are_named_with_the_cause(phone):
    refusal = r"launch-failed.*core 1000: isolated"
    with phone.hold() as held, pytest.raises(BenchError, match=refusal) as raised:
        phone.launch(held, "true", cpus=[1000])
    assert "Invalid argument" in raised.value.detail


def test_a_mac_is_asked_with_its_own_stat_and_time(tmp_path, cache_dir, monkeypatch):
    mac, scripts = Bench(tmp_path), []
    with mac.hold() as held:
        mac.facts = replace(mac.facts, target=Target("macos", "aarch64"), tools={"time"})
        start = mac.device.start
        monkeypatch.setattr(mac.device, "start", lambda s: scripts.append(s) or start("false"))
        monkeypatch.setattr(KeptShell, "output", lambda _, s, timeout: scripts.append(s) or "")
        Store(mac.device, mac.facts, None, None).survey([mac.tree({"m": b"x"})])
        with pytest.raises(BenchError, match="not-on-device"):
            probe.describe(mac.device, mac.facts, "/m")
        with pytest.raises(BenchError, match="launch-failed"):
            mac.launch(held, Command(argv=("true",), observe=True))
    commands = ["/usr/bin/stat -f", "/usr/bin/stat -L -f", "/usr/bin/time -l"]
    assert [c for c, script in zip(commands, scripts, strict=True) if c in script] == commands


@pytest.mark.parametrize("observe", [False, True])
def test_signals_and_missing_programs_have_the_shells_status(bench, observe):
    with bench.hold() as held:
        for argv, status in [
            (("sh", "-c", "kill -9 $$"), 137),
            (("sh", "-c", "kill -9 0"), 137),
            (("/no/such/runner",), 127),
        ]:
            assert bench.launch(held, Command(argv=argv, observe=observe))[0].status == status


def test_a_child_left_behind_neither_delays_the_end_nor_survives(bench):
    with bench.hold() as held:
        ended, [(_, child)] = bench.launch(held, "sleep 1000 & echo $!")
        assert ended.status == 0
        eventually(lambda: not bench.alive(child))


def test_a_timeout_kills_the_whole_group_first(bench):
    with bench.hold() as held:
        with pytest.raises(BenchError, match="timeout") as raised:
            bench.launch(held, HANGS, timeout=0.7)
        pid, child = raised.value.detail.split()
        assert not bench.alive(pid)
        eventually(lambda: not bench.alive(child))
        assert bench.launch(held, "true")[0].status == 0


def test_an_interrupt_kills_it_first(bench):
    pids = []

    def on_line(_stream, text):
        pids.extend(text.split())
        os.kill(os.getpid(), 2)

    with bench.hold() as held:
        with pytest.raises(interrupts.Interrupted), interrupts.catching():
            bench.launch(held, HANGS, on_line=on_line)
        assert not bench.alive(pids[0])


@pytest.mark.parametrize("fault", ["unplug", "kill_server"])
def test_losing_the_device_is_no_exit_status_and_leaves_no_runner(phone, fault):
    pids = []

    def on_line(_stream, text):
        pids.extend(text.split())
        getattr(phone.rig, fault)()

    with pytest.raises(DeviceLost), phone.hold() as held:
        phone.launch(held, HANGS, on_line=on_line)
    phone.rig.replug()
    eventually(lambda: not any(map(phone.alive, pids)))


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero", f"yes {'x' * 4000} >&2"], ids=len)
def test_a_flood_is_stopped_and_its_log_is_bounded(bench, monkeypatch, flood):
    for name in ("LINES", "LOG_START", "LOG_END"):
        monkeypatch.setattr(transcript, name, 50_000)
    monkeypatch.setattr(transcript, "BYTES", 1_000_000)
    with bench.hold() as held, pytest.raises(BenchError, match="output-flood") as raised:
        bench.launch(held, flood, iterations=10)
    assert (bench.folder / "log").stat().st_size < 101_000
    assert len(raised.value.detail) < 21_000


def test_more_iterations_may_print_more(bench, monkeypatch):
    monkeypatch.setattr(transcript, "LINES", 10)
    with bench.hold() as held:
        _, lines = bench.launch(held, "seq 50000", iterations=50_000)
    assert [int(text) for _, text in lines] == list(range(1, 50_001))


def test_peak_memory_is_observed_without_showing_in_the_output(bench, compiled):
    if "time" not in bench.facts.tools:
        pytest.skip("this machine has no time command")
    with bench.hold() as held:
        ended, lines = bench.launch(held, runner(bench, compiled, 0, 40, observe=True))
        assert 40 << 20 < ended.peak_rss_bytes < 50 << 20
        assert [text for _, text in lines] == ["Model executed"]
        bench.facts = replace(bench.facts, tools=bench.facts.tools - {"time"})
        ended, _ = bench.launch(held, runner(bench, compiled, 0, 1, observe=True))
        assert ended.peak_rss_bytes is None


@pytest.mark.parametrize("ending", ["last line", "no last line", "crash"])
def test_logcat_loses_none_of_more_lines_than_its_ring_holds(phone, compiled, ending):
    command = runner(phone, compiled, 20_000, 0, *["abort"] * (ending == "crash"))
    if ending == "no last line":
        command = replace(command, last_line=None)
    with phone.hold() as held:
        ended, lines = phone.launch(held, command)
    expected = [f"Iteration {i} of 20000: 0.003 ms" for i in range(1, 20_001)]
    expected += ["Model executed"] * (ending != "crash")
    assert [text for stream, text in lines if stream == "logcat"] == expected
    assert ended.status == (134 if ending == "crash" else 0)
    assert "ExecuTorch: Iteration 20000 of" in (phone.folder / "log").read_text()
    eventually(lambda: not phone.sh("pidof logcat").strip())


def test_logcat_is_not_cleared_and_a_reused_pids_lines_are_left_out(phone, compiled):
    now = int(phone.sh("echo $$"))
    old = "".join(f"1.000 {pid} I ExecuTorch Model executed\n" for pid in range(now, now + 200))
    log = phone.rig.data() / "rig/log"
    log.write_text(old)
    with phone.hold() as held:
        _, lines = phone.launch(held, runner(phone, compiled, 1, 0))
    assert [text for _, text in lines] == ["Iteration 1 of 1: 0.003 ms", "Model executed"]
    assert log.read_text().startswith(old)
    assert int(log.read_text().splitlines()[-1].split()[1]) < now + 200


def test_a_runner_that_logs_to_stderr_does_not_wait_for_logcat(phone, compiled, monkeypatch):
    monkeypatch.setattr(logcat, "_SILENCE_SECONDS", float("inf"))
    (phone.rig.data() / "rig/logtags").write_text("")
    with phone.hold() as held:
        _, lines = phone.launch(held, runner(phone, compiled, 0, 0))
        assert lines == [("stderr", "Model executed")]
        assert phone.launch(held, runner(phone, compiled, 1, 0, "abort"))[0].status == 134
