"""Finding the Android NDK."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from benchtasks.build.base import RunnerChoice
from benchtasks.build.toolchain import Toolchain, identify, select
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError

_TOOLCHAIN = "build/cmake/android.toolchain.cmake"
_SUGGESTED = "28.2.13676358"  # r28c
_SYSTEM_NDK = Path("/opt/ndk")
_CPUS = {  # the ABI, and the folder of its libraries in the sysroot
    "aarch64": ("arm64-v8a", "aarch64-linux-android"),
    "armv7": ("armeabi-v7a", "arm-linux-androideabi"),
    "riscv64": ("riscv64", "riscv64-linux-android"),
    "x86": ("x86", "i686-linux-android"),
    "x86_64": ("x86_64", "x86_64-linux-android"),
}


class Ndk(Struct, frozen=True):
    folder: Path

    @property
    def version(self) -> str | None:
        properties = self.folder / "source.properties"
        text = properties.read_text(errors="replace") if properties.is_file() else ""
        match = re.search(r"^Pkg\.Revision *= *(\S+)", text, re.MULTILINE)
        return match[1] if match else None

    def library_dirs(self, target: Target) -> list[Path]:
        """Where `libc++_shared.so` lies. The system's own libraries are stubs one level down."""
        triple = _CPUS[target.cpu][1]
        return sorted(self.folder.glob(f"toolchains/llvm/prebuilt/*/sysroot/usr/lib/{triple}"))


def toolchain_for(target: Target, choice: RunnerChoice, api: int) -> tuple[Toolchain, Ndk | None]:
    """The compiler for any target, and the NDK if it is that one's. `api` is the default level."""
    if target.system != "android" or "CMAKE_TOOLCHAIN_FILE" in choice.defines:
        return select(target, choice), None
    found = find(choice.ndk)
    file = found.folder / _TOOLCHAIN
    defines = {
        "CMAKE_TOOLCHAIN_FILE": str(file),
        "ANDROID_ABI": abi(target),
        "ANDROID_PLATFORM": f"android-{choice.android_api or api}",
    }
    clang = sorted(found.folder.glob("toolchains/llvm/prebuilt/*/bin/clang"))
    identity = identify([str(path) for path in (file, *clang)] + [found.version or ""])
    return Toolchain(defines, identity, str(found.folder)), found


def is_at_hand() -> bool:
    """Whether one of the usual places has an NDK."""
    return any((place / _TOOLCHAIN).is_file() for place in _candidates())


def page_alignment(defines: Mapping[str, str]) -> dict[str, str]:
    """Linker flags, added to the user's, without which a program dies on 16 KB pages.

    Before r28 the NDK aligns for 4 KB.
    """
    names = [f"CMAKE_{kind}_LINKER_FLAGS" for kind in ("EXE", "SHARED", "MODULE")]
    given = {name: defines.get(name, os.environ.get("LDFLAGS", "")) for name in names}
    return {name: f"-Wl,-z,max-page-size=16384 {own}".strip() for name, own in given.items()}


def abi(target: Target) -> str:
    if target.cpu not in _CPUS:
        message = f"The NDK has no compiler for {target}."
        raise BenchError("no-compiler", message, "Bring your own build with --runner.")
    return _CPUS[target.cpu][0]


def find(named: str | None = None) -> Ndk:
    """The NDK that the user named, and no other; else the first of the usual places."""
    places = [Path(named)] if named else _candidates()
    for place in places:
        if (place / _TOOLCHAIN).is_file():
            return Ndk(Path(os.path.abspath(place)))
    raise BenchError(
        "ndk-missing",
        f"{named} is not an Android NDK: it has no {_TOOLCHAIN}."
        if named
        else "No Android NDK was found.",
        f"Install one with `sdkmanager 'ndk;{_SUGGESTED}'` (or Android Studio's SDK Manager), then "
        f'`export ANDROID_NDK="$ANDROID_HOME/ndk/{_SUGGESTED}"` or pass --ndk. '
        "With --runner-cache, a runner that someone has published needs no NDK.",
        "Looked in: " + ", ".join(map(str, places)),
    )


def _candidates() -> list[Path]:
    def variables(*names: str) -> list[Path]:
        return [Path(os.environ[name]) for name in names if os.environ.get(name)]

    def number(folder: Path) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", folder.name)]

    places = variables("ANDROID_NDK", "ANDROID_NDK_HOME")
    defaults = [Path.home() / "Library/Android/sdk", Path.home() / "Android/Sdk"]
    for sdk in [*variables("ANDROID_HOME", "ANDROID_SDK_ROOT"), *defaults]:
        places += sorted(sdk.glob("ndk/*/"), key=number, reverse=True) or [sdk / "ndk"]
    return [*places, _SYSTEM_NDK]
