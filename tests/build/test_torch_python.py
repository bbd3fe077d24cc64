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
    found = torch_python.find(TORCH_VERSION, remember=True)
    assert found == torch_python.Python(f"{users}3", TORCH_VERSION)

    shutil.rmtree(next(tmp_path.glob("users/lib/*/site-packages/torchgen")))
    assert torch_python.find(TORCH_VERSION, remember=True).path == f"{conda}3"
    with pytest.raises(BenchError, match=f"torch-missing.*{users} is not"):
        torch_python.named(str(users), remember=True)


@pytest.mark.parametrize(
    ("installed", "fits"),
    [
        ("2.13.0+cpu", True),
        ("2.13.1", True),
        ("2.13.0.dev1", True),
        ("2.14.1", False),
        ("2.1.3", False),
    ],
)
def test_only_the_pinned_release_is_taken(tmp_path, monkeypatch, cache_dir, installed, fits):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("PATH", str(make_python(tmp_path / "env", installed).parent))
    assert bool(torch_python.find("2.13.0", remember=False)) == fits


def test_a_failed_installation_prints_the_commands_and_is_not_kept(monkeypatch, cache_dir):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(BenchError, match=r"pip install --no-deps torch==1\.0\.0 pyyaml"):
        torch_python.obtain("1.0.0", SILENT)
    assert "GB" in torch_python.cost("1.0.0")
