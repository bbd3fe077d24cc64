"""adbutils' client and connection, changed where they would lose time, a reason or a Ctrl-C."""

from __future__ import annotations

import os
import selectors
import socket
import sys

from benchtasks import interrupts, startup
from benchtasks.devices import shell
from benchtasks.devices.lease import LEAVING_SECONDS
from benchtasks.errors import DeviceLost, DeviceSilent

PORT_VARIABLE = "ANDROID_ADB_SERVER_PORT"
SILENCE_SECONDS = 60.0  # where an answer is due

with (
    startup.variable(PORT_VARIABLE, None),  # adbutils crashes on a port that is no number
    # These are most of the import's time, and only for installing APKs and taking screenshots.
    startup.deferring("requests"),
    startup.deferring("PIL.Image", "Image"),
):
    from adbutils import AdbClient, AdbConnection, AdbError, adb_path

__all__ = ["PORT_VARIABLE", "AdbError", "Client", "Link", "NoServer", "adb_path"]


class NoServer(DeviceLost):
    """Nothing listens at the server's address."""


class Client(AdbClient):  # type: ignore[misc]  # adbutils ships no types
    """Talks to the server about `peer`, over Links. The server's refusals raise AdbError."""

    def __init__(self, server: tuple[str, int], peer: str) -> None:
        super().__init__(*server)
        self._peer = peer
        self._version: int | None = None

    def make_connection(self, timeout: float | None = None) -> Link:
        """Connect to the server. A Link keeps its own time limit."""
        return Link(self.host, self.port, self._peer)

    def server_version(self) -> int:
        """Ask once: adbutils wants to know for every transport that it opens."""
        if self._version is None:
            self._version = super().server_version()
        return self._version


class Link(AdbConnection):  # type: ignore[misc]
    """One connection, whose waits can be interrupted. Any failure of it is the loss of `peer`."""

    def __init__(self, host: str, port: int, peer: str) -> None:
        self.peer = peer
        self.buffer = bytearray()
        super().__init__(host, port)
        self.conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.conn.setblocking(False)

    def _safe_connect(self) -> socket.socket:
        """Connect, but start no server: a new one would hide that the old one had gone."""
        try:
            connected: socket.socket = self._create_socket()
        except AdbError:
            raise NoServer(self.peer, "the adb server has gone") from None
        return connected

    def send_command(self, cmd: str) -> None:
        """Send a request whole, however long, and with a file name's bytes as they are."""
        request = os.fsencode(cmd)
        self.send(b"%04x%s" % (len(request), request))

    def check_okay(self) -> None:
        """Read the answer to a request, and hang up unless it is a yes."""
        with shell.on_failure(self.close):
            super().check_okay()

    def read_string_block(self) -> str:
        try:
            return str(super().read_string_block())
        except ValueError:
            raise DeviceLost(self.peer, "what answers is not an adb server") from None

    def send(self, data: bytes) -> None:
        rest, waited = memoryview(data), interrupts.Stopwatch()
        while rest:
            try:
                rest, waited = rest[self.conn.send(rest) :], interrupts.Stopwatch()
            except BlockingIOError:
                self._wait(selectors.EVENT_WRITE, interrupts.POLL)
                self._be_patient(waited)
            except OSError as error:
                raise DeviceLost(self.peer, "adb closed the connection") from error

    def read(self, n: int) -> bytes:
        """Wait for exactly `n` bytes."""
        waited = interrupts.Stopwatch()
        while len(self.buffer) < n:
            if not self.fill(interrupts.POLL):
                self._be_patient(waited)
        data = bytes(self.buffer[:n])
        del self.buffer[:n]
        return data

    def fill(self, timeout: float) -> bool:
        """Add to `buffer` what comes within `timeout`."""
        try:
            if not self._wait(selectors.EVENT_READ, timeout):
                return False
            data = self.conn.recv(1 << 18)
            if sys.platform == "linux":
                # The server holds a small packet back until we acknowledge the last: 40 ms.
                self.conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except (OSError, ValueError):
            data = b""
        if not data:
            raise DeviceLost(self.peer, "adb closed the connection")
        self.buffer += data
        return True

    def close(self) -> None:
        """Hang up, without adbutils' pause of 10 ms."""
        self.conn.close()

    def _wait(self, event: int, timeout: float) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self.conn, event)
            return bool(selector.select(timeout))

    def _be_patient(self, waited: interrupts.Stopwatch) -> None:
        interrupts.check()
        patience = (
            min(SILENCE_SECONDS, LEAVING_SECONDS) if interrupts.requested() else SILENCE_SECONDS
        )
        if waited.seconds() > patience:
            raise DeviceSilent(self.peer, f"no answer in {patience:g} s")
