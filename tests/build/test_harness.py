"""Staleness, with the real CMake and compiler on a runner and an SDK of a few lines each."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchtasks.build import cmake, toolchain
from benchtasks.build.base import Outcome, RunnerChoice
from benchtasks.build.harness import HarnessBuild
from benchtasks.build.wheels import Wheel
from benchtasks.cache import eviction
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.build.samples import (
    Listener,
    library,
    make_wheel,
    output_of,
    path_of,
    script,
    snapshot,
    use_only,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the samples are ELF files")
HOST = toolchain.host()
WHEEL = Wheel("sdk", "1.0", HOST)
CACHED = Outcome("cached", "unchanged")
PROJECT = """
cmake_minimum_required(VERSION 3.28)
project(tiny CXX)
add_executable(benchtasks-tiny adapters/tiny.cpp)
set(CMAKE_SKIP_RPATH ON)
if(DEFINED FOO)
  target_compile_definitions(benchtasks-tiny PRIVATE FOO=${FOO})
endif()
target_link_libraries(benchtasks-tiny PRIVATE ${LIBRARY})
"""
ADAPTER = """
#ifndef FOO
#define FOO 0
#endif
extern "C" { int sdk(); int printf(const char*, ...); }
int main() { printf("%d", sdk() + FOO); }
"""


def tiny(**defines):
    choice = RunnerChoice(defines=defines)
    return HarnessBuild("tiny", WHEEL, HOST, choice, lambda sdk: {"LIBRARY": sdk / "sdk/libsdk.so"})


def run(build, force=False):
    """Both steps' outcomes, which the forecast must have foretold, and the bundle."""
    foretold = build.forecast(force)[:2]
    configured = build.configure(force, SILENT)
    built, bundle = build.build(force, SILENT)
    assert (configured, built) == foretold
    return configured, built, bundle


def ran(reason):
    return Outcome("ran", reason), Outcome("ran", reason)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    top = tmp_path_factory.mktemp("tiny")
    sdk = library(top / "libsdk.so", "int sdk(void) { return 100; }")
    make_wheel(top / "index", "sdk", "1.0", {"sdk/libsdk.so": sdk})
    with pytest.MonkeyPatch.context() as patch:
        use_only(patch, PIP_NO_INDEX=1, PIP_FIND_LINKS=top / "index")
        patch.setenv("BENCHTASKS_CACHE_DIR", str(top / "a cache"))
        patch.setenv("CCACHE_DIR", str(top / "ccache"))
        patch.setenv("CXX", str(top / "wrapper"))
        patch.delenv("CXXFLAGS", raising=False)
        patch.setattr(toolchain, "CMAKE_DIR", top / "cmake")
        (top / "cmake/adapters").mkdir(parents=True)
        (top / "cmake/CMakeLists.txt").write_text(PROJECT)
        reset(top)
        assert run(tiny())[:2] == ran("first build")
        yield top


def reset(top):
    script(top / "wrapper", 'exec c++ "$@"')
    (top / "cmake/adapters/tiny.cpp").write_text(ADAPTER)


@pytest.fixture(autouse=True)
def first(world):
    """The plain build's bundle."""
    reset(world)
    return run(tiny())[2]


def test_a_warm_check_starts_no_process_and_reads_no_bundle(first, monkeypatch):
    opened, real = [], open
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(
        "builtins.open", lambda path, *a, **k: opened.append(path) or real(path, *a, **k)
    )
    build = tiny()
    assert run(build) == (CACHED, CACHED, first)
    assert opened
    assert not {file.path for file in first.tree.files} & set(opened)
    assert "-DBENCHTASKS_ADAPTER=tiny" in build.provenance()["cmake_args"]


def test_a_changed_define_rebuilds_and_dropping_it_does_not(first):
    *outcomes, changed = run(tiny(FOO="1"))
    assert (tuple(outcomes), output_of(changed)) == (ran("-D FOO changed"), "101")
    assert run(tiny()) == (CACHED, CACHED, first)
    assert output_of(first) == "100"
    assert tiny(FOO="1").key != tiny().key == tiny().key


def test_an_edited_wrapper_rebuilds_and_undoing_the_edit_does_not(world, first):
    script(world / "wrapper", 'exec c++ -DFOO=2 "$@"')
    *outcomes, changed = run(tiny())
    assert (tuple(outcomes), output_of(changed)) == (ran("compiler changed"), "102")
    reset(world)
    assert run(tiny()) == (CACHED, CACHED, first)


def test_new_flags_in_the_environment_rebuild(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-DFOO=3")
    *outcomes, changed = run(tiny())
    assert (tuple(outcomes), output_of(changed)) == (ran("CXXFLAGS changed"), "103")


def test_a_backdated_edit_rebuilds_but_one_to_another_adapter_does_not(world, first):
    (world / "cmake/adapters/other.cpp").write_text("anything")
    assert run(tiny()) == (CACHED, CACHED, first)
    source = world / "cmake/adapters/tiny.cpp"
    source.write_text(ADAPTER.replace("FOO 0", "FOO 4"))
    os.utime(source, (0, 0))
    *outcomes, changed = run(tiny())
    assert (tuple(outcomes), output_of(changed)) == (ran("runner source changed"), "104")


def test_forcing_rebuilds_to_the_same_bytes(first):
    assert run(tiny(), force=True) == (*ran("forced"), first)


def test_a_bundle_is_mended_although_its_sdk_and_build_directory_are_damaged_too(first):
    files = [path_of(first, "libsdk.so"), WHEEL.folder / "sdk/libsdk.so"]
    for path in [*files, *eviction.home().glob("builds/*/build/**/*.o")]:
        os.truncate(path, 0)
    assert run(tiny()) == (CACHED, Outcome("ran", "bundle damaged: libsdk.so"), first)
    assert output_of(first) == "100"


def test_a_compiler_s_error_is_shown_and_a_failed_build_is_never_cached():
    build = tiny(FOO="undeclared_name")
    build.configure(False, SILENT)
    with pytest.raises(BenchError, match="build-failed") as caught:
        build.build(False, SILENT)
    assert "error:" in caught.value.detail
    assert "undeclared_name" in caught.value.detail
    assert os.path.isfile(caught.value.detail.rpartition("Full log: ")[2])
    assert build.forecast(False)[2] is None


def test_building_alone_says_that_configure_is_missing():
    with pytest.raises(BenchError, match="not-configured"):
        tiny(FOO="5").build(False, SILENT)


def test_a_cache_path_that_the_linker_would_split_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(tmp_path / "a,b"))
    with pytest.raises(BenchError, match="bad-cache-dir"):
        tiny().configure(False, SILENT)


def test_a_forecast_changes_nothing(world, tmp_path, monkeypatch):
    before = snapshot(world / "a cache")
    for build, force in ((tiny(), False), (tiny(), True), (tiny(FOO="6"), False)):
        build.forecast(force)
    assert snapshot(world / "a cache") == before
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(tmp_path / "none"))
    assert tiny().forecast(False) == (*ran("first build"), None)
    assert not (tmp_path / "none").exists()


def test_four_at_once_build_once():
    def both(build):
        return build.configure(False, SILENT), *build.build(False, SILENT)

    with ThreadPoolExecutor(4) as pool:
        configured, built, bundles = zip(
            *pool.map(both, [tiny(FOO="7") for _ in range(4)]), strict=True
        )
    assert configured.count(CACHED) == built.count(CACHED) == 3
    assert {output_of(bundle) for bundle in bundles} == {"107"}


def test_a_project_heals_its_output_and_its_build_directory(world, tmp_path, capfd):
    source = shutil.copytree(world / "cmake", tmp_path / "source")
    defines = {"LIBRARY": str(world / "libsdk.so")}
    project = cmake.Project(source, tmp_path / "build", defines, None, RunnerChoice())
    output = project.build("benchtasks-tiny", SILENT)
    whole = output.read_bytes()
    for victim in (output, project.build_dir / "build.ninja"):
        victim.write_bytes(b"\xff rubbish")
        progress = Listener()
        assert project.build("benchtasks-tiny", progress).read_bytes() == whole
        assert ("Building benchtasks-tiny", 1, 1 if victim == output else 2, "") in progress.updates
    with pytest.raises(BenchError, match="no-such-target"):
        project.build("other", SILENT)
    assert capfd.readouterr() == ("", "")
