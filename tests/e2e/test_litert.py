"""LiteRT's real library, under our runner and under a stand-in for benchmark_model."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, codes, saved, scale_options, warned
from tests.needs import need
from tests.standins import bare, checkout

LITERT = ("--runtime", "litert")
HERE = (*LITERT, *LOCAL)
MODEL, WORK, PARTLY = MLP / "mlp.tflite", DATA / "kinds/work.tflite", DATA / "kinds/partly.tflite"
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The makers' layout, with the wheel's library, which is what the rig's devices can run."""
    top = tmp_path_factory.mktemp("site")
    platform = "android_arm64" if os.uname().machine == "aarch64" else "android_x86_64"
    bare.build(
        "litert", bare.HERE / "benchmark_model.c", top / "2.4.1" / platform / "benchmark_model"
    )
    return top


def test_threads_and_kernels_are_read_back(bench):
    threads = ("--num-threads=1", "--num-threads=3")
    ran = bench(WORK, *HERE, *threads, "--backends=xnnpack", "--backends=builtin").ok()
    found = {(c["backends"][0], c["params"]["threads"]): c["effective"] for c in ran.cases}
    for (backend, count), effective in found.items():
        assert (effective["threads"], effective["nodes"]) == (count, {backend: 10})
    assert not ran.warnings & {"cpu-fallback", "setting-ignored"}


def test_inputs_go_by_the_signature_s_names_or_the_tensors(bench, tmp_path):
    a, b, y = saved(
        tmp_path, **{n: np.full((1, 4), v, "f4") for n, v in {"a": 9, "b": 4, "y": 1}.items()}
    )
    for names in ("ba", ("t1", "t0")):
        given = (f"--input={names[0]}={b}", f"--input={names[1]}={a}", "--expect", y)
        ran = bench(PARTLY, *HERE, *given).ok()
    assert "remainder(a: float32[1, 4], b: float32[1, 4])" in ran.output


def test_the_share_of_each_backend_is_shown_and_profiled(bench):
    ran = bench(PARTLY, *HERE, "--etdump").ok()
    assert "Placement:  xnnpack 1 of 2 nodes (50%), builtin 1 (50%)" in ran.output
    backends = {one["name"]: one["backend"] for one in ran.case["profile"]["operators"]}
    assert (backends.pop("FLOOR_MOD"), set(backends.values())) == ("builtin", {"xnnpack"})
    assert "cpu-fallback" not in ran.warnings


def test_any_signature_is_a_method(bench):
    model = DATA / "awkward/two_signatures.tflite"
    first = bench(model, *HERE).ok().case
    other = first["assumed"]["methods"].rpartition(" ")[2]
    second = bench(model, *HERE, "--method", other).ok().case
    assert second["model"]["method"] == other != first["model"]["method"]
    assert other in bench(model, *HERE, "--method=nope").refused("unknown-method").output


def test_open_dimensions_take_the_inputs_shapes(bench, tmp_path):
    ran = bench(DATA / "dynamic/scale.tflite", *HERE, *scale_options(tmp_path)).ok()
    assert ran.case["model"]["inputs"][0]["shape"] == [3, 4]


def test_an_absent_accelerator_is_never_a_quiet_cpu_number(bench):
    ran = bench(MODEL, *HERE, "--backends=npu").ok()
    assert "npu took none of the graph" in warned(ran.case, "cpu-fallback")
    bench(MODEL, *HERE, "--backends=npu", "--fail-on=cpu-fallback").refused("cpu-fallback")
    no_driver = {"VK_ICD_FILENAMES": os.devnull}
    bench(MODEL, *HERE, "--backends=gpu", env=no_driver).refused("missing-backend")
    assert "xnnpack?" in bench(MODEL, *HERE, "--backends=xnpack").refused("unknown-backend").output


def test_the_gpu_computes_in_the_precision_that_is_reported(bench):
    need(SWIFTSHADER.exists(), "LiteRT's GPU runs on chromium's SwiftShader")
    precisions = ("--infer-precision=FP16", "--infer-precision=FP32")
    given = (
        *HERE,
        "--backends=gpu",
        *EXPECT,
        "--budget=cosine=0.99",
        *precisions,
        "--iterations=2",
    )
    half, full = bench(MODEL, *given, env={"VK_ICD_FILENAMES": str(SWIFTSHADER)}).ok().cases
    assert [case["effective"]["infer_precision"] for case in (half, full)] == ["f16", "f32"]
    assert half["effective"]["nodes"] == {"gpu": 2}
    assert half["metrics"]["snr"]["value"] < 90 < full["metrics"]["snr"]["value"]


def test_a_missing_operator_is_named(bench, tmp_path):
    compiled = DATA / "awkward/edgetpu.tflite"
    custom = tmp_path / "custom.tflite"
    custom.write_bytes(compiled.read_bytes().replace(b"edgetpu-custom-op", b"SomebodysOperator"))
    others = (DATA / "awkward" / name for name in ("string_in.tflite", "fill.tflite"))
    ran = bench(compiled, custom, *others, *HERE)
    assert codes(ran) == [*["missing-operator"] * 2, "unsupported-type", "dynamic-shape"]
    assert "SomebodysOperator" in ran.cases[1]["error"]["message"]


def test_another_release_is_left_to_its_own_tool(bench):
    ran = bench(MODEL, *HERE, "--sdk-version=2.1.4").refused("unknown-sdk-version")
    assert "--upstream-tool" in ran.output


def test_android_gets_our_runner_on_the_prebuilt_library(bench, rig, serve, site, tmp_path):
    server, ndk = serve(site, login=b"me:hunter2"), checkout.make_ndk(tmp_path / "ndk")
    mirror = server.url.replace("//", "//me:hunter2@")
    given = (MODEL, *LITERT, "--device", rig(android=True).serials[0], "--litert-mirror", mirror)
    ran = bench(
        *given, *EXPECT, "--ndk", ndk, "--publish", tmp_path / "runners", session="build-runner"
    )
    ran = bench(*given, *EXPECT, "--ndk", ndk).ok()
    build = ran.case["runner"]["build"]
    assert (build["origin"], build["ndk"], list(build["sha256"])) == (
        "release",
        "0.0.1",
        ["libLiteRt.so"],
    )
    assert "-DANDROID_PLATFORM=android-26" in " ".join(build["cmake_args"]).replace(":STRING", "")
    assert len(server.requests) == 1
    assert "hunter2" not in ran.output + (ran.folder / "result.json").read_text()

    fetched = bench(*given, *EXPECT, "--runner-cache", tmp_path / "runners").ok()
    assert fetched.case["runner"]["sha256"] == ran.case["runner"]["sha256"]


def test_android_without_an_ndk_gets_benchmark_model(bench, rig, serve, site):
    given = (WORK, "--device", rig(android=True).serials[0], "--litert-mirror", serve(site).url)
    ran = bench(*given, *LITERT, "--warmup=2", "--iterations=7").ok()
    stats, (process,) = ran.case["stats"], ran.case["processes"]
    assert (ran.case["runner"]["name"], process["samples_ms"]) == ("benchmark_model", None)
    assert (stats["count"], process["load_ms"] > 0) == (7, True)
    assert 0 < stats["min_ms"] <= stats["mean_ms"] <= stats["max_ms"]
    assert "needs an NDK" in warned(ran.case, "aggregates-only")

    unnamed = bench(*given).ok()  # ONE has no runner there
    assert (unnamed.case["runtime"], "option-unused" in unnamed.warnings) == ("litert", False)


def test_a_mirror_that_lacks_the_files_or_serves_a_page_is_refused(bench, serve, tmp_path):
    (folder := tmp_path / "site/2.4.1/android_arm64").mkdir(parents=True)
    given = (*LITERT, "--target=android-aarch64", "--litert-mirror", serve(tmp_path / "site").url)
    assert "HTTP 404" in bench(*given, session="build-runner").refused("download-failed").output
    (folder / "benchmark_model").write_text("<html>Sign in</html>")
    ran = bench(*given, session="build-runner").refused("download-failed")
    assert "other kind of file" in ran.output


def test_a_given_benchmark_model_says_what_it_can_t_do(bench, site, tmp_path):
    tool = shutil.copytree(next(site.glob("*/*")), tmp_path / "tool") / "benchmark_model"
    given = (WORK, *HERE, "--runner", tool)
    assert "backends-unknown" in bench(*given, "--backends=gpu", "--warmup=0").ok().warnings
    bench(*given, "--etdump").refused("no-tracer")
    (ones,) = saved(tmp_path, ones=np.ones((1, 48, 48, 16), "f4"))
    bench(*given, "--input", ones).refused("bad-input")
