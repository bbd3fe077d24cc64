"""Devices behind the OpenSSH client, so that the user's configuration, agent and host keys apply.

One master process holds the connection, and every script is a session on it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import shell, tunnel
from benchtasks.devices.base import (
    Channel,
    Device,
    DeviceSpec,
    Exit,
    Secret,
    pull_failed,
    push_failed,
)
from benchtasks.devices.client import Client
from benchtasks.devices.tunnel import Tunnel
from benchtasks.errors import BenchError, DeviceLost
from benchtasks.private import SSH_PASSWORD

KEEP_ALIVE_SECONDS = 5  # after three that go unanswered, the link is dead

_CONFIG = "BENCHTASKS_SSH_CONFIG"
_LOGIN_SECONDS = 60
_BLOCK = 256 * 1024
# Copies this many bytes. Android 8's head can't count them; dd is slow, but never reads too many.
_COPY = "if head -c 1 </dev/null 2>/dev/null; then head -c {0}; else dd bs=1 count={0}; fi"
# ssh passes the names on to a ProxyCommand's shell, so they are kept to what names are made of.
_URL = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@+-]*)@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+(?:%[\w.-]+)?)\])"
    r"(?::(?P<port>[0-9]{1,5}))?/?"
)
_FAILURES = (
    (
        r"IDENTIFICATION HAS CHANGED|REVOKED HOST KEY",
        "ssh-host-key-changed",
        "The host key of {id} is not the one you trusted.",
        "Find out why; if the device was reinstalled, remove its old key with ssh-keygen -R.",
    ),
    (
        r"Host key verification failed",
        "ssh-host-key-unknown",
        "The host key of {id} is not among your known hosts.",
        "Run `{login}` once, and check the fingerprint before you accept it.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "ssh-auth-failed",
        "{id} accepted none of the keys or passwords offered.",
        f"Check the user name; then add a key to your agent, set key_file, or set {SSH_PASSWORD}.",
    ),
    (
        r"Connection refused",
        "ssh-refused",
        "{id} refused the connection.",
        "Check the port, and that the device's ssh server is running.",
    ),
    (
        r"Could not resolve|timed out|No route to host|Network is unreachable",
        "ssh-unreachable",
        "{id} can't be reached.",
        "Check its name, and that it is switched on and on this network.",
    ),
    (
        r"",
        "ssh-failed",
        "ssh could not start a shell on {id}.",
        "Check that `{login} sh -c true` works.",
    ),
)


def open(spec: DeviceSpec) -> Device:
    """Connects on first use, so that several devices connect side by side and fail apart."""
    url = _URL.fullmatch(spec.name)
    if not url or not 0 < int(url["port"] or 22) < 65536:
        # The name is not repeated: it may hold a password.
        raise BenchError(
            "bad-ssh-url",
            "An ssh device's name is not of the form ssh://[user@]host[:port].",
            f"Put an IPv6 address in brackets, and a password in {SSH_PASSWORD}.",
        )
    if not shutil.which("ssh"):
        raise BenchError("ssh-missing", "There is no ssh on PATH.", "Install the OpenSSH client.")
    if spec.key_file and not os.path.isfile(os.path.expanduser(spec.key_file)):
        raise BenchError(
            "ssh-key-missing", f"The key file {spec.key_file} doesn't exist.", "Correct key_file."
        )
    options = {
        "-F": os.environ.get(_CONFIG),
        "-i": spec.key_file,
        "-l": url["user"],
        "-p": url["port"],
    }
    login = [word for flag, value in options.items() if value for word in (flag, value)]
    password = spec.password or (Secret(text) if (text := os.environ.get(SSH_PASSWORD)) else None)
    return Ssh(url[0].removesuffix("/"), [*login, url["host"] or url["ipv6"]], password)


class Ssh(Device):
    kind = "ssh"

    def __init__(self, name: str, login: list[str], password: Secret | None) -> None:
        self.id = name
        self._login = login
        self._password = password
        self._socket = f"/tmp/benchtasks-ssh-{os.urandom(12).hex()}"  # TMPDIR can be too long
        self._lock = threading.Lock()
        self._master: Tunnel | BenchError | None = None

    def start(self, script: str) -> Channel:
        with self._lock:
            if self._master is None:
                self._master = self._connect()
            if isinstance(self._master, BenchError):
                raise self._master  # asking again could lock the account
            self._master.read(0)  # raises if the connection has gone
        # Should the master die just now, ssh would connect by itself: ProxyCommand prevents it.
        session = ["-F", os.devnull, "-S", self._socket, "-oProxyCommand=false", "-T", "device"]
        channel = Tunnel(self, Client(["ssh", *session, tunnel.command()]))
        with shell.on_failure(channel.close):
            channel.run(script)
        return channel

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        """Through the shell, because small boards often have no sftp server."""
        with local.open("rb") as file:
            left = os.fstat(file.fileno()).st_size
            copy = _COPY.format(left) if left else "true"  # macOS's head refuses 0
            with closing(self.start(f"{copy} >{shlex.quote(remote)}")) as channel:
                said = b""
                while not isinstance(event := channel.read(0 if left else interrupts.POLL), Exit):
                    interrupts.check()
                    if event:
                        said += event.data
                    elif left:
                        if not (block := file.read(min(left, _BLOCK))):
                            raise OSError(0, "The file shrank while it was pushed", str(local))
                        channel.write(block)
                        sent(len(block))
                        left -= len(block)
        if event.status:
            raise push_failed(self.id, remote, said.decode(errors="replace"))

    def pull(self, remote: str, local: Path) -> None:
        with (
            closing(self.start(f"cat <{shlex.quote(remote)}")) as channel,
            shell.on_failure(lambda: local.unlink(missing_ok=True)),
            local.open("wb") as file,
        ):
            done = shell.finish(self, channel, timeout=None, into=file)
            if done.status:
                raise pull_failed(self.id, remote, done.stderr)

    def close(self) -> None:
        with self._lock:
            if isinstance(self._master, Tunnel):
                self._master.close()
                self._master = None
                Path(self._socket).unlink(missing_ok=True)

    def _connect(self) -> Tunnel | BenchError:
        options = {
            "ControlMaster": "yes",
            "ControlPath": self._socket,
            "ControlPersist": "no",
            "ConnectTimeout": 15,
            "ServerAliveInterval": KEEP_ALIVE_SECONDS,
            "ServerAliveCountMax": 3,
            "BatchMode": "no" if self._password else "yes",
            "NumberOfPasswordPrompts": 1,
            "LogLevel": "ERROR",
            # What the user set up for logging in by hand would break or outlive a script.
            "ClearAllForwardings": "yes",
            "RemoteCommand": "none",
            "RequestTTY": "no",
        }
        argv = ["ssh", *(f"-o{name}={value}" for name, value in options.items()), *self._login]
        env = dict(os.environ)
        if self._password:
            argv = ["sh", "-c", 'BENCHTASKS_SSH_PID=$$ exec "$@"', "sh", *argv]
            env[SSH_PASSWORD] = self._password.reveal()
            env["SSH_ASKPASS"] = str(Path(__file__).with_name("askpass.sh"))
            env["SSH_ASKPASS_REQUIRE"] = "force"
            env.setdefault("DISPLAY", "none")  # does the same before OpenSSH 8.4

        # Its own session never gets a script, and so lasts until we hang up.
        master = Tunnel(self, Client([*argv, tunnel.command()], env, watched=True))
        try:
            with shell.on_failure(master.close):
                master.wait_for_wrapper(_LOGIN_SECONDS)
        except DeviceLost:
            return self._diagnose(master.noise.decode(errors="replace").replace("\r", "").strip())
        return master

    def _diagnose(self, said: str) -> BenchError:
        _, code, cause, remedy = next(row for row in _FAILURES if re.search(row[0], said))
        login = shlex.join(["ssh", *self._login])
        return BenchError(code, cause.format(id=self.id), remedy.format(login=login), said)
