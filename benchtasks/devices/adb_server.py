"""The adb server: where it is, what it lists, and connections to it that never block a stop."""

from __future__ import annotations

import os
import re
import selectors
import socket
import subprocess
import sys
import time
from contextlib import closing

from benchtasks import interrupts
from benchtasks.devices.base import Attached
from benchtasks.errors import BenchError, DeviceLost

_PORT = "ANDROID_ADB_SERVER_PORT"

SILENCE_SECONDS = 120.0  # where an answer is due
_CONNECT_SECONDS = 3.0

_PROBLEMS = {
    "unauthorized": (
        "device-unauthorized",
        "has not authorised this machine",
        "Unlock it and accept the USB debugging prompt.",
    ),
    "offline": (
        "device-offline",
        "is offline",
        "Plug it in again, or run `adb reconnect offline`.",
    ),
    "no permissions": (
        "device-no-permissions",
        "is attached, but this user may not open it",
        "Install the udev rules for Android, join the plugdev group, and plug it in again.",
    ),
}


class Refused(Exception):
    """The server's FAIL, with its reason."""


class Link:
    """One connection. Any failure of it is the loss of `peer`."""

    def __init__(self, server: tuple[str, int], peer: str) -> None:
        self.peer = peer
        self.buffer = bytearray()
        try:
            self._socket = socket.create_connection(server, _CONNECT_SECONDS)
        except OSError:
            raise DeviceLost(peer, "the adb server has gone") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)

    def request(self, service: bytes) -> None:
        self.send(b"%04x%s" % (len(service), service))
        if self.take(4) != b"OKAY":
            raise Refused(self.text())

    def text(self) -> str:
        length = self.take(4)
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", length):
            raise DeviceLost(self.peer, "what answers is not an adb server")
        return self.take(int(length, 16)).decode(errors="replace")

    def send(self, data: bytes) -> None:
        rest, since = memoryview(data), time.monotonic()
        while rest:
            try:
                rest, since = rest[self._socket.send(rest) :], time.monotonic()
            except BlockingIOError:
                self._wait(selectors.EVENT_WRITE, interrupts.POLL)
                self._be_patient(since)
            except OSError as error:
                raise DeviceLost(self.peer, "adb closed the connection") from error

    def take(self, count: int) -> bytes:
        since = time.monotonic()
        while len(self.buffer) < count:
            if not self.fill(interrupts.POLL):
                self._be_patient(since)
        data = bytes(self.buffer[:count])
        del self.buffer[:count]
        return data

    def fill(self, timeout: float) -> bool:
        """Add to `buffer` what comes within `timeout`."""
        try:
            if not self._wait(selectors.EVENT_READ, timeout):
                return False
            data = self._socket.recv(1 << 18)
            if sys.platform == "linux":
                # The server holds a small packet back until we acknowledge the last: 40 ms.
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except (OSError, ValueError):
            data = b""
        if not data:
            raise DeviceLost(self.peer, "adb closed the connection")
        self.buffer += data
        return True

    def close(self) -> None:
        self._socket.close()

    def _wait(self, event: int, timeout: float) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, event)
            return bool(selector.select(timeout))

    def _be_patient(self, since: float) -> None:
        interrupts.check()
        if time.monotonic() - since > SILENCE_SECONDS:
            raise DeviceLost(self.peer, f"no answer in {SILENCE_SECONDS:g} s")


def address() -> tuple[str, int]:
    """As the adb command reads it from the environment."""
    env = os.environ
    host = env.get("ANDROID_ADB_SERVER_ADDRESS") or env.get("ANDROID_ADB_SERVER_HOST") or ""
    spec = env.get("ADB_SERVER_SOCKET") or f"tcp:{host}:{env.get(_PORT) or 5037}"
    match = re.fullmatch(r"tcp:(?:([^:]*):)?([0-9]{1,5})", spec)
    if not match or not 0 < int(match[2]) < 65536:
        raise BenchError(
            "bad-adb-server",
            f"The adb server can't be at {spec}.",
            f"Set ADB_SERVER_SOCKET to tcp:HOST:PORT, or {_PORT} to a port number.",
        )
    return match[1] or "127.0.0.1", int(match[2])


def attached() -> list[Attached]:
    """Every device, also those that can't be used. Starts the server if need be."""
    server = address()
    try:
        try:
            link = Link(server, "the adb server")
        except DeviceLost:
            _start(server)
            link = Link(server, "the adb server")
        with closing(link):
            link.request(b"host:devices")
            listing = link.text()
    except (DeviceLost, Refused) as error:
        raise _unreachable(server, getattr(error, "message", str(error))) from None
    # A serial may hold spaces, and "no permissions" is followed by advice.
    rows = re.findall(r"^(.*)\t(no permissions|.*)", listing, re.MULTILINE)
    return [Attached(serial, "adb", state, _problem(serial, state)) for serial, state in rows]


def _problem(serial: str, state: str) -> BenchError | None:
    if state == "device":
        return None
    other = ("device-not-ready", f"is in the state {state}", "Wait, or boot it into its system.")
    code, cause, remedy = _PROBLEMS.get(state, other)
    return BenchError(code, f"{serial} {cause}.", remedy)


def _start(server: tuple[str, int]) -> None:
    host, port = server
    if host not in ("127.0.0.1", "localhost"):
        raise _unreachable(server, "")
    # Only now: importing it takes a quarter of a warm run. It reads the port as it is imported,
    # and crashes on one that is no number.
    named = os.environ.pop(_PORT, None)
    try:
        import adbutils
    finally:
        if named is not None:
            os.environ[_PORT] = named
    try:
        argv = [adbutils.adb_path(), "-P", str(port), "start-server"]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (adbutils.AdbError, OSError):
        raise BenchError(
            "adb-missing",
            "No adb server is running, and there is no adb to start one.",
            "Install Android's platform-tools, and put adb on PATH.",
        ) from None
    except subprocess.TimeoutExpired:
        raise _unreachable(server, "adb start-server did not finish") from None
    if done.returncode:
        raise _unreachable(server, done.stderr.decode(errors="replace").strip())


def _unreachable(server: tuple[str, int], detail: str) -> BenchError:
    return BenchError(
        "adb-server-unreachable",
        f"No adb server answers at {server[0]}:{server[1]}.",
        f"Check that `adb devices` works, and the values of ADB_SERVER_SOCKET and {_PORT}.",
        detail,
    )
