import subprocess
import sys
from contextlib import closing

import pytest

from benchtasks.devices import discovery, shell
from benchtasks.devices import sdb as bridge
from benchtasks.devices.base import DeviceSpec
from benchtasks.errors import BenchError, DeviceLost
from benchtasks.progress import SILENT
from tests.devices.watching import eventually, finish, processes, read_until


def test_the_stand_in_has_the_quirks_that_make_sdb_hard(sdb):
    def run(*arguments):
        done = subprocess.run(
            ["sdb", "-s", sdb.serial[:4], *arguments], input=b"exit 7\n", capture_output=True
        )
        assert done.returncode == 0
        return done.stdout

    assert run("shell", "echo a; echo b >&2; exit 3") == b"a\r\nb\r\n"
    assert run("shell", f"echo a;{' ' * 4096}echo b") == b"a\r\n"
    assert b"exit 7\r\n" in run("shell")
    assert b"1 file(s) skipped" in run("pull", "/no-such-file", str(sdb.push_dir))


def test_devices_are_listed_with_what_is_wrong_with_them(sdb):
    sdb.attach({"emulator-26101": "device", "tv": "offline", "watch": "locked"})
    assert [(each.id, each.problem and each.problem.code) for each in bridge.attached()] == [
        ("sdb://emulator-26101", None),
        ("sdb://tv", "device-offline"),
        ("sdb://watch", "device-locked"),
    ]
    with pytest.raises(BenchError, match="Unlock"):
        bridge.open(DeviceSpec("sdb://watch"))


def test_the_name_sdb_means_the_only_device(sdb):
    [device] = discovery.select(DeviceSpec("sdb"), may_fall_back=False, progress=SILENT)
    assert device.id == sdb.url


def test_part_of_a_serial_selects_nothing(sdb):
    with pytest.raises(BenchError, match=f"device-not-found.*{sdb.serial}"):
        bridge.open(DeviceSpec(sdb.url[:-1]))


def test_debians_debugger_of_the_same_name_is_told_apart(sdb):
    sdb.command.write_text("#!/bin/sh\necho 'Welcome to the Mono soft debugger'; read command\n")
    with pytest.raises(BenchError, match=r"sdb-missing.*not Tizen's"):
        bridge.open(DeviceSpec(sdb.url))


def test_without_sdb_the_error_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BenchError, match=r"sdb-missing.*no sdb"):
        bridge.open(DeviceSpec("sdb://tv"))


def test_an_unplugged_device_is_lost_although_sdb_exits_0(sdb):
    device = bridge.open(DeviceSpec(sdb.url))
    with closing(device.start("echo up; sleep 600")) as channel:
        read_until(channel, b"up")
        sdb.attach({})
        with pytest.raises(DeviceLost):
            finish(channel)
    with pytest.raises(DeviceLost, match="target not found"):
        shell.run(device, ":")


def test_the_client_dies_with_a_killed_run(sdb, tmp_path):
    sdb.attach({tmp_path.name: "device"})
    client = f"-s {tmp_path.name} shell"
    program = (
        "import sys; from benchtasks.devices import base, sdb;"
        "channel = sdb.open(base.DeviceSpec(sys.argv[1])).start('sleep 600');"
        "print(flush=True); input()"
    )
    argv = [sys.executable, "-c", program, f"sdb://{tmp_path.name}"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert processes(client)
        run.kill()
    eventually(lambda: not processes(client))
