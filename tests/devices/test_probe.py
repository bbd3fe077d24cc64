import platform
from types import SimpleNamespace

import pytest

from benchtasks.devices import probe, shell
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.devices.bench import ODD_NAME

CPU = platform.machine().replace("arm64", "aarch64")
TOOLS = "".join(f"@tool {t}\n" for t in ("shasum", "perl", "stat", "find", "xargs")) + "@store /s\n"


@pytest.fixture
def facts_from(monkeypatch):
    """For systems that aren't at hand: the facts, given what the script would print there."""

    def read(output):
        monkeypatch.setattr(shell, "run", lambda *_: shell.Completed(0, output, ""))
        return probe.probe(SimpleNamespace(id="board", kind="ssh"))

    return read


def test_the_target_comes_from_the_device_and_not_from_the_transport(bench):
    facts = probe.probe(bench.device, ["/bin/sh", ODD_NAME])
    assert facts.target.cpu == CPU
    assert facts.target.system == ("macos" if platform.system() == "Darwin" else "linux")
    assert facts.libc == (platform.libc_ver()[1] or None)
    assert facts.memory_bytes > 1 << 28
    assert facts.found == {"/bin/sh"}


def test_a_phone_is_known_by_its_linker_and_properties(phone):
    facts = phone.facts
    assert (facts.target, facts.libc) == (Target("android", CPU), None)
    assert (facts.model, facts.os, facts.api_level) == ("Rig 1", "Android 14", 34)
    assert facts.push_dir == "/data/local/tmp/benchtasks"
    assert {"logcat", "taskset", "read -t", "time"} <= facts.tools
    assert facts.clusters
    assert not facts.emulator


@pytest.mark.parametrize(
    ("output", "target"),
    [
        ("@uname Darwin 24.0.0 arm64\n", "macos-aarch64"),
        ("@uname Linux 6.6 aarch64\nglibc 2.36\n@loader ld-linux-armhf.so.3\n", "linux-armv7"),
        ("@uname Linux 6.6 aarch64\nglibc 2.36\n@loader ld-musl-aarch64.so.1\n", "linux-aarch64"),
        (
            "@uname Linux 4.9 armv8l\n@android yes\n[ro.product.cpu.abi]: [arm64-v8a]\n",
            "android-aarch64",
        ),
    ],
)
def test_other_systems(facts_from, output, target):
    assert str(facts_from(output + TOOLS).target) == target


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        (
            f"@uname Linux 6 aarch64\n@loader ld-musl-aarch64.so.1\n{TOOLS}",
            "unsupported-target.*musl",
        ),
        (f"@uname Linux 6 mips\nglibc 2.36\n{TOOLS}", "unsupported-target.*mips"),
        (f"@uname FreeBSD 14 amd64\n{TOOLS}", "unsupported-target.*FreeBSD"),
        ("", "unsupported-target.*unknown"),
        ("@uname Linux 6 x86_64\nglibc 2.36\n", "device-tool-missing.*sha256sum"),
    ],
)
def test_what_cannot_be_served_is_named(facts_from, output, problem):
    with pytest.raises(BenchError, match=problem):
        facts_from(output)


def test_targets_have_many_spellings():
    for text, target in {
        "linux-aarch64": "linux-aarch64",
        "aarch64-linux-gnu": "linux-aarch64",
        "Android-ARM64-v8a": "android-aarch64",
        "aarch64-linux-android26": "android-aarch64",
        "android-armeabi-v7a": "android-armv7",
        "arm-linux-gnueabihf": "linux-armv7",
        "x86_64-pc-linux-gnu": "linux-x86_64",
        "arm64-apple-darwin": "macos-aarch64",
    }.items():
        assert str(probe.parse_target(text)) == target
    for text in ("", "linux", "aarch64", "x86_64-linux-musl", "windows-x86_64"):
        with pytest.raises(ValueError, match="such as linux-aarch64"):
            probe.parse_target(text)


def test_files_on_the_device_hash_as_they_would_here(bench):
    tree = bench.tree({ODD_NAME: b"one", "sub/b": b""}, executable=True)
    folder = bench.store.place([tree], SILENT)[0].folder
    described = probe.describe(bench.device, bench.facts, folder)
    assert (described.key, described.size) == (tree.key, 3)
    assert probe.describe(bench.device, bench.facts, f"{folder}/{ODD_NAME}").sha256 == (
        tree.files[0].sha256
    )
    with pytest.raises(BenchError, match="not-on-device"):
        probe.describe(bench.device, bench.facts, f"{folder}/absent")
