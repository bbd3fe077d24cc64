import os
import shutil

import pytest

from benchtasks.build import toolchain
from benchtasks.build.base import RunnerChoice
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from tests.build.samples import script

HOST = toolchain.host()
BOARD = Target("linux", "riscv64")


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("CC", "CXX", "CMAKE_TOOLCHAIN_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def select(target=HOST, **defines):
    return toolchain.select(target, RunnerChoice(defines=defines))


@pytest.mark.parametrize(
    ("target", "remedy"),
    [
        (HOST, "or set CXX"),
        (BOARD, r"apt install g\+\+-riscv64-linux-gnu"),
        (Target("macos", "riscv64"), "CMAKE_TOOLCHAIN_FILE"),
    ],
)
def test_a_missing_compiler_gives_the_remedy(target, remedy):
    with pytest.raises(BenchError, match=f"no-compiler.*{remedy}"):
        select(target)


@pytest.mark.parametrize("text", ["absent++", "it's"])
def test_a_named_compiler_is_never_swapped_for_another(programs, monkeypatch, text):
    script(programs / "c++", "")
    monkeypatch.setenv("CXX", text)
    with pytest.raises(BenchError, match="CXX names"):
        select()


def test_cxx_may_hold_arguments_and_a_define_outranks_it(programs, monkeypatch):
    first, second = script(programs / "first", ""), script(programs / "second", "")
    monkeypatch.setenv("CXX", "first -m64")
    assert select().defines["CMAKE_CXX_COMPILER"] == f"{first};-m64"
    assert select(CMAKE_CXX_COMPILER="second").defines["CMAKE_CXX_COMPILER"] == str(second)


def test_a_cross_build_takes_cxx_only_if_it_names_the_cpu(programs, monkeypatch):
    debian = script(programs / "riscv64-linux-gnu-g++", "")
    yocto = script(programs / "riscv64-poky-linux-g++", "")
    monkeypatch.setenv("CXX", "clang++")
    assert select(BOARD).defines["CMAKE_CXX_COMPILER"] == str(debian)
    monkeypatch.setenv("CXX", yocto.name)
    assert select(BOARD).defines["CMAKE_CXX_COMPILER"] == str(yocto)


def test_identity_covers_a_wrapper_and_the_compiler_behind_it(programs):
    (programs / "g++-12").write_bytes(bytes(100_000))
    script(programs / "c++", 'exec g++-12 "$@"')
    first = select().identity
    script(programs / "c++", 'exec g++-12 -O0 "$@"')
    assert select().identity != first
    script(programs / "c++", 'exec g++-12 "$@"')
    assert select().identity == first
    (programs / "g++-12").write_bytes(bytes(100_001))
    assert select().identity != first


def test_identity_sees_through_ccache_s_links(programs, monkeypatch):
    script(programs / "ccache", "#" * 100_000)
    (programs / "c++").symlink_to("ccache")
    real = script(programs / "real/c++", "one")
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{real.parent}")
    first = select().identity
    script(real, "two")
    assert select().identity != first


def test_a_toolchain_file_counts_by_content_and_must_exist(programs):
    file = programs / "sdk/board.cmake"
    script(file, "set(A 1)")
    first = select(BOARD, CMAKE_TOOLCHAIN_FILE=str(file)).identity
    script(file, "set(A 2)")
    assert select(BOARD, CMAKE_TOOLCHAIN_FILE=str(file)).identity != first
    shutil.rmtree(file.parent)
    with pytest.raises(BenchError, match="does not exist"):
        select(BOARD, CMAKE_TOOLCHAIN_FILE=str(file))
