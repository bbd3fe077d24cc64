"""This machine as a device."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from benchtasks import interrupts
from benchtasks.devices import shell
from benchtasks.devices.base import Channel, Device, DeviceSpec, pull_failed, push_failed
from benchtasks.devices.client import Client

_BLOCK = 1 << 20


def open(_spec: DeviceSpec) -> Device:
    return Local()


class Local(Device):
    id = "local"
    kind = "local"

    def start(self, script: str) -> Channel:
        return shell.start_any_length(lambda s: Client(["/bin/sh", "-c", os.fsdecode(s)]), script)

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        try:
            _copy(local, Path(remote), sent)
        except OSError as error:
            if error.filename == str(local):
                raise
            raise push_failed(self.id, remote, error.strerror or "") from None

    def pull(self, remote: str, local: Path) -> None:
        try:
            _copy(Path(remote), local, lambda _size: None)
        except OSError as error:
            if error.filename != str(Path(remote)):
                raise
            raise pull_failed(self.id, remote, error.strerror or "") from None


def _copy(source: Path, target: Path, sent: Callable[[int], None]) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        while block := reader.read(_BLOCK):
            interrupts.check()
            sent(writer.write(block))
