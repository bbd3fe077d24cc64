"""The Device protocol, and the values that describe a device and a process on it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from benchtasks.errors import BenchError
from benchtasks.results.model import Usage

Stream = Literal["stdout", "stderr", "logcat"]
Kind = Literal["local", "adb", "ssh", "sdb"]


class Chunk(Struct, frozen=True):
    stream: Stream
    data: bytes


class Exit(Struct, frozen=True):
    status: int  # 128 + N after signal N


class Channel(Protocol):
    """A running shell script, in a process group of its own."""

    def read(self, timeout: float) -> Chunk | Exit | None:
        """The next output, the true exit status after the last, or None if `timeout` passes.

        A connection that ends without a status raises DeviceLost.
        """

    def write(self, data: bytes) -> None:
        """Send to the script's standard input."""

    def close(self) -> None:
        """Hang up. Safe to call twice, and never raises."""


class Device(Protocol):
    """Runs POSIX shell scripts and moves files. Safe to use from several threads."""

    id: str  # what `--device` takes to name it again; never holds a password
    kind: Kind

    def start(self, script: str) -> Channel: ...

    def push(self, local: Path, remote: str, sent: Callable[[int], None]) -> None:
        """Copy one file into a folder that exists, calling `sent` with each chunk's size."""

    def pull(self, remote: str, local: Path) -> None:
        """Copy one file back. A missing one is an error."""

    def close(self) -> None:
        """Give up the connection, for a kind of device that keeps one."""
        return


class DeviceSpec(Struct, frozen=True):
    """A device as the user named it."""

    name: str  # local, a serial, adb, sdb, all, ssh://..., sdb://...; "" when none was named
    key_file: str | None = None
    password: Secret | None = None
    push_dir: str | None = None


class Attached(Struct, frozen=True):
    """A device as its bridge lists it."""

    id: str
    kind: Kind
    state: str
    problem: BenchError | None = None  # why it can't be used


class Secret:
    """Text that no repr, log or encoder will spell out."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "Secret(...)"


class Target(Struct, frozen=True):
    """What a runner must be built for."""

    system: Literal["android", "linux", "macos"]  # bionic, glibc, macOS
    cpu: str  # aarch64, x86_64, armv7, x86, riscv64

    def __str__(self) -> str:
        return f"{self.system}-{self.cpu}"


class Cluster(Struct, frozen=True):
    cpus: tuple[int, ...]
    max_khz: int | None


class Facts(Struct, frozen=True, kw_only=True):
    """What the probe reads once per run."""

    target: Target
    identity: str | None = None  # the same under any address, and after a restart or an update
    instance: str | None = None  # the same only for connections to one running system
    model: str | None = None  # such as "Pixel 8"
    os: str | None = None  # such as "Android 14"
    kernel: str | None = None
    soc: str | None = None
    fingerprint: str | None = None
    api_level: int | None = None
    libc: str | None = None  # glibc's version
    memory_bytes: int | None = None
    emulator: bool = False
    push_dir: str | None = None  # where the store goes unless the user says
    clusters: tuple[Cluster, ...] = ()  # slowest first
    tools: frozenset[str] = frozenset()  # which of the commands we have a use for are there
    found: frozenset[str] = frozenset()  # which of the paths asked about exist


class Command(Struct, frozen=True, kw_only=True):
    """A program to run on a device. Every string is data: the launcher quotes it."""

    argv: tuple[str, ...]
    env: dict[str, str] = {}
    logcat_tag: str | None = None  # on Android, also follow this process's lines with this tag
    last_line: str | None = None  # a regex: logcat has caught up once a line matches it
    observe: bool = False  # the program doesn't report its peak memory, so find it out


class Ended(Struct, frozen=True, kw_only=True):
    """How a command ended."""

    status: int
    tail: str  # the end of everything it printed
    seconds: float = 0.0
    peak_rss_bytes: int | None = None  # with `Command.observe`
    usage: Usage | None = None  # likewise
    cpus: tuple[int, ...] | None = None  # if it was pinned, the cores it got, as read back
    cpuset: str | None = None  # on Android, the group that it was scheduled in

    @property
    def signal(self) -> int | None:
        return self.status - 128 if 128 < self.status <= 192 else None


def device_full(cause: str, detail: str = "") -> BenchError:
    hint = "Free some space there, or name another disk with --push-dir."
    return BenchError("device-full", cause, hint, detail)


def push_failed(device: str, remote: str, reason: str) -> BenchError:
    """For any write that the device refused; `reason` is what it said."""
    if "No space left" in reason or "quota exceeded" in reason.lower():
        return device_full(f"{device} ran out of space at {remote}.", reason.strip())
    return BenchError(
        "push-failed",
        f"Could not write {remote} on {device}: {_gist(reason)}.",
        "Name a folder that you may write to with --push-dir.",
        reason.strip(),
    )


def pull_failed(device: str, remote: str, reason: str) -> BenchError:
    return BenchError(
        "pull-failed",
        f"Could not read {remote} on {device}: {_gist(reason)}.",
        "Check that the file is there and that the device's user may read it.",
        reason.strip(),
    )


def _gist(reason: str) -> str:
    """Tools end a complaint with the system's own words, after a colon."""
    return reason.strip().rpartition(": ")[2].rstrip(".") or "no reason was given"
