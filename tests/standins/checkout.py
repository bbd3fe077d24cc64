"""A checkout in ExecuTorch's shape, and stand-ins for what building one needs.

`environment(tmp_path)` and `make_checkout(tmp_path)` are enough to build for a rig with
`android=True`. The runner times a loop of `WORK` steps (kernels/kernel.h), and replays the first
expected output of the models in tests/data/executorch and, when traced, a captured ten-run ETDump.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np

from benchtasks.build import toolchain
from benchtasks.build.base import Build, Bundle, Outcome
from benchtasks.build.git import environment as git_environment
from benchtasks.build.wheels import Wheel
from benchtasks.progress import SILENT, Progress
from benchtasks.runtimes.executorch import source, wheel_runner

HERE = Path(__file__).parent
DATA = HERE.parent / "data"
SUBMODULE = "third-party/gflags"
TORCH_VERSION = "2.13.0"  # as in executorch/torch_pin.py


class Notes(Progress):
    def __init__(self) -> None:
        self.said: list[str] = []

    def note(self, text: str) -> None:
        self.said.append(text)


def finish(
    build: Build, progress: Progress = SILENT, force: bool = False
) -> tuple[Outcome, Outcome, Bundle]:
    """Configure and build, as the steps do."""
    return build.configure(force, progress), *build.build(force, progress)


def git(folder: Path, *args: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = git_environment() | {"GIT_CONFIG_GLOBAL": os.devnull}
    argv = ["git", "-C", str(folder), *identity, *args]
    return subprocess.run(argv, env=env, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder: Path, message: str = "Change") -> str:
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def state(folder: Path) -> dict[Path, tuple[int, int]]:
    """The size and time of everything in a repository, git's own files included."""
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}


def make_checkout(parent: Path) -> Path:
    """`parent/executorch` on `main`, tagged as the pinned release. `.as_uri()` is a git URL."""
    gflags, top = parent / "gflags", parent / "executorch"
    for folder in (gflags, top):
        shutil.copytree(HERE / folder.name, folder)
        git(folder, "init", "--quiet", "--initial-branch=main", "--template=")
    commit(gflags)
    git(top, "submodule", "--quiet", "add", "../gflags", SUBMODULE)
    (top / ".gitignore").write_text("buck-out/\ncmake-out*/\n")
    (top / "runner/recorded.h").write_text(_recorded())
    commit(top)
    git(top, "tag", "--annotate", "--message=Release", f"v{source.RELEASE}")
    return top


def add_extensions(checkout: Path) -> None:
    """Give it the targets that our runner links. Behind them are the real wheel's libraries."""
    sdk = Wheel("executorch", wheel_runner.SDK_VERSION, toolchain.host()).fetch(SILENT)
    shutil.copytree(HERE / "executorch_extensions", checkout / "extensions")
    (checkout / "extensions/wheel.cmake").write_text(
        f'find_package(executorch CONFIG REQUIRED PATHS "{sdk}/executorch/share/cmake")\n'
    )
    commit(checkout)


def set_work(checkout: Path, steps: int) -> None:
    """Make the runner slower or faster. It starts at 100,000."""
    header = checkout / "kernels/kernel.h"
    header.write_text(f"#define WORK {steps}\n" + header.read_text().partition("\n")[2])


def make_runner(checkout: Path, traced: bool = False, static: bool = True) -> Path:
    """A built executor_runner with XNNPACK, for --runner; its folder is one for --build-dir.

    Only a static one is accepted for Android; only a dynamic one's log reaches the rig's logcat.
    """
    tracer = ["executorch.event_tracer_enabled=true"] if traced else []
    argv = [str(HERE / "buck2"), "build", *tracer, "root//:executor_runner"]
    env = {**os.environ, "LDFLAGS": "-static" * static}
    done = subprocess.run(argv, cwd=checkout, env=env, check=True, capture_output=True, text=True)
    return checkout / done.stdout.split()[1]


def make_ndk(folder: Path, version: str = "0.0.1") -> Path:
    """It makes this machine's programs; with -DANDROID_STL=c++_shared they need its library."""
    shutil.copytree(HERE / "ndk", folder)
    (folder / "source.properties").write_text(f"Pkg.Revision = {version}\n")
    triple = f"{os.uname().machine}-linux-android"
    sysroot = folder / "toolchains/llvm/prebuilt/linux-x86_64/sysroot/usr/lib"
    _library(sysroot / triple / "libc++_shared.so")
    return folder


def make_qnn_sdk(folder: Path) -> Path:
    for name in ("libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV75Stub.so"):
        for triple in (f"{os.uname().machine}-android", "x86_64-linux-clang"):
            _library(folder / "lib" / triple / name)
    _library(folder / "lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so")
    return folder


def make_python(folder: Path, torch: str = TORCH_VERSION) -> Path:
    """The interpreter of a virtual environment whose PyTorch is empty."""
    venv.create(folder, symlinks=True)
    site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
    for name, version, packages in (("torch", torch, ("torch", "torchgen")), *_DISTRIBUTIONS[1:]):
        for path, text in _distribution(name, version, packages).items():
            (site / path).parent.mkdir(exist_ok=True)
            (site / path).write_text(text)
    return folder / "bin/python"


def make_torch_wheels(folder: Path) -> dict[str, str]:
    """The variables that make pip install that empty PyTorch."""
    folder.mkdir(parents=True)
    for name, version, packages in _DISTRIBUTIONS:
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in _distribution(name, version, packages).items():
                wheel.writestr(path, text)
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def environment(folder: Path) -> dict[str, str]:
    """The variables of a user with an NDK, `buck2`, and an active environment with PyTorch."""
    if not shutil.which("make"):  # it is looked for, but this checkout never runs it
        (folder / "torch-env/bin").mkdir(parents=True)
        (folder / "torch-env/bin/make").symlink_to(shutil.which("false"))
    return {
        "ANDROID_NDK": str(make_ndk(folder / "ndk")),
        "VIRTUAL_ENV": str(make_python(folder / "torch-env").parents[1]),
        "PATH": os.pathsep.join([str(HERE), os.environ["PATH"], str(folder / "torch-env/bin")]),
        wheel_runner.URL_VARIABLE: (folder / "executorch").as_uri(),
    }


_DISTRIBUTIONS = (
    ("torch", TORCH_VERSION, ("torch", "torchgen")),
    ("pyyaml", "6", ("yaml",)),
    ("typing_extensions", "4", ("typing_extensions",)),
)


def _distribution(name: str, version: str, packages: tuple[str, ...]) -> dict[str, str]:
    info = f"{name}-{version}.dist-info"
    return {f"{package}/__init__.py": "" for package in packages} | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }


def _library(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    argv = ["cc", "-shared", "-nostdlib", f"-Wl,-soname,{path.name}", "-xc", "-", "-o", str(path)]
    subprocess.run(argv, input=b"int present;", check=True)


def _recorded() -> str:
    def literal(data: bytes) -> str:
        return '"' + "".join(f"\\x{byte:02x}" for byte in data) + '"'

    rows = []
    for expected in sorted((DATA / "executorch").glob("*.expected0.npy")):
        model, method, *_ = (*expected.name.split(".")[:-2], "forward")
        size = expected.with_name(f"{model}.pte").stat().st_size
        data = np.load(expected).tobytes()
        rows.append(f'{{{size}, "{method}", {literal(data)}, {len(data)}}},')
    etdump = (DATA / "captures/etdump/conv_xnnpack_10.etdump").read_bytes()
    return (
        "struct output { size_t model_size; const char *method, *data; size_t size; };\n"
        f"static const struct output OUTPUTS[] = {{{''.join(rows)} {{0}}}};\n"
        f"static const char ETDUMP[] = {literal(etdump)};\n"
    )
