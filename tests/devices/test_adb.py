"""The adb transport and discovery: on the rig, and on a fake server for what the rig can't be."""

import os
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from benchtasks import interrupts
from benchtasks.devices import adb_link, adb_server, discovery, shell
from benchtasks.devices.base import DeviceSpec
from benchtasks.errors import BenchError, DeviceLost
from tests.devices.bench import ODD_NAME, Notes


def select(name="", may_fall_back=True, progress=None):
    found = discovery.select(
        DeviceSpec(name), may_fall_back=may_fall_back, progress=progress or Notes()
    )
    return [device.id for device in found]


@pytest.fixture
def server(monkeypatch):
    """Answers each host service in the dict that it returns; others as an old server does."""
    answers = {}

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            service = self.rfile.read(int(self.rfile.read(4), 16)).decode()
            text = answers.get(service.rpartition(":")[2], "unknown host service").encode()
            status = b"FAIL" if text.startswith(b"unknown") else b"OKAY"
            self.wfile.write(b"%s%04x%s" % (status, len(text), text))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as fake:
        threading.Thread(target=fake.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(fake.server_address[1]))
        yield answers
        fake.shutdown()


@pytest.mark.parametrize(
    ("state", "code"),
    [
        ("unauthorized", "device-unauthorized"),
        ("offline", "device-offline"),
        ("no permissions (missing udev rules?); see [a page]", "device-no-permissions"),
        ("recovery", "device-not-ready"),
    ],
)
def test_an_unusable_phone_never_falls_back_to_this_machine(server, state, code):
    server["devices"] = f"my phone\t{state}\n"
    for name in ("", "adb", "my phone"):
        with pytest.raises(BenchError, match=f"{code}.*my phone"):
            select(name)
    phone, *_, local = discovery.attached()
    assert (phone.id, phone.problem.code, local.id) == ("my phone", code, "local")


def test_all_keeps_an_unusable_device_so_that_its_cases_fail(server):
    server.update(devices="a\tdevice\nb\toffline\n", features="cmd,shell_v2")
    a, b = discovery.select(DeviceSpec("all"), may_fall_back=True, progress=Notes())
    assert (a.id, b.id) == ("a", "b")
    with pytest.raises(BenchError, match="device-offline"):
        shell.run(b, "true")


def test_a_choice_must_be_clear(server, monkeypatch):
    server.update(devices="a\tdevice\nb\tunauthorized\nc\tdevice\nc\tdevice\n", features="shell_v2")
    for name, problem in [
        ("", r"device-ambiguous.*a, b \(unauthorized\)"),
        ("c", "device-ambiguous"),
        ("d", "device-not-found.*adb lists a, b"),
        ("usb://a", "unknown-device-kind"),
    ]:
        with pytest.raises(BenchError, match=problem):
            select(name)
    assert select("adb://a") == ["a"]
    monkeypatch.setenv("ANDROID_SERIAL", "a")
    assert select("") == select("adb") == ["a"]
    monkeypatch.setenv("ANDROID_SERIAL", "gone")
    with pytest.raises(BenchError, match="device-not-found"):
        select("")


def test_old_servers_and_old_devices_are_named(server):
    server["devices"] = "a\tdevice\n"
    with pytest.raises(BenchError, match="adb-server-old"):
        select()
    server["features"] = ""
    with pytest.raises(BenchError, match="adbd-old"):
        select()


def test_this_machine_stands_in_only_when_nothing_is_listed_and_says_so(server, monkeypatch):
    server["devices"] = ""
    assert select(progress=(said := Notes())) == ["local"]
    assert "THIS MACHINE" in said.notes[0]
    for name, may in [("", False), ("adb", True), ("all", True)]:
        with pytest.raises(BenchError, match="no-device"):
            select(name, may)
    monkeypatch.setenv("CI", "true")
    with pytest.raises(BenchError, match="no-device"):
        select()


def test_a_server_that_fails_is_no_reason_to_fall_back(server):
    with pytest.raises(BenchError, match="adb-server-unreachable"):
        select()


def test_without_any_adb_only_the_default_falls_back():
    assert select() == ["local"]
    with pytest.raises(BenchError, match="adb-missing"):
        select("adb")
    assert discovery.attached()[0].problem.code == "adb-missing"


@pytest.mark.parametrize(
    ("env", "address"),
    [
        ({"ANDROID_ADB_SERVER_PORT": ""}, ("127.0.0.1", 5037)),
        ({"ANDROID_ADB_SERVER_PORT": "1", "ANDROID_ADB_SERVER_ADDRESS": "lab"}, ("lab", 1)),
        ({"ADB_SERVER_SOCKET": "tcp:lab:2"}, ("lab", 2)),
        ({"ADB_SERVER_SOCKET": "tcp:3"}, ("127.0.0.1", 3)),
        ({"ADB_SERVER_SOCKET": "localfilesystem:/a"}, None),
        ({"ANDROID_ADB_SERVER_PORT": "many"}, None),
    ],
)
def test_the_servers_address_is_read_as_adb_reads_it(monkeypatch, env, address):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    if address:
        assert adb_server.address() == address
    else:
        with pytest.raises(BenchError, match="bad-adb-server"):
            adb_server.address()


def test_an_empty_port_does_not_crash_the_import():
    env = os.environ | {"ANDROID_ADB_SERVER_PORT": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", "import benchtasks.devices.adb"], env=env)
    assert done.returncode == 0


def test_a_canonical_name_holds_no_password():
    assert discovery.canonical("ssh://me:p@ss/w@board:22/") == "ssh://me@board:22"
    for name in ("local", "10.0.0.2:5555", "ssh://me@board:22", "sdb://tv"):
        assert discovery.canonical(name) == name


def test_the_rigs_devices_are_found_and_a_stopped_server_is_started(rig):
    phones = rig(devices=2)
    assert select("all") == phones.serials
    phones.unplug(0)
    assert select() == phones.serials[1:]
    phones.kill_server()
    with pytest.raises(BenchError, match="no-device"):
        select("adb")


def test_a_script_has_its_true_status_and_streams_at_any_length(bench):
    for padding in ("", f": '{'x' * 200}'\n" * 1000):
        done = shell.run(bench.device, f"{padding}echo out; echo err >&2; exit 255")
        assert done == shell.Completed(255, "out\n", "err\n")
    assert shell.run(bench.device, "kill -9 $$").status == 137
    assert len(bench.sh("head -c 16000000 /dev/zero")) == 16_000_000
    with pytest.raises(BenchError, match="device-timeout"):
        shell.run(bench.device, "exec sleep 1000", timeout=0.1)


def test_a_dropped_connection_is_an_error_and_not_short_output(phone):
    with closing(phone.device.start("echo half; exec sleep 1000")) as channel:
        assert channel.read(30).data == b"half\n"
        phone.rig.unplug()
        with pytest.raises(DeviceLost):
            channel.read(30)
    with pytest.raises(DeviceLost, match="not found"):
        phone.sh("true")


def test_files_make_the_round_trip(bench, tmp_path):
    data, sizes = os.urandom(200_000), []
    (tmp_path / "out").write_bytes(data)
    bench.sh(f"mkdir -p {bench.store.root}")
    remote = f"{bench.store.root}/{ODD_NAME}"
    bench.device.push(tmp_path / "out", remote, sizes.append)
    bench.device.pull(remote, tmp_path / "back")
    assert ((tmp_path / "back").read_bytes(), sum(sizes)) == (data, len(data))
    with pytest.raises(BenchError, match=r"(?s)pull-failed.*No such file"):
        bench.device.pull(f"{remote}x", tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


def test_a_failed_push_gives_the_devices_reason(phone, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(100_000_000)
    for remote, problem in [
        ("/data/small/x", "device-full"),
        ("/system/x", "push-failed.*Read-only file system"),
        ("/data/" + "x" * 300, "push-failed.*File name too long"),
        ("/data/" + "x/" * 600, "push-failed.*File name too long"),
    ]:
        with pytest.raises(BenchError, match=problem):
            phone.device.push(tmp_path / "large", remote, lambda _size: None)


def test_adbutils_lists_the_devices_reads_their_features_and_opens_transports(rig, monkeypatch):
    import adbutils

    (serial,) = rig().serials
    calls = []

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments):
            calls.append(name)
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    for name in ("list", "server_version"):
        watch(adbutils.AdbClient, name)
    for name in ("get_features", "open_transport"):
        watch(adbutils.AdbDevice, name)
    watch(adbutils.AdbConnection, "close")  # it would sleep
    (device,) = discovery.select(DeviceSpec(serial), may_fall_back=False, progress=Notes())
    assert calls == ["list", "get_features", "open_transport"]
    calls.clear()
    assert [shell.run(device, f"echo {n}").stdout for n in (1, 2)] == ["1\n", "2\n"]
    assert calls == ["open_transport", "server_version", "open_transport"]


def test_a_server_that_goes_during_a_run_is_not_started_again(phone):
    phone.rig.kill_server()
    with pytest.raises(DeviceLost, match="the adb server has gone"):
        phone.sh("true")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(adb_server.address())


def test_ctrl_c_ends_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent, interrupts.catching():
        signal.raise_signal(signal.SIGTERM)
        with pytest.raises(interrupts.Interrupted):
            adb_link.Client(silent.getsockname(), "the server").list()


def test_this_machine_is_opened_without_adbutils():
    program = (
        "import sys; from benchtasks.devices import base, discovery\n"
        "from benchtasks.terminal import invocation\n"
        "discovery.select(base.DeviceSpec('local'), may_fall_back=False, progress=None)\n"
        "print('adbutils' in sys.modules)"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=env) == b"False\n"


def test_adb_is_looked_for_in_the_android_sdk_after_path(tmp_path, monkeypatch):
    sdks = ["home", "root", "Library/Android/sdk", "Android/Sdk"]
    programs = [tmp_path / "bin/adb", *(tmp_path / sdk / "platform-tools/adb" for sdk in sdks)]
    for program in programs:
        program.parent.mkdir(parents=True)
        program.write_text('#!/bin/sh\n[ "$1" = version ] || { echo "I am $0" >&2; exit 1; }\n')
        program.chmod(0o755)
    folders = {"HOME": "", "PATH": "bin", "ANDROID_HOME": "home", "ANDROID_SDK_ROOT": "root"}
    for name, folder in folders.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    assert adb_server.program() == os.environ["ADBUTILS_ADB_PATH"]
    monkeypatch.delenv("ADBUTILS_ADB_PATH")
    for program in programs:
        assert adb_server.program() == str(program)
        with pytest.raises(BenchError, match="adb-server-unreachable") as raised:
            adb_server.attached()
        assert raised.value.detail == f"I am {program}"
        program.unlink()
