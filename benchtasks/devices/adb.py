"""Devices behind adb: its shell v2 and sync protocols, spoken over adbutils' transports.

adbutils' own shell and sync calls lose the exit status, a dropped connection and the reason for
a failed push, and its sizes wrap at 4 GiB.
"""

from __future__ import annotations

import os
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import adb_server, shell
from benchtasks.devices.adb_link import AdbError, Client, Link
from benchtasks.devices.adb_server import attached
from benchtasks.devices.base import (
    Channel,
    Chunk,
    Device,
    DeviceSpec,
    Exit,
    pull_failed,
    push_failed,
)
from benchtasks.errors import BenchError, DeviceLost

__all__ = ["attached", "open"]

_PACKET = struct.Struct("<BI")  # shell v2: kind, length
_STDIN, _STDOUT, _STDERR, _EXIT = range(4)
_STDIN_CHUNK = 4000  # an old adbd's buffer holds no more
_MESSAGE = struct.Struct("<4sI")  # sync: name, then a length or a number
_SYNC_CHUNK = 64 * 1024  # the protocol's largest
_LONGEST_PATH = 1024


def open(spec: DeviceSpec) -> Device:
    listed = attached()
    matches = [device for device in listed if device.id == spec.name]
    if not matches:
        others = ", ".join(device.id for device in listed) or "nothing"
        connect = f"Run `adb connect {spec.name}`" if ":" in spec.name else "Plug it in"
        raise BenchError(
            "device-not-found",
            f"{spec.name} is not attached; adb lists {others}.",
            f"{connect}, or start a run on another with --device.",
        )
    if problem := matches[0].problem:
        raise problem
    if len(matches) > 1:
        raise BenchError(
            "device-ambiguous",
            f"{len(matches)} devices have the serial {spec.name}.",
            "Unplug all but one, or reach them over the network with `adb connect`.",
        )
    device = Adb(spec.name, adb_server.address())
    device.check_features()
    return device


class Adb(Device):
    kind = "adb"

    def __init__(self, serial: str, server: tuple[str, int]) -> None:
        self.id = serial
        self._device = Client(server, serial).device(serial)

    def check_features(self) -> None:
        try:
            features = self._device.get_features().split(",")
        except AdbError as refusal:
            if "unknown host service" not in str(refusal):
                raise DeviceLost(self.id, str(refusal)) from None
            raise BenchError(
                "adb-server-old",
                "The running adb server is too old to report a command's exit status.",
                "Update Android's platform-tools, and run `adb kill-server`.",
            ) from None
        if "shell_v2" not in features:
            raise BenchError(
                "adbd-old",
                f"The adbd of {self.id} is too old to report a command's exit status.",
                "Use Android 8 or later; reach a Linux board with --device ssh://HOST.",
            )

    def start(self, script: str) -> Channel:
        # Without a command, adbd would start an interactive shell.
        return shell.start_any_length(
            lambda text: _Shell(self._service(f"shell,v2,raw:{os.fsdecode(text) or ':'}")), script
        )

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        target = os.fsencode(f"{remote},{0o100644}")
        if len(target) > _LONGEST_PATH:  # adbd would hang up before its reason could be read
            raise push_failed(self.id, remote, "File name too long")
        with local.open("rb") as file, self._service("sync:") as link:
            link.send(_message(b"SEND", target))
            # adbd speaks before the end only to say why it has failed.
            while not link.fill(0):
                interrupts.check()
                if not (block := file.read(_SYNC_CHUNK)):
                    link.send(_MESSAGE.pack(b"DONE", int(time.time())))
                    break
                link.send(_message(b"DATA", block))
                sent(len(block))
            name, length = _MESSAGE.unpack(link.read(_MESSAGE.size))
            if name != b"OKAY":
                raise push_failed(self.id, remote, link.read(length).decode(errors="replace"))

    def pull(self, remote: str, local: Path) -> None:
        with self._service("sync:") as link:
            link.send(_message(b"RECV", os.fsencode(remote)))
            name, length = _MESSAGE.unpack(link.read(_MESSAGE.size))
            with shell.on_failure(lambda: local.unlink(missing_ok=True)), local.open("wb") as file:
                while name == b"DATA":
                    interrupts.check()
                    file.write(link.read(length))
                    name, length = _MESSAGE.unpack(link.read(_MESSAGE.size))
                if name != b"DONE":
                    raise pull_failed(self.id, remote, link.read(length).decode(errors="replace"))

    def _service(self, service: str) -> Link:
        """Open a transport to the device, and start one of adbd's services on it."""
        try:
            link: Link = self._device.open_transport()
            with shell.on_failure(link.close):
                link.send_command(service)
                link.check_okay()
        except AdbError as refusal:
            raise DeviceLost(self.id, str(refusal).partition("\n")[0].rstrip(".")) from None
        return link


class _Shell:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._writing = threading.Lock()
        self._exit: Exit | None = None

    def read(self, timeout: float) -> Chunk | Exit | None:
        deadline, buffer = time.monotonic() + timeout, self._link.buffer
        while self._exit is None:
            if len(buffer) >= _PACKET.size:
                kind, length = _PACKET.unpack_from(buffer)
                if len(buffer) >= _PACKET.size + length:
                    data = self._link.read(_PACKET.size + length)[_PACKET.size :]
                    if kind in (_STDOUT, _STDERR):
                        return Chunk("stdout" if kind == _STDOUT else "stderr", data)
                    if kind == _EXIT:
                        self._exit = Exit(data[0])
                    continue
            if not self._link.fill(max(0.0, deadline - time.monotonic())):
                return None
        return self._exit

    def write(self, data: bytes) -> None:
        """If the script or the device has gone, `read` says which."""
        with self._writing, suppress(DeviceLost):
            for start in range(0, len(data), _STDIN_CHUNK):
                part = data[start : start + _STDIN_CHUNK]
                self._link.send(_PACKET.pack(_STDIN, len(part)) + part)

    def close(self) -> None:
        self._link.close()


def _message(name: bytes, data: bytes) -> bytes:
    return _MESSAGE.pack(name, len(data)) + data
