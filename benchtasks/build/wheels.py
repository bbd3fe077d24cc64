"""The makers' wheels as native SDKs: fetched once, without dependencies, for any target."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from benchtasks.build import process
from benchtasks.build.archives import Archive, require_version
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress

# Only a wheel's native files are used, so every host asks for the same Python's.
_PYTHON = "3.12"
_CPUS = {"armv7": "armv7l", "x86": "i686"}
_ELSE = "or use --runner or --source"


class Wheel(Archive, frozen=True):
    name: str
    version: str
    target: Target

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def entry(self) -> tuple[str, str]:
        return "wheels", re.sub(r"[^\w.+!-]", "_", f"{self.name}-{self.version}-{self.target}")

    def provenance(self) -> dict[str, str | None]:
        return {"origin": "wheel", "version": self.version, "wheel_sha256": self.sha256}

    def download(self, folder: Path, progress: Progress) -> Path:
        """Put the wheel's file in an empty folder. pip's own settings choose the index."""
        require_version(self.name, self.version)
        log = folder / "pip.log"
        argv = [*_pip_download(), "--no-deps", "--only-binary=:all:", "--no-input", "--retries=2"]
        argv += [f"--python-version={_PYTHON}", "--implementation=cp", f"--dest={folder}"]
        argv += [f"--platform={platform}" for platform in self._platforms()]
        try:
            process.run(
                [*argv, f"{self.name}=={self.version}"],
                log=log,
                progress=progress,
                what=f"Downloading {self} for {self.target}",
                code="download-failed",
                hint=f"Check pip's settings (`pip config list`), {_ELSE}.",
                env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "0"},
            )
        except BenchError as error:
            raise self._diagnose(error, log.read_text(errors="replace")) from None
        return next(folder.glob("*.whl"))

    def _platforms(self) -> list[str]:
        cpu = self.target.cpu
        if self.target.system == "macos":  # pip adds the older versions itself
            return [f"macosx_15_0_{'arm64' if cpu == 'aarch64' else cpu}"]
        if self.target.system == "linux":  # oldest first: it runs on the most boards
            cpu = _CPUS.get(cpu, cpu)
            return [f"manylinux2014_{cpu}", *(f"manylinux_2_{n}_{cpu}" for n in range(17, 40))]
        raise BenchError(
            "no-wheel",
            f"There is no {self.name} wheel for {self.target}.",
            "Build the runner with --source, or name one with --runner.",
        )

    def _diagnose(self, error: BenchError, output: str) -> BenchError:
        listed = re.search(r"\(from versions: (.*)\)", output)
        if listed and listed[1] != "none":
            newest = ", ".join(listed[1].split(", ")[-5:])
            code = "unknown-sdk-version"
            message = f"The package index has no {self} for {self.target}."
            hint = f"Give --sdk-version one that it has; the newest are {newest}."
        elif "Retrying (" in output or "connection" in error.detail.lower():
            code = "offline"
            message = f"{self} is not in the cache, and the package index can't be reached."
            hint = f"Connect once, point PIP_FIND_LINKS at a folder with the wheel, {_ELSE}."
        elif listed:
            code = "no-wheel"
            message = f"The package index has no {self.name} wheel for {self.target}."
            hint = error.hint
        else:
            return error
        return BenchError(code, message, hint, error.detail)


def _pip_download() -> list[str]:
    from importlib import metadata

    try:
        program, version = ["-m", "pip"], metadata.version("pip")
    except metadata.PackageNotFoundError:
        # uv makes environments without pip. virtualenv carries a copy.
        from virtualenv.seed.wheels.embed import get_embed_wheel

        wheel = get_embed_wheel("pip", "{}.{}".format(*sys.version_info))
        assert wheel
        program, version = [f"{wheel.path}/pip"], wheel.version
    counts_bytes = [int(part) for part in re.findall(r"\d+", version)[:2]] >= [24, 1]
    bar = f"--progress-bar={'raw' if counts_bytes else 'off'}"
    return [sys.executable, "-P", *program, "download", "--disable-pip-version-check", bar]
