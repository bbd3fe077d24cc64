"""A release gate for a tiny text encoder in fp32 and int8, from the command line alone."""

import csv
import shutil

import numpy as np
import pytest

from tests.e2e import mlp
from tests.e2e.command import MODELS
from tests.needs import need
from tests.results.browser import CHROMIUM, Browser

FP32, INT8 = MODELS / "encoder.pte", MODELS / "encoder_int8.pte"
INPUT, EXPECTED = MODELS / "encoder.input.npz", MODELS / "encoder.expected.npz"
LOCAL = ("--device", "local")
FEW = ("--pairs=2", "--iterations=3", "--warmup=1", "--remeasure=0")
LENGTHS = [word for count in (16, 64, 256) for word in ("--shape", f"1x{count}")]


@pytest.fixture(params=["local", "adb"])
def device(request, rig):
    return LOCAL if request.param == "local" else ("--device", rig().serials[0])


def cosine(a, b):
    return float(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))


def test_lengths_are_swept_without_files(bench, device):
    ran = bench(FP32, INT8, *device, *LENGTHS, "--remeasure=0", "--sink=csv=rows.csv").ok()
    rows = list(csv.DictReader((bench.cwd / "rows.csv").read_text().splitlines()))
    assert [row["shape"] for row in rows] == ["1x16", "1x64", "1x256"] * 2
    assert rows[1]["input_shapes"] == "int64[1, 64]; int64[1, 64]"
    assert "input_ids: int64[1, 256], attention_mask: int64[1, 256]" in ran.output


def test_int8_s_cosine_stands_beside_its_gain(bench, device):
    ran = bench(FP32, INT8, *device, *FEW, "--input", INPUT, "--keep-outputs", session="compare")
    old, new = (
        np.fromfile(ran.ok().folder / "cases" / case["id"] / "output-0.bin", "f4").astype("f8")
        for case in ran.cases
    )
    changes = ran.result["comparisons"][0]["metrics"]
    assert changes["cosine"]["candidate"] == pytest.approx(cosine(old, new))
    assert (changes["cosine"]["verdict"], changes["size"]["verdict"]) == ("worse", "better")
    assert {"latency", "cold_start", "memory"} < changes.keys()
    assert "WORSE in" in ran.output


def test_outputs_go_by_name_where_the_model_has_names(bench, tmp_path):
    first, swapped = (mlp.DATA / f"kinds/{name}.onnx" for name in ("two_outputs", "two_swapped"))
    given, ones = (*LOCAL, "--runtime=onnxruntime"), np.ones(4, "f4")
    np.savez(tmp_path / "y.npz", minus=-ones, same=ones)
    found = bench(first, *given, "--expect=y.npz").ok().case["accuracy"]["outputs"]
    assert [(one["index"], one["name"]) for one in found] == [(1, "minus"), (0, "same")]
    (minus,) = mlp.saved(tmp_path, minus=-ones)
    bench(first, *given, f"--expect=minus={minus}").ok()
    assert (
        "same, minus" in bench(first, *given, f"--expect=nope={minus}").refused("bad-expect").output
    )
    assert (
        bench(first, swapped, *given, *FEW, session="compare")
        .ok()
        .cases[1]["accuracy"]["within_tolerance"]
    )


def test_a_comparison_s_changes_are_of_its_values_and_reach_the_rows(bench):
    given = (
        "--pairs=2",
        "--remeasure=0",
        "--shape=1x256",
        "--budget=p99=1000s",
        "--sink=csv=r.csv",
    )
    ran = bench(INT8, FP32, *LOCAL, *given, session="compare").ok()
    (comparison,) = ran.result["comparisons"]
    for one in filter(lambda one: one["ratio"], comparison["metrics"].values()):
        assert one["candidate"] / one["baseline"] == pytest.approx(one["ratio"])
    old, new = csv.DictReader((bench.cwd / "r.csv").read_text().splitlines())
    assert (old["verdict"], new["verdict"], new["baseline_id"]) == (
        "",
        comparison["verdict"],
        old["case_id"],
    )
    assert ("size (" in new["worse"], "met, by" in new["budget_outcomes"]) == (True, True)


def test_a_gated_metric_fails_the_comparison(bench):
    ran = bench(INT8, FP32, *LOCAL, *FEW, "--metric=size", "--threshold=1000", session="compare")
    assert ran.ok().result["comparisons"][0]["metrics"]["size"]["gated"]
    ran = bench(INT8, FP32, *LOCAL, *FEW, "--metric=size=5%", "--threshold=1000", session="compare")
    assert "worse in size" in ran.refused("regression").output


def test_a_baseline_over_budget_only_warns(bench):
    budget = f"--budget=size={INT8.stat().st_size},cosine=0.9"
    ran = bench(FP32, INT8, *LOCAL, *FEW, "--input", INPUT, budget, session="compare").ok()
    assert [[one["met"] for one in case["budgets"]] for case in ran.cases] == [[False], [True] * 2]
    assert "baseline-over-budget" in ran.warnings
    assert "outputs-differ" not in ran.warnings


def test_the_gate_passes_and_replays(bench, device):
    budgets = ("--budget=p99=1000s", "--budget=memory=150MB", "--budget=cosine=0.99")
    files = ("--input", INPUT, "--expect", EXPECTED)
    ran = bench(INT8, *device, *files, "--rate=200", "--iterations=100", *budgets).ok()
    assert [one["met"] for one in ran.case["budgets"]] == [True] * 3
    (process,) = ran.case["processes"]
    assert process["sustained"]["due"] == len(process["samples_ms"]) == 100
    assert all(at >= n / 200 for n, at in enumerate(process["sample_times_s"]))
    again = bench("--replay", ran.folder, *device, MODELS).ok().case
    assert (again["id"], again["params"]) == (ran.case["id"], ran.case["params"])
    assert [one["limit"] for one in again["budgets"]] == [1e6, 150e6, 0.99]


def test_a_broken_budget_keeps_its_numbers_and_an_unmeasured_one_fails(bench):
    files = ("--input", INPUT, "--expect", EXPECTED)
    ran = bench(INT8, *LOCAL, *files, "--budget=cosine=1").refused("over-budget")
    assert (ran.case["status"], ran.case["stats"]["count"]) == ("ok", 10)
    assert "under by" in ran.result["error"]["message"]
    ran = bench(INT8, *LOCAL, "--budget=p99=1000s,cosine=0.5").refused("budget-not-measured")
    assert [one["met"] for one in ran.case["budgets"]] == [False, False]


def test_samples_of_several_lengths_run_in_one_process(bench, device, tmp_path):
    """Padding that the mask hides leaves the embedding as it is, so all but one must match."""
    (folder := tmp_path / "samples").mkdir()
    given, expected = dict(np.load(INPUT)), np.load(EXPECTED)["embedding"]
    for name, padding in (("a", 0), ("b", 40), ("c", 8)):
        padded = {key: np.pad(own, ((0, 0), (0, padding))) for key, own in given.items()}
        np.savez(folder / f"{name}.input.npz", **padded)
        np.savez(folder / f"{name}.expected.npz", expected[:, ::-1] if name == "c" else expected)
    ran = bench(FP32, *device, "--input", folder, "--budget=cosine=-1").ok()
    (output,) = ran.case["accuracy"]["outputs"]
    worst = cosine(expected, expected[:, ::-1])
    assert (output["worst_sample"], output["worst"]["cosine"]) == (
        "c",
        pytest.approx(worst, abs=1e-4),
    )
    assert output["mean"]["cosine"] == pytest.approx((2 + worst) / 3, abs=1e-4)
    assert ran.case["model"]["inputs"][0]["shape"] == [1, 56]
    log = (ran.folder / "cases" / ran.case["id"] / "check.log").read_text()
    assert log.count('"started"') == 1
    assert (
        "c.expected.npz"
        in bench(FP32, *device, "--input", folder).refused("output-mismatch").output
    )


@pytest.mark.parametrize("model", ["scale.onnx", "scale.tflite"])
def test_runtimes_that_fix_shapes_on_loading_take_samples_too(bench, tmp_path, model):
    for rows in (1, 3, 2):
        z = np.arange(4.0 * rows, dtype="f4").reshape(rows, 4)
        np.savez(tmp_path / f"{rows}.input.npz", a=z + 100, z=z, unused=z)
        np.savez(tmp_path / f"{rows}.output.npz", z * [1, 2, 3, 4] - (z + 100))
    exact = ("--infer-precision=FP32",) if model.endswith("onnx") else ()
    ran = bench(mlp.DATA / "dynamic" / model, *LOCAL, "--input", tmp_path, *exact).ok()
    assert (ran.case["accuracy"]["samples"], ran.case["accuracy"]["within_tolerance"]) == (3, True)


def test_onnx_s_test_data_is_a_folder_of_samples(bench, tmp_path):
    for number in (0, 1):
        (folder := tmp_path / "data" / f"test_data_set_{number}").mkdir(parents=True)
        shutil.copy(mlp.DATA / "awkward/input_0.pb", folder)
    model, given = mlp.DATA / "awkward/lin.onnx", ("--input", tmp_path / "data")
    ran = bench(model, model, *LOCAL, *FEW, *given, session="compare").ok()
    assert (ran.cases[1]["accuracy"]["samples"], ran.cases[1]["metrics"]["cosine"]["value"]) == (
        2,
        1,
    )


def test_each_model_takes_the_names_that_it_has(bench, tmp_path):
    z, a = mlp.saved(tmp_path, z=np.ones((2, 4), "f4"), a=np.zeros((2, 4), "f4"))
    models = (FP32, mlp.DATA / "dynamic/scale.onnx")
    given = ("--input", INPUT, f"--input=a={a}", f"--input=z={z}")
    ran = bench(*models, *LOCAL, *FEW, *given, session="compare").ok()
    assert [case["assumed"]["not taken"] for case in ran.cases] == [
        "a, z",
        "input_ids, attention_mask",
    ]
    again = bench(
        "--replay", ran.folder, *LOCAL, tmp_path, MODELS, mlp.DATA, session="compare"
    ).ok()
    assert [case["id"] for case in again.cases] == [case["id"] for case in ran.cases]


def test_floats_reach_a_model_with_quantised_inputs_and_outputs(bench):
    files = ("--input", MODELS / "quantised_io.input0.npy")
    files += ("--expect", MODELS / "quantised_io.expected0.npy")
    ran = bench(MODELS / "quantised_io.pte", *LOCAL, *files, "--budget=snr=30dB").ok()
    assert ran.case["metrics"]["max_error"]["value"] < 0.02


def test_a_late_inference_doesn_t_move_the_later_deadlines(bench):
    ran = bench(FP32, *LOCAL, "--rate=1000000", "--duration=200ms", "--budget=missed=1%")
    run = ran.refused("over-budget").case["processes"][0]["sustained"]
    assert run["due"] == run["missed"] == 200_000 > run["count"]
    assert ran.case["metrics"]["missed"]["value"] == 1
    assert "missed is 100% against a budget of 1%" in ran.output


def test_a_long_run_keeps_few_samples_and_counts_them_all(bench):
    ran = bench(MODELS / "add.pte", *LOCAL, "--rate=1000000", "--iterations=600000").ok()
    (process,), found = ran.case["processes"], ran.case["stats"]
    run, times = process["sustained"], process["sample_times_s"]
    assert 65_536 <= len(process["samples_ms"]) == len(times) < 131_072
    assert times == sorted(times)
    for counts in ([n for _, n in run["histogram"]], [one["count"] for one in run["stretches"]]):
        assert sum(counts) == found["count"] == 600_000
    assert found["max_ms"] == max(one["max_ms"] for one in run["stretches"])
    assert found["min_ms"] <= found["median_ms"] <= found["p99_ms"] <= found["max_ms"]


def test_heat_in_mid_run_is_in_the_result_and_nothing_is_discarded(bench, rig, tmp_path):
    phone = rig()
    service = phone.data() / "rig/dumpsys/thermalservice"
    hot = service.read_text().replace("35.0", "70.0").replace("mStatus=0", "mStatus=2")
    given = ("--device", phone.serials[0], "--duration=5s", "--rate=30", "--sink=html=report.html")
    ran = bench.start(INT8, *given, "--shape=1x16")
    ran.until(lambda: "--period" in phone.shell(0, "ps -Aww -o args"))
    service.write_text(hot)
    (process,) = ran.wait().ok().case["processes"]
    run = process["sustained"]
    assert (ran.case["discarded"], "throttled" in ran.warnings) == ([], True)
    assert 70 in [one["conditions"]["temperatures_c"]["AP"] for one in run["readings"]]
    first = next(one for one in run["readings"] if one["conditions"]["throttled"])
    assert (process["before"]["throttled"], run["throttled_at_s"]) == (None, first["at_s"])
    assert "70 C (AP)" in ran.output

    need(CHROMIUM, "the report's tests need chromium")
    browser = Browser(tmp_path)
    try:
        browser.open(tmp_path / "report.html")
        drawn = browser.js("document.querySelector('#sustained .plot').data.map(one => one.name)")
    finally:
        browser.close()
    assert drawn == ["Slowest", "Median", "Deadline", "Missed deadlines", "Hottest sensor"]


def test_other_runtimes_say_that_they_have_no_use_for_an_etrecord(bench):
    models = [mlp.MLP / name for name in ("mlp-vmvx.vmfb", "mlp.circle", "mlp.xml")]
    for case in bench(*models, *LOCAL, "--etrecord", MODELS / "encoder.etrecord").ok().cases:
        assert "no use for --etrecord" in mlp.warned(case, "option-unused")


def test_a_runtime_s_own_tool_takes_a_shape_but_can_t_be_paced(bench):
    model = mlp.MLP / "mlp-llvm-cpu.vmfb"
    bench(model, *LOCAL, "--rate=30").refused("needs-own-runner")
    shape = "x".join(map(str, bench(model, *LOCAL).ok().case["model"]["inputs"][0]["shape"]))
    assert bench(model, *LOCAL, "--shape", shape, *mlp.EXPECT).ok().case["accuracy"]
