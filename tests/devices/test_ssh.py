import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from benchtasks.devices import shell, ssh
from benchtasks.devices.base import DeviceSpec, Secret
from benchtasks.errors import BenchError, DeviceLost
from tests.devices.watching import eventually, finish, processes, read_until


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda name, **more: stack.enter_context(closing(ssh.open(DeviceSpec(name, **more))))


def whoami(device):
    return shell.run(device, "id -un").stdout.strip()


def failure(device):
    with pytest.raises(BenchError) as caught:
        whoami(device)
    return caught.value


@pytest.mark.parametrize(
    "name",
    [
        "ssh://",
        "ssh://-v",
        "ssh://-v@board",
        "ssh://pi@-v",
        "ssh://pi@board:0",
        "ssh://pi@board:70000",
        "ssh://pi@board/home",
        "ssh://pi@::1",
        "ssh://pi@a b",
        "ssh://pi:hunter2@board",
    ],
)
def test_a_malformed_name_is_refused_without_repeating_it(name):
    with pytest.raises(BenchError, match="bad-ssh-url") as caught:
        ssh.open(DeviceSpec(name))
    assert "hunter2" not in str(caught.value)


def test_without_a_client_the_error_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BenchError, match="ssh-missing"):
        ssh.open(DeviceSpec("ssh://127.0.0.1"))


def test_all_scripts_share_one_login(sshd, connect):
    device = connect(sshd.url)
    assert [whoami(device) for _ in range(3)] == [sshd.user] * 3
    assert sshd.log.read_text().count("Accepted publickey") == 1


def test_an_alias_applies_but_not_its_settings_for_logging_in_by_hand(sshd, connect):
    sshd.configure(
        f"Host board\nHostName 127.0.0.1\nPort {sshd.port}\nUser {sshd.user}\n"
        f"IdentityFile {sshd.key}\nRequestTTY force\nRemoteCommand false\nControlPersist 60\n"
    )
    assert whoami(connect("ssh://board")) == sshd.user


def test_an_ipv6_address_goes_in_brackets(sshd, connect):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    sshd.start(settings="ListenAddress ::1")
    assert whoami(connect(sshd.url.replace("127.0.0.1", "[::1]"))) == sshd.user


def behind_a_jump_host(sshd, jump_settings=""):
    there = f"HostName 127.0.0.1\nPort {sshd.port}\nUser {sshd.user}"
    sshd.configure(f"Host jump\n{there}\n{jump_settings}\nHost board\n{there}\nProxyJump jump")


def test_a_jump_host_applies(sshd, connect):
    behind_a_jump_host(sshd, f"IdentityFile {sshd.key}")
    assert whoami(connect("ssh://board", password=Secret(sshd.password))) == sshd.user
    assert sshd.log.read_text().count("Accepted") == 2


def test_the_password_is_not_given_to_a_jump_host(sshd, connect):
    behind_a_jump_host(sshd)
    assert failure(connect("ssh://board", password=Secret(sshd.password))).code == "ssh-auth-failed"
    assert "Accepted" not in sshd.log.read_text()


def test_a_key_file_is_used_and_must_exist(sshd, connect):
    sshd.configure("")
    assert failure(connect(sshd.url)).code == "ssh-auth-failed"
    assert whoami(connect(sshd.url, key_file=str(sshd.key))) == sshd.user
    with pytest.raises(BenchError, match="ssh-key-missing"):
        connect(sshd.url, key_file=f"{sshd.key}.absent")


def test_a_password_logs_in_and_is_on_no_command_line(sshd, connect, monkeypatch):
    sshd.configure("")
    monkeypatch.setenv("BENCHTASKS_SSH_PASSWORD", sshd.password)
    device = connect(sshd.url)
    assert "$ecret" not in shell.run(device, "env").stdout + device.id + repr(vars(device))
    assert not processes(sshd.password)


def test_a_wrong_password_is_tried_once_and_never_shown(sshd, connect):
    sshd.configure("")
    device = connect(sshd.url, password=Secret("hunter2"))
    assert failure(device).code == (error := failure(device)).code == "ssh-auth-failed"
    assert "hunter2" not in f"{error} {error.detail}"
    assert sshd.log.read_text().count("Failed password") == 1


@pytest.mark.parametrize("password", [None, Secret("yes")])
def test_an_unknown_host_key_is_never_accepted(sshd, connect, password):
    sshd.known_hosts.write_text("")
    assert failure(connect(sshd.url, password=password)).code == "ssh-host-key-unknown"
    assert sshd.known_hosts.read_text() == ""


def test_a_changed_host_key_is_refused(sshd, connect):
    sshd.trust(sshd.key.with_suffix(".pub"))
    assert failure(connect(sshd.url)).code == "ssh-host-key-changed"


def test_a_closed_port_is_named(sshd, connect):
    sshd.stop()
    assert failure(connect(sshd.url)).code == "ssh-refused"


def test_an_account_without_a_shell_is_named(sshd, connect):
    sshd.start(shell=shutil.which("false"))
    assert failure(connect(sshd.url)).code == "ssh-failed"


@pytest.mark.parametrize("name", ["bash", "zsh", "tcsh", "fish"])
def test_any_login_shell_will_do_and_its_greetings_are_dropped(sshd, connect, name, tmp_path):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    (sshd.home / ".config/fish").mkdir(parents=True)
    for rc in (".bashrc", ".zshenv", ".tcshrc", ".config/fish/config.fish"):
        (sshd.home / rc).write_text("touch greeted; printf hello; ls /no-such-folder\n")
    (tmp_path / "banner").write_text("Authorised users only\n")
    sshd.start(shell=path, settings=f"Banner {tmp_path}/banner")
    done = shell.run(connect(sshd.url), "for w in '!a' '\\\\'\ndo printf %s $w; done; exit 3")
    assert (done.status, done.stdout, done.stderr) == (3, "!a\\\\", "")
    assert (sshd.home / "greeted").exists()


@pytest.mark.parametrize("mishap", ["stop", "freeze"])
def test_a_dead_link_is_a_lost_device_and_not_a_status(sshd, connect, monkeypatch, mishap):
    monkeypatch.setattr(ssh, "KEEP_ALIVE_SECONDS", 1)
    device = connect(sshd.url)
    with closing(device.start("echo up; sleep 600")) as channel:
        read_until(channel, b"up")
        getattr(sshd, mishap)()
        with pytest.raises(DeviceLost):
            finish(channel)
    with pytest.raises(DeviceLost):
        whoami(device)


def test_the_connection_dies_with_a_killed_run(sshd):
    program = (
        "import sys; from benchtasks.devices import base, shell, ssh;"
        "device = ssh.open(base.DeviceSpec(sys.argv[1])); shell.run(device, ':');"
        "print(device._socket, flush=True); device.start('sleep 600'); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, sshd.url], text=True, **pipes) as run:
        control = run.stdout.readline().strip()
        assert processes(control)
        run.kill()
    eventually(lambda: not processes(control) and not os.path.exists(control))


def test_a_push_needs_no_head_that_counts_bytes(sshd, connect, tmp_path, monkeypatch):
    device = connect(sshd.url)
    start = device.start
    monkeypatch.setattr(device, "start", lambda script: start(f"head() {{ false; }}; {script}"))
    (tmp_path / "out").write_bytes(data := os.urandom(70_000))
    device.push(tmp_path / "out", f"{sshd.home}/copy", lambda _size: None)
    device.pull(f"{sshd.home}/copy", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == data
