"""What a run imports."""

import pytest

from tests.e2e.command import ROOT


@pytest.mark.parametrize("model", ["executorch/add.pte", "mlp/mlp-llvm-cpu.vmfb"])
def test_a_run_without_npy_files_imports_no_numpy(bench, model):
    words = (ROOT / "tests/data" / model, "--device", "local")
    bench(*words).ok()
    imports = bench(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).ok().output
    assert " benchtasks.runtimes.tensors" in imports
    assert " numpy" not in imports
