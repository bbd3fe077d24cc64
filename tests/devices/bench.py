"""The `bench` fixture: one probed device, this machine or the rig's, and what tests do with it."""

import hashlib
import itertools
import time
from pathlib import Path

import pytest

from benchtasks.cache.tree import File, Tree
from benchtasks.devices import discovery, launch, lease, probe, shell
from benchtasks.devices.base import Command, DeviceSpec
from benchtasks.devices.store import Store
from benchtasks.progress import SILENT, Progress

ODD_NAME = "=1+1 <b>'x\";$(id),é\n.pte"


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


class Bench:
    def __init__(self, folder: Path, rig=None):
        self.folder, self.rig = folder, rig
        name = rig.serials[0] if rig else "local"
        (self.device,) = discovery.select(DeviceSpec(name), may_fall_back=False, progress=SILENT)
        self.facts = probe.probe(self.device)
        self.store = Store(self.device, self.facts, None, None)
        self._numbers = itertools.count()

    def host(self, remote: str) -> Path:
        """Where this machine sees a path of the device."""
        return self.rig.data() / remote.removeprefix("/data/") if self.rig else Path(remote)

    def sh(self, script: str) -> str:
        return shell.run(self.device, script).stdout

    def tree(self, files: dict[str, bytes], executable: bool = False) -> Tree:
        made = []
        for name, data in sorted(files.items()):
            path = self.folder / f"source-{next(self._numbers)}"
            path.write_bytes(data)
            digest = hashlib.sha256(data).hexdigest()
            made.append(File(name, str(path), len(data), digest, executable))
        return Tree(tuple(made))

    def hold(self, name="a test", progress=SILENT):
        return lease.hold(self.device, self.facts, name, progress)

    def launch(self, held, command: Command | str, **options):
        """Returns how it ended, and its (stream, line) pairs."""
        lines = []
        defaults = {
            "cwd": self.store.scratch,
            "library_dirs": [],
            "cpus": None,
            "timeout": 60,
            "log": self.folder / "log",
            "on_line": lambda *line: lines.append(line),
        }
        if isinstance(command, str):
            command = Command(argv=("sh", "-c", command))
        return launch.launch(self.device, self.facts, held, command, **defaults | options), lines

    def alive(self, pid) -> bool:
        if self.facts.target.system == "macos":
            return bool(self.sh(f"ps -o pid= -p {pid}"))
        stat = self.sh(f"cat /proc/{pid}/stat")
        return bool(stat) and ") Z " not in stat


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@pytest.fixture(params=["local", "adb"])
def bench(request, tmp_path, cache_dir):
    return Bench(tmp_path, request.getfixturevalue("rig")() if request.param == "adb" else None)


@pytest.fixture
def phone(rig, tmp_path):
    return Bench(tmp_path, rig(android=True))
