"""A Python with PyTorch, whose code generator and headers ExecuTorch's build uses."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from benchtasks.build import process
from benchtasks.cache import digests, eviction, locks, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_KIND = "pythons"
_HELPERS = ("pyyaml", "typing_extensions")  # all that the code generator imports besides
_PROBE = """
import importlib.metadata, importlib.util, site, sys
whole = all(map(importlib.util.find_spec, ("torch", "torchgen", "yaml")))
version = importlib.metadata.version("torch") if whole else ""
print(version, sys.executable, site.getusersitepackages(), *filter(None, sys.path), sep="\\n")
"""


class Python(Struct, frozen=True):
    path: str  # never resolved: a virtual environment's is a link to another
    torch: str  # its version


class _Answer(Struct, frozen=True):
    torch: str
    watched: dict[str, int | None]  # installing or removing a package changes one of these times


def find(named: str | None, requirement: str, remember: bool) -> Python:
    """The one named, and no other; else the first with PyTorch among the active environments."""
    paths = [os.path.abspath(shutil.which(named) or named)] if named else _candidates()
    for path in paths:
        if version := _torch_version(path, remember):
            return Python(path, version)
    packages = shlex.join([requirement, *_HELPERS])
    # Always a new environment: a system's own Python, such as Debian's, refuses pip.
    install = f"{shlex.quote(named or 'python3')} -m venv torch-env && torch-env/bin/pip install"
    raise BenchError(
        "torch-missing",
        f"{named} is not a Python with PyTorch and PyYAML."
        if named
        else "No Python with PyTorch and PyYAML was found.",
        f"Run `{install} {packages}` and pass --python torch-env/bin/python, or name another.",
        "Tried: " + ", ".join(paths),
    )


def planned(requirement: str) -> Python:
    """What `prepare` makes."""
    home = eviction.locate(_KIND, digests.of([requirement, sys.base_prefix, sys.version])[:32])
    return Python(str(home / "env/bin/python"), requirement.partition("==")[2])


def cost(requirement: str) -> str:
    """What preparing it takes. Empty if that has been done."""
    if _ready(planned(requirement).path):
        return ""
    return (
        f"No active Python has PyTorch, so {requirement} is installed in the cache, once: "
        "about 1 GB and a few minutes."
    )


def prepare(requirement: str, progress: Progress) -> None:
    python = planned(requirement).path
    env = Path(python).parents[1]
    home = eviction.entry(_KIND, env.parent.name)
    packages = [requirement, *_HELPERS]

    def run(*argv: str) -> None:
        process.run(
            argv,
            log=home / "pip.log",
            progress=progress,
            what="Preparing a Python with PyTorch",
            code="torch-install-failed",
            hint="Check the network and `pip config list`, or run `python3 -m venv torch-env && "
            f"torch-env/bin/pip install --no-deps {shlex.join(packages)}` where that works, and "
            "pass --python torch-env/bin/python.",
        )

    with locks.locked(home, progress, "the Python with PyTorch"):
        if _ready(python):
            return
        progress.note(f"{cost(requirement)} --python names one of your own instead.")
        eviction.remove(home)
        # Nox brings virtualenv; the standard library's venv lacks pip on Debian.
        seed = f"--app-data={home / 'seed'}"
        run(sys.executable, "-P", "-m", "virtualenv", seed, "--no-periodic-update", str(env))
        options = ("--no-deps", "--no-compile", "--no-input", "--retries=2", "--only-binary=torch")
        run(python, "-I", "-m", "pip", "install", *options, *packages)
        records.write(home / "stamp", True)


def _ready(python: str) -> bool:
    stamp = Path(python).parents[2] / "stamp"
    return bool(records.read(stamp, bool) and _torch_version(python, remember=False))


def _candidates() -> list[str]:
    # Nox's script mode puts its own environment in VIRTUAL_ENV; the user's is then only on PATH.
    def variable(name: str) -> list[str]:
        return [os.path.join(os.environ[name], "bin")] if os.environ.get(name) else []

    on_path = [os.path.abspath(place) for place in os.get_exec_path()]
    virtual = [place for place in on_path if os.path.isfile(f"{place}/../pyvenv.cfg")]
    places = [*variable("VIRTUAL_ENV"), *virtual, *variable("CONDA_PREFIX"), *on_path]
    paths = (f"{place}/python3" for place in dict.fromkeys(places))
    return [path for path in paths if os.access(path, os.X_OK)]


def _torch_version(python: str, remember: bool) -> str:
    record = eviction.locate(eviction.MEMOS, digests.of([python, os.environ.get("PYTHONPATH")]))
    answer = records.read(record, _Answer)
    if answer and all(_modified(path) == time for path, time in answer.watched.items()):
        return answer.torch
    try:
        done = subprocess.run(
            [python, "-c", _PROBE],
            cwd="/",  # a folder named torch where the user stands is not an installation
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            check=True,
            start_new_session=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    version, *places = done.stdout.decode(errors="replace").split("\n")
    # A version manager's shim answers differently from one shell to the next.
    if remember and python in places:
        records.write(record, _Answer(version, {p: _modified(p) for p in places}))
    return version


def _modified(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None
