"""Valid models that are easy to misread, and files that only look like models."""

import shutil

import numpy as np
import pytest

from benchtasks.errors import BenchError
from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Tensor
from benchtasks.runtimes.formats import modelfile
from tests.runtimes import checking
from tests.runtimes.test_other_models import DATA, MLP, read, refusal, specs

AWKWARD = DATA / "awkward"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
TFLITE_RUNTIMES = pytest.mark.parametrize("runtime", ["onert", "openvino"])


@TFLITE_RUNTIMES
def test_a_signature_is_run_or_refused_but_never_swapped(runtime):
    path = AWKWARD / "two_signatures.tflite"
    default, asked = read(runtime, path), read(runtime, path, method="decode")
    assert (default.method, "prefill" in default.assumed["methods"]) == ("decode", True)
    assert (asked.method, asked.assumed, asked.warnings) == ("decode", {}, ())
    assert refusal(runtime, path, method="prefill").code == "unsupported-method"
    assert "decode, prefill" in refusal(runtime, path, method="encode").message


def test_a_first_method_that_is_not_forward_is_said_to_be_the_default():
    default = read("executorch", AWKWARD / "forward_second.pte")
    assert (default.method, default.assumed["methods"].endswith("forward")) == ("embed", True)
    assert [notice.code for notice in default.warnings] == ["assumed-method"]
    asked = read("executorch", AWKWARD / "forward_second.pte", method="embed")
    assert (asked.assumed, asked.warnings) == ({}, ())


def test_of_two_ways_to_name_a_function_the_loser_is_not_dropped_silently():
    model = read("iree", DATA / "iree/functions.vmfb", method="scalar", function="pair")
    assert [notice.code for notice in model.warnings] == ["option-unused"]


@pytest.mark.parametrize(
    ("runtime", "name", "stateful"),
    [
        ("executorch", "awkward/kv_own_pos.pte", True),
        ("executorch", "executorch/llama_chunked_q4_sdpa.pte", True),
        ("executorch", "executorch/unplanned.pte", False),  # it overwrites an input
        ("openvino", "awkward/stateful_kv.xml", True),
        ("openvino", "mlp/mlp.xml", False),
    ],
)
def test_state_is_seen_in_the_file(runtime, name, stateful):
    assert read(runtime, DATA / name).stateful == stateful


def test_a_length_of_zero_is_fixed():
    model = read("openvino", AWKWARD / "empty_past.onnx")
    assert (specs(model)[0], model.warnings) == ("float32[1, 0, 4]", ())


def test_a_guessed_dimension_goes_by_its_own_name():
    model = read("openvino", AWKWARD / "seq_first.onnx")
    (notice,) = model.warnings
    assert all("seq_len = 1" in text for text in (notice.message, model.assumed["shapes"]))
    assert ("batch" in notice.message, "--input" in notice.message) == (False, True)


def test_open_inputs_are_all_named_and_the_remedy_works(tmp_path):
    error = refusal("openvino", AWKWARD / "tokens.onnx")
    assert "input_ids int64[batch, seq]; token_type_ids int64[batch, seq]" in error.message
    files = [tmp_path / name for name in error.hint.split() if name.endswith(".npy")]
    for file in files:
        np.save(file, np.ones((1, 5), "int64"))
    assert specs(read("openvino", AWKWARD / "tokens.onnx", inputs=files)) == ["int64[1, 5]"] * 2


def test_weights_that_only_a_branch_names_go_with_the_model():
    assert "model.onnx_data" in read("openvino", AWKWARD / "ext_if/model.onnx").files


def test_weights_are_found_in_any_letter_case(tmp_path):
    shutil.copy(MLP / "mlp.bin", tmp_path / "MLP.BIN")
    model = read("openvino", shutil.copy(MLP / "mlp.xml", tmp_path / "MLP.XML"))
    assert model.files["MLP.bin"] == str(tmp_path / "MLP.BIN")


@TFLITE_RUNTIMES
def test_an_accelerator_s_operator_is_named_before_anything_runs(runtime):
    error = refusal(runtime, AWKWARD / "edgetpu.tflite")
    assert (error.code, "edgetpu-custom-op" in error.message) == ("missing-operator", True)


@pytest.mark.parametrize(
    ("runtime", "source", "suffix", "words"),
    [
        ("openvino", "ir_v6.xml", ".xml", "too old"),
        ("executorch", "lin.bpte", ".pte", "a bundled program"),
        ("openvino", "saved_model.pb", ".pb", "SavedModel"),
        ("openvino", "lin.onnx", ".pb", "is an ONNX model"),
        ("openvino", "input_0.pb", ".pb", "is an ONNX tensor"),
        ("openvino", "input_0.pb", ".onnx", "is an ONNX tensor"),
        ("openvino", "x18.npy", ".onnx", "a NumPy array"),
        *(("openvino", "page.onnx", s, "a web page") for s in (".onnx", ".pb", ".xml", ".tflite")),
        ("iree", "page.onnx", ".vmfb", "a web page"),
        ("executorch", "page.onnx", ".pte", "a web page"),
    ],
)
def test_a_whole_file_is_called_what_it_is(runtime, source, suffix, words, tmp_path):
    error = refusal(runtime, shutil.copy(AWKWARD / source, tmp_path / f"m{suffix}"))
    assert (words in error.message, "damaged" in error.message) == (True, False)


def test_a_saved_model_s_folder_and_an_experiment_are_known_by_their_names(tmp_path):
    shutil.copy(AWKWARD / "saved_model.pb", tmp_path)
    assert "SavedModel" in refusal("onert", tmp_path).message
    assert "--config" in modelfile.identify("study.yml")[1]


def test_a_pointer_is_noticed_in_the_place_of_any_file(tmp_path):
    for name in ("mlp.bin", "x.npy", "x.raw"):
        (tmp_path / name).write_text(POINTER * 1000)  # long enough to pass for the weights
    errors = [
        refusal("openvino", shutil.copy(MLP / "mlp.xml", tmp_path)),
        *(refusal("onert", MLP / "mlp.circle", inputs=[tmp_path / n]) for n in ("x.npy", "x.raw")),
    ]
    assert all("git lfs pull" in error.hint for error in errors)


@pytest.mark.parametrize(
    ("encoded", "dtype", "values"),
    [
        (b"\x08\x02\x10\x01\x4a\x08\0\0\x80\x3f\0\0\0\x40\x42\x01x", "float32", [1, 2]),  # raw
        (b"\x0a\x01\x02\x10\x01\x22\x08\0\0\x80\x3f\0\0\0\x40", "float32", [1, 2]),  # packed
        (b"\x08\x02\x10\x01\x25\0\0\x80\x3f\x25\0\0\0\x40", "float32", [1, 2]),  # one by one
        (b"\x08\x02\x10\x07\x3a\x0c\xac\x02" + b"\xff" * 9 + b"\x01", "int64", [300, -1]),
        (b"\x08\x02\x10\x0a\x2a\x05\x80\x78\x80\x80\x01", "float16", [1, 2]),
    ],
)
def test_a_tensor_proto_serves_as_input_and_as_expectation(encoded, dtype, values, tmp_path):
    (path := tmp_path / "input_0.pb").write_bytes(encoded)
    (tensor,) = checking.read_inputs([str(path)], [TensorSpec(dtype, (2,))])
    raw = tensors.raw_file(tensor)
    assert np.fromfile(raw, dtype).tolist() == values
    checking.verify([Tensor(raw, tensor.spec)], [str(path)], 0, 0)


@pytest.mark.parametrize("name", ["bad_header.npy", "saved_model.pb", "page.onnx"])
def test_an_expectation_that_holds_no_tensor_is_refused_before_the_run(name):
    with pytest.raises(BenchError, match="bad-expect"):
        checking.check_expected([str(AWKWARD / name)], read("openvino", AWKWARD / "lin.onnx"))


def test_rounding_is_blamed_for_values_and_never_for_a_shape(tmp_path):
    np.ones(4, "float32").tofile(tmp_path / "output")
    outputs = [Tensor(str(tmp_path / "output"), TensorSpec("float32", (4,)))]
    for expected, is_blamed in ((np.zeros(4), True), (np.ones(5), False)):
        np.save(tmp_path / "y.npy", expected)
        with pytest.raises(BenchError) as caught:
            checking.verify(outputs, [str(tmp_path / "y.npy")], 0, 0, "It rounds.")
        assert (caught.value.hint == "It rounds.", "tol" in caught.value.hint) == (is_blamed, False)
