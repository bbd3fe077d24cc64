"""Reading programs, and checking what was asked against them."""

import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.errors import BenchError
from benchtasks.runtimes.base import Settings
from benchtasks.runtimes.executorch import ExecuTorch, pte
from tests.runtimes.executorch.jobs import DATA, MODELS, files, refused

FIXTURES = sorted(MODELS.glob("*.pt[ed]"))


def read(name, **asked):
    return ExecuTorch().read_model(str(MODELS / f"{name}.pte"), Settings(**asked))


def read_any(path):
    return (pte.read_weights if path.suffix == ".ptd" else pte.read_method)(str(path))


def test_it_tells_the_method_its_values_and_its_backends():
    model = read("conv_xnnpack")
    assert (model.method, model.backends, model.warnings) == ("forward", ("xnnpack",), ())
    assert list(map(str, model.inputs + model.outputs)) == [
        "float32[1, 3, 32, 32]",
        "float32[1, 10]",
    ]
    assert read("conv_vulkan").backends == ("vulkan",)
    kinds = ["int", "float32[2, 3]", "double", "bool", "none"]
    assert list(map(str, read("scalars").inputs)) == kinds


def test_inputs_are_told_as_they_will_run():
    assert str(read("dynamic").inputs[0]) == "float32[16, 8]"
    assert str(read("dynamic", inputs=files("dynamic.input*")).inputs[0]) == "float32[3, 8]"


def test_the_default_is_the_first_method_and_backends_follow_the_method():
    first, other = read("two_methods"), read("two_methods", method="encode")
    assert (first.method, first.backends) == ("decode", ("portable",))
    assert [notice.code for notice in first.warnings] == ["no-delegate"]
    assert (other.backends, other.warnings) == (("xnnpack",), ())


def test_an_unknown_method_lists_the_real_ones():
    with refused("unknown-method", "'forward'", "decode, encode"):
        read("two_methods", method="forward")


def test_backends_take_any_case_and_keep_their_order():
    asked = ("Vulkan", " XNNPACK", "portable", "vulkan")
    assert read("conv_xnnpack", backends=asked).backends == ("vulkan", "xnnpack")


@pytest.mark.parametrize(
    ("backends", "code", "word"),
    [
        (("xnnpack", "CoreML"), "unsupported-backend", "coreml"),
        (("xnpack",), "unknown-backend", "did you mean xnnpack"),
        (("portable",), "missing-backend", "XnnpackBackend"),
        (("vulkan",), "missing-backend", "--backends xnnpack"),
    ],
)
def test_a_set_that_cannot_run_the_model_is_refused(backends, code, word):
    with refused(code, word):
        read("conv_xnnpack", backends=backends)


def test_missing_weights_are_named_with_the_file_that_has_them():
    with refused("missing-data", "bias, weight", f"--data {MODELS / 'external.ptd'}."):
        read("external")
    first, second = files("split_weights*.ptd")
    with refused("missing-data", "2 weights", f"Add --data {second}."):
        read("split_weights", data=(first,))
    with refused("duplicate-data", first):
        read("split_weights", data=(first, second, first))
    with refused("data-foreign", "add.pte"):
        read("external", data=files("add.pte"))


@pytest.mark.parametrize(
    ("content", "code", "word"),
    [
        (None, "model-not-found", "doesn't exist"),
        (b"", "model-empty", "is empty"),
        (b"abc", "model-truncated", "truncated"),
        ((DATA / "mlp/mlp.tflite").read_bytes(), "model-foreign", "TensorFlow Lite"),
        ((MODELS / "external.ptd").read_bytes(), "model-foreign", "--data"),
        (b"version https://git-lfs.github.com/spec/v1\n", "model-foreign", "git lfs pull"),
        ((MODELS / "conv_xnnpack.pte").read_bytes()[:5000], "model-truncated", "5,000 of 10,664"),
    ],
    ids=["missing", "empty", "tiny", "tflite", "ptd", "lfs", "short"],
)
def test_a_bad_file_is_refused_for_what_it_is(tmp_path, content, code, word):
    path = tmp_path / "model.pte"
    if content is not None:
        path.write_bytes(content)
    with refused(code, word, str(path)):
        pte.read_method(str(path))


def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe.pte")
    with refused("model-not-found", "is not a file"):
        pte.read_method(str(tmp_path / "pipe.pte"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_no_truncation_goes_unnoticed(tmp_path, fixture):
    path = tmp_path / fixture.name
    shutil.copyfile(fixture, path)
    size = path.stat().st_size
    code = "data-truncated" if path.suffix == ".ptd" else "model-truncated"
    for length in [*range(size - 1, size - 40, -1), *range(size - 40, 48, -97), *range(48, 0, -1)]:
        os.truncate(path, length)
        with refused(code):
            read_any(path)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    fixture=st.sampled_from(FIXTURES),
    edits=st.lists(st.tuples(st.integers(0, 4095), st.binary(min_size=1, max_size=4)), max_size=12),
)
def test_damage_gives_a_reading_or_a_refusal(tmp_path_factory, fixture, edits):
    content = bytearray(fixture.read_bytes())
    for at, new in edits:
        at %= len(content)
        content[at : at + len(new)] = new
    path = tmp_path_factory.getbasetemp() / f"damaged{fixture.suffix}"
    path.write_bytes(content)
    try:
        read_any(path)
        code = None
    except BenchError as error:
        code = error.code
    assert code is None or (edits and code.startswith(("model-", "data-")))


def test_a_huge_file_is_read_without_its_weights_and_without_numpy(tmp_path):
    path = shutil.copyfile(MODELS / "conv_xnnpack.pte", tmp_path / "huge.pte")
    os.truncate(path, 50 << 30)
    script = (
        "import sys; from benchtasks.runtimes import base, ExecuTorch;"
        "model = ExecuTorch().read_model(sys.argv[1], base.Settings());"
        "print(model.method, 'numpy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], cwd=DATA.parents[1])
    path.unlink()
    assert printed.split() == [b"forward", b"False"]
