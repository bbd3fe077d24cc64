"""AOSP's real adbd as "devices", behind a real adb server. README.md says what stands in."""

from __future__ import annotations

import importlib.util
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent

# Without these the server scans the network, the emulators' ports and USB for devices.
NO_SCANNING = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}

# Each xdist worker has its own range, below the ephemeral ports.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.cycle(range(6001 + 200 * _worker, 6201 + 200 * _worker))


def unavailable() -> str | None:
    """Why adb may not be started here, unless this is the namespace that enter.sh made."""
    namespace = os.environ.get("RIG_NAMESPACE")
    if namespace is None or namespace != os.readlink("/proc/self/ns/net"):
        return os.environ.get("RIG_UNAVAILABLE", "the rig runs only under tests/rig/enter.sh")
    return None if _adb_binary() else "the rig needs adb"


def _adb_binary() -> str | None:
    package = Path(importlib.util.find_spec("adbutils").origin).parent
    return shutil.which(f"{package}/binaries/adb") or shutil.which("adb", path=os.defpath)


class Rig:
    """One adb server and its devices, which are numbered from 0. `env` leads a client to it."""

    def __init__(self, folder: Path) -> None:
        if reason := unavailable():
            raise RuntimeError(reason)
        self.folder = folder
        self.serials: list[str] = []
        self._children: list[subprocess.Popen[bytes]] = []
        self._at: dict[int, subprocess.Popen[bytes]] = {}  # the device behind each port
        self._adb = folder / "bin/adb"
        self._adb.parent.mkdir(parents=True)
        # A home of its own keeps the server away from the user's keys.
        settings = [f"{k}={v}" for k, v in {**NO_SCANNING, "HOME": os.environ["RIG_HOME"]}.items()]
        command = shlex.join(["/usr/bin/env", *settings, _adb_binary()])
        self._adb.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self._adb.chmod(0o755)
        self.env = {
            "PATH": f"{self._adb.parent}{os.pathsep}{os.environ['PATH']}",
            "ADBUTILS_ADB_PATH": str(self._adb),
            "ANDROID_ADB_SERVER_PORT": str(next(_ports)),
            "ANDROID_ADB_LOG_PATH": str(folder / "server.log"),
        }

    def start(self, devices: int = 1, android: bool = False, mbps: int = 0) -> None:
        ports = [next(_ports) for _ in range(devices)]
        self._android = android
        for i, port in enumerate(ports):
            self._boot(i, port)
        self.adb("start-server")
        for i, port in enumerate(ports):
            self._await(port)
            if mbps:
                adbd, port = port, next(_ports)
                self._spawn(sys.executable, HERE / "standins/slow_link.py", port, adbd, mbps)
                self._await(port)
            self.serials.append(f"127.0.0.1:{port}")
            self.replug(i)

    def stop(self) -> None:
        self.kill_server()
        for child in self._children:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def data(self, i: int = 0) -> Path:
        """The device's /data, which may be edited while it runs."""
        return self.folder / f"dev{i}/data"

    def sys(self, i: int = 0) -> Path:
        return self.folder / f"dev{i}/sys"

    def adb(self, *args: str | Path) -> str:
        """What the adb command prints. It must succeed."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ADB_", "ANDROID_"))}
        done = subprocess.run(
            [self._adb, *args],
            env=inherited | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, f"adb {args}: {done.stdout}{done.stderr}"
        return done.stdout

    def shell(self, i: int, script: str) -> str:
        return self.adb("-s", self.serials[i], "shell", script)

    def unplug(self, i: int = 0) -> None:
        self.adb("disconnect", self.serials[i])

    def replug(self, i: int = 0) -> None:
        """Also brings a device back after `kill_server`."""
        self.adb("connect", self.serials[i])
        self.adb("-s", self.serials[i], "wait-for-device")

    def swap(self, i: int, now: int) -> None:
        """Switch off the device at address `i`, and start device number `now` there."""
        port = int(self.serials[i].partition(":")[2])
        self.unplug(i)
        os.killpg(self._at[port].pid, signal.SIGKILL)
        self._at[port].wait()
        self._children.remove(self._at[port])
        self._await(port, listening=False)
        self._boot(now, port)
        self._await(port)
        self.replug(i)

    def connect_again(self, i: int = 0) -> str:
        """List the device a second time, as a phone on both USB and Wi-Fi is. Returns that name."""
        name = self.serials[i].replace("127.0.0.1", "localhost")
        self.adb("connect", name)
        self.adb("-s", name, "wait-for-device")
        return name

    def send_signal(self, i: int, number: int) -> None:
        """Send a signal, such as SIGSTOP, to the device's adbd."""
        os.killpg(self._at[int(self.serials[i].partition(":")[2])].pid, number)

    def kill_server(self) -> None:
        self.adb("kill-server")

    def _boot(self, i: int, port: int) -> None:
        isolate = ["env", "--default-signal", "unshare", "--mount", "--pid", "--uts", "--fork"]
        device = [HERE / "device.sh", self.folder / f"dev{i}", i + 1, port]
        self._spawn(*isolate, *device, "android" if self._android else "")
        self._at[port] = self._children[-1]

    def _spawn(self, *argv: object) -> None:
        with (self.folder / "devices.log").open("ab") as log:
            child = subprocess.Popen(
                list(map(str, argv)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._children.append(child)

    def _await(self, port: int, listening: bool = True) -> None:
        deadline = time.monotonic() + 60
        while bool(subprocess.check_output(["ss", "-Hltn", f"sport = {port}"])) != listening:
            assert time.monotonic() < deadline, (self.folder / "devices.log").read_text()
            time.sleep(0.02)
