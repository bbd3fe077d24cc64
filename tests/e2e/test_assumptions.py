"""What was chosen for the user stands beside the number, and a failure names its true cause."""

import re

import numpy as np

from tests.e2e.mlp import DATA, LOCAL, MLP, codes, saved, warned

AWKWARD = DATA / "awkward"


def awkward(*names):
    return [AWKWARD / name for name in names]


def test_valid_models_run_and_their_setups_are_shown(bench):
    names = ("stateful_kv.xml", "bounded.xml", "empty_past.onnx", "string_out.onnx")
    ran = bench(*awkward(*names, "ext_if/model.onnx"), *LOCAL, "--sink=markdown=s.md").ok()
    stateful, bounded, *_ = ran.cases
    assert (stateful["effective"]["state"], "state" in bounded["effective"]) == ("reset", False)
    assert bounded["model"]["inputs"][0]["shape"] == [2, 4]
    for text in (ran.output, (bench.cwd / "s.md").read_text()):
        wanted = ("all ones", "reset before each", "x = 2", "precision:", "version:")
        assert all(words in text.lower() for words in wanted), text


def test_each_iteration_of_a_stateful_model_starts_from_the_same_state(bench):
    """Without the reset, a cache that grows would take gigabytes and minutes over these."""
    for api in ("sync", "async"):
        words = ("--iterations=20000", "--timeout=120", f"--api={api}")
        assert bench(AWKWARD / "stateful_kv.xml", *LOCAL, *words).ok().case["stats"]["count"]


def test_the_inputs_are_called_by_their_names_and_float8_is_read_as_such(bench):
    ran = bench(AWKWARD / "lin.onnx", *LOCAL, "--input", AWKWARD / "input_0.pb").ok()
    assert "Inputs:     x: float32[1, 8] (from input_0.pb)" in ran.output
    assert "input_0.pb to local" in [task["task"] for task in ran.tasks("push")]
    assert ran.case["assumed"] == {"inputs": "from input_0.pb"}
    bench(AWKWARD / "f8_out.onnx", *LOCAL, "--expect", AWKWARD / "ones4.npy").ok()


def test_a_mismatch_blames_the_precision_only_where_it_is_lower(bench):
    (wrong,) = saved(bench.cwd, y=np.full((1, 4), 1e6, "float32"))
    model = (AWKWARD / "lin.onnx", *LOCAL)
    used = bench(*model).ok().case["effective"]["infer_precision"]
    error = bench(*model, "--expect", wrong).refused("output-mismatch").case["error"]
    assert ("--infer-precision FP32" in error["hint"]) == (used != "f32")
    assert "The inputs were all ones" in error["message"]


def test_openvino_s_failures_name_their_causes(bench):
    ran = bench(*awkward("index_one.onnx", "string_in.tflite"), *LOCAL, "--runtime=openvino")
    assert codes(ran) == ["execution-failed", "unsupported-type"]
    assert "An index is out of range. The inputs were all ones." in ran.output
    assert "\\u000a" not in ran.output


def test_a_graph_that_is_not_read_here_still_tells_of_a_guessed_dimension(bench):
    model = f"device:{AWKWARD / 'bounded.xml'}"
    assert "input 0 = 2" in warned(bench(model, *LOCAL).ok().case, "assumed-batch")


def test_what_one_lacks_is_named_and_the_remedy_works(bench):
    models = awkward("dense_int8.tflite", "fill.tflite")
    ran = bench(*models, AWKWARD / "string_in.tflite", *LOCAL, "--runtime=onert")
    assert codes(ran) == ["unsupported-type", "dynamic-shape", "unsupported-type"]
    assert ["--runtime openvino" in case["error"]["hint"] for case in ran.cases] == [1, 1, 0]
    bench(*models, *LOCAL, "--runtime=openvino").ok()


def test_a_failure_after_some_iterations_blames_the_state_and_the_remedy_works(bench):
    model = AWKWARD / "kv_own_pos.pte"
    ran = bench(model, AWKWARD / "old_layout.pte", *LOCAL)
    assert codes(ran) == ["execution-failed", "model-too-old"]
    error = ran.cases[0]["error"]
    assert ("iteration 9 of 11" in error["message"], "carries over" in error["hint"]) == (1, 1)
    remedy = re.search(r"--warmup \d+ --iterations \d+", error["hint"])[0].split()
    output = bench(model, *LOCAL, *remedy, "--num-threads=2").ok().output
    assert "State:      carries over" in output
    assert "Threads:    1 for most operators" in output


def test_outputs_of_other_shapes_are_no_matter_of_tolerance(bench):
    ran = bench(AWKWARD / "lin.onnx", MLP / "mlp.onnx", *LOCAL, "--pairs=2", session="compare")
    message = warned(ran.ok().cases[1], "outputs-differ")
    assert message
    assert "tol" not in message


def test_an_option_that_no_build_uses_is_not_dropped(bench):
    ran = bench(MLP / "mlp.circle", *LOCAL, "--android-api=30", "--fail-on=option-unused")
    assert "--android-api has no effect" in ran.refused("option-unused").output


def test_a_remedy_names_the_key_that_the_file_has(bench):
    (bench.cwd / "e.yaml").write_text(
        "openvino: {source_dir: none, toolchain: {abi: riscv64}}\n"
        f"device: {{kind: android}}\nmodels: [{{name: lin, path: {AWKWARD}/lin.onnx}}]\n"
    )
    for session in ("bench", "plan"):
        output = bench("--config=e.yaml", "--sdk-version=2026.5.1", *LOCAL, session=session).output
        assert re.search(r"Leave `abi` \(\S*e.yaml:1:42\) out", output), output
    assert "--config" in bench("e.yaml", *LOCAL).refused("unknown-model-type").output
