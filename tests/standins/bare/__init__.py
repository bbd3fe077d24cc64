"""Small C programs on LiteRT's and ONNX Runtime's real libraries."""

import shutil
import subprocess
from pathlib import Path

from benchtasks.build import toolchain
from benchtasks.build.wheels import Wheel
from benchtasks.progress import SILENT
from benchtasks.runtimes.litert import runners as litert
from benchtasks.runtimes.onnxruntime import runners as onnxruntime

HERE = Path(__file__).parent
# Each runtime's wheel, its library in there, and the name that the loader asks for.
_LIBRARIES = {
    "litert": ("ai-edge-litert", litert.SDK_VERSION, "libLiteRt.so", "libLiteRt.so"),
    "onnxruntime": (
        "onnxruntime",
        onnxruntime.SDK_VERSION,
        "libonnxruntime.so.*",
        "libonnxruntime.so.1",
    ),
}


def library(runtime: str) -> Path:
    name, version, pattern, _ = _LIBRARIES[runtime]
    return next(Wheel(name, version, toolchain.host()).fetch(SILENT).rglob(pattern))


def build(runtime: str, main: Path, program: Path) -> Path:
    """Compile a program, and put the runtime's library beside it."""
    program.parent.mkdir(parents=True, exist_ok=True)
    beside = shutil.copyfile(library(runtime), program.with_name(_LIBRARIES[runtime][-1]))
    argv = ["cc", "-std=gnu11", "-O2", f"-I{HERE}", main, HERE / f"{runtime}.c", beside]
    subprocess.run([*argv, "-Wl,-rpath,$ORIGIN", "-o", program], check=True)
    return program
