"""Fixtures that keep tests away from the user's cache, devices and CI settings."""

import gc
import os
import signal
import socket

import pytest

from tests import wheelhouse
from tests.needs import need
from tests.rig import NO_SCANNING, Rig, unavailable

HIDDEN = (
    "BENCHTASKS_RUNNER_CACHE",
    "CI",
    "COLUMNS",
    "EXECUTORCH_ROOT",
    "PYTHONDONTWRITEBYTECODE",  # or every command that a test starts compiles benchtasks again
)

pytest_plugins = ["tests.devices.sdb_fixture", "tests.devices.sshd_fixture", "tests.http_fixture"]


def pytest_configure():
    """Let the tests of Ctrl-C work in a script's background job, which starts with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Spare the garbage collector what lives to the end: going through it takes half a minute."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Session-wide, so that fixtures of any scope are covered."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        settings = {
            **wheelhouse.env(),
            **NO_SCANNING,
            "BENCHTASKS_CACHE_DIR": str(shared / "cache"),  # each runner is built once
            "BENCHTASKS_LOCK_DIR": str(shared),  # guards the local store in that cache
            "CCACHE_BASEDIR": str(shared),  # and a test with its own cache gets ccache's objects
            "CCACHE_NOHASHDIR": "1",
            "ANDROID_ADB_SERVER_PORT": str(closed.getsockname()[1]),
            "ADBUTILS_ADB_PATH": str(shared / "no-adb"),
        }
        for name in list(os.environ):
            if name in HIDDEN or name.startswith(("GITHUB_", "ANDROID_", "ADB_")):
                patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def cache_dir(tmp_path_factory, monkeypatch):
    """An empty cache, and a lease on this machine, for this test alone."""
    folder = tmp_path_factory.mktemp("own-cache")
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(folder))
    monkeypatch.setenv("BENCHTASKS_LOCK_DIR", str(tmp_path_factory.mktemp("own-lock")))
    return folder


@pytest.fixture
def rig(tmp_path_factory, monkeypatch):
    """Call it to attach real adb devices, for this process and its children."""
    reason = unavailable()
    need(reason is None, str(reason))
    started = []

    def start(devices: int = 1, android: bool = False, mbps: int = 0) -> Rig:
        new = Rig(tmp_path_factory.mktemp("rig"))
        started.append(new)
        new.start(devices, android, mbps)
        for name, value in new.env.items():
            monkeypatch.setenv(name, value)
        return new

    yield start
    for each in started:
        each.stop()
