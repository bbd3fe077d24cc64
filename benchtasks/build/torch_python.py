"""A Python with PyTorch, whose code generator and headers ExecuTorch's build uses.

A checkout holds copies of some of those headers, so it compiles only against the release it pins.
"""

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
_PYTHON = "env/bin/python"  # in an entry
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


def named(program: str, remember: bool) -> Python:
    """The Python that the user named, whichever PyTorch it has."""
    path = os.path.abspath(shutil.which(program) or program)
    if version := _torch_version(path, remember):
        return Python(path, version)
    raise BenchError(
        "torch-missing",
        f"{program} is not a Python with PyTorch and PyYAML.",
        "Name another, or leave --python out to have the checkout's own release installed.",
    )


def find(pinned: str, remember: bool) -> Python | None:
    """A Python with that release: the cache's, else the first of the active environments.

    The cache's goes first because a change of Python recompiles many kernels.
    """
    if _ready(home := _home(pinned)):
        if remember:
            eviction.entry(_KIND, home.name)
        return Python(str(home / _PYTHON), pinned)
    found = (Python(path, _torch_version(path, remember)) for path in _candidates())
    return next((python for python in found if _release(python.torch) == _release(pinned)), None)


def obtain(pinned: str, progress: Progress) -> Python:
    """A Python with that release, installed in the cache if there is none."""
    return find(pinned, remember=True) or _install(pinned, progress)


def cost(pinned: str) -> str:
    """What obtaining it takes. Empty if it is there."""
    if find(pinned, remember=False):
        return ""
    return (
        f"The build needs torch=={pinned}, which no active Python has, so it is installed in the "
        "cache, once: about 1 GB and a few minutes."
    )


def mismatch(python: Python, pinned: str) -> str | None:
    """The remedy for a failed build, if the user's Python has another release."""
    if _release(python.torch) == _release(pinned):
        return None
    return (
        f"The likely cause: {python.path} has PyTorch {python.torch}, but this checkout is made "
        f"for {pinned}. Leave out --python to have that one used."
    )


def _release(version: str) -> list[str]:
    return version.split(".")[:2]


def _home(pinned: str) -> Path:
    return eviction.locate(_KIND, digests.of([pinned, sys.base_prefix, sys.version])[:32])


def _install(pinned: str, progress: Progress) -> Python:
    home = eviction.entry(_KIND, _home(pinned).name)
    python = str(home / _PYTHON)
    packages = [f"torch=={pinned}", *_HELPERS]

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
        if _ready(home):
            return Python(python, pinned)
        progress.note(f"{cost(pinned)} --python names one of your own instead.")
        eviction.remove(home)
        # The standard library's venv lacks pip on Debian.
        seed = f"--app-data={home / 'seed'}"
        run(sys.executable, "-P", "-m", "virtualenv", seed, "--no-periodic-update", f"{home}/env")
        options = ("--no-deps", "--no-compile", "--no-input", "--retries=2", "--only-binary=torch")
        run(python, "-I", "-m", "pip", "install", *options, *packages)
        records.write(home / "stamp", True)
    return Python(python, pinned)


def _ready(home: Path) -> bool:
    finished = records.read(home / "stamp", bool)
    return bool(finished and _torch_version(str(home / _PYTHON), remember=False))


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
