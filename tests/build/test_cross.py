"""Our runner, cross-built against the real aarch64 wheel and run under qemu."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchtasks.build import elf, toolchain
from benchtasks.devices.base import Target
from benchtasks.progress import SILENT
from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Settings
from tests.build.samples import path_of
from tests.needs import need

BOARD = Target("linux", "aarch64")
DATA = Path(__file__).parents[1] / "data/executorch"
# qemu's default CPU gives wrong int8 results.
QEMU = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", "/usr/aarch64-linux-gnu"]

pytestmark = pytest.mark.skipif(toolchain.host() == BOARD, reason="that would be a native build")


def built(runtime):
    for program in ("aarch64-linux-gnu-g++", QEMU[0]):
        need(shutil.which(program), f"{program} is not installed")
    build = RUNTIMES[runtime].runner(Settings(), BOARD, False, frozenset())
    build.configure(False, SILENT)
    return build.build(False, SILENT)[1]


def board_root(folder):
    """The sysroot, with Arm cores in /proc/cpuinfo. LiteRT and ONNX Runtime crash on the host's."""
    (folder / "proc").mkdir(parents=True)
    (folder / "lib").symlink_to(Path(QEMU[-1], "lib"))
    core = "Features: fp asimd\nCPU implementer: 0x41\nCPU architecture: 8\nCPU variant: 0x4\n"
    core += "CPU part: 0xd0b\nCPU revision: 1\n\n"
    cores = (f"processor: {n}\n{core}" for n in range(os.sysconf("SC_NPROCESSORS_CONF")))
    (folder / "proc/cpuinfo").write_text("".join(cores))
    return folder


@pytest.fixture(scope="module")
def bundle():
    return built("executorch")


def test_every_file_is_the_board_s_and_the_runner_names_no_folder_of_ours(bundle):
    assert {elf.target_of(file.path) for file in bundle.tree.files} == {BOARD}
    assert b"entries.v1" not in Path(path_of(bundle)).read_bytes()


@pytest.mark.parametrize("name", ["conv_xnnpack", "conv_int8"])
def test_it_computes_the_expected_output_wherever_the_bundle_lies(bundle, name, tmp_path):
    moved = shutil.copytree(Path(path_of(bundle)).parent, tmp_path / "moved")
    argv = [*QEMU, moved / bundle.executable, "--model", DATA / f"{name}.pte", "--outputs"]
    argv += ["--input", DATA / f"{name}.input0.bin", "--warmup", "0", "--iterations", "1"]
    subprocess.run([*argv, "--threads", "1"], cwd=tmp_path, check=True, capture_output=True)
    (output,) = tmp_path.glob("*.bin")
    expected = np.load(DATA / f"{name}.expected0.npy").ravel()
    np.testing.assert_allclose(np.fromfile(output, np.float32), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("runtime", "name"), [("litert", "mlp.tflite"), ("onnxruntime", "mlp.onnx")]
)
def test_litert_and_onnx_runtime_compute_it_too(runtime, name, tmp_path):
    folder, emulator = DATA.parent / "mlp", [*QEMU[:-1], board_root(tmp_path / "root")]
    argv = [
        *emulator,
        path_of(built(runtime)),
        "--model",
        folder / name,
        "--outputs",
        "--threads",
        "1",
    ]
    subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    expected = json.loads((folder / "expected_for_ones.json").read_text())
    np.testing.assert_allclose(np.fromfile(tmp_path / "output-0.bin", "f4"), expected, atol=1e-5)
