"""A project, a cache, a folder of results and one rig device, each on a disk that can be filled."""

import contextlib
import fcntl
import itertools
import os
import shutil
import subprocess
from pathlib import Path

from tests.faults import tripwire
from tests.faults.project import Project
from tests.rig import Rig
from tests.standins import checkout


class World:
    def __init__(self, folder, stack, monkeypatch):
        self.cache, self.results = folder / "cache", folder / "results"
        self.rig = Rig(folder / "rig")
        for disk in (self.cache, self.results, self.rig.data()):
            disk.mkdir(parents=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "disk", disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        stack.callback(self.rig.stop)
        self.rig.start(android=True)
        self.tmp = self.rig.data() / "local/tmp"
        self.store = self.tmp / "benchtasks"
        self._idle = self._on_device()

        self.project = Project(folder / "project")
        self._terminal = folder / "terminal"
        self._terminal.mkdir()
        self._numbers = itertools.count(1)
        self._runs = []
        stack.callback(self.stop_runs)
        settings = {
            "BENCHTASKS_CACHE_DIR": str(self.cache),
            "BENCHTASKS_CACHE_MAX": "40MB",  # so that evictions are hit too
            "CCACHE_DISABLE": "1",
        }
        env = checkout.environment(self.project.folder) | self.rig.env | settings
        for name, value in env.items():
            monkeypatch.setenv(name, value)

    def start(self, session, *words, **how):
        folder = self.results / f"run-{next(self._numbers)}"
        words = [*words, *self.project.arguments(), "--device", "adb", "--store-cap", "20MB"]
        return self._start(session, [*words, "--output", folder], folder, **how)

    def resume(self, session, run):
        return self._start(session, ["--resume", run.folder], run.folder)

    def stop_runs(self):
        while self._runs:
            self._runs.pop().stop()

    def empty(self, folder):
        for path in folder.glob("*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def assert_nothing_is_left(self):
        """It polls: the watchdogs of a killed run take a moment."""
        tripwire.until(lambda: not self._leftovers(), self._leftovers)

    def _start(self, session, words, folder, **how):
        transcript = self._terminal / f"{next(self._numbers)}.txt"
        self._runs.append(tripwire.Run(session, words, folder, transcript, **how))
        return self._runs[-1]

    def _leftovers(self):
        return [*self._on_host(), *(self._on_device() - self._idle), *self._leases()]

    def _on_host(self):
        tag = f"{tripwire.TAG}={self._terminal}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                command = (process / "cmdline").read_bytes()
                # An adb server is meant to outlive the client that started it.
                if tag in (process / "environ").read_bytes() and b"fork-server" not in command:
                    yield command

    def _on_device(self):
        lines = self.rig.shell(0, "exec ps -A -o stat,args").splitlines()
        return {line.split(None, 1)[1] for line in lines if not line.startswith("Z")}

    def _leases(self):
        descriptor = os.open(self.tmp, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield "the lease"
        finally:
            os.close(descriptor)
