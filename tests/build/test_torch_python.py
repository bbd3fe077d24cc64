import shutil
import venv

import pytest

from benchtasks.build import torch_python
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.standins.checkout import TORCH_VERSION, make_python


def test_the_users_environment_is_found_behind_noxs_own(tmp_path, monkeypatch, cache_dir):
    venv.create(tmp_path / "nox", symlinks=True)
    users, conda = make_python(tmp_path / "users"), make_python(tmp_path / "conda")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "nox"))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    monkeypatch.setenv("PATH", f"{tmp_path}/nox/bin:{users.parent}")
    found = torch_python.find(None, "torch==1", remember=True)
    assert found == torch_python.Python(f"{users}3", TORCH_VERSION)

    shutil.rmtree(next(tmp_path.glob("users/lib/*/site-packages/torchgen")))
    assert torch_python.find(None, "torch==1", remember=True).path == f"{conda}3"
    with pytest.raises(BenchError, match=f"`{users} -m venv torch-env && .* torch==1 pyyaml"):
        torch_python.find(str(users), "torch==1", remember=True)


def test_a_failed_installation_prints_the_commands_and_is_not_kept(monkeypatch, cache_dir):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(BenchError, match="pip install --no-deps torch==1 pyyaml"):
        torch_python.prepare("torch==1", SILENT)
    assert "GB" in torch_python.cost("torch==1")
