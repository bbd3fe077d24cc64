"""The `sshd` fixture: OpenSSH's real server on loopback, with its own keys and configuration.

It runs in private namespaces as an ordinary user of its own, so it needs no root, can have a
password and any login shell, and takes all its processes with it when it stops.
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

from tests.needs import need

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin:/sbin")
ISOLATE = ["unshare", "--map-root-user", "--mount", "--pid", "--mount-proc", "--kill-child"]
BOOT = """
mount --bind "$0/passwd" /etc/passwd &&
exec unshare --map-user=1000 --map-group=1000 "$1" -D -e -f "$0/sshd_config"
"""


@cache
def available() -> bool:
    return (
        bool(SSHD)
        and all(map(shutil.which, ("ssh", "unshare", "setpriv")))
        and subprocess.run([*ISOLATE, "true"], capture_output=True).returncode == 0
    )


class Sshd:
    user = "bench"
    password = """it's "$ecret" \\ -n"""
    _hash = "$5$bench$24KnuT2uTMoNAmq3zxNrEgAMAsjFEEP6rgaiWOxarR2"  # of that password

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.push_dir = folder / "store"
        self.key = folder / "key"
        self.config = folder / "config"  # the client's
        self.known_hosts = folder / "known_hosts"
        self.log = folder / "sshd.log"
        self._server = None
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.url = f"ssh://{self.user}@127.0.0.1:{self.port}"

        self.home.mkdir()
        for key in (self.key, folder / "host_key"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
        self.trust(folder / "host_key.pub")
        self.configure(f"IdentityFile {self.key}")

    def trust(self, public_key: Path) -> None:
        names = f"[127.0.0.1]:{self.port},[::1]:{self.port}"
        self.known_hosts.write_text(f"{names} {public_key.read_text()}")

    def configure(self, text: str) -> None:
        """Replace the client's configuration, which never reaches for the user's own files."""
        self.config.write_text(
            f"{text}\nHost *\nUserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile none\n"
            f"IdentityAgent none\nIdentityFile {self.folder}/absent\n"
            "KexAlgorithms curve25519-sha256\n"  # the default takes 0.2 s
        )

    def start(self, shell: str = "/bin/sh", settings: str = "") -> None:
        self.stop()
        passwd = f"{self.user}:{self._hash}:1000:1000::{self.home}:{shell}\n"
        (self.folder / "passwd").write_text(passwd)
        (self.folder / "sshd_config").write_text(
            f"Port {self.port}\nListenAddress 127.0.0.1\nHostKey {self.folder}/host_key\n"
            f"AuthorizedKeysFile {self.key}.pub\nStrictModes no\nUsePAM no\nPidFile none\n"
            f"KbdInteractiveAuthentication no\nSetEnv BENCHTASKS_LOCK_DIR={self.home}\n{settings}\n"
        )
        with self.log.open("wb") as log:
            self._server = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *ISOLATE, "sh", "-c", BOOT, self.folder, SSHD],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + 60
        while "listening on 127.0.0.1" not in (said := self.log.read_text()):
            assert self._server.poll() is None, said
            assert time.monotonic() < deadline, said
            time.sleep(0.01)

    def stop(self) -> None:
        """Like pulling the power: open connections and running commands end too."""
        if self._server is not None:
            for init in _children(self._server.pid):
                os.kill(init, signal.SIGKILL)
            self._server.wait()
            self._server = None

    def freeze(self) -> None:
        """Like pulling the cable: connections stay open and nothing answers."""
        for listener in _children(self._server.pid):
            for connection in _children(listener):
                for pid in (connection, *_children(connection)):
                    os.kill(pid, signal.SIGSTOP)


def _children(pid: int) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(child) for child in found.stdout.split()]


@pytest.fixture
def sshd(tmp_path_factory, monkeypatch):
    need(available(), "the ssh tests need OpenSSH's client and server, and user namespaces")
    server = Sshd(tmp_path_factory.mktemp("sshd"))
    monkeypatch.setenv("BENCHTASKS_SSH_CONFIG", str(server.config))
    monkeypatch.delenv("BENCHTASKS_SSH_PASSWORD", raising=False)
    server.start()
    yield server
    server.stop()
