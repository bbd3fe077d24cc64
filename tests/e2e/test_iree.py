"""IREE's real iree-benchmark-module, and the command line of the script that it replaces."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchtasks.runtimes.iree.runners import SDK_VERSION
from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, STANDINS, codes, saved, sdk, warned
from tests.needs import need
from tests.standins.checkout import make_ndk

CPU = MLP / "mlp-llvm-cpu.vmfb"
FUNCTIONS = DATA / "iree/functions.vmfb"
FLAGS = "--function=main\n--input=1x64xf32=1\n"


@pytest.fixture
def tool():
    return sdk("iree-base-runtime", SDK_VERSION) / "iree/_runtime_libs/iree-benchmark-module"


def mako(path):
    text = path.read_text()
    samples = re.findall(r'time: (\S+)\n  target: "(\w+)"', text)
    return [(float(time), tag) for time, tag in samples], text[text.index("metadata") :]


@pytest.mark.parametrize("min_time", ["0.005", "0.000001"], ids=["many calls", "one call"])
def test_the_scripts_command_line_works_on_what_it_left_on_the_device(
    bench, rig, tool, tmp_path, min_time
):
    phone = rig(android=True)
    (folder := phone.data() / "local/tmp/benchmark_tmpdir").mkdir()
    shutil.copy(tool, folder)
    shutil.copy(CPU, folder / "mlp-dylib-llvm-aot.vmfb")
    shutil.copy(MLP / "mlp-vmvx.vmfb", folder / "mlp-vmla.vmfb")
    (folder / "flagfile").write_text(FLAGS)

    script = ("--model=mlp", "--targets=dylib-llvm-aot,vmla", "--benchmark_key=123")
    ran = bench(*script, "--git_hash=abc", "--min-time", min_time).ok()

    samples, metadata = mako(tmp_path / f"mako-{phone.serials[0]}-abc.log")
    assert [tag for _, tag in samples] == ["cpu"] * 10 + ["vmla"] * 10
    processes = [case["processes"][0] for case in ran.cases]
    assert [time for time, _ in samples] == [ms for p in processes for ms in p["samples_ms"]]
    for process in processes:  # on a busy machine one call can fill any time
        log = (ran.folder / process["log"]).read_text()
        calls = int(re.search(r'^"BM_main[^"]*",(\d+),', log, re.MULTILINE)[1])
        assert process["sample_kind"] == ("mean" if calls > 1 else "call")
    assert re.search(r'git_hash: "abc"\n  timestamp_ms: \d{13}\n  benchmark_key: "123"', metadata)
    assert "BM_main" in (tmp_path / "test_output_files/mlp-vmla_output.txt").read_text()
    assert ran.steps["push"]["bytes_pushed"] == 0
    assert [case["params"]["cpus"] for case in ran.cases] == ["fastest"] * 2


def test_the_script_takes_the_hosts_modules_under_either_name(bench, tmp_path):
    shutil.copy(CPU, tmp_path)
    script = ("--model=mlp", "--targets=dylib-llvm-aot", "--benchmark_key=k")
    ran = bench(*script, *LOCAL, "--iterations", 2).ok()
    samples, metadata = mako(tmp_path / "mako-local-UNKNOWN.log")
    assert ([tag for _, tag in samples], '"UNKNOWN"' in metadata) == (["cpu"] * 2, True)
    assert ran.case["params"]["min_time"] == 0.5


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("--model=mlp", "--targets=vmla"), "bad-option"),
        (("--model=mlp", "--targets=vulkan", "--benchmark_key=k"), "bad-value"),
    ],
)
def test_an_incomplete_or_wrong_script_line_is_refused(bench, words, code):
    bench(*words, *LOCAL).refused(code)


def test_the_vulkan_target_runs_on_mesas_software_driver(bench):
    drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    need(drivers, "needs mesa-vulkan-drivers")
    words = (MLP / "mlp-vulkan-spirv.vmfb", *LOCAL, *EXPECT, "--iterations", 3)
    case = bench(*words, env={"VK_ICD_FILENAMES": str(drivers[0])}).ok().case
    assert (case["backends"], case["effective"]["driver"]) == (["vulkan-spirv"], "vulkan")
    assert case["stats"]["count"] == 3

    bench(*words, env={"VK_ICD_FILENAMES": "/no/driver.json"}).refused("backend-failed")


def test_drivers_make_a_matrix_and_threads_that_one_lacks_get_a_warning(bench):
    ran = bench(CPU, *LOCAL, "--driver=dylib", "--driver=local-sync", "--num-threads=2").ok()
    task, sync = ran.cases
    assert (task["effective"]["driver"], task["effective"]["threads"]) == ("local-task", 2)
    assert (warned(task, "setting-ignored"), "threads" in warned(sync, "setting-ignored")) == (
        "",
        True,
    )


def test_functions_with_scalars_open_shapes_or_no_inputs_just_run(bench):
    names = ["pair", "rows", "scalar", "constant"]
    ran = bench(FUNCTIONS, *LOCAL, *(f"--function={name}" for name in names)).ok()
    assert [case["effective"]["function"] for case in ran.cases] == names


def test_several_inputs_and_outputs_are_checked(bench, tmp_path):
    a, b = np.arange(6, dtype="int32").reshape(2, 3), np.array(3, "float32")
    files = saved(tmp_path, a=a, b=b, twice=a * 2, square=b * b)
    words = [
        w for pair in zip(["--input"] * 2 + ["--expect"] * 2, files, strict=True) for w in pair
    ]
    assert (
        "outputs match" in bench(FUNCTIONS, *LOCAL, "--function=pair", *words).ok().case["checked"]
    )

    (tmp_path / "49.json").write_text("[49]")
    bench(FUNCTIONS, *LOCAL, "--function=scalar", "--iree-input=7", "--expect=49.json").ok()


def test_parameters_and_types_that_numpy_lacks(bench, tmp_path):
    module = DATA / "iree/types.vmfb"
    expected = saved(tmp_path, x=np.full(4, 3.0), a=np.ones(4), b=np.ones(2, bool), c=np.ones(2))
    expects = [f"--expect={path}" for path in expected]
    bench(module, *LOCAL, "--data", module.with_suffix(".irpa"), *expects).ok()
    bench(module, *LOCAL).refused("missing-data")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ((f"device:{CPU}",), "unknown-method", "nothing ran"),
        ((f"device:{CPU}", "--function=main"), "bad-input", "expected 1 arguments but passed 0"),
        ((f"device:{CPU}", "--function=nope"), "unknown-method", "'nope'"),
        ((f"device:{CPU}", "--driver=nope", "--backends=other"), "wrong-driver", "'nope'"),
        ((f"device:{MLP / 'mlp.circle'}", "--runtime=iree"), "model-truncated", "no IREE module"),
        ((CPU, "--iree-input=1x3xf32=1"), "bad-input", "expected 64 but have 3"),
        ((CPU, "--iree-input=1x64xf32=@gone.bin"), "bad-input", "gone.bin"),
        ((CPU, "--flagfile=typo"), "bad-flagfile", "Line 3"),
        ((CPU, "--flagfile=device:/no/flagfile"), "runner-io", "/no/flagfile"),
        ((MLP / "mlp-llvm-cpu-aarch64.vmfb",), "wrong-target", "embedded-elf-arm_64"),
    ],
)
def test_what_the_tool_passes_over_or_buries_is_a_clear_error(bench, tmp_path, words, code, said):
    (tmp_path / "typo").write_text(f"{FLAGS}--task_topology_group_cuont=1\n")
    case = bench(*words, *LOCAL).refused(code).case
    assert (said in case["error"]["message"], case["stats"]) == (True, None)


def test_a_module_of_another_compiler_version_says_so(bench, tmp_path):
    data = CPU.read_bytes()
    assert data.count(b"hal.fence.await") == 1
    (tmp_path / "other.vmfb").write_bytes(data.replace(b"hal.fence.await", b"hal.fence.older"))
    assert codes(bench("other.vmfb", *LOCAL)) == ["version-mismatch"]


def test_a_checkout_is_built_for_android_with_the_wheels_code_generators(
    bench, rig, tool, tmp_path
):
    phone = rig(android=True)
    shutil.copy(tool, phone.data() / "local/tmp/real")
    checkout = shutil.copytree(STANDINS / "iree_checkout", tmp_path / "iree")
    words = (CPU, *EXPECT, "--source", checkout, "--ndk", make_ndk(tmp_path / "ndk"))
    words += ("-DREAL_TOOL=/data/local/tmp/real",)
    build = bench(*words).ok().case["runner"]["build"]
    assert (build["origin"], "android-29" in str(build["cmake_args"])) == ("checkout", True)
    assert bench(*words).ok().statuses["build-runner"] == "cached"
