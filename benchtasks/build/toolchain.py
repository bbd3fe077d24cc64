"""The compiler for a glibc or macOS target, and its identity, found without running it."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtasks.build.base import RunnerChoice
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError

TRIPLES = {
    "aarch64": "aarch64-linux-gnu",
    "armv7": "arm-linux-gnueabihf",
    "riscv64": "riscv64-linux-gnu",
    "x86": "i686-linux-gnu",
    "x86_64": "x86_64-linux-gnu",
}
_LANGUAGES = {"CXX": ("CXX", "g++", "c++", "clang++"), "C": ("CC", "gcc", "cc", "clang")}
_COMPILER = re.compile(r"(^|[/-])(g\+\+|c\+\+|clang\+\+|gcc|cc|clang)(-[\d.]+)?$")
_LARGEST_SCRIPT = 1 << 16

_PACKAGE = Path(__file__).parents[1]
# Inside the package once it is installed, beside it in a clone.
CMAKE_DIR = _PACKAGE / "cmake" if (_PACKAGE / "cmake").is_dir() else _PACKAGE.parent / "cmake"


class Toolchain(Struct, frozen=True):
    defines: dict[str, str]
    identity: str  # changes with the compilers, their wrappers and the toolchain file
    description: str


def host() -> Target:
    machine = os.uname().machine
    cpu = {"arm64": "aarch64", "armv7l": "armv7", "i686": "x86"}.get(machine, machine)
    return Target("macos" if sys.platform == "darwin" else "linux", cpu)


def select(target: Target, choice: RunnerChoice) -> Toolchain:
    """The user's toolchain file or compilers, else the usual ones. Changes nothing."""
    given = {name.partition(":")[0]: value for name, value in choice.defines.items()}
    if named := given.get("CMAKE_TOOLCHAIN_FILE") or os.environ.get("CMAKE_TOOLCHAIN_FILE"):
        file = os.path.normpath(os.path.join(os.path.abspath(choice.invoked_from), named))
        if not os.path.isfile(file):
            raise BenchError(
                "no-compiler",
                f"The toolchain file {file} does not exist.",
                "Correct CMAKE_TOOLCHAIN_FILE, or leave it out.",
            )
        # CMake turns to these where the file names no compiler.
        words = [file, *f"{os.environ.get('CXX', 'c++')} {os.environ.get('CC', 'cc')}".split()]
        return Toolchain({"CMAKE_TOOLCHAIN_FILE": file}, identify(words), file)

    cross = target != host()
    if cross and (target.system != "linux" or target.cpu not in TRIPLES):
        raise BenchError(
            "no-compiler",
            f"This machine ({host()}) has no compiler for {target}.",
            "Pass -D CMAKE_TOOLCHAIN_FILE=FILE, or build elsewhere and use --runner.",
        )
    commands = {
        language: _command(language, given, target, choice.invoked_from) for language in _LANGUAGES
    }
    if not commands["CXX"]:
        raise _missing(target)
    defines = {f"CMAKE_{name}_COMPILER": ";".join(argv) for name, argv in commands.items() if argv}
    words = [word for argv in commands.values() for word in argv]
    if cross:
        file = str(CMAKE_DIR / "toolchains/linux.cmake")
        defines |= {"CMAKE_TOOLCHAIN_FILE": file, "CMAKE_SYSTEM_PROCESSOR": target.cpu}
        words.append(file)
    return Toolchain(defines, identify(words), shlex.join(commands["CXX"]))


def identify(words: Sequence[str]) -> str:
    """A digest of a command's words, the files they name, and the compilers those name."""
    digest = hashlib.sha256()
    seen: set[str] = set()
    for word in words:
        for part in (os.fsencode(word), *_traits(word, seen)):
            digest.update(part + b"\0")
    return digest.hexdigest()


def _traits(word: str, seen: set[str]) -> Iterator[bytes]:
    # Every match on PATH, because ccache's and distcc's links stand in front of the real one.
    folders = [] if word.startswith("-") else os.get_exec_path()
    places = [word] if os.path.isabs(word) else [os.path.join(each, word) for each in folders]
    for place in filter(os.path.isfile, places):
        if (real := os.path.realpath(place)) in seen:
            continue
        seen.add(real)
        status = os.stat(real)
        if status.st_size > _LARGEST_SCRIPT:  # too slow to read on every run
            yield os.fsencode(f"{real} {status.st_size} {status.st_mtime_ns}")
            if os.path.basename(real) not in ("ccache", "distcc", "sccache"):
                return
            yield from _traits(os.path.basename(place), seen)
            continue
        content = Path(real).read_bytes()
        yield content
        for inner in re.findall(r"[\w./+-]+", content.decode("latin-1")):
            if _COMPILER.search(inner):
                yield from _traits(inner, seen)


def _command(language: str, given: dict[str, str], target: Target, cwd: str) -> list[str]:
    variable, gnu, generic, llvm = _LANGUAGES[language]
    cross = target != host()
    setting = f"CMAKE_{language}_COMPILER"
    argv = given[setting].split(";") if given.get(setting) else []
    text = os.environ.get(variable, "").strip()
    # In a cross build CXX is usually the host's, unless it names the target's CPU.
    if not argv and text and (not cross or TRIPLES[target.cpu].partition("-")[0] + "-" in text):
        setting, argv = variable, [text]
        if not os.path.isfile(text):
            with suppress(ValueError):
                argv = shlex.split(text)
    if argv:
        if not (program := _which(argv[0], cwd)):
            raise BenchError(
                "no-compiler",
                f"{setting} names {argv[0]}, which is not a program here.",
                f"Correct {setting}, or leave it unset.",
            )
        return [program, *argv[1:]]
    names = [f"{TRIPLES[target.cpu]}-{gnu}"] if cross else [generic, gnu, llvm]
    return next(([program] for name in names if (program := _which(name, cwd))), [])


def _which(name: str, cwd: str) -> str | None:
    found = shutil.which(os.path.join(cwd, name) if "/" in name else name)
    return found and os.path.abspath(found)


def _missing(target: Target) -> BenchError:
    if target != host():
        triple = TRIPLES[target.cpu]
        return BenchError(
            "no-compiler",
            f"No C++ compiler for {target} was found ({triple}-g++ is not on PATH).",
            f"Install one (`apt install g++-{triple.replace('_', '-')}`), or name yours with "
            "-D CMAKE_CXX_COMPILER=PROGRAM or -D CMAKE_TOOLCHAIN_FILE=FILE.",
        )
    command = "xcode-select --install" if target.system == "macos" else "apt install g++"
    return BenchError(
        "no-compiler",
        "No C++ compiler was found on PATH.",
        f"Install one (`{command}`), or set CXX.",
    )
