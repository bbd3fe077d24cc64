"""What every kind of device must do, and what is built on that: probe, store, lease, launch."""

import hashlib
import os
import platform
import queue
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from shlex import quote

import pytest

from benchtasks.cache.tree import File, Tree
from benchtasks.devices import (
    conditions,
    cpus,
    discovery,
    gentle_shell,
    launch,
    lease,
    probe,
    shell,
)
from benchtasks.devices.base import Command, DeviceSpec
from benchtasks.devices.kept_shell import KeptShell
from benchtasks.devices.store import Store
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT, Progress
from benchtasks.results.model import Conditions
from tests.devices.watching import PATIENCE, eventually, finish, read_until

HOSTILE = "=1+1 <b>'x\";$(touch no) `touch no` \\n %s * ! ü\t\n~.\r~.\r\n\x03\x04\x11\x13\x1e.pte"
BYTES = bytes(range(256)) + random.Random(0).randbytes(300_000)
SCHEDULING = "read -r stat </proc/$$/stat; set -- $stat; echo $$ ${19} ${41}"  # nice, then policy


class Site:
    """A device, and an empty folder on it."""

    def __init__(self, device, folder: str, host: Path):
        self.device, self.folder, self.host = device, folder, host
        self.facts = probe.probe(device)

    def run(self, script):
        done = shell.run(self.device, script, PATIENCE)
        return done.status, done.stdout, done.stderr

    def alive(self, pid):
        """A zombie doesn't count."""
        if self.facts.target.system == "macos":
            return self.run(f"ps -o stat= -p {pid}")[1][:1] not in ("", "Z")
        status, stat, _ = self.run(f"cat /proc/{pid}/stat")
        return status == 0 and ") Z " not in stat

    def launch(self, script, *arguments, on_line=lambda *_: None, timeout=PATIENCE, cores=None):
        command = Command(argv=("sh", "-c", script, "sh", *arguments), env={"WORD": HOSTILE[:40]})
        with lease.hold(self.device, self.facts, "a test", SILENT) as held:
            return launch.launch(
                self.device,
                self.facts,
                held,
                command,
                cwd=f"{self.folder}/scratch",
                library_dirs=(),
                cpus=cores,
                timeout=timeout,
                log=self.host / "log",
                on_line=on_line,
            )


@pytest.fixture(params=["local", "adb", "ssh", "sdb"])
def site(request, tmp_path):
    folder = tmp_path / "device"
    folder.mkdir()
    if request.param == "adb":
        name, folder = request.getfixturevalue("rig")().serials[0], "/data/local/tmp"
    elif request.param == "local":
        name = "local"
    else:
        name = request.getfixturevalue({"ssh": "sshd", "sdb": "sdb"}[request.param]).url
    [device] = discovery.select(DeviceSpec(name), may_fall_back=False, progress=SILENT)
    assert (device.id, device.kind) == (name, request.param)
    with closing(device):
        yield Site(device, str(folder), tmp_path)


def test_the_exit_status_is_the_scripts_own(site):
    for status in (0, 1, 127, 255):
        assert site.run(f"exit {status}") == (status, "", "")
    assert site.run("kill -TERM $$") == (128 + signal.SIGTERM, "", "")
    assert site.run("kill -KILL 0")[0] == 128 + signal.SIGKILL
    assert site.run("if then")[0] != 0


def test_text_arrives_unchanged_and_the_streams_stay_apart(site):
    script = f"printf %s {quote(HOSTILE)}; printf '\\n%s' {quote(HOSTILE)} >&2; [ ! -t 1 ]"
    assert site.run(script) == (0, HOSTILE, f"\n{HOSTILE}")


def test_output_streams_and_input_reaches_the_running_script(site):
    script = 'echo one; IFS= read -r a; echo "[$a]" >&2; read -r b; exit "$b"'
    with closing(site.device.start(script)) as channel:
        assert read_until(channel, b"\n") == b"one\n"
        assert channel.read(0.01) is None
        channel.write(b" 'two\\\n")
        assert read_until(channel, b"\n") == b"[ 'two\\]\n"
        channel.write(b"3\n")
        assert finish(channel) == 3
        channel.close()


def test_a_long_script_runs_whole_and_keeps_its_input(site):
    lines = [f"{i} {'x' * 100}" for i in range(1500)]  # past every transport's and exec's limit
    script = "".join(f"echo '{line}'\n" for line in lines) + 'read -r last; echo "$last"'
    with closing(site.device.start(script)) as channel:
        channel.write(b"last\n")
        assert shell.finish(site.device, channel, PATIENCE).stdout.splitlines() == [*lines, "last"]


def test_threads_can_share_a_device(site):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda i: site.run(f"echo {i}")[1], range(4)))
    assert answers == ["0\n", "1\n", "2\n", "3\n"]


def test_hanging_up_ends_the_script(site):
    with closing(site.device.start("echo $$; exec sleep 600")) as channel:
        pid = int(read_until(channel, b"\n"))
        assert site.alive(pid)
    eventually(lambda: not site.alive(pid))


def test_a_kept_shell_runs_one_script_after_another(site):
    with closing(KeptShell(site.device)) as kept:
        pid = kept.output(f"cd {site.folder}; echo $$", PATIENCE)
        script = f"printf %s {quote(HOSTILE)}; echo noise >&2; cat; false"
        assert kept.output(script, PATIENCE) == HOSTILE
        assert kept.output("pwd; echo $$", PATIENCE) == f"/\n{pid}"
    eventually(lambda: not site.alive(int(pid)))


def test_a_kept_shell_that_has_ended_is_replaced(site):
    with closing(KeptShell(site.device)) as kept:
        assert kept.output("echo first; exit; echo never", PATIENCE) == "first\n"
        assert kept.output("echo second", PATIENCE) == "second\n"


def test_a_gentle_shell_stays_and_uses_only_idle_time(site, monkeypatch):
    monkeypatch.setattr(gentle_shell, "IDLE_PATIENCE_SECONDS", PATIENCE)
    with closing(gentle_shell.GentleShell(site.device)) as gentle:
        gentle.open()
        pid, *scheduling = gentle.output(SCHEDULING).split()
        assert scheduling == ["19", str(os.SCHED_IDLE)]
        assert gentle.output("echo $$") == f"{pid}\n"
    eventually(lambda: not site.alive(int(pid)))


@pytest.mark.skipif(
    not Path("/proc/self/autogroup").exists(), reason="the kernel has no autogroups"
)
def test_a_gentle_shell_s_session_gives_way_and_no_other(site):
    def gives_way():  # without root, the whole machine may change only ten autogroups a second
        with closing(gentle_shell.GentleShell(site.device)) as gentle:
            return gentle.output("cat /proc/$$/autogroup").endswith("nice 19\n")

    before = site.run("cat /proc/$$/autogroup")[1].split()[1:]
    eventually(gives_way)
    assert site.run("cat /proc/$$/autogroup")[1].split()[1:] == before


def test_a_gentle_shell_that_gets_no_idle_time_takes_the_lowest_priority(site, monkeypatch):
    monkeypatch.setattr(gentle_shell, "IDLE_PATIENCE_SECONDS", 0.2)
    starved = f'{SCHEDULING}; while [ "${{41}}" = {os.SCHED_IDLE} ]; do sleep 0.1; done'
    with closing(gentle_shell.GentleShell(site.device)) as gentle:
        pid, *scheduling = gentle.output(starved).split()
        assert scheduling == ["19", str(os.SCHED_OTHER)]
        assert gentle.output("echo $$") == f"{pid}\n"


def test_a_kept_shell_past_its_timeout_is_stopped_and_says_no_more(site):
    with closing(KeptShell(site.device)) as kept:
        pid = int(kept.output("echo $$", PATIENCE))
        with pytest.raises(BenchError, match="device-timeout"):
            kept.output("echo early; while :; do sleep 0.1; done", 0.2)
        eventually(lambda: not site.alive(pid))
        assert kept.output("echo next", PATIENCE) == "next\n"


def test_files_go_there_and_back_unchanged(site):
    local, back, remote = site.host / HOSTILE, site.host / "back", f"{site.folder}/{HOSTILE}"
    for content in (BYTES, b""):
        local.write_bytes(content)
        sent = []
        site.device.push(local, remote, sent.append)
        site.device.pull(remote, back)
        assert (back.read_bytes(), sum(sent)) == (content, len(content))
    assert site.run(f"cd {site.folder} && printf %s *")[1] == HOSTILE


def test_a_copy_that_fails_is_an_error_and_leaves_no_file(site):
    local = site.host / "file"
    for remote in (f"{site.folder}/missing", site.folder):
        with pytest.raises(BenchError, match="pull-failed"):
            site.device.pull(remote, local)
        assert not local.exists()
    local.write_bytes(BYTES)
    with pytest.raises(BenchError, match="push-failed"):
        site.device.push(local, f"{site.folder}/{'x' * 300}", lambda _: None)
    assert site.run("echo still here")[1] == "still here\n"


def test_the_probe_and_the_conditions_can_be_read(site):
    facts = probe.probe(site.device, [site.folder, f"{site.folder}/{HOSTILE}"])
    assert facts.target.cpu == platform.machine().replace("arm64", "aarch64")
    assert facts.found == {site.folder}
    assert bool(facts.clusters) == (sys.platform == "linux")
    assert isinstance(conditions.Sensors(site.device, facts).read(), Conditions)


def test_the_store_pushes_once_and_again_after_a_change(site):
    content = BYTES * 15  # enough to be hashed while it lands
    (local := site.host / "model").write_bytes(content)
    tree = Tree((File(HOSTILE, str(local), len(content), hashlib.sha256(content).hexdigest()),))
    store = Store(site.device, site.facts, f"{site.folder}/it's a store", None)

    [placed] = store.place([tree], SILENT)
    assert placed.bytes_pushed == len(content)
    assert store.place([tree], SILENT, verify=True)[0].bytes_pushed == 0
    site.run(f"echo >>{quote(f'{placed.folder}/{HOSTILE}')}")
    assert list(store.survey([tree])) == [tree.key]
    assert store.clear() == len(content)


def test_the_lease_admits_one_holder_and_names_it_to_the_next(site):
    events, waiting = queue.SimpleQueue(), Progress()
    waiting.note = events.put

    def second():
        with lease.hold(site.device, site.facts, "second", waiting):
            events.put("second has it")

    with ThreadPoolExecutor(1) as pool:
        with lease.hold(site.device, site.facts, "first's run", SILENT) as held:
            done = pool.submit(second)
            assert "first's run" in events.get(timeout=PATIENCE)
            held.check()
            assert events.empty()
        done.result(PATIENCE)
    assert events.get_nowait() == "second has it"


def test_a_launch_passes_arguments_as_data_and_reports_how_it_ended(site):
    lines = []
    script = 'printf %s "$1$WORD" >out; echo one; echo two >&2; kill -KILL $$'
    ended = site.launch(script, HOSTILE, on_line=lambda *line: lines.append(line))
    assert ended.signal == signal.SIGKILL
    assert {("stdout", "one"), ("stderr", "two")} <= set(lines)
    assert site.run(f"cat {site.folder}/scratch/out")[1] == HOSTILE + HOSTILE[:40]


def test_a_launch_is_pinned(site):
    if sys.platform != "linux":
        pytest.skip("macOS can't pin")
    core = max(os.sched_getaffinity(0))
    cores = cpus.resolve(hex(1 << core), site.facts)
    ended = site.launch("grep Cpus_allowed_list /proc/self/status", cores=cores)
    assert ended.tail.split()[-1] == str(core)


def test_a_launch_past_its_timeout_is_killed(site):
    with pytest.raises(BenchError, match=r"\[timeout"):
        site.launch("echo $$ >pid; trap '' HUP TERM; sleep 600", timeout=1)
    assert not site.alive(int(site.run(f"cat {site.folder}/scratch/pid")[1]))


KILLED_RUN = """
import pathlib, sys
from benchtasks.devices import base, discovery, launch, lease, probe
from benchtasks.progress import SILENT
name, folder, log = sys.argv[1:]
[device] = discovery.select(base.DeviceSpec(name), may_fall_back=False, progress=SILENT)
facts = probe.probe(device)
command = base.Command(argv=("sh", "-c", "trap '' HUP TERM; echo $$; sleep 600"))
with lease.hold(device, facts, "doomed", SILENT) as held:
    launch.launch(
        device, facts, held, command, cwd=folder, library_dirs=(), cpus=None, timeout=None,
        log=pathlib.Path(log), on_line=lambda _, line: print(line, flush=True),
    )
"""


def test_a_killed_run_takes_its_runner_and_its_lease_with_it(site):
    arguments = [site.device.id, f"{site.folder}/scratch", site.host / "log"]
    argv = [sys.executable, "-c", KILLED_RUN, *arguments]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as run:
        pid = int(run.stdout.readline())
        assert site.alive(pid)
        run.kill()
    eventually(lambda: not site.alive(pid))
    assert site.launch("exit 4").status == 4
