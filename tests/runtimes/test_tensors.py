import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import tensors
from benchtasks.runtimes.base import Model, Tensor
from benchtasks.runtimes.formats import arrays
from tests.runtimes import checking
from tests.runtimes.executorch.jobs import refused

VALUES = np.arange(6, dtype="<f4").reshape(2, 3)
SPEC = TensorSpec("float32", (2, 3))


@pytest.fixture
def save(tmp_path):
    """Writes an array as .npy, or bytes as they are."""

    def write(content, name=None):
        path = tmp_path / (name or ("values.bin" if isinstance(content, bytes) else "values.npy"))
        with path.open("wb") as file:
            file.write(content) if isinstance(content, bytes) else np.save(file, content)
        return str(path)

    return write


@pytest.fixture
def output(save):
    def make(array, dtype=None, name="output.bin"):
        return Tensor(
            save(array.tobytes(), name), TensorSpec(dtype or array.dtype.name, array.shape)
        )

    return make


def staged(path, spec=SPEC):
    return Path(tensors.raw_file(checking.read_inputs([path], [spec])[0]))


@pytest.mark.parametrize(
    "array",
    [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f4"), np.asfortranarray(VALUES, ">f4")],
)
def test_any_npy_layout_reaches_the_runner_as_the_same_bytes(save, array):
    assert staged(save(array)).read_bytes() == VALUES.tobytes()


def test_a_raw_file_is_used_where_it_lies_and_a_npy_is_known_by_content(save):
    assert str(staged(path := save(VALUES.tobytes()))) == path
    assert staged(save(VALUES, "misnamed.bin")).read_bytes() == VALUES.tobytes()


@pytest.mark.parametrize("stored_as", ["<u2", "V2"])
def test_a_type_that_numpy_lacks_is_given_as_its_bits(save, stored_as):
    bits = np.array([0x3F80, 0x4000], "<u2")
    path = staged(save(bits.view(stored_as)), TensorSpec("bfloat16", (2,)))
    assert path.read_bytes() == bits.tobytes()


def test_a_staged_copy_is_reused_unless_it_or_its_source_changed(save):
    copy = staged(path := save(VALUES))
    inode = copy.stat().st_ino
    assert staged(path).stat().st_ino == inode
    copy.write_bytes(bytes(24))
    assert staged(path).read_bytes() == VALUES.tobytes()
    assert staged(save(VALUES + 1)).read_bytes() == (VALUES + 1).tobytes()


@pytest.mark.parametrize(
    ("content", "name", "word"),
    [
        (VALUES.astype("f8"), "a.npy", "holds float64[2, 3], but input 0 is float32[2, 3]"),
        (VALUES.astype("i4"), "a.npy", "holds int32[2, 3]"),
        (VALUES.T, "a.npy", "holds float32[3, 2]"),
        (VALUES[:1], "a.npy", "holds float32[1, 3]"),
        (bytes(20), "a.bin", "has 20 bytes"),
        (np.array([{}], object), "a.npy", "no plain array"),
        (np.array(["text"]), "a.npy", "no plain array"),
        (pickle.dumps(VALUES), "a.npy", "not in NumPy's .npy format"),
        (b"\x93NUMPY\1\0\x76\0{'descr'", "a.npy", "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_input_is_refused_by_name(save, content, name, word):
    with refused("bad-input", name, word):
        checking.read_inputs([save(content, name)], [SPEC])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy_is_read(tmp_path, version):
    with (path := tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, VALUES, version)
    (tensor,) = checking.read_inputs([str(path)], [SPEC])
    assert arrays.numbers(tensor).tolist() == VALUES.tolist()


def test_inputs_must_exist_and_be_complete(save):
    with refused("bad-input", "absent.bin doesn't exist"):
        checking.read_inputs(["absent.bin"], [SPEC])
    with refused("input-count", "2 input tensors", "1 file"):
        checking.read_inputs([save(VALUES)], [SPEC, SPEC])
    short = save(Path(save(VALUES)).read_bytes()[:-1], "short.npy")
    with refused("bad-input", "its header describes"):
        checking.read_inputs([short], [SPEC])


def test_a_dynamic_input_takes_shapes_up_to_its_bound(save):
    bound = TensorSpec("float32", (4, 3), dynamic=True)
    assert checking.read_inputs([save(VALUES)], [bound])[0].spec == SPEC
    with refused("bad-input", "up to 4, 3"):
        checking.read_inputs([save(np.ones((5, 3), "f4"))], [bound])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (VALUES, "e.npy"),
        (np.asfortranarray(VALUES, ">f8"), "e.npy"),
        (VALUES[None], "e.npy"),
        (VALUES.tobytes(), "e.bin"),
        (b"[0, 1, 2, 3, 4, 5.0]", "e.json"),
        (b"\xef\xbb\xbf[[0, 1, 2],\r\n [3, 4, 5]]\r\n", "e.JSON"),
    ],
    ids=["npy", "fortran", "batched", "raw", "json", "bom"],
)
def test_every_form_of_expectation_passes_the_right_output_only(save, output, content, name):
    checking.verify([output(VALUES)], [save(content, name)], 0, 0)
    with refused("output-mismatch", name):
        checking.verify([output(VALUES + 1)], [save(content, name)], 0, 0)


def test_a_mismatch_gives_the_count_and_the_worst_element(save, output):
    actual = VALUES + np.array([[0, 0.1, 0], [0.5, 0, 0.001]], "f4")
    with refused("output-mismatch", "2 of 6 elements", "at [1, 0], is 3.5 instead of 3.0"):
        checking.verify([output(actual)], [save(VALUES)], 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (VALUES.reshape(3, 2), "the shape is [2, 3] instead of [3, 2]"),
        (VALUES.ravel()[:1], "6 elements instead of 1"),
        (bytes(23), "doesn't hold float32"),
    ],
    ids=["shape", "count", "size"],
)
def test_another_shape_is_a_mismatch(save, output, content, word):
    with refused("output-mismatch", word):
        checking.verify([output(VALUES)], [save(content)], 1e9, 1e9)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.floats(width=32), st.floats(width=32)), max_size=4))
def test_tolerance_is_numpys_with_nan_equal_only_to_nan(pairs):
    actual, expected = np.array(pairs, "f8").reshape(-1, 2).T
    close = np.allclose(actual, expected, 0.5, 1, equal_nan=True)
    assert (arrays.difference(actual, expected, 0.5, 1) is None) == close
    assert arrays.difference(actual, actual, 0, 0) is None


def test_integers_get_no_relative_tolerance():
    assert arrays.difference(np.array([50_010]), np.array([50_000]), 1e-3, 1e-4)
    assert arrays.difference(np.array([2**60 + 1]), np.array([2**60]), 1e-3, 1e-4)
    assert not arrays.difference(np.array([0], "u1"), np.array([1], "u1"), 0, 1)


@pytest.mark.parametrize(
    ("dtype", "bits", "values"),
    [
        ("bfloat16", np.array([0x3F80, 0xC020], "<u2"), [1, -2.5]),
        ("float8_e4m3fn", np.array([0x38, 0x7E, 0x01, 0xFF], "u1"), [1, 448, 2**-9, np.nan]),
        ("float8_e5m2", np.array([0x3C, 0x7B, 0xFC], "u1"), [1, 57344, -np.inf]),
        ("float8_e4m3fnuz", np.array([0x40, 0x7F, 0x80], "u1"), [1, 240, np.nan]),
        ("complex32", np.array([0x40003C00], "<u4"), [1 + 2j]),
    ],
)
def test_types_that_numpy_lacks_compare_by_value(save, output, dtype, bits, values):
    checking.verify([output(bits, dtype)], [save(np.array(values))], 0, 0)
    with refused("output-mismatch"):
        checking.verify([output(bits, dtype)], [save(np.array(values) * 2)], 0, 0)


def test_bad_expectations_are_refused_before_the_run(save):
    model = Model(files={}, entry="", backends=(), outputs=(SPEC, TensorSpec("none", None)))
    checking.check_expected([save(VALUES)], model)
    with refused("expect-count", "1 output", "2 files"):
        checking.check_expected([save(VALUES)] * 2, model)
    with refused("bad-expect", "absent.npy"):
        checking.check_expected(["absent.npy"], model)
    for text in (b"[1, ", b'["1"]', b'{"a": 1}', b"\xff\xff", b"[" * 100_000):
        with refused("bad-expect", "JSON list of numbers"):
            checking.check_expected([save(text, "e.json")], model)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_non_finite_values_are_counted(output, dtype):
    largest = np.finfo(dtype).max
    assert checking.non_finite([output(np.array([0, -1, largest, -largest], dtype))]) is None
    notice = checking.non_finite([output(np.array([np.nan, 1, np.inf, -np.inf], dtype))])
    assert notice.code == "non-finite-output"
    assert "holds 3 NaN or infinite values" in notice.message


def test_two_runs_outputs_are_compared(output):
    first = [output(VALUES, name="a")]
    assert checking.differ(first, [output(VALUES + np.float32(1e-5))], 0, 1e-4) is None
    assert "in output 0, 6 of 6" in checking.differ(first, [output(VALUES + 1)], 0, 1e-4)
    assert "0 outputs instead of 1" in checking.differ(first, [], 0, 0)
