"""Reading the models of IREE, ONE and OpenVINO before anything is built or pushed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.errors import BenchError
from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Settings

DATA = Path(__file__).parents[1] / "data"
MLP = DATA / "mlp"
FILES = [
    ("iree", "mlp-llvm-cpu.vmfb"),
    ("iree", "mlp-vulkan-spirv.vmfb"),
    ("onert", "mlp.circle"),
    ("onert", "mlp.tflite"),
    ("openvino", "mlp.tflite"),
    ("openvino", "mlp.onnx"),
    ("openvino", "mlp.xml"),
]
DYNAMIC = [("onert", "scale.tflite"), *(("openvino", f"scale.{s}") for s in ("onnx", "xml"))]


def read(runtime, path, inputs=(), backends=None, method=None, **extra):
    asked = Settings(inputs=tuple(map(str, inputs)), backends=backends, method=method, extra=extra)
    return RUNTIMES[runtime].read_model(str(path), asked)


def refusal(*args, **kwargs):
    with pytest.raises(BenchError) as caught:
        read(*args, **kwargs)
    return caught.value


def specs(model):
    return [str(spec) for spec in model.inputs]


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(MLP / "mlp_circle_nnpkg", tmp_path / "package")


@pytest.mark.parametrize(("runtime", "name"), [*FILES, ("onert", "mlp_tflite_nnpkg")])
def test_the_inputs_are_read_from_the_model(runtime, name):
    model = read(runtime, MLP / name)
    assert specs(model) == ["float32[1, 64]"]
    assert model.warnings == ()


@pytest.mark.parametrize(("runtime", "name"), FILES)
def test_a_missing_empty_or_foreign_model_is_named_as_such(runtime, name, tmp_path):
    path = tmp_path / name
    assert refusal(runtime, path).code == "model-not-found"
    path.touch()
    assert refusal(runtime, path).code == "model-empty"
    shutil.copy(DATA / "executorch/add.pte", path)
    error = refusal(runtime, path)
    assert (error.code, "is an ExecuTorch program" in error.message) == ("model-foreign", True)
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert "git lfs pull" in refusal(runtime, path).hint


@pytest.mark.parametrize(("runtime", "name"), FILES)
def test_a_model_cut_anywhere_is_truncated(runtime, name, tmp_path):
    data, path = (MLP / name).read_bytes(), tmp_path / name
    # A zip's directory, and the padding after the last value, are never read.
    unread = 700 if runtime == "iree" else 4 if name.endswith((".tflite", ".circle", ".xml")) else 0
    for size in [*range(100, len(data) - unread, 211), len(data) - unread - 1]:
        path.write_bytes(data[:size])
        assert refusal(runtime, path).code == "model-truncated", size


@pytest.mark.parametrize(("runtime", "name"), [*FILES, ("openvino", "../dynamic/scale.onnx")])
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(damage=st.lists(st.tuples(st.integers(-700, 7000), st.integers(0, 255)), min_size=1))
def test_a_damaged_model_is_read_or_refused(runtime, name, damage, tmp_path_factory):
    data = bytearray((MLP / name).read_bytes())
    for at, byte in damage:
        data[at % len(data)] = byte
    path = tmp_path_factory.getbasetemp() / f"damaged{Path(name).suffix}"
    path.write_bytes(data)
    try:
        outcome = read(runtime, path).entry
    except BenchError as error:
        outcome = error.hint
    assert outcome


@pytest.mark.parametrize(("runtime", "name"), DYNAMIC)
def test_an_open_batch_runs_as_one_with_a_warning_unless_the_inputs_set_it(runtime, name, tmp_path):
    guessed = read(runtime, DATA / "dynamic" / name)
    assert specs(guessed) == ["float32[1, 4]"] * 2
    assert {notice.code for notice in guessed.warnings} == {"assumed-batch"}
    assert guessed.details.names == ("z", "a")

    np.save(rows := tmp_path / "rows.npy", np.ones((3, 4), "float32"))
    told = read(runtime, DATA / "dynamic" / name, inputs=[rows, rows])
    assert (specs(told), told.warnings) == (["float32[3, 4]"] * 2, ())


def test_another_open_dimension_is_never_guessed(tmp_path):
    shutil.copy(MLP / "mlp.bin", tmp_path)
    text = (MLP / "mlp.xml").read_text().replace('shape="1,64"', 'shape="1,1..64"')
    (tmp_path / "mlp.xml").write_text(text)
    error = refusal("openvino", tmp_path / "mlp.xml")
    assert (error.code, "float32[1, 1..64]" in error.message) == ("dynamic-shape", True)


@pytest.mark.parametrize(
    ("name", "weights"), [("scale.xml", "scale.bin"), ("scale.onnx", "scale.onnx.data")]
)
def test_weights_beside_the_model_go_with_it_and_must_be_whole(name, weights, tmp_path):
    assert set(read("openvino", DATA / "dynamic" / name).files) == {name, weights}
    shutil.copy(DATA / "dynamic" / name, tmp_path)
    error = refusal("openvino", tmp_path / name)
    assert (error.code, weights in error.message) == ("missing-data", True)
    (tmp_path / weights).write_bytes(bytes(15))
    assert refusal("openvino", tmp_path / name).code == "model-truncated"


def test_a_name_is_given_the_suffix_that_the_runtime_goes_by(tmp_path):
    assert read("onert", shutil.copy(MLP / "mlp.circle", tmp_path / "m.tflite")).entry == "m.circle"
    assert read("openvino", shutil.copy(MLP / "mlp.onnx", tmp_path / "M.ONNX")).entry == "M.onnx"


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("", "not the JSON"),
        ('{"models": ["mlp.circle"],}', "line 1"),
        ('{"models": "mlp.circle"}', "Expected `array`"),
        ('{"models": []}', "lists no models"),
        ('{"models": ["gone.circle"]}', "'gone.circle'"),
        ('{"models": ["../package/mlp.circle"]}', "doesn't hold"),
        ('{"models": ["mlp.circle"], "model-types": ["tflite"]}', "but it is circle"),
        ('{"models": ["mlp.circle"], "model-types": ["Circle"]}', "'Circle', but it is circle"),
    ],
)
def test_a_broken_manifest_says_what_is_wrong(package, manifest, cause):
    (package / "metadata/MANIFEST").write_text(manifest)
    error = refusal("onert", package)
    assert (error.code, cause in error.message) == ("bad-manifest", True)


def test_a_package_is_its_whole_folder_and_its_models_are_checked(package):
    assert set(read("onert", package).files) == {"metadata/MANIFEST", "mlp.circle"}
    manifest = {"models": ["./mlp.circle"], "model-types": ["circle"]}
    (package / "metadata/MANIFEST").write_text(json.dumps(manifest))
    (package / "mlp.circle").write_bytes((MLP / "mlp.circle").read_bytes()[:9000])
    assert refusal("onert", package).code == "model-truncated"
    assert "no nnpackage" in refusal("onert", package / "metadata").message


@pytest.mark.parametrize(("runtime", "name"), [("onert", "mlp.circle"), ("openvino", "mlp.xml")])
def test_an_option_that_the_runtime_lacks_is_not_dropped_silently(runtime, name):
    (notice,) = read(runtime, MLP / name, method="decode").warnings
    assert (notice.code, "--method" in notice.message) == ("option-unused", True)


@pytest.mark.parametrize(
    ("target", "old_name", "driver"),
    [
        ("llvm-cpu", "dylib-llvm-aot", "local-task"),
        ("vmvx", "vmla", "local-task"),
        ("vulkan-spirv", "vulkan-spirv", "vulkan"),
    ],
)
def test_a_module_tells_its_target_and_so_its_driver(target, old_name, driver):
    for model in (
        read("iree", MLP / f"mlp-{target}.vmfb"),
        read("iree", MLP / f"mlp-{target}.vmfb", backends=(old_name,)),
        read("iree", f"device:/data/mlp-{old_name}.vmfb"),
    ):
        assert (model.backends, model.details.driver) == ((target,), driver)


def test_a_target_or_driver_that_the_module_lacks_is_refused():
    assert refusal("iree", MLP / "mlp-vmvx.vmfb", backends=("llvm-cpu",)).code == "missing-backend"
    assert refusal("iree", MLP / "mlp-vmvx.vmfb", driver="vulkan").code == "wrong-driver"


def test_of_several_functions_one_must_be_named():
    module = DATA / "iree/functions.vmfb"
    assert "pair, rows, scalar, constant" in refusal("iree", module).message
    assert "did you mean pair" in refusal("iree", module, function="pairs").message
    assert specs(read("iree", module, function="pair")) == ["int32[2, 3]", "float32[]"]
    assert specs(read("iree", module, method="scalar")) == ["int32"]
    assert specs(read("iree", module, function="constant")) == []


def test_a_flagfile_settles_what_it_names(tmp_path):
    flagfile = tmp_path / "flagfile"
    flagfile.write_bytes(b'# --function=pair\r\n--function="rows"\r\n --input=5x4xf32=1 \r\n')
    model = read("iree", DATA / "iree/functions.vmfb", flagfile=str(flagfile))
    assert (model.method, model.inputs, model.details.generate) == ("rows", None, False)

    both = refusal(
        "iree", MLP / "mlp-vmvx.vmfb", method="main", flagfile=str(flagfile), iree_inputs=("1",)
    )
    assert both.code == "bad-input"
    flagfile.write_text("--entry_function=main\n")
    assert "--function" in refusal("iree", MLP / "mlp-vmvx.vmfb", flagfile=str(flagfile)).hint
