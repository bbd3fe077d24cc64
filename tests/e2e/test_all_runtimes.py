"""What each runtime beside ExecuTorch must do, with its real wheel."""

import shutil

import numpy as np
import pytest

from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, codes, saved, scale_options

MODELS = {
    "mlp-llvm-cpu.vmfb": "iree",
    "mlp-vmvx.vmfb": "iree",
    "mlp_circle_nnpkg": "onert",
    "mlp_tflite_nnpkg": "onert",
    "mlp.circle": "onert",
    "mlp.tflite": "onert",
    "mlp.xml": "openvino",
    "mlp.onnx": "openvino",
}
ONE_OF_EACH = [MLP / "mlp-vmvx.vmfb", MLP / "mlp.circle", MLP / "mlp.onnx"]
# For whatever checks outputs. Left to itself, OpenVINO picks bf16 or f16 where the CPU has them.
F32 = ("--infer-precision", "FP32")


@pytest.mark.parametrize("where", ["local", "rig"])
def test_each_model_is_measured_and_checked_and_a_second_run_pushes_nothing(
    bench, request, tmp_path, where
):
    if where == "rig":
        device = ("--device", request.getfixturevalue("rig")().serials[0])
    else:
        device = (*LOCAL, "--push-dir", tmp_path / "store")
    words = (*(MLP / name for name in MODELS), *device, *EXPECT, *F32)
    words += ("--iterations", 7, "--warmup", 2)
    first = bench(*words).ok()
    assert {case["model"]["name"]: case["runtime"] for case in first.cases} == MODELS
    for case in first.cases:
        (process,) = case["processes"]
        assert (len(process["warmup_ms"]), len(process["samples_ms"])) == (2, 7)
        assert (process["sample_kind"], min(process["samples_ms"]) > 0) == ("call", True)
        assert "outputs match" in case["checked"]
    assert first.steps["push"]["bytes_pushed"] > 0

    second = bench(*words).ok()
    assert (second.statuses["build-runner"], second.statuses["push"]) == ("cached", "cached")
    assert second.steps["push"]["bytes_pushed"] == 0


def test_the_formats_own_runtimes_do_the_same_over_adb(bench, rig):
    runtimes = ("--runtime=litert", "--runtime=onnxruntime", "--device", rig().serials[0])
    words = (MLP / "mlp.tflite", MLP / "mlp.onnx", *runtimes, *EXPECT)
    assert [case["runtime"] for case in bench(*words).ok().cases] == ["litert", "onnxruntime"]
    assert bench(*words).ok().steps["push"]["bytes_pushed"] == 0


def test_the_inputs_reach_the_model_whatever_their_names(bench, tmp_path):
    odd = "=1+1 <b>'x\";, é"
    models = [shutil.copy(path, tmp_path / f"{odd}{path.suffix}") for path in ONE_OF_EACH]
    (ones := tmp_path / f"{odd}.raw").write_bytes(np.ones(64, "float32").tobytes())
    bench(*models, *LOCAL, "--input", ones, *EXPECT, *F32).ok()

    (twos,) = saved(tmp_path, twos=np.full((1, 64), 2, "float32"))
    ran = bench(*models, *LOCAL, "--input", twos, *EXPECT, *F32)
    assert codes(ran) == ["output-mismatch"] * 3


def test_inputs_keep_their_order_and_set_an_open_shape(bench, tmp_path):
    models = [DATA / f"dynamic/scale.{suffix}" for suffix in ("tflite", "onnx", "xml")]
    runtimes = ("--runtime", "onert", "--runtime", "openvino", *F32)
    ran = bench(*models, *runtimes, *LOCAL, *scale_options(tmp_path)).ok()
    assert [case["model"]["inputs"][1]["shape"] for case in ran.cases] == [[3, 4]] * 4

    (tmp_path / "one-row.json").write_text("[0, 1, 2, 3]")
    assert (
        "assumed-batch"
        in bench(*models, *runtimes, *LOCAL, "--expect", "one-row.json").ok().warnings
    )


def test_each_gives_a_profile(bench):
    for case in bench(*ONE_OF_EACH, *LOCAL, "--etdump", "--iterations", 50).ok().cases:
        operators = case["profile"]["operators"]
        assert operators[0]["mean_ms"] > 0
        assert 0 < sum(operator["share"] for operator in operators) <= 1 + 1e-9


def test_compare_sets_openvino_against_one_on_the_one_tflite(bench):
    runtimes = ("--runtime", "onert", "--runtime", "openvino", *F32)
    ran = bench(MLP / "mlp.tflite", *runtimes, *LOCAL, "--pairs", 3, session="compare").ok()
    (comparison,) = ran.result["comparisons"]
    runtime_of = {case["id"]: case["runtime"] for case in ran.cases}
    sides = [runtime_of[comparison[side]] for side in ("baseline", "candidate")]
    assert sides == ["onert", "openvino"]
    assert (comparison["pairs"], comparison["ratio"] > 0) == (3, True)
    assert not any("output" in code for code in ran.warnings)


def test_android_without_a_runner_gets_the_remedy(bench, rig):
    phone = rig(android=True).serials[0]
    ran = bench(*ONE_OF_EACH, "--device", phone, env={"CI": "true"}).refused("no-runner")
    assert codes(ran) == ["no-runner"] * 3
    assert all("--runner" in case["error"]["hint"] for case in ran.cases)
