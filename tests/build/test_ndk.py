import shutil

import pytest

from benchtasks.build import ndk
from benchtasks.errors import BenchError
from tests.standins.checkout import HERE


def test_the_search_order_is_variables_then_each_sdks_newest(tmp_path, monkeypatch):
    order = [
        *("a", "b", "home/ndk/28.10.1", "home/ndk/28.9.1", "root/ndk/30.0"),
        *("Library/Android/sdk/ndk/1", "Android/Sdk/ndk/2", "opt"),
    ]
    for name in order:
        shutil.copytree(HERE / "ndk", tmp_path / name)
    variables = {"NDK": "a", "NDK_HOME": "b", "HOME": "home", "SDK_ROOT": "root"}
    for name, folder in variables.items():
        monkeypatch.setenv(f"ANDROID_{name}", str(tmp_path / folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(ndk, "_SYSTEM_NDK", tmp_path / "opt")

    with pytest.raises(BenchError, match="is not an Android NDK"):
        ndk.find(str(tmp_path / "home"))
    for name in order:
        assert ndk.find().folder == tmp_path / name
        shutil.rmtree(tmp_path / name)
    with pytest.raises(BenchError, match="ndk-missing") as caught:
        ndk.find()
    assert str(tmp_path / "Android/Sdk") in caught.value.detail
