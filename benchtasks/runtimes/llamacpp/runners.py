"""Where `llama-bench` comes from."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from benchtasks.build import prebuilt, toolchain
from benchtasks.build.base import Build
from benchtasks.build.recipe import Recipe
from benchtasks.build.releases import Release
from benchtasks.build.source import SourceBuild
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.runtimes import origins
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.llamacpp import MIRROR, LlamaCpp

SDK_VERSION = "b9673"

_PROGRAM = "llama-bench"
_SITE = "https://github.com/ggml-org/llama.cpp/releases/download"
_RELEASED_FOR = Target("android", "aarch64")
# conda's builds need its own copies of these, which are newer than a system's.
_OF_CONDA = ("libstdc++.so.6", "libgcc_s.so.1", "libvulkan.so.1")
# Intel's BLAS opens its parts by name, and chooses its kernels on the device.
_MKL_PARTS = ("core", "intel_lp64", "intel_thread", "gnu_thread", "def", "mc3", "avx*")
_OF_MKL = ("libiomp5.so", "libgomp.so.1", *(f"libmkl_{part}.so.*" for part in _MKL_PARTS))
_OTHER_WAYS = "build it from a checkout with --source DIR, or name a built one with --runner FILE."


def choose(settings: Settings, target: Target) -> Build:
    wanted_elsewhere = settings.runner or settings.build_dir or settings.source
    if not wanted_elsewhere and target == toolchain.host() and (found := shutil.which(_PROGRAM)):
        origins.from_checkout(settings, "llama.cpp")  # to refuse a --ref alone
        settings = replace(settings, runner=os.path.abspath(found))
    if supplied := prebuilt.supplied(settings, target, (_PROGRAM,), _beside):
        return supplied
    if origins.from_checkout(settings, "llama.cpp"):
        return SourceBuild(_recipe(target), settings, target)
    if target == _RELEASED_FOR:
        return _release(settings, target)
    if target == toolchain.host():
        hint = f"Install llama.cpp (conda-forge and Homebrew have it), {_OTHER_WAYS}"
        raise BenchError("no-runner", f"{_PROGRAM} is not on PATH.", hint)
    raise BenchError("no-runner", f"There is no {_PROGRAM} for {target}.", f"Either {_OTHER_WAYS}")


def _release(settings: Settings, target: Target) -> Build:
    number = (settings.sdk_version or SDK_VERSION).lower().removeprefix("b")
    folder = f"llama-b{number}"
    path = f"b{number}/{folder}-bin-android-arm64.tar.gz"
    release = Release(
        "llama.cpp", number, settings.extra.get(MIRROR.key, _SITE), (path,), MIRROR.flag
    )
    return prebuilt.WheelTools(
        release, f"{folder}/{_PROGRAM}", target, settings, lambda sdk: _backends(sdk / folder)
    )


def _recipe(target: Target) -> Recipe:
    """As the makers build their releases: a library for each kind of CPU, chosen on the device."""
    on = ("BUILD_SHARED_LIBS", "GGML_BACKEND_DL", "LLAMA_BUILD_TOOLS")
    off = ("GGML_NATIVE", "GGML_OPENMP", "LLAMA_CURL", "LLAMA_OPENSSL")
    unwanted = (f"LLAMA_BUILD_{name}" for name in ("EXAMPLES", "SERVER", "TESTS"))
    defines = dict.fromkeys(on, "ON") | dict.fromkeys((*off, *unwanted), "OFF")
    defines["GGML_CPU_ALL_VARIANTS"] = "ON" if target.cpu in ("aarch64", "x86_64") else "OFF"
    return Recipe(
        name="llama.cpp",
        cmake_targets=(_PROGRAM,),
        defines=defines,
        android_api=28,
        marker=LlamaCpp.MARKER,
        clone_cost="That takes over a gigabyte, and a few minutes.",
        extra=lambda source, build_dir: _backends(build_dir / "bin"),
    )


def _beside(executable: Path) -> dict[str, Path]:
    """What an installed llama-bench needs, but that following its links doesn't bring."""
    folder = executable.resolve().parent
    found = _backends(folder)
    if (folder.parent / "conda-meta").is_dir():
        lib = folder.parent / "lib"
        patterns = [*_OF_CONDA, *(_OF_MKL if any(lib.glob("libggml-blas.*")) else ())]
        found |= {path.name: path for one in patterns for path in sorted(lib.glob(one))}
    return found


def _backends(folder: Path) -> dict[str, Path]:
    """The libraries that llama-bench opens by name, from the folder that it lies in."""
    return {path.name: path for path in sorted(folder.glob("libggml-*.so"))}
