"""What a run imports."""

import subprocess
import sys

import pytest

from tests.e2e.command import ROOT

NPY = "sources.Source('--expect', 'tests/data/executorch/add.expected0.npy')"


@pytest.mark.parametrize("model", ["executorch/add.pte", "mlp/mlp-llvm-cpu.vmfb"])
def test_a_run_without_npy_files_imports_no_numpy(bench, model):
    words = (ROOT / "tests/data" / model, "--device", "local")
    bench(*words).ok()
    imports = bench(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).ok().output
    assert " benchtasks.runtimes.tensors" in imports
    assert " numpy" not in imports


@pytest.mark.parametrize(
    "use", ["import benchtasks.runtimes.formats.arrays", f"tensors.described({NPY})"]
)
def test_numpys_threads_are_told_not_to_spin_and_the_environment_is_restored(use):
    script = f"""
import os, sys
from benchtasks.runtimes import sources, tensors
os.environ.pop("OPENBLAS_THREAD_TIMEOUT", None)
told = []
def hook(event, about):
    if event == "import" and about[0].endswith("_multiarray_umath"):
        told.append(os.getenv("OPENBLAS_THREAD_TIMEOUT"))
sys.addaudithook(hook)
{use}
assert (told[0], os.getenv("OPENBLAS_THREAD_TIMEOUT")) == ("4", None)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_adbutils_gets_requests_only_when_it_uses_it():
    script = """
import sys
import benchtasks.devices.adb_link
assert not {"requests", "urllib3"} & sys.modules.keys()
import adbutils.install
used = adbutils.install.requests.get
import requests
assert used is requests.get
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_adbutils_gets_pillow_only_when_it_uses_it():
    script = """
import sys
import benchtasks.devices.adb_link
assert not {"PIL.Image", "PIL._imaging"} & sys.modules.keys()
import adbutils.screenshot
used = adbutils.screenshot.Image
picture = used.new("RGB", (2, 3))
from PIL import Image
assert (type(picture), used.Image, picture.size) == (Image.Image, Image.Image, (2, 3))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_structlog_gets_asyncio_only_when_it_uses_it():
    script = """
import sys
import benchtasks.log
assert "asyncio" not in sys.modules
import asyncio, structlog
asyncio.run(structlog.get_logger().ainfo("it works"))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stderr, "it works" in done.stdout) == ("", True)
