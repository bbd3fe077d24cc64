"""Made-up /sys trees, and the product's own scripts run over them."""

import os
import subprocess
from pathlib import Path

CPU = "devices/system/cpu"


def write(root: Path, files: dict[str, object]) -> None:
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")


def soc(*clusters: tuple[int, int]) -> dict[str, object]:
    """The files of a CPU with these (number of cores, kHz), each cluster on one clock."""
    files, first = {}, 0
    for count, khz in clusters:
        members = range(first, first := first + count)
        for cpu in members:
            files[f"{CPU}/cpu{cpu}/cpufreq/cpuinfo_max_freq"] = khz
            files[f"{CPU}/cpu{cpu}/cpufreq/related_cpus"] = " ".join(map(str, members))
    return files


def run(script: str, root: Path, files: dict[str, object]) -> str:
    """Nothing but the shell's builtins and root/bin is within the script's reach."""
    write(root, files)
    done = subprocess.run(
        ["/bin/sh", "-c", script.replace("/sys/", f"{root}/")],
        env=os.environ | {"PATH": str(root / "bin")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
