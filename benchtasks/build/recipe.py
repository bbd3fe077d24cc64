"""How one runtime's runner is built from a checkout, and what that takes of this machine."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from benchtasks.build import ndk, toolchain, torch_python
from benchtasks.build.archives import SourceArchive
from benchtasks.build.base import RunnerChoice
from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError


class Recipe(Struct, frozen=True, kw_only=True):
    """How to build one target and variant. The toolchain's and the user's defines are added."""

    name: str  # the runtime; a work tree's folder is called this
    # The runner, then any to fall back on. Its file may land anywhere, also in the checkout.
    cmake_targets: tuple[str, ...]
    variant: str = ""  # for the label
    defines: dict[str, str] = {}
    # Defines that only add to what is linked, so that a build directory can serve every value.
    switches: dict[str, str] = {}
    own_files: dict[str, str] = {}  # {name: path} of ours, which the build finds in `stage.OURS`
    is_release: bool = False  # the ref is one of upstream's releases, wherever it is cloned from
    preset: str | None = None
    android_api: int = 24
    marker: str = "CMakeLists.txt"  # a file that shows a folder to be this runtime's checkout
    submodules: tuple[str, ...] = ()  # those that the build can't do without
    generated: tuple[str, ...] = ()  # folders of the checkout that the build writes
    # If the build wants a PYTHON_EXECUTABLE with PyTorch: the version that a checkout pins.
    torch: Callable[[Path], str] | None = None
    archives: Callable[[Path], Sequence[SourceArchive]] = lambda source: []
    wheels: tuple[Wheel, ...] = ()  # with programs that the build runs
    clone_cost: str = "That can be a gigabyte and take several minutes."
    build_cost: str = "The first build can take a long time."
    # What else is missing: on this machine, and in the checkout once it is there.
    host_problems: Sequence[BenchError] = ()
    check_source: Callable[[Path], Sequence[BenchError]] = lambda source: []
    # From the checkout and the build directory: {name in the bundle: file or folder}.
    extra: Callable[[Path, Path], Mapping[str, Path]] = lambda source, build_dir: {}


class Tools(Struct, frozen=True):
    toolchain: toolchain.Toolchain
    ndk: ndk.Ndk | None
    python: torch_python.Python | None  # only one that the user named


def find_tools(
    recipe: Recipe, choice: RunnerChoice, target: Target, known: list[BenchError], remember: bool
) -> Tools:
    """Find the compiler and Python, or raise one error for all that is missing, `known` too."""
    problems = [*recipe.host_problems, *known]
    compiler, found_ndk, python = None, None, None
    with collected(problems):
        compiler, found_ndk = ndk.toolchain_for(target, choice, recipe.android_api)
    if recipe.torch and (named := choice.defines.get("PYTHON_EXECUTABLE") or choice.python):
        with collected(problems):
            python = torch_python.named(named, remember)
    report(problems)
    assert compiler
    return Tools(compiler, found_ndk, python)


def source_problems(recipe: Recipe, source: Path) -> list[BenchError]:
    if not (source / recipe.marker).exists():
        message = f"{source} is not a checkout of {recipe.name}: it has no {recipe.marker}."
        return [BenchError("not-a-checkout", message, "Give --source the checkout's top folder.")]
    problems = list(recipe.check_source(source))
    if empty := [name for name in recipe.submodules if _is_empty(source / name)]:
        command = ["git", "-C", str(source), "submodule", "update", "--init", "--recursive", *empty]
        message = f"These submodules are not checked out: {', '.join(empty)}."
        problems.append(BenchError("submodules-missing", message, f"Run `{shlex.join(command)}`."))
    return problems


def missing_program(name: str, purpose: str) -> list[BenchError]:
    if shutil.which(name):
        return []
    hint = f"Install it (`apt install {name}`, or `xcode-select --install` on macOS)."
    return [BenchError("program-missing", f"{name} is needed {purpose}, but not on PATH.", hint)]


@contextmanager
def collected(problems: list[BenchError]) -> Iterator[None]:
    """Add the block's failure to `problems`, so that they can all be reported at once."""
    try:
        yield
    except BenchError as problem:
        problems.append(problem)


def report(problems: Sequence[BenchError]) -> None:
    if len(problems) == 1:
        raise problems[0]
    if problems:
        raise BenchError(
            "prerequisites-missing",
            f"The build can't start, for {len(problems)} reasons.",
            "Mend each of those listed, and run again.",
            "\n".join(f"{problem} {problem.detail}".rstrip() for problem in problems),
        )


def _is_empty(submodule: Path) -> bool:
    # One that isn't even a folder is no part of this version.
    return submodule.is_dir() and set(os.listdir(submodule)) <= {".git"}
