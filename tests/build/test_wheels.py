import os
import socket
from importlib import metadata

import pytest

from benchtasks.build.wheels import Wheel
from benchtasks.cache import eviction
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.build.samples import Listener, make_wheel, script, use_only

BOARD = Target("linux", "aarch64")
WHEEL = Wheel("sdk", "1.0", BOARD)


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch, cache_dir):
    folder = tmp_path / "index"
    for cpu in ("aarch64", "x86_64"):
        files = {"sdk/tool": script(tmp_path / cpu, f"echo {cpu}")}
        make_wheel(folder, "sdk", "1.0", files, f"cp312-cp312-manylinux_2_28_{cpu}")
    use_only(monkeypatch, PIP_NO_INDEX=1, PIP_FIND_LINKS=folder)
    return folder


def test_the_target_s_wheel_is_fetched_once_and_mended_without_the_index(index):
    tool = WHEEL.fetch(SILENT) / "sdk/tool"
    assert "aarch64" in tool.read_text()
    assert os.access(tool, os.X_OK)
    eviction.remove(index)
    assert WHEEL.fetch(SILENT) == WHEEL.folder
    stamp = WHEEL.folder.with_name("stamp")
    for damage in (lambda: tool.write_text("x"), tool.unlink, lambda: stamp.write_text("{")):
        damage()
        progress = Listener()
        WHEEL.fetch(progress)
        assert "aarch64" in tool.read_text()
        assert "damaged" in progress.notes[0]


def test_a_damaged_archive_is_fetched_again_also_without_pip(monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    WHEEL.folder.mkdir(parents=True)
    WHEEL.folder.with_name("sdk-1.0-py3-none-any.whl").write_bytes(b"PK, cut short")
    assert (WHEEL.fetch(SILENT) / "sdk/tool").is_file()
    assert ".whl/pip download" in WHEEL.folder.with_name("pip.log").read_text()


@pytest.mark.parametrize(
    ("wheel", "complaint"),
    [
        (Wheel("sdk", "9.9", BOARD), r"unknown-sdk-version.*newest are 1\.0"),
        (Wheel("sdk", "../1 --pre", BOARD), "unknown-sdk-version.*one exact version"),
        (Wheel("sdk", "1.0", Target("linux", "riscv64")), "no-wheel.*linux-riscv64"),
        (Wheel("sdk", "1.0", Target("android", "aarch64")), "no-wheel.*--source"),
    ],
)
def test_a_wheel_that_does_not_exist_is_explained(wheel, complaint):
    with pytest.raises(BenchError, match=complaint):
        wheel.fetch(SILENT)


def test_an_index_that_cannot_be_reached_is_explained(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_only(monkeypatch, PIP_INDEX_URL=f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        with pytest.raises(BenchError, match=r"offline.*PIP_FIND_LINKS"):
            WHEEL.fetch(SILENT)
