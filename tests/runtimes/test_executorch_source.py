"""Building a runner from a checkout, with the stand-in project, NDK and buck2."""

import hashlib
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from benchtasks.build import elf, ndk, toolchain
from benchtasks.cache import eviction
from benchtasks.devices.base import Target
from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import ExecuTorch, source, wheel_runner
from tests.build.samples import path_of
from tests.needs import need
from tests.standins import checkout as standin
from tests.standins.checkout import Notes, finish

ANDROID = Target("android", toolchain.host().cpu)
MODELS = standin.DATA / "executorch"
LLAMA = MODELS / "llama_chunked_q4_sdpa.pte"


@pytest.fixture
def checkout(tmp_path, monkeypatch, cache_dir):
    for name, value in standin.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    return standin.make_checkout(tmp_path)


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """Call it to hide every NDK, every glslc and every Python with PyTorch."""

    def hide():
        programs = tmp_path / "bin"
        programs.mkdir()
        for name in ("git", "make", "cc", "c++", "as", "ld", "sh", "sleep", "uname"):
            (programs / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(programs))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setattr(ndk, "_SYSTEM_NDK", tmp_path / "opt")
        for name in ("ANDROID_NDK", "VIRTUAL_ENV", "CONDA_PREFIX", "VULKAN_SDK", "QNN_SDK_ROOT"):
            monkeypatch.delenv(name, raising=False)

    return hide


def make(checkout, target=ANDROID, traced=False, **settings):
    settings = {"source": checkout and str(checkout), "invoked_from": "/", **settings}
    return source.build(Settings(**settings), target, traced)


def run(bundle, model, *flags):
    (program,) = (Path(f.path) for f in bundle.tree.files if f.name == bundle.executable)
    argv = [program, f"--model_path={MODELS / model}", *flags]
    env = {"LD_LIBRARY_PATH": str(program.parent)}
    return subprocess.run(argv, env=env, capture_output=True, text=True)


def refusal(build):
    with pytest.raises(BenchError) as caught:
        finish(build)
    return caught.value


def test_only_android_or_an_option_sets_the_wheel_aside(monkeypatch, tmp_path):
    monkeypatch.setenv("EXECUTORCH_ROOT", str(tmp_path))
    linux = Target("linux", "x86_64")
    assert source.wanted(Settings(), ANDROID)
    assert not source.wanted(Settings(), linux)
    for asked in (
        {"source": "/x"},
        {"ref": "main"},
        {"build_tool": "buck"},
        {"upstream_tool": True},
    ):
        assert source.wanted(Settings(**asked), linux)


def test_android_builds_the_release_whose_wheel_runs_on_this_machine(checkout):
    assert f" at v{wheel_runner.SDK_VERSION} " in make(None).label


def test_the_source_is_the_variable_then_the_users_checkout_then_the_release(checkout, monkeypatch):
    inside = str(checkout / "kernels")
    assert f"{checkout.as_uri()} at v{source.RELEASE} " in make(None).label
    assert " at v1.3.1 " in make(None, sdk_version="1.3.1", invoked_from=inside).label
    assert f"from {checkout} [" in make(None, invoked_from=inside).label
    monkeypatch.setenv("EXECUTORCH_ROOT", "/elsewhere")
    assert "from /elsewhere [" in make(None, invoked_from=inside).label
    assert "from /named [" in make("/named").label


def test_android_gets_the_scripts_settings_and_a_runner_that_logs_to_stderr(checkout):
    build = make(checkout)
    *_, bundle = finish(build)
    assert {
        f"--preset=android-{ndk.abi(ANDROID)}",
        "-DANDROID_PLATFORM=android-26",
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DPYTHON_EXECUTABLE={os.environ['VIRTUAL_ENV']}/bin/python3",
    } <= set(build.provenance()["cmake_args"])
    assert build.provenance()["ndk"] == "0.0.1"
    assert "Iteration 2 of 2" in run(bundle, "conv_xnnpack.pte", "--num_executions=2").stderr
    assert "unknown command line flag" in run(bundle, "add.pte", "--etdump_path=x").stderr
    assert standin.git(checkout, "status", "--porcelain", "--ignored") == ""


def test_portable_turns_off_the_presets_xnnpack_and_traced_writes_a_dump(checkout, tmp_path):
    *_, bundle = finish(make(checkout, backends=("portable",), traced=True))
    assert "XnnpackBackend is not registered" in run(bundle, "conv_xnnpack.pte").stderr
    assert run(bundle, "add.pte", f"--etdump_path={tmp_path}/dump").returncode == 0
    assert (tmp_path / "dump").read_bytes()[8:12] == b"ED00"


def test_a_build_is_one_backend_set_and_tracer_setting_in_any_order():
    def key(*backends, traced=False):
        return make("/x", backends=backends, traced=traced).key

    assert key("xnnpack", "vulkan") == key("Vulkan ", "xnnpack")
    assert len({key("xnnpack"), key("xnnpack", traced=True), key("portable"), key("qnn")}) == 4
    with pytest.raises(BenchError, match="coreml"):
        key("coreml")


def test_the_bundle_holds_qnns_libraries_and_the_shared_stl(checkout, tmp_path, monkeypatch):
    sdk = standin.make_qnn_sdk(tmp_path / "qnn")
    monkeypatch.setenv("QNN_SDK_ROOT", str(sdk))
    settings = {"backends": ("qnn",), "defines": {"ANDROID_STL": "c++_shared"}}
    *_, bundle = finish(make(checkout, **settings))
    assert {file.name for file in bundle.tree.files} == {
        *("executor_runner", "libc++_shared.so", "libqnn_executorch_backend.so"),
        *("libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV75Stub.so", "libQnnHtpV75Skel.so"),
    }
    assert run(bundle, "add.pte").returncode == 0
    (sdk / "lib/hexagon-v75/unsigned/libQnnHtpV75Skel.so").write_text("newer")
    _, built, again = finish(make(checkout, **settings))
    assert "libQnnHtpV75Skel.so" in built.reason
    assert again.tree.key != bundle.tree.key


def test_a_checkout_cross_builds_for_glibc(checkout):
    need(shutil.which("aarch64-linux-gnu-g++") is not None, "needs g++-aarch64-linux-gnu")
    target = Target("linux", "aarch64")
    *_, bundle = finish(make(checkout, target))
    assert elf.target_of(bundle.tree.files[0].path) == target


def test_everything_missing_is_reported_at_once_before_any_work(
    checkout, bare_machine, cache_dir, monkeypatch
):
    standin.git(checkout, "submodule", "deinit", "--all")
    (checkout / "version.txt").write_text("1.2.0a0\n")
    renamed = checkout.rename(checkout.with_name("et"))
    bare_machine()
    ndk_tools = checkout.with_name("shader-tools")
    ndk_tools.mkdir()
    (ndk_tools / "glslc").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{ndk_tools}")
    checkout.with_name("bin").joinpath("c++").unlink()
    error = refusal(make(renamed, backends=("vulkan", "qnn"), python="/bin/false"))
    assert error.code == "prerequisites-missing"
    assert {line.split()[0].strip("[]") for line in error.detail.splitlines()} == {
        *("ndk-missing", "torch-missing", "glslc-missing", "qnn-sdk-missing"),
        *("submodules-missing", "no-compiler", "runner-too-old"),
    }
    assert f"git -C {renamed} submodule update --init --recursive third-party/gfl" in error.detail
    assert not list(cache_dir.glob("*/builds"))


def test_without_an_ndk_nothing_is_cloned(checkout, bare_machine, cache_dir):
    bare_machine()
    error = refusal(make(None))
    assert (error.code, "sdkmanager 'ndk;" in error.hint) == ("ndk-missing", True)
    assert not list(cache_dir.glob("*/sources"))


def test_with_only_an_ndk_it_clones_the_release_and_prepares_a_python_once(
    checkout, bare_machine, tmp_path, monkeypatch
):
    tagged = standin.git(checkout, "rev-parse", "HEAD")
    standin.commit(checkout, "After the release")
    for name, value in standin.make_torch_wheels(tmp_path / "wheels").items():
        monkeypatch.setenv(name, value)
    bare_machine()
    build, notes = make(None, ndk=str(tmp_path / "ndk")), Notes()
    *_, bundle = finish(build, notes)
    assert all(word in notes.said[0] for word in ("Cloning", "GB", "minutes", "torch=="))
    assert build.provenance()["commit"] == tagged
    assert run(bundle, "add.pte").returncode == 0

    for gone in (checkout, tmp_path / "gflags", tmp_path / "wheels"):
        shutil.rmtree(gone)
    assert finish(make(None, ndk=str(tmp_path / "ndk")))[1].status == "cached"
    assert finish(make(None, ndk=str(tmp_path / "ndk"), traced=True))[1].status == "ran"


@pytest.mark.parametrize("ref", [None, "main"])
def test_with_a_newer_pytorch_active_the_checkouts_own_is_installed(
    checkout, bare_machine, tmp_path, monkeypatch, ref
):
    for name, value in standin.make_torch_wheels(tmp_path / "wheels").items():
        monkeypatch.setenv(name, value)
    bare_machine()
    newer = standin.make_python(tmp_path / "newer", torch="2.14.1")
    monkeypatch.setenv("VIRTUAL_ENV", str(newer.parents[1]))
    ndk, notes = str(tmp_path / "ndk"), Notes()
    *_, bundle = finish(make(checkout, ndk=ndk, ref=ref), notes)
    assert f"torch=={standin.TORCH_VERSION}" in notes.said[0]
    assert run(bundle, "add.pte").returncode == 0

    error = refusal(make(checkout, ndk=ndk, ref=ref, python=str(newer)))
    assert error.code == "build-failed"
    assert f"PyTorch 2.14.1, but this checkout is made for {standin.TORCH_VERSION}" in error.hint


def test_a_nested_cmake_finds_ninja_although_none_is_on_path(checkout, bare_machine, tmp_path):
    python = f"{os.environ['VIRTUAL_ENV']}/bin/python3"
    bare_machine()
    given = {"ndk": str(tmp_path / "ndk"), "defines": {"STANDIN_NESTED_CMAKE": "ON"}}
    assert not shutil.which("ninja")
    assert finish(make(checkout, python=python, **given))[1].status == "ran"


def test_a_checkout_may_have_any_name(checkout):
    *_, bundle = finish(make(checkout.rename(checkout.with_name("my fork"))))
    assert run(bundle, "add.pte").returncode == 0


def test_the_llm_kernels_are_built_only_for_a_model_that_uses_them(checkout, cache_dir):
    def kernels(model):
        operators = ExecuTorch().read_model(str(model), Settings()).operators
        return run(finish(make(checkout, operators=operators))[2], "add.pte").stderr

    assert "llama::custom_sdpa" not in kernels(MODELS / "conv_xnnpack.pte")
    assert "llama::custom_sdpa" in kernels(LLAMA)
    assert len(list(cache_dir.glob("*/builds/*"))) == 1  # so nothing else is compiled again


def test_the_llm_kernels_need_their_submodule_and_a_64_bit_cpu(checkout):
    (checkout / "third-party/ao/attention.h").unlink()
    attention = frozenset({"llama::custom_sdpa"})
    assert "--recursive third-party/ao`" in refusal(make(checkout, operators=attention)).hint

    standin.git(checkout, "checkout", ".")
    narrow = Target("android", "armv7")
    assert "can't be built for android-armv7" in str(
        refusal(make(checkout, narrow, operators=attention))
    )
    assert make(checkout, narrow).configure(False, Notes()).status == "ran"


def test_an_android_runner_is_aligned_for_16_kb_pages_beside_the_users_flags(checkout, monkeypatch):
    monkeypatch.setenv("LDFLAGS", "-Wl,-rpath,/from/ldflags")
    *_, bundle = finish(make(checkout))
    with open(path_of(bundle), "rb") as file:
        assert {each["p_align"] for each in ELFFile(file).iter_segments("PT_LOAD")} == {16384}
    assert "/from/ldflags" in elf.links(path_of(bundle)).run_path


def test_debug_information_stays_on_the_host_unless_it_is_asked_for(checkout):
    debug = {"CMAKE_C_FLAGS": "-g"}  # as the NDK adds
    *_, bundle = finish(make(checkout, defines=debug))
    pushed = elf.links(path_of(bundle))
    assert (pushed.has_debug_info, pushed.has_symbols) == (False, True)
    assert elf.links(Path(bundle.symbols, bundle.executable)).has_debug_info
    assert run(bundle, "add.pte").returncode == 0
    *_, whole = finish(make(checkout, defines=debug, include_symbols=True))
    assert (elf.links(path_of(whole)).has_debug_info, whole.symbols) == (True, None)


def test_kleidiai_is_downloaded_once_for_all_build_directories(checkout, tmp_path, serve):
    served = tmp_path / "served"
    served.mkdir()
    with zipfile.ZipFile(served / "k.zip", "w") as archive:
        archive.writestr("kleidiai-abc/CMakeLists.txt", "")
    server = serve(served)
    script = checkout / "backends/xnnpack/third-party/XNNPACK/cmake/DownloadKleidiAI.cmake"
    script.parent.mkdir(parents=True)

    def configured(sha256, **settings):
        script.write_text(f"  URL {server.url}/k.zip\n  URL_HASH SHA256={sha256}\n")
        make(checkout, Target("android", "aarch64"), **settings).configure(False, Notes())

    with pytest.raises(BenchError, match=r"download-failed.*its hash.*-D KLEIDIAI_SOURCE_DIR"):
        configured("0" * 64)
    for traced in (False, True):
        configured(hashlib.sha256((served / "k.zip").read_bytes()).hexdigest(), traced=traced)
    assert server.requests == ["/k.zip"] * 2  # the refused one, and one for both builds
    caches = [path.read_text() for path in eviction.home().glob("builds/*/build/CMakeCache.txt")]
    folders = [re.search(r"^KLEIDIAI_SOURCE_DIR:\w+=(.*)", text, re.M)[1] for text in caches]
    assert [Path(folder, "CMakeLists.txt").is_file() for folder in folders] == [True, True]


def test_offline_the_commands_that_help_are_printed(checkout):
    shutil.rmtree(checkout)
    error = refusal(make(None))
    assert error.code == "git-failed"
    assert f"git clone -- {checkout.as_uri()} executorch && git -C executorch checkout v1" in str(
        error
    )


def test_a_build_directory_is_used_as_it_is(checkout):
    folder = standin.make_runner(checkout).parent
    build = ExecuTorch().runner(Settings(build_dir=str(folder)), ANDROID, False, frozenset())
    configured, _, bundle = finish(build)
    assert configured.status == "skipped"
    assert run(bundle, "conv_xnnpack.pte").returncode == 0


def buck_calls(checkout):
    return (checkout / "buck-out/calls").read_text().splitlines()


def test_buck_is_called_as_the_script_calls_it_and_asked_every_time(checkout):
    def build(**more):
        return finish(make(None, build_tool="buck", invoked_from=str(checkout), **more))

    configured, built, bundle = build()
    assert (configured.status, built.status) == ("skipped", "ran")
    assert run(bundle, "conv_xnnpack.pte").returncode == 0
    assert build()[1].status == "cached"
    standin.set_work(checkout, 7)
    assert build()[1].status == "ran"
    build(traced=True)
    platform = {"aarch64": "android-arm64"}.get(ANDROID.cpu, f"android-{ANDROID.cpu}")
    assert buck_calls(checkout)[-1].split() == [
        *("build", "@fbsource//fbandroid/mode/static_linking", "@fbsource//fbandroid/mode/opt"),
        *("--config", f"cxx.default_platform={platform}"),
        *("-c", "executorch.event_tracer_enabled=true"),
        "fbsource//xplat/executorch/examples/portable/executor_runner:"
        f"executor_runner_optAndroid#{platform}",
        "--show-output",
    ]


def test_bucks_target_and_modes_can_be_replaced(checkout):
    own = {"buck_target": "root//tools:mine", "buck_modes": ("mode/a", "@mode/b")}
    *_, bundle = finish(make(checkout, toolchain.host(), build_tool="buck", **own))
    assert bundle.executable == "mine"
    assert buck_calls(checkout) == ["build @mode/a @mode/b root//tools:mine --show-output"]


def test_buck_wins_over_a_build_dir_and_its_builds_have_distinct_labels(checkout, tmp_path):
    settings = Settings(source=str(checkout), build_tool="buck", build_dir=str(tmp_path))
    plain, traced = (
        ExecuTorch().runner(settings, ANDROID, on, frozenset()) for on in (False, True)
    )
    finish(plain, notes := Notes())
    assert len(buck_calls(checkout)) == 1
    assert "--build-dir has no effect" in notes.said[0]
    others = make(tmp_path, build_tool="buck"), make(checkout, build_tool="buck", buck_modes=("a",))
    assert len({build.label for build in (plain, traced, *others)}) == 4


def test_buck_failures_are_named(checkout, bare_machine):
    (checkout / "kernels/add.c").write_text("nonsense\n")
    error = refusal(make(checkout, build_tool="buck"))
    assert (error.code, "add.c:1" in error.detail) == ("build-failed", True)
    assert refusal(make(checkout, build_tool="buck", ref="main")).code == "buck-options"
    bare_machine()
    assert refusal(make(checkout, build_tool="buck")).code == "program-missing"
