"""Which file goes to which input, in what shape, and the folders of samples."""

from pathlib import Path

import numpy as np
import pytest

from benchtasks.errors import BenchError
from benchtasks.results.model import TensorSpec
from benchtasks.runtimes import RUNTIMES, shapes, sources, tensors
from benchtasks.runtimes.base import Dimension, Scale, Settings, Signature
from benchtasks.runtimes.formats import arrays
from tests.runtimes.checking import settled
from tests.runtimes.executorch.jobs import refused

DATA = Path(__file__).parents[1] / "data"
OPEN = TensorSpec("int64", (-1, -1))
NAMED = {(i, 0): Dimension("batch") for i in (0, 1)}
NAMED |= {(i, 1): Dimension("sequence", 2, 512) for i in (0, 1)}
TEXT = Signature((OPEN, OPEN), names=("ids", "mask"), dimensions=NAMED)
BOUNDED = Signature((TensorSpec("int64", (1, 256), dynamic=True),) * 2)
IDS, MASK = np.arange(4).reshape(1, 4), np.array([[1, 1, 1, 0]])


def values(model):
    return [np.fromfile(tensors.raw_file(one), one.spec.dtype).tolist() for one in model.tensors]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_goes_by_name_and_what_is_left_over_is_told(tmp_path, save):
    save(tmp_path / "x.npz", types=0 * IDS, mask=MASK, ids=IDS)
    model = settled(TEXT, tmp_path / "x.npz")
    assert values(model) == [[0, 1, 2, 3], [1, 1, 1, 0]]
    assert model.assumed == {"not taken": "types"}


def test_without_names_on_either_side_an_npz_goes_in_order(tmp_path):
    np.savez(tmp_path / "keys.npz", mask=MASK, ids=IDS)
    np.savez(tmp_path / "bare.npz", MASK, IDS)
    in_order = [[1, 1, 1, 0], [0, 1, 2, 3]]
    assert values(settled(BOUNDED, tmp_path / "keys.npz")) == in_order
    assert values(settled(TEXT, tmp_path / "bare.npz")) == in_order


def test_no_input_is_guessed_among_names(tmp_path):
    np.savez(tmp_path / "three.npz", ids=IDS, types=IDS, mask=MASK)
    np.save(path := tmp_path / "a.npy", IDS)
    with refused("input-count", "no names to choose by"):
        settled(BOUNDED, tmp_path / "three.npz")
    with refused("input-count", "mask int64[batch, sequence]", "only ids, maks"):
        settled(TEXT, f"ids={path}", f"maks={path}")
    for given in [(f"ids={path}", path), (f"ids={path}", f"ids={path}")]:
        with refused("bad-input", "each tensor once"):
            settled(TEXT, *given)


def test_a_damaged_npz_is_refused(tmp_path):
    np.savez_compressed(path := tmp_path / "x.npz", ids=IDS, mask=MASK)
    whole = path.read_bytes()
    for at in range(0, len(whole), 3):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                outcome = values(settled(BOUNDED, path))
            except BenchError as error:
                outcome = error.code
            assert outcome in ([[0, 1, 2, 3], [1, 1, 1, 0]], "bad-input", "input-count")
    np.savez(path, ids=np.array([{}], object))
    with refused("bad-input", "x.npz[ids]", "no plain array"):
        settled(Signature((OPEN,)), path)


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        *((TEXT, text) for text in ("1x64,1x64", "1x64", "mask=1x64", "batch=1,sequence=64")),
        *((BOUNDED, text) for text in ("1x64,1x64", "1x64")),
    ],
)
def test_each_way_to_say_a_shape_gives_ones_of_it(declared, text):
    model = settled(declared, shape=text)
    assert model.inputs == (TensorSpec("int64", (1, 64)),) * 2
    assert (values(model), model.warnings, model.assumed) == ([[1] * 64] * 2, (), {})


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "bool"])
def test_made_up_values_are_one_in_every_type(dtype):
    assert arrays.numbers(tensors.ones(TensorSpec(dtype, (2,)))).tolist() == [1, 1]


def test_a_batch_that_stays_open_is_guessed_aloud():
    model = settled(TEXT, shape="sequence=8")
    assert model.inputs[0].shape == (1, 8)
    assert [notice.code for notice in model.warnings] == ["assumed-batch"]


@pytest.mark.parametrize(
    ("declared", "text", "word"),
    [
        (TEXT, "sequence=513", "can't have the shape 1x513"),
        (TEXT, "sequence=1x4", "takes one number"),
        (TEXT, "seqence=64", "no input or dimension named seqence"),
        (TEXT, "1x4,1x4,1x4", "only 2 input tensors"),
        (TEXT, "64", "can't have the shape 64"),
        (TEXT, "1000000000x512", "the limit is"),
        (BOUNDED, "1x257", "up to 1, 256"),
        (BOUNDED, "sequence=64", "no input or dimension named sequence"),
        (Signature(), "1x4", "type or rank open"),
    ],
)
def test_a_shape_that_the_model_can_t_take_is_refused(declared, text, word):
    with refused("bad-shape", word):
        settled(declared, shape=text)


def test_a_file_must_agree_with_the_shape_and_a_raw_one_takes_it(tmp_path):
    np.savez(tmp_path / "x.npz", ids=IDS, mask=MASK)
    for text in ("1x8", "sequence=8"):
        with refused("bad-input", "holds int64[1, 4], but ids is int64[1, 8]"):
            settled(TEXT, tmp_path / "x.npz", shape=text)
    IDS.tofile(raw := tmp_path / "x.bin")
    assert settled(BOUNDED, raw, raw, shape="1x4").inputs[1].shape == (1, 4)


def test_shapes_are_spelled_one_way_and_names_combine():
    assert shapes.parse(" ids = 1 X 064 , mask=1*64", Path()) == "ids=1x64,mask=1x64"
    for text in ("", "1x", "=4", "1x4,a=1", "a=1,a=2", "-1", "1.5"):
        with pytest.raises(ValueError, match=r"shapes such as|either all"):
            shapes.parse(text, Path())
    assert shapes.combined(["b=1", "s=8", "s=16"]) == ("b=1,s=8", "b=1,s=16")
    for alternatives in (("1x8", "1x16"), ("1x8", "s=8"), ("b=1,s=8", "s=16"), (None, "s=8")):
        assert shapes.combined(alternatives) == alternatives


def test_floats_are_quantised_by_the_model_s_scale_and_integers_are_not(tmp_path):
    declared = Signature((TensorSpec("int8", (4,)),), input_scales={0: Scale(0.5, 3)})
    np.save(path := tmp_path / "x.npy", np.array([0, 1.3, -2, 100], "f4"))
    model = settled(declared, path)
    assert values(model) == [[3, 6, -1, 127]]
    assert [(one.code, "1 lie outside" in one.message) for one in model.warnings] == [
        ("input-clipped", True)
    ]
    np.save(path, np.array([0, 1, -2, 100], "i1"))
    assert values(settled(declared, path)) == [[0, 1, -2, 100]]


def test_names_and_scales_are_read_from_real_models():
    def read(runtime, name):
        return RUNTIMES[runtime].read_model(str(DATA / name), Settings())

    encoder = read("executorch", "executorch/encoder.pte")
    assert encoder.input_names == ("input_ids", "attention_mask")
    assert read("executorch", "executorch/add.pte").input_names == ()
    for model in (
        read("executorch", "executorch/quantised_io.pte"),
        read("openvino", "awkward/dense_int8.tflite"),
    ):
        assert 0 < model.output_scales[0].step < 1
        assert "methods" not in model.assumed


def found(folder, *names, expect=()):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            np.savez(file, x=IDS)
    inputs = (str(folder / "x"),) if expect else (str(folder),)
    each = sources.samples(Settings(inputs=inputs, expect=expect))
    return [(s.name, *(Path(one.path).name for one in (*s.inputs, *s.expected))) for s in each]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("{}.input.npz", "{}.expected.npz"),
        ("{}_Inputs.NPZ", "{}_Outputs.NPZ"),
        ("input_{}.npz", "output_{}.npz"),
        ("{}/in.npz", "{}/out.npz"),
        ("{}/input_0.pb", "{}/output_0.pb"),
    ],
)
def test_samples_pair_up_in_natural_order(tmp_path, given, wanted):
    names = [form.format(n) for n in (10, 2) for form in (given, wanted)]
    pairs = [(str(n), *(Path(f.format(n)).name for f in (given, wanted))) for n in (2, 10)]
    assert found(tmp_path, *names, "README.md", "._2.input.npz") == pairs


def test_two_folders_pair_by_name(tmp_path):
    names = ("x/a.npz", "x/walk in park.npz", "y/a.npz", "y/walk in park.npz")
    assert found(tmp_path, *names, expect=(str(tmp_path / "y"),)) == [
        (name, f"{name}.npz", f"{name}.npz") for name in ("a", "walk in park")
    ]


@pytest.mark.parametrize(
    ("names", "code", "word"),
    [
        ((), "bad-input", "holds no inputs"),
        (("a.input.npz", "a.expected.npz", "b.input.npz"), "bad-expect", "see b"),
        (("a.input.npz", "b.npz"), "bad-input", "b.npz, which is named neither"),
    ],
)
def test_a_folder_that_doesn_t_pair_up_is_refused(tmp_path, names, code, word):
    with refused(code, word):
        found(tmp_path, *names)
