"""What makes a checkout's build stale, on a one-file project."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchtasks.build import toolchain
from benchtasks.build.base import WORKTREE, RunnerChoice
from benchtasks.build.recipe import Recipe
from benchtasks.build.source import SourceBuild
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.build.samples import output_of, snapshot
from tests.standins.checkout import Notes, commit, finish, git

# Like OpenVINO's, its tool lands in the checkout, where every build directory overwrites it.
PROJECT = """
cmake_minimum_required(VERSION 3.24)
project(tool C)
set(WORD cached CACHE STRING "")
add_custom_command(OUTPUT made.h DEPENDS made.in
  COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/made.in > made.h)
file(GLOB sources *.c)
add_executable(tool ${sources} made.h)
target_include_directories(tool PRIVATE ${CMAKE_BINARY_DIR})
target_compile_definitions(tool PRIVATE WORD="${WORD}")
set_target_properties(tool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)
add_custom_command(TARGET tool PRE_LINK COMMAND sh -c "eval \\"$DURING_BUILD\\"" VERBATIM)
"""
MAIN = """
#include <stdio.h>
#include "made.h"
#include "value.h"
int main(void) { printf("%d %d %s", VALUE, MADE, WORD); }
"""
RECIPE = Recipe(name="tool", cmake_targets=("tool",), generated=("bin",))


@pytest.fixture
def top(tmp_path, cache_dir):
    top = tmp_path / "tool"
    top.mkdir()
    (top / "CMakeLists.txt").write_text(PROJECT)
    (top / "main.c").write_text(MAIN)
    (top / "made.in").write_text("#define MADE 1\n")
    set_value(top, 1)
    git(top, "init", "--quiet", "--initial-branch=main")
    commit(top)
    return top


def set_value(top, value):
    (top / "value.h").write_text(f"#define VALUE {value}\n")


def make(top, **choice):
    return SourceBuild(RECIPE, RunnerChoice(source=str(top), **choice), toolchain.host())


def result(build, progress=SILENT, force=False):
    """The steps' statuses, the build's reason, and what the tool prints."""
    configured, built, bundle = finish(build, progress, force)
    printed = subprocess.check_output([bundle.tree.files[0].path], text=True)
    return f"{configured.status} {built.status}", built.reason, printed


def test_only_a_change_of_content_rebuilds_and_the_reason_names_it(top):
    assert result(make(top)) == ("ran ran", "first build", "1 1 cached")
    (top / "main.c").touch()
    assert result(make(top))[0] == "cached cached"
    set_value(top, 2)
    assert [each.status for each in make(top).forecast(False)[:2]] == ["cached", "ran"]
    assert result(make(top)) == ("cached ran", "value.h changed", "2 1 cached")
    (top / "new.c").write_text('int puts(); __attribute__((constructor)) void f() { puts("n"); }')
    assert result(make(top)) == ("ran ran", "new.c appeared", "n\n2 1 cached")
    assert result(make(top), force=True)[:2] == ("ran ran", "forced")


@pytest.mark.skipif(sys.platform != "linux", reason="DT_RPATH is ELF's")
def test_a_runner_with_a_library_holds_no_path_of_its_build_directory(top, monkeypatch):
    monkeypatch.setenv("LDFLAGS", "-Wl,--disable-new-dtags")
    (top / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\nproject(tool C)\nadd_library(value SHARED value.c)\n"
        "add_executable(tool main.c)\ntarget_link_libraries(tool value)\n"
    )
    (top / "value.c").write_text('#include "value.h"\nint value(void) { return VALUE; }')
    (top / "main.c").write_text(
        '#include <stdio.h>\nint value(void); int main(void) { printf("%d", value()); }'
    )
    commit(top)
    first = finish(make(top))[2]
    assert finish(make(top, ref="main"))[2] == first
    set_value(top, 2)
    assert output_of(finish(make(top))[2]) == "2"
    set_value(top, 1)
    _, built, reverted = finish(make(top))
    assert (built.status, output_of(reverted)) == ("cached", "1")


def test_a_backdated_edit_rebuilds_and_keeps_its_time(top):
    finish(make(top))
    for name, text, printed in (
        ("value.h", "#define VALUE 2\n", "2 1 cached"),
        ("made.in", "#define MADE 3\n", "2 3 cached"),
        ("CMakeLists.txt", PROJECT.replace("WORD cached", "WORD fresh"), "2 3 fresh"),
    ):
        (top / name).write_text(text)
        os.utime(top / name, (1000, 1000))
        assert result(make(top))[1:] == (f"{name} changed", printed)
        assert (top / name).stat().st_mtime == 1000


def test_an_edit_during_the_build_is_not_taken_for_built(top, monkeypatch):
    monkeypatch.setenv("DURING_BUILD", f"echo '#define VALUE 2' > {top}/value.h")
    notes = Notes()
    assert result(make(top), notes)[2] == "1 1 cached"
    assert "value.h changed during the build" in notes.said[-1]
    monkeypatch.delenv("DURING_BUILD")
    assert result(make(top)) == ("cached ran", "value.h changed", "2 1 cached")


def test_a_failure_shows_the_compilers_error_and_the_next_run_recovers(top):
    set_value(top, "undeclared_name")
    with pytest.raises(BenchError) as caught:
        finish(make(top))
    assert caught.value.code == "build-failed"
    assert "undeclared_name" in caught.value.detail
    assert f"{top}/value.h" in caught.value.detail  # the file to mend, not its copy
    assert os.path.isfile(caught.value.detail.rpartition("Full log: ")[2])
    set_value(top, 4)
    assert result(make(top))[2] == "4 1 cached"


@pytest.mark.parametrize("victims", ["*.o", "build.ninja", "benchtasks.*", ".ninja_*"])
def test_a_corrupted_build_directory_and_bundle_heal(top, cache_dir, victims):
    *_, bundle = finish(make(top))
    damaged = list(cache_dir.rglob(victims))
    assert damaged
    for path in [*damaged, *cache_dir.glob("*/stages/*/tool/bin/tool"), bundle.tree.files[0].path]:
        with open(path, "r+b") as file:
            file.write(b"\0" * 64)
    assert result(make(top))[1:] == ("bundle damaged: tool", "1 1 cached")


@pytest.mark.parametrize(
    ("victim", "old", "new"),
    [
        ("made.h", "1", "7"),
        ("build.ninja", "cached", "broken"),
        ("rules.ninja", "$DEFINES", "$DEFINES -Dprintf=abs"),
        ("benchtasks.json", "outputs", "outputr"),
    ],
)
def test_damage_that_still_parses_does_not_reach_the_next_build(top, cache_dir, victim, old, new):
    finish(make(top))
    (path,) = cache_dir.rglob(victim)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    set_value(top, 4)
    assert result(make(top))[2] == "4 1 cached"


def test_builds_that_share_an_output_in_the_checkout_each_get_their_own(top, cache_dir):
    other = {"defines": {"WORD": "other"}}
    finish(make(top))
    assert result(make(top, **other)) == ("ran ran", "-D WORD changed", "1 1 other")
    assert result(make(top))[0] == "cached cached"
    shutil.rmtree(next(cache_dir.glob("*/bundles")))
    assert result(make(top))[1:] == ("bundle missing", "1 1 cached")


def test_four_runs_at_once_build_once(top):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: result(make(top, ref="main")), range(4)))
    assert {printed for *_, printed in results} == {"1 1 cached"}
    assert sum(statuses.endswith("ran") for statuses, *_ in results) == 1


def test_refs_and_the_working_tree_are_built_side_by_side_with_their_commits(top):
    def revision(ref):
        build = make(top, ref=ref)
        return result(build), build.provenance()["commit"], build.provenance()["dirty"]

    first = git(top, "rev-parse", "HEAD")
    set_value(top, 2)
    assert revision("main") == (("ran ran", "first build", "1 1 cached"), first, False)
    assert revision(WORKTREE) == (("cached ran", "value.h changed", "2 1 cached"), first, True)
    git(top, "commit", "--quiet", "--all", "--message=Two")
    second = git(top, "rev-parse", "HEAD")
    assert revision(WORKTREE) == (("cached cached", "unchanged", "2 1 cached"), second, False)
    reason = "no finished build of these sources"
    assert revision("main") == (("cached ran", reason, "2 1 cached"), second, False)


def test_another_commit_compiles_only_what_differs_and_going_back_is_free(top, cache_dir):
    def objects():
        return {path.name: path.stat().st_ctime_ns for path in cache_dir.rglob("tool.dir/*.o")}

    def compiled_by(build):
        before = objects()
        statuses = result(build)[0]
        return statuses, [name for name, at in objects().items() if before.get(name) != at]

    commits = []
    for n in range(3):
        (top / "kernel.c").write_text(f"int kernel(void) {{ return {n}; }}")
        commits.append(commit(top))
    assert sorted(compiled_by(make(top))[1]) == ["kernel.c.o", "main.c.o"]
    assert compiled_by(make(top, ref=commits[0])) == ("cached ran", ["kernel.c.o"])
    assert compiled_by(make(top, ref="main~1")) == ("cached ran", ["kernel.c.o"])
    for ref in ("main~2", commits[1], WORKTREE):
        assert compiled_by(build := make(top, ref=ref)) == ("cached cached", [])
        assert build.provenance()["ref"] == ref


def test_two_refs_that_are_configured_before_either_is_built_each_get_their_own(top):
    (top / "CMakeLists.txt").write_text(PROJECT.replace("WORD cached", "WORD fresh"))
    set_value(top, 2)
    builds = [make(top, ref="main"), make(top)]
    for build in builds:
        build.configure(False, SILENT)
    printed = [output_of(build.build(False, SILENT)[1]) for build in builds]
    assert printed == ["1 1 cached", "2 1 fresh"]


def test_a_build_leaves_the_checkout_untouched(top):
    before = snapshot(top)
    finish(make(top))
    assert snapshot(top) == before


def test_a_build_finds_ignored_files_and_linked_folders_but_no_deleted_file(top, tmp_path):
    (top / ".gitignore").write_text("local.h\n")
    (top / "local.h").write_text('#include "inner/a.h"\n#include "outer/b.h"\n')
    for link, folder, header in (("inner", top / "real", "a"), ("outer", tmp_path / "out", "b")):
        folder.mkdir()
        (folder / f"{header}.h").write_text(f"#define {header.upper()} 3\n")
        (top / link).symlink_to(os.path.relpath(folder, top))
    (top / "value.h").write_text('#include "local.h"\n#define VALUE A * B\n')
    (top / "new.c").write_text('int puts(); __attribute__((constructor)) void f() { puts("n"); }')
    assert result(make(top))[2] == "n\n9 1 cached"
    (top / "new.c").unlink()
    (top / "real/a.h").write_text("#define A 4\n")
    assert result(make(top))[2] == "12 1 cached"
    assert result(make(top, ref="main"))[2] == "1 1 cached"
    assert (tmp_path / "out/b.h").exists()


@pytest.mark.parametrize("victim", ["tool/value.h", "manifest"])
def test_a_damaged_copy_of_the_checkout_is_mended_before_it_is_compiled(top, cache_dir, victim):
    finish(make(top))
    (path,) = cache_dir.glob(f"*/stages/*/{victim}")
    path.write_text("#define VALUE 7\n")
    (top / "made.in").write_text("#define MADE 2\n")
    assert result(make(top))[2] == "1 2 cached"


def test_a_forecast_changes_nothing_and_a_build_needs_its_configure(top, cache_dir):
    for build in (make(top), make(top, ref="main"), make(top.as_uri())):
        configure, _, bundle = build.forecast(False)
        assert (configure.status, configure.reason, bundle) == ("ran", "first build", None)
    assert not list(cache_dir.iterdir())
    with pytest.raises(BenchError, match="not-configured"):
        make(top).build(False, SILENT)


@pytest.mark.parametrize(
    ("place", "ref", "code"),
    [
        (lambda top: top / "absent", None, "not-a-checkout"),
        (lambda top: top.parent, "main", "not-a-repository"),
        (lambda top: top, "nope", "unknown-ref"),
        (lambda top: top.as_uri(), WORKTREE, "unknown-ref"),
    ],
)
def test_a_wrong_source_or_ref_is_named(top, place, ref, code):
    with pytest.raises(BenchError, match=code):
        finish(make(place(top), ref=ref))
