"""The `sdb` fixture: a stand-in for Tizen's bridge, first on PATH, with one device."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.needs import need

STAND_IN = Path(__file__).parents[1] / "standins/sdb/sdb"


class Sdb:
    serial = "0000d85b00006200"
    url = f"sdb://{serial}"

    def __init__(self, folder: Path) -> None:
        self.push_dir = folder / "store"
        self.command = folder / "bin/sdb"
        self._devices = folder / "devices"
        (folder / "devices.home").mkdir()
        self.command.parent.mkdir()
        run = shlex.join([sys.executable, "-IS", str(STAND_IN)])
        state = shlex.quote(str(self._devices))
        self.command.write_text(f'#!/bin/sh\nSDB_STANDIN={state} exec {run} "$@"\n')
        self.command.chmod(0o755)
        self.attach({self.serial: "device"})

    def attach(self, states: dict[str, str]) -> None:
        """Replace the list of devices. The shells of those that go are cut off."""
        new = self._devices.with_suffix(".new")
        new.write_text("".join(f"{serial} {state}\n" for serial, state in states.items()))
        new.replace(self._devices)


@pytest.fixture
def sdb(tmp_path_factory, monkeypatch):
    need(sys.platform == "linux", "the stand-in's devices are this machine, which must run Linux")
    bridge = Sdb(tmp_path_factory.mktemp("sdb"))
    monkeypatch.setenv("PATH", str(bridge.command.parent), prepend=os.pathsep)
    return bridge
