"""Configuring and building a CMake project, and knowing what its result depends on."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchtasks.build import process
from benchtasks.build.base import RunnerChoice
from benchtasks.cache import digests, eviction, records
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

_ANSWER = "benchtasks.json"  # what the worker found out, in the build directory
FLAGS = ("ASMFLAGS", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS")
# What CMake, the compiler or the linker reads, beyond the choice of compiler.
_VARIABLES = (
    *FLAGS,
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH"),
    *("CMAKE_PREFIX_PATH", "CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH", "PKG_CONFIG_PATH"),
    *("CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"),
    *("CMAKE_OSX_ARCHITECTURES", "MACOSX_DEPLOYMENT_TARGET", "SDKROOT", "DEVELOPER_DIR"),
)
# Failures that come from the build directory's state rather than from the sources.
_CORRUPT = re.compile(
    r"ninja: error: (\S*\.ninja|loading )|not load cache|Parse error in cache|CMakeCache\.txt"
    r"|CMakeFiles/\S+\.o:.*(not recognized|too short|truncated|unknown file type|syntax error)"
)


def environment() -> dict[str, str]:
    """The variables that belong in a build's key."""
    return {name: os.environ[name] for name in _VARIABLES if os.environ.get(name)}


def jobs() -> int:
    """All cores but one, so that the machine stays usable."""
    if hasattr(os, "sched_getaffinity"):
        return max(1, len(os.sched_getaffinity(0)) - 1)
    return max(1, (os.cpu_count() or 1) - 1)


class Project(Struct, frozen=True):
    """One build directory. The caller locks it, and gives other arguments another directory.

    Release is the default type. `defines` is used as it is: the user's belong in it.
    """

    source: Path
    build_dir: Path
    defines: Mapping[str, str]
    preset: str | None
    choice: RunnerChoice
    env: Mapping[str, str] = {}

    @property
    def log(self) -> Path:
        return self.build_dir / "benchtasks.log"

    @property
    def arguments(self) -> list[str]:
        preset = [f"--preset={self.preset}"] if self.preset else []
        defines = {"CMAKE_BUILD_TYPE": "Release", **self.defines}
        return [*preset, *(f"-D{name}={value}" for name, value in defines.items())]

    @property
    def compiler(self) -> str | None:
        """Such as `GNU 12.2.0`, once configured."""
        return self._read_answer().get("compiler")

    def configure(self, progress: Progress) -> None:
        """Configure from an empty CMake cache, where nothing lingers. Compiled objects are kept."""
        eviction.remove(self.build_dir / "CMakeCache.txt")
        eviction.remove(self.build_dir / _ANSWER)
        eviction.remove(self.log)
        try:
            self._drive(None, progress)
        except BenchError:
            # A half-written probe of the compiler would fail the same way for ever.
            for probe in self.build_dir.glob("CMakeFiles/[0-9]*"):
                eviction.remove(probe)
            raise

    def build(self, target: str, progress: Progress, force: bool = False) -> Path:
        """Build one target and return its file. `force` compiles all of it, bypassing ccache."""
        if not self._read_answer():
            self.configure(progress)
        output = self._output(target)
        stamp = self.build_dir / f"{target}.sha256"
        # Ninja trusts any output that is new enough.
        if output.is_file() and records.read(stamp, str) != digests.of_file(output):
            output.unlink()
        try:
            self._drive(target, progress, force)
        except BenchError as error:
            if not _CORRUPT.search(error.detail):
                raise
            progress.note(f"The build directory {self.build_dir} is damaged; starting afresh.")
            eviction.remove(self.build_dir)
            self.configure(progress)
            self._drive(target, progress, force)
        output = self._output(target)
        records.write(stamp, digests.of_file(output))
        return output

    def _output(self, target: str) -> Path:
        if output := self._read_answer().get("outputs", {}).get(target):
            return self.build_dir / str(output)
        raise BenchError(
            "no-such-target",
            f"The CMake project in {self.source} has no target {target}.",
            "Check that it is the runtime's checkout, and that no -D turns the target off.",
        )

    def _read_answer(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.build_dir / _ANSWER).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    def _drive(self, target: str | None, progress: Progress, force: bool = False) -> None:
        env = {**os.environ, **self.env}
        if ccache := shutil.which("ccache"):
            env = {
                "CMAKE_C_COMPILER_LAUNCHER": ccache,
                "CMAKE_CXX_COMPILER_LAUNCHER": ccache,
                "CCACHE_COMPILERCHECK": "content",  # its default misses an edited wrapper
                **env,
                **({"CCACHE_RECACHE": "1"} if force else {}),
            }
        order = {
            "source": str(self.source),
            "build_dir": str(self.build_dir),
            "answer": str(self.build_dir / _ANSWER),
            "cmake": self.choice.cmake,
            "ninja": self.choice.ninja,
            "arguments": self.arguments,
            "target": target,
            "build_arguments": [
                f"--parallel={env.get('CMAKE_BUILD_PARALLEL_LEVEL') or jobs()}",
                *(["--clean-first"] if force else []),
            ],
        }
        process.run(
            [sys.executable, "-P", Path(__file__).with_name("cmake_worker.py"), json.dumps(order)],
            log=self.log,
            progress=progress,
            what=f"Building {target}" if target else "Configuring with CMake",
            code="build-failed" if target else "configure-failed",
            hint="Mend the error shown, which may come from a -D option, CXX or CXXFLAGS.",
            cwd=self.source,
            env=env,
        )
