"""llama.cpp's real llama-bench. Stand-ins for its release and its checkout hand over to it."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.e2e.llm import DYNAMIC, GGUF, SHORT, generation, values
from tests.e2e.mlp import LOCAL
from tests.needs import need

STANDIN = Path(__file__).parents[1] / "standins/llama_checkout"


@pytest.fixture
def real():
    found = shutil.which("llama-bench")
    need(found, "llama-bench is not on PATH; conda-forge's llama.cpp has it")
    return found


@pytest.fixture
def in_place(real):
    return (*LOCAL, "--num-threads=1", "--runner", f"device:{real}")


def told(ran):
    """llama-bench's own account of the first measured process."""
    log = (ran.folder / ran.case["processes"][0]["log"]).read_text()
    return [
        json.loads(line[line.index("{") :]) for line in log.splitlines() if "samples_ns" in line
    ]


@pytest.mark.parametrize("over_adb", [False, True])
def test_the_rates_follow_from_its_own_samples(bench, real, rig, over_adb):
    device = ("--device", rig().serials[0]) if over_adb else LOCAL
    given = ("--prompt-tokens=32", "--new-tokens=17", "--depth=64", "--iterations=3")
    ran = bench(GGUF, *device, *given, "--num-threads=1").ok()
    prefill, decode = told(ran)
    tests = [(one["n_prompt"], one["n_gen"], one["n_depth"]) for one in (prefill, decode)]
    assert tests == [(32, 0, 64), (0, 16, 96)]
    found = values(ran.case)
    assert found["prefill"] == pytest.approx(3 * 32e9 / sum(prefill["samples_ns"]), rel=1e-12)
    assert found["decode"] == pytest.approx(3 * 16e9 / sum(decode["samples_ns"]), rel=1e-12)
    assert not found.keys() & {"first_token", "load", "cold_start", "cpu_time", "p99"}
    assert (ran.case["effective"]["threads"], decode["n_gpu_layers"]) == (1, 0)
    assert (ran.case["runtime"], ran.case["runner"]["build"]["source"]) == ("llama.cpp", real)


def test_further_warm_up_is_left_out(bench, in_place):
    ran = bench(GGUF, *in_place, *SHORT, "--warmup=3", "--iterations=2").ok()
    prefill, _ = told(ran)
    assert generation(ran.case)["prefills_ms"] == [ns / 1e6 for ns in prefill["samples_ns"][2:]]


def test_it_is_compared_with_a_pte_that_does_the_same_work(bench, real):
    given = (DYNAMIC, GGUF, *LOCAL, "--num-threads=1", "--pairs=2")
    bench(*given, session="compare").refused("mixed-workloads")
    (comparison,) = bench(*given, *SHORT, session="compare").ok().result["comparisons"]
    assert comparison["metrics"].keys() & {"prefill", "decode", "first_token"} == {
        "prefill",
        "decode",
    }
    assert comparison["no_turns"] == "the runtime's own tool can't take turns"


def test_a_gpu_that_isn_t_there_is_a_warning(bench, in_place):
    nowhere = {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}
    ran = bench(GGUF, *in_place, *SHORT, "--backends=gpu", "--iterations=1", env=nowhere).ok()
    assert "cpu-fallback" in ran.warnings


def test_a_model_that_lacks_its_last_bytes_is_named(bench, in_place, tmp_path):
    (cut := tmp_path / "cut.gguf").write_bytes(GGUF.read_bytes()[:-100])
    bench(cut, *in_place, *SHORT).refused("model-truncated")


def test_without_llama_bench_the_error_says_how_to_get_it(bench):
    folders = [one for one in os.get_exec_path() if not shutil.which("llama-bench", path=one)]
    ran = bench(GGUF, *LOCAL, env={"PATH": os.pathsep.join(folders)}).refused("no-runner")
    assert "conda-forge" in ran.output


def test_a_checkout_is_built_with_its_backends(bench, real, tmp_path):
    source = shutil.copytree(STANDIN, tmp_path / "llama")
    given = ("--source", source, f"-DREAL_TOOL={real}", *SHORT, "--num-threads=1")
    ran = bench(GGUF, *LOCAL, *given).ok()
    assert values(ran.case)["decode"] > 0


def test_android_gets_the_makers_release(bench, serve, tmp_path, cache_dir):
    need(compiler := shutil.which("aarch64-linux-gnu-gcc"), "there is no compiler for aarch64")
    (folder := tmp_path / "llama-b9000").mkdir()
    for name in ("llama-bench", "libggml-cpu-a.so.0", "llama-server"):
        subprocess.run([compiler, "-shared", "-nostdlib", "-xc", "/dev/null", "-o", folder / name])
    (folder / "libggml-cpu-a.so").symlink_to("libggml-cpu-a.so.0")
    (site := tmp_path / "site/b9000").mkdir(parents=True)
    with tarfile.open(archive := site / "llama-b9000-bin-android-arm64.tar.gz", "w:gz") as tar:
        tar.add(folder, folder.name)
    given = ("--runtime=llama.cpp", "--target=android-aarch64", "--sdk-version=b9000")
    mirror = ("--llama-cpp-mirror", serve(site.parent).url)
    bench(*given, *mirror, session="build-runner").ok()
    (bundled,) = cache_dir.glob("*/bundles/*/llama-bench")
    assert sorted(os.listdir(bundled.parent)) == ["libggml-cpu-a.so", "llama-bench"]

    archive.write_bytes(archive.read_bytes()[:200])
    bench(*given, "--llama-cpp-mirror", site.parent, session="build-runner").refused(
        "download-failed"
    )
