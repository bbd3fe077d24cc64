"""The wheels that the tests need, downloaded once so that they run without an index.

python -m tests.wheelhouse
"""

from __future__ import annotations

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from benchtasks.build.wheels import Wheel
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT

# Read at import, before any test changes the environment.
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchtasks-wheelhouse"
HOST = Target(
    "macos" if sys.platform == "darwin" else "linux", platform.machine().replace("arm64", "aarch64")
)
WHEELS = (
    Wheel("executorch", "1.6.0", HOST),
    Wheel("executorch", "1.6.0", Target("linux", "aarch64")),
    Wheel("iree-base-runtime", "3.14.0", HOST),
    Wheel("ai-edge-litert", "2.4.1", HOST),
    Wheel("ai-edge-litert", "2.4.1", Target("linux", "aarch64")),
    Wheel("onnxruntime", "1.32.0", HOST),
    Wheel("onnxruntime", "1.32.0", Target("linux", "aarch64")),
    Wheel("onert", "0.1.0", HOST),
    Wheel("openvino", "2026.5.1", HOST),
)


def _marker(wheel: Wheel) -> Path:
    return FOLDER / f".{wheel.name}-{wheel.version}-{wheel.target}"


def env() -> dict[str, str]:
    """What makes pip take the wheels from here. Nothing, if they were never downloaded."""
    if not any(_marker(wheel).exists() for wheel in WHEELS):
        return {}
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": FOLDER.as_uri()}


def _requirements() -> tuple[list[str], Path]:
    """What it takes to build and install benchtasks itself, and the marker for that list."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    digest = hashlib.sha256(repr((wanted, sys.version_info[:2], str(HOST))).encode()).hexdigest()
    return wanted, FOLDER / f".requirements-{digest[:12]}"


def can_install() -> bool:
    return _requirements()[1].exists()


def main() -> int:
    FOLDER.mkdir(parents=True, exist_ok=True)
    status = 0
    wanted, marker = _requirements()
    if not marker.exists():
        print("Downloading benchtasks' own requirements", flush=True)
        # Where a requirement has only an sdist, this builds its wheel while there is an index.
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", f"--wheel-dir={FOLDER}"]
        if not (status := subprocess.call([*pip, *wanted])):
            marker.touch()
    # Its Python benchmark_app needs the wheel for this very interpreter. No telemetry with it.
    if not (marker := FOLDER / f".openvino-for-{sys.implementation.cache_tag}").exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={FOLDER}"]
        if not subprocess.call([*pip, f"openvino=={WHEELS[-1].version}"]):
            marker.touch()
    for wheel in WHEELS:
        if _marker(wheel).exists():
            continue
        print(f"Downloading {wheel} for {wheel.target}", flush=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as draft:
            try:
                archive = wheel.download(Path(draft), SILENT)
            except BenchError as error:
                print(error, error.detail, sep="\n", file=sys.stderr)
                status |= error.code != "no-wheel"  # not every maker serves every host
                continue
            archive.replace(FOLDER / archive.name)
            _marker(wheel).touch()
    return status


if __name__ == "__main__":
    sys.exit(main())
