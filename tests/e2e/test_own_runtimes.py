"""Formats whose default isn't their own runtime, and all runtimes side by side."""

import shlex

from tests.e2e.command import MODELS
from tests.e2e.mlp import DATA, EXPECT, LOCAL, MLP, codes

TFLITE, NOT_FOR_ONE = MLP / "mlp.tflite", DATA / "awkward/dense_int8.tflite"
RUNTIMES = ("executorch", "litert", "onnxruntime", "openvino", "onert", "iree")


def notes(ran):
    said = [event["message"] for event in ran.events if event["event"] == "note"]
    return [note for note in said if not note.startswith("Waiting for")]  # another test's run


def test_the_defaults_stay_and_a_line_names_each_format_s_own(bench):
    ran = bench(TFLITE, MLP / "mlp.onnx", MLP / "mlp.circle", *LOCAL).ok()
    assert [case["runtime"] for case in ran.cases] == ["onert", "openvino", "onert"]
    assert notes(ran) == [
        ".tflite goes to onert by default; its own runtime is --runtime litert.",
        ".onnx goes to openvino by default; its own runtime is --runtime onnxruntime.",
    ]
    assert not notes(bench(TFLITE, *LOCAL, "--runtime=onert").ok())


def test_a_default_that_runs_no_file_gives_way_and_says_so(bench):
    ran = bench(NOT_FOR_ONE, MODELS / "add.pte", *LOCAL, nox=[]).ok()
    assert [case["runtime"] for case in ran.cases] == ["litert", "executorch"]
    assert "Warning [runtime-switched] onert, the default, ran none" in ran.output
    assert ran.result["command"].endswith("--runtime executorch --runtime litert")
    resumed = bench("--resume", ran.folder, folder=ran.folder).ok()
    assert [case["id"] for case in resumed.cases] == [case["id"] for case in ran.cases]


def test_that_holds_without_a_first_run_and_in_a_comparison(bench):
    assert bench(NOT_FOR_ONE, *LOCAL, "--warmup=0").ok().case["runtime"] == "litert"
    ran = bench(NOT_FOR_ONE, NOT_FOR_ONE, *LOCAL, "--pairs=2", session="compare").ok()
    assert [case["runtime"] for case in ran.cases] == ["litert"] * 2


def test_otherwise_the_failure_prints_a_command_that_works(bench):
    for models, env in (([NOT_FOR_ONE], {"CI": "true"}), ([NOT_FOR_ONE, TFLITE], {})):
        ran = bench(*models, *LOCAL, env=env)
        assert (ran.status, {case["runtime"] for case in ran.cases}) == (1, {"onert"})
        command = ran.cases[0]["error"]["hint"].partition("own runtime: benchtasks bench ")[2]
        mended = bench(*shlex.split(command), env=env).ok()
        assert [case["runtime"] for case in mended.cases] == ["litert"] * len(models)


def test_no_printed_command_adds_cases_or_keeps_another_runtime_s_options(bench):
    def hint(*words):
        return bench(NOT_FOR_ONE, *words, *LOCAL, env={"CI": "1"}).cases[0]["error"]["hint"]

    assert hint(MLP / "mlp.onnx").endswith("local --runtime litert --runtime onnxruntime")
    assert hint(MLP / "mlp.xml").endswith("--runtime litert, in a run of its own.")
    for words in (["--sdk-version=0.1.0"], ["--backends=cpu", "--backends=ruy"]):
        assert hint(*words).endswith("--runtime litert, without another runtime's options.")
        assert {case["runtime"] for case in bench(NOT_FOR_ONE, *words, *LOCAL).cases} == {"onert"}
    assert "--runtime" not in bench(NOT_FOR_ONE, MLP / "mlp.xml", *LOCAL).ok().result["command"]


def test_a_named_runtime_and_a_file_that_neither_runs_stay_as_they_are(bench):
    for words in ([NOT_FOR_ONE, "--runtime=onert"], [DATA / "awkward/edgetpu.tflite"]):
        ran = bench(*words, *LOCAL)
        assert (ran.case["runtime"], all(codes(ran))) == ("onert", True)
        assert "own runtime:" not in ran.output


def test_one_command_ranks_every_runtime(bench):
    files = [MLP / name for name in ("mlp.pte", "mlp.tflite", "mlp.onnx", "mlp-vmvx.vmfb")]
    given = (*(f"--runtime={name}" for name in RUNTIMES), "--infer-precision=FP32", *EXPECT)
    few = ("--pairs=2", "--iterations=3", "--warmup=1", "--remeasure=0")
    ran = bench(*files, *given, *LOCAL, *few, session="compare").ok()
    (ranking,) = ran.result["rankings"]
    assert (len(ranking["cases"]), {c["runtime"] for c in ran.cases}) == (7, set(RUNTIMES))
    heading, *rows = ran.output.partition("Ranking, fastest first:\n")[2].splitlines()[:8]
    assert "Memory MB  Cosine  Precision" in heading
    assert sorted("f32" in row for row in rows) == [False] * 5 + [True] * 2
    assert all(case["metrics"]["cosine"]["value"] > 0.9999 for case in ran.cases)
