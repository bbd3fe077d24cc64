"""ONNX Runtime's real library, under our runner and under a stand-in for its perf_test."""

import os
import subprocess
import zipfile

import numpy as np
import pytest

from benchtasks.build import ndk, toolchain
from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, codes, scale_options, warned
from tests.standins import bare, checkout

ORT = ("--runtime", "onnxruntime")
HERE = (*ORT, *LOCAL)
KINDS, MODEL = DATA / "kinds", MLP / "mlp.onnx"
# In place of the library: it says how it finds the variable when it starts.
WITNESS = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void start(void) {
  fprintf(stderr, "telemetry is %s\\n", getenv("ORT_DISABLE_TELEMETRY") ? "off" : "on");
}
"""


def test_threads_are_read_back_and_stay_on_the_cores_given(bench):
    ran = bench(MODEL, *HERE, "--num-threads=1", "--num-threads=3").ok()
    assert [case["effective"]["threads"] for case in ran.cases] == [1, 3]
    core = min(os.sched_getaffinity(0))
    assert bench(MODEL, *HERE, f"--cpus={core}").ok().case["effective"]["threads"] == 1


def test_external_data_names_and_open_dimensions(bench, tmp_path):
    model = DATA / "dynamic/scale.onnx"
    _, z, _, a, *expect = scale_options(tmp_path)
    bench(model, *HERE, f"--input=a={a}", f"--input=z={z}", *expect).ok()
    ran = bench(model, *HERE, "--shape=rows=7").ok()
    assert [one["shape"] for one in ran.case["model"]["inputs"]] == [[7, 4]] * 2


def test_samples_of_several_shapes(bench, tmp_path):
    for rows in (1, 3, 2):
        z = np.arange(4.0 * rows, dtype="f4").reshape(rows, 4)
        np.savez(tmp_path / f"{rows}.input.npz", a=z + 100, z=z)
        np.savez(tmp_path / f"{rows}.output.npz", z * [1, 2, 3, 4] - (z + 100))
    accuracy = bench(DATA / "dynamic/scale.onnx", *HERE, "--input", tmp_path).ok().case["accuracy"]
    assert (accuracy["samples"], accuracy["within_tolerance"]) == (3, True)


@pytest.mark.parametrize(("folder", "outputs"), [("full", 5), ("empty", 3)])
def test_sequences_optionals_and_strings(bench, folder, outputs):
    case = bench(KINDS / "containers.onnx", *HERE, "--input", KINDS / folder).ok().case
    assert (len(case["accuracy"]["outputs"]), case["metrics"]["max_error"]["value"]) == (outputs, 0)


def test_those_can_t_be_made_up_or_given_in_another_order(bench):
    bench(KINDS / "containers.onnx", *HERE).refused("dynamic-shape")
    files = [f"--input={KINDS}/full/input_{n}.pb" for n in (0, 3, 2, 1)]
    bench(KINDS / "containers.onnx", *HERE, *files).refused("bad-input")
    bench(KINDS / "containers.onnx", *HERE, *files[:2]).refused("input-count")


def test_an_open_rank_is_not_taken_for_a_scalar(bench):
    for model in (KINDS / "open_rank.onnx", f"device:{KINDS}/open_rank.onnx"):
        bench(model, *HERE).refused("dynamic-shape")


def test_the_profile_leaves_out_the_warm_up(bench):
    ran = bench(KINDS / "work.onnx", *HERE, "--etdump", "--warmup=3", "--iterations=4").ok()
    profile = ran.case["profile"]
    convolutions = [one for one in profile["operators"] if "Conv" in one["kind"]]
    assert (profile["runs"], len(convolutions)) == (4, 10)
    assert {(one["backend"], one["calls"]) for one in convolutions} == {("cpu", 1)}


def test_a_missing_operator_is_named(bench):
    ran = bench(KINDS / "custom.onnx", KINDS / "no_kernel.onnx", *HERE)
    assert codes(ran) == ["missing-operator"] * 2
    for case, name in zip(ran.cases, ("example:Warp", "Conv"), strict=True):
        assert name in case["error"]["message"]


def test_an_absent_provider_is_never_a_quiet_cpu_number(bench):
    ran = bench(MODEL, *HERE, "--backends=nnapi", "--backends=qnn", "--backends=cpu").ok()
    said = [warned(case, "cpu-fallback").partition(",")[0] for case in ran.cases]
    assert said == ["nnapi took none of the graph", "qnn took none of the graph", ""]
    bench(MODEL, *HERE, "--backends=qnn", "--fail-on=cpu-fallback").refused("cpu-fallback")


def test_android_gets_our_runner_on_the_archive_s_library(bench, rig, serve, tmp_path):
    folder = tmp_path / "maven/com/microsoft/onnxruntime/onnxruntime-android/1.32.0"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "onnxruntime-android-1.32.0.aar", "w") as archive:
        archive.writestr("jni/x86/libonnxruntime.so", "another CPU's")
        archive.write(
            bare.library("onnxruntime"), f"jni/{ndk.abi(toolchain.host())}/libonnxruntime.so"
        )
    server, phone = serve(tmp_path / "maven"), rig(android=True).serials[0]
    given = (MODEL, *ORT, "--device", phone, "--onnxruntime-mirror", server.url, *EXPECT)
    bench(*given).refused("ndk-missing")
    given += ("--ndk", checkout.make_ndk(tmp_path / "ndk"))
    assert list(bench(*given).ok().case["runner"]["build"]["sha256"]) == [
        "onnxruntime-android-1.32.0.aar"
    ]
    assert (bench(*given).ok().statuses["build-runner"], len(server.requests)) == ("cached", 1)


def test_our_runner_switches_telemetry_off_before_the_library_starts(bench, tmp_path):
    ran = bench(MODEL, *HERE, "--push-dir", tmp_path / "store").ok()
    runner = next((tmp_path / "store").rglob(ran.case["runner"]["name"]))
    (alone := tmp_path / runner.name).write_bytes(runner.read_bytes())
    alone.chmod(0o755)
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libonnxruntime.so"]
    subprocess.run(compiler, input=WITNESS, text=True, check=True)
    done = subprocess.run([alone, "--model", MODEL], env={}, capture_output=True, text=True)
    assert done.stderr == "telemetry is off\n"


def test_a_given_perf_test_gives_samples_with_telemetry_off(bench, rig, tmp_path):
    tool = bare.build(
        "onnxruntime", bare.HERE / "perf_test.c", tmp_path / "out/onnxruntime_perf_test"
    )
    given = (MODEL, *ORT, "--device", rig().serials[0], "--runner", tool)
    ran = bench(*given, "--warmup=3", "--iterations=7").ok()
    (process,) = ran.case["processes"]
    assert (len(process["samples_ms"]), process["load_ms"] > 0) == (7, True)
    assert "setting-ignored" not in ran.warnings
    bench(*given, *EXPECT).refused("no-outputs")
