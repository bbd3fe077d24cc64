"""What the measures share: a rig, models of a given size, and timing a command."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from unittest import mock

from tests.rig import Rig

ROOT = Path(__file__).parents[1]
TINY = ROOT / "tests/data/executorch/add.pte"
BENCHTASKS = (sys.executable, "-m", "benchtasks")
NOX = (Path(sys.executable).with_name("nox"), "-f", ROOT / "noxfile.py")
USB_2 = 37  # MB/s

K = TypeVar("K")


class Row(NamedTuple):
    measure: str
    found: str
    target: str
    met: bool


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float  # its own and its children's


def cost(*argv: object) -> Cost:
    """Of a command that must succeed. GNU time counts its memory, and not ours before the fork."""
    words = ["time", "--format=%M %U %S", "--output=used", *map(str, argv)]
    started = time.perf_counter()
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{words} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    kibibytes, user, system = map(float, Path("used").read_text().split())
    return Cost(seconds, kibibytes * 1024 / 1e6, user + system)


def in_turn(commands: dict[K, Callable[[], Cost]], rounds: int) -> dict[K, Cost]:
    """The medians over `rounds`, after one round that fills the caches."""
    costs = [{name: command() for name, command in commands.items()} for _ in range(rounds + 1)]
    return {
        name: Cost(*map(statistics.median, zip(*(each[name] for each in costs[1:]), strict=True)))
        for name in commands
    }


def result(*arguments: object, session: str = "bench") -> Any:
    shutil.rmtree("run", ignore_errors=True)
    cost(*BENCHTASKS, session, *arguments, "--output", "run")
    return json.loads(Path("run/result.json").read_text())


def model_of(megabytes: int) -> Path:
    """A tiny model with random bytes after it, which adb can't compress."""
    with (path := Path(f"{megabytes}MB.pte").absolute()).open("wb") as file:
        file.write(TINY.read_bytes())
        for _ in range(megabytes):
            file.write(os.urandom(1_000_000))
    os.sync()
    time.sleep(2.1)  # until then, its digest isn't remembered
    return path


@contextmanager
def rig(devices: int = 1, mbps: int = 0) -> Iterator[Rig]:
    started = Rig(folder := Path("rig").absolute())
    try:
        started.start(devices, mbps=mbps)
        with mock.patch.dict(os.environ, started.env):
            yield started
    finally:
        started.stop()
        shutil.rmtree(folder)


def devices(serials: Sequence[str]) -> list[str]:
    return [word for serial in serials for word in ("--device", serial)]
