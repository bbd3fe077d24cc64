import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchtasks import interrupts
from benchtasks.build import bundle, elf, prebuilt, symbols, toolchain
from benchtasks.build.base import Outcome, RunnerChoice
from benchtasks.build.wheels import Wheel
from benchtasks.cache import eviction
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.progress import SILENT
from tests.build.samples import (
    compile_c,
    library,
    make_wheel,
    output_of,
    path_of,
    script,
    snapshot,
    use_only,
)

pytestmark = [
    pytest.mark.usefixtures("cache_dir"),
    pytest.mark.skipif(sys.platform != "linux", reason="the samples are ELF files"),
]
HOST = toolchain.host()
ANDROID = Target("android", HOST.cpu)
MAIN = '#include <stdio.h>\nint outer(void); int main(void) { printf("%d", outer()); }'
AS_ANDROID = "-Wl,--dynamic-linker=/system/bin/linker64"


def supplied(target=HOST, **choice):
    choice = {
        key: str(value) if isinstance(value, Path) else value for key, value in choice.items()
    }
    return prebuilt.supplied(RunnerChoice(**choice), target, ["tool"])


def build(target=HOST, force=False, **choice):
    return supplied(target, **choice).build(force, SILENT)


def names(staged):
    return [file.name for file in staged.tree.files]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    top = tmp_path_factory.mktemp("built")
    inner = library(top / "deep/er/libinner.so.1", "int inner(void) { return 1; }")
    outer = library(top / "lib/libouter.so", "int inner(); int outer() { return inner(); }", inner)
    compile_c(top / "bin/tool", MAIN, outer, f"-Wl,-rpath-link,{inner.parent}", "-lm")
    return top


@pytest.fixture
def built(original, tmp_path):
    """A build directory whose program needs a library, which needs another."""
    return shutil.copytree(original, tmp_path / "=1+1 <b>'x\";é")


def test_a_bundle_holds_the_libraries_but_the_system_s_and_runs_elsewhere(built):
    outcome, staged = build(build_dir=built)
    shutil.rmtree(built)
    assert outcome == Outcome("ran", "first build")
    assert names(staged) == ["libinner.so.1", "libouter.so", "tool"]
    assert output_of(staged) == "1"


def test_a_library_that_the_host_lacks_is_left_to_the_device_until_it_appears(built):
    assert names(build(runner=built / "bin/tool")[1]) == ["libouter.so", "tool"]
    shutil.copy(built / "deep/er/libinner.so.1", built / "lib")
    outcome, staged = build(runner=built / "bin/tool")
    assert (outcome.reason, output_of(staged)) == ("runner changed: libinner.so.1", "1")


def with_run_path(top, tags, folders="deep/er:lib"):
    """Link the tool again as CMake does, with absolute paths into its build directory."""
    run_path = ":".join(str(top / folder) for folder in folders.split(":"))
    flags = (f"-Wl,--{tags}-new-dtags", f"-Wl,-rpath,{run_path}")
    return compile_c(top / "bin/tool", MAIN, top / "lib/libouter.so", *flags)


def set_inner(folder, value):
    library(folder / "libinner.so.1", f"int inner(void) {{ return {value}; }}")


@pytest.mark.parametrize("holder", ["runner", "library"])
def test_an_rpath_does_not_lead_out_of_the_bundle(built, holder):
    if holder == "runner":
        with_run_path(built, "disable")
    else:
        flags = (built / "deep/er/libinner.so.1", f"-Wl,--disable-new-dtags,-rpath,{built}/deep/er")
        library(built / "lib/libouter.so", "int inner(); int outer() { return inner(); }", *flags)
    before = snapshot(built)
    staged = build(runner=built / "bin/tool")[1]
    assert snapshot(built) == before
    set_inner(built / "deep/er", 2)
    assert output_of(staged) == "1"


@pytest.mark.parametrize("tags", ["enable", "disable"])
@pytest.mark.parametrize(("option", "path"), [("build_dir", "."), ("runner", "bin/tool")])
def test_a_copied_build_uses_its_own_libraries(built, tmp_path, tags, option, path):
    with_run_path(built, tags)
    set_inner(built / "another", 9)  # shallower, but not the one that was linked
    old = shutil.copytree(built, tmp_path / "old")
    set_inner(built / "deep/er", 2)
    assert [output_of(build(**{option: top / path})[1]) for top in (old, built)] == ["1", "2"]


def test_a_library_in_the_named_folder_or_beside_the_runner_beats_the_run_path(built, tmp_path):
    (tmp_path / "kept").mkdir()
    runner = shutil.move(with_run_path(built, "enable"), tmp_path / "kept/tool")
    assert output_of(build(runner=runner)[1]) == "1"
    set_inner(tmp_path / "kept/any/where", 2)
    assert output_of(build(build_dir=tmp_path / "kept")[1]) == "2"
    set_inner(tmp_path / "kept", 3)
    assert output_of(build(runner=runner)[1]) == "3"


def test_a_library_named_by_its_path_on_the_host_is_refused(tmp_path):
    nameless = compile_c(tmp_path / "libouter.so", "int outer() { return 1; }", "-shared")
    with pytest.raises(BenchError, match=r"bad-runner.*libouter\.so by its path"):
        build(runner=compile_c(tmp_path / "tool", MAIN, nameless))


def test_a_rebuilt_library_is_bundled_anew_and_the_old_bundle_stays(built):
    first = build(build_dir=built)[1]
    assert build(build_dir=built) == (Outcome("cached", "unchanged"), first)
    library(built / "deep/er/libinner.so.1", "int inner(void) { return 2; }")
    outcome, second = build(build_dir=built)
    assert outcome.reason == "runner changed: libinner.so.1"
    assert (output_of(first), output_of(second)) == ("1", "2")
    assert build(build_dir=built, force=True) == (Outcome("ran", "forced"), second)


@pytest.mark.parametrize(
    "damage", [os.unlink, lambda path: os.truncate(path, 9), lambda path: os.chmod(path, 0o644)]
)
def test_a_damaged_bundle_is_named_and_mended(built, damage):
    staged = build(build_dir=built)[1]
    damage(path_of(staged))
    assert build(build_dir=built) == (Outcome("ran", "bundle damaged: tool"), staged)
    assert bundle.damage(staged) is None


def test_a_copied_cache_does_not_lean_on_the_original(built, cache_dir, tmp_path, monkeypatch):
    build(build_dir=built)
    monkeypatch.setenv("BENCHTASKS_CACHE_DIR", str(shutil.copytree(cache_dir, tmp_path / "copy")))
    assert path_of(build(build_dir=built)[1]).startswith(str(tmp_path / "copy"))


def test_a_forecast_changes_nothing(built, cache_dir):
    assert supplied(build_dir=built).forecast(False)[1:] == (Outcome("ran", "first build"), None)
    assert not snapshot(cache_dir)
    staged = build(build_dir=built)[1]
    before = snapshot(cache_dir)
    assert supplied(build_dir=built).forecast(False)[2] == staged
    assert snapshot(cache_dir) == before


def test_extra_files_and_folders_are_bundled_and_watched(tmp_path):
    runner, table = script(tmp_path / "run.sh", "echo hi"), script(tmp_path / "conf/table", "")
    choice = {"runner": runner, "extra_files": (str(table), str(table.parent))}
    assert names(build(**choice)[1]) == ["conf/table", "run.sh", "table"]
    (tmp_path / "conf/new").touch()
    assert build(**choice)[0].reason == "extra file changed: conf/new"
    for extra in (tmp_path / "absent", script(tmp_path / "other/run.sh", "")):
        with pytest.raises(BenchError, match="bad-extra-file"):
            build(runner=runner, extra_files=(str(extra),))


def test_symbols_are_stripped_from_the_copy_alone(built):
    staged = build(build_dir=built, include_symbols=False)[1]
    assert not any(elf.links(file.path).has_symbols for file in staged.tree.files)
    assert elf.links(built / "bin/tool").has_symbols
    assert output_of(staged) == "1"


def test_apples_strip_is_never_given_an_elf_file(monkeypatch):
    target = Target("android", "aarch64")
    for host, offered in ((Target("macos", "aarch64"), False), (Target("linux", "aarch64"), True)):
        monkeypatch.setattr(toolchain, "host", lambda host=host: host)
        assert ("strip" in symbols.wanted(False, target, []).programs) == offered


def test_an_android_runner_gets_the_ndk_s_cxx_library_but_not_its_stubs(tmp_path):
    ndk = tmp_path / "ndk"
    script(ndk / "build/cmake/android.toolchain.cmake", "")
    sysroot = ndk / f"toolchains/llvm/prebuilt/any/sysroot/usr/lib/{HOST.cpu}-linux-android"
    libraries = [library(sysroot / name, "") for name in ("libc++_shared.so", "26/liblog.so")]
    flags = (AS_ANDROID, "-Wl,--no-as-needed", *libraries)
    runner = compile_c(tmp_path / "tool", "int main() {}", *flags)
    assert elf.target_of(runner) == ANDROID
    assert names(build(ANDROID, runner=runner, ndk=ndk)[1]) == ["libc++_shared.so", "tool"]


@pytest.mark.parametrize(
    ("flags", "target", "complaint"),
    [
        ([], Target("linux", "riscv64"), f"wrong-cpu.*built for {HOST.cpu}.*riscv64"),
        ([], ANDROID, r"wrong-libc.*built for Linux \(glibc\).*Android"),
        ([AS_ANDROID], HOST, r"wrong-libc.*built for Android \(bionic\)"),
        (["-Wl,--dynamic-linker=/lib/ld-musl.so.1"], HOST, r"wrong-libc.*musl"),
    ],
)
def test_a_runner_for_another_target_is_refused(tmp_path, flags, target, complaint):
    with pytest.raises(BenchError, match=complaint):
        build(target, runner=compile_c(tmp_path / "tool", "int main() {}", *flags))


def test_a_static_runner_suits_either_libc(tmp_path):
    runner = compile_c(tmp_path / "tool", "void _start() {}", "-static", "-nostdlib")
    assert names(build(ANDROID, runner=runner)[1]) == ["tool"]


def test_a_runner_that_is_missing_or_no_program_is_refused(built, tmp_path):
    for choice in ({"runner": built}, {"build_dir": built / "lib"}, {"build_dir": built / "no"}):
        with pytest.raises(BenchError, match="runner-missing"):
            build(**choice)
    whole = (built / "bin/tool").read_bytes()
    for content in (b"", b"text", whole[:30], whole[:1000], whole[:-100]):
        (tmp_path / "cut").write_bytes(content)
        with pytest.raises(BenchError, match="bad-runner"):
            build(runner=tmp_path / "cut")


def test_a_corrupted_runner_never_crashes_the_reader(built, tmp_path):
    whole, chance = (built / "bin/tool").read_bytes(), random.Random(1)
    refused = 0
    for _ in range(150):
        content = bytearray(whole)
        for _ in range(20):
            content[chance.randrange(-2000, 1500)] = chance.randrange(256)
        (tmp_path / "tool").write_bytes(content)
        try:
            bundle.gather(tmp_path / "tool", HOST, [], {}, RunnerChoice())
        except BenchError:
            refused += 1
    assert refused


def test_a_runner_on_the_device_is_left_there(cache_dir):
    outcome, staged = build(runner="device:/opt/bin/tool")
    assert (outcome.status, staged.on_device, staged.executable) == ("skipped", "/opt/bin", "tool")
    assert not snapshot(cache_dir)
    assert supplied() is None
    with pytest.raises(BenchError, match="bad-runner"):
        supplied(runner="device:tool")


def test_a_wheel_s_tool_is_bundled_and_then_needs_no_wheel(built, tmp_path, monkeypatch):
    files = {f"sdk/{path.relative_to(built)}": path for path in built.rglob("*") if path.is_file()}
    make_wheel(tmp_path / "index", "sdk", "1.0", files)
    use_only(monkeypatch, PIP_NO_INDEX=1, PIP_FIND_LINKS=tmp_path / "index")
    wheel = Wheel("sdk", "1.0", HOST)
    tools = prebuilt.WheelTools(wheel, "sdk/bin/tool", HOST, RunnerChoice())
    assert output_of(tools.build(False, SILENT)[1]) == "1"
    shutil.rmtree(wheel.folder.parent)
    monkeypatch.setattr(subprocess, "Popen", None)
    assert tools.build(False, SILENT)[0].status == "cached"
    assert tools.provenance()["version"] == "1.0"


@pytest.mark.parametrize("seed", range(4))
def test_after_any_history_the_bundle_is_what_a_clean_run_would_make(
    seed, tmp_path, cache_dir, monkeypatch
):
    chance = random.Random(seed)
    runner, extra = script(tmp_path / "tool", "0"), script(tmp_path / "extra", "0")

    def edit():
        path = chance.choice([runner, extra])
        before = path.stat()
        script(path, chance.randrange(3))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def damage():
        if files := sorted(path for path in cache_dir.rglob("*") if path.is_file()):
            path = chance.choice(files)
            path.write_bytes(chance.randbytes(path.stat().st_size))
            if chance.random() < 0.5:
                path.unlink()

    def interrupt():
        checks = iter(range(chance.randrange(12), -1, -1))

        def check():
            if not next(checks):
                raise interrupts.Interrupted(2)

        with monkeypatch.context() as patch, suppress(interrupts.Interrupted):
            patch.setattr(interrupts, "check", check)
            build(runner=runner, force=chance.random() < 0.5, extra_files=(str(extra),))

    for _ in range(40):
        for action in chance.choices([edit, damage, interrupt, eviction.clear], [4, 4, 4, 1], k=3):
            action()
        wanted = chance.choice([[], [extra]])
        staged = build(runner=runner, extra_files=tuple(map(str, wanted)))[1]
        got = {file.name: Path(file.path).read_bytes() for file in staged.tree.files}
        assert got == {path.name: path.read_bytes() for path in (runner, *wanted)}
