"""A language model's workload, as it follows from the options and the model's file."""

import struct

import numpy as np
import pytest

from benchtasks.errors import BenchError
from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Settings
from tests.e2e.llm import DYNAMIC, GGUF


def read(path, **settings):
    runtime = RUNTIMES["llama.cpp" if path.suffix == ".gguf" else "executorch"]
    return runtime.read_model(str(path), Settings(**settings))


def refusal(path, **settings):
    with pytest.raises(BenchError) as caught:
        read(path, **settings)
    return caught.value


def gguf(path, **numbers):
    entries = b"".join(
        struct.pack("<Q", len(key)) + key.replace("_", ".").encode() + struct.pack("<IH", 2, value)
        for key, value in numbers.items()
    )
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, len(numbers)) + entries)
    return path


@pytest.mark.parametrize("model", [DYNAMIC, GGUF])
@pytest.mark.parametrize(
    ("asked", "counts"),
    [
        ({"depth": 0}, (96, 32, 0)),
        ({"depth": 100}, (14, 14, 100)),
        ({"depth": 125}, (1, 2, 125)),
        ({"prompt_tokens": 16}, (16, 32, 0)),
        ({"prompt_tokens": 120}, (120, 8, 0)),
        ({"new_tokens": 127}, (1, 127, 0)),
        ({"prompt_tokens": 60, "new_tokens": 4, "depth": 64}, (60, 4, 64)),
    ],
)
def test_only_defaults_are_cut_to_the_context(model, asked, counts):
    work = read(model, **asked).workload
    assert (work.prompt_tokens, work.new_tokens, work.depth) == counts


@pytest.mark.parametrize("model", [DYNAMIC, GGUF])
@pytest.mark.parametrize(
    "asked", [{"depth": 128}, {"prompt_tokens": 128}, {"prompt_tokens": 100, "new_tokens": 29}]
)
def test_what_was_asked_for_is_never_cut(model, asked):
    assert refusal(model, **asked).code == "past-context"


@pytest.mark.parametrize(
    ("ids", "said"),
    [
        ([1, 256], "256, which is no token of the model, whose ids go from 0 to 255"),
        ([-1], "-1, which is no token"),
        ([1.0], "holds float64[1]"),
        ([[1], [2]], "not the token ids of one sequence"),
        (np.zeros(0, int), "holds no token ids"),
        ([1, 2], "holds 2 ids, but --prompt-tokens is 3"),
    ],
)
def test_a_prompt_must_be_tokens_of_the_model(tmp_path, ids, said):
    np.save(prompt := tmp_path / "prompt.npy", ids)
    assert said in refusal(DYNAMIC, prompt_tokens=3, inputs=(str(prompt),)).message


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        ({"inputs": ("a.npy",)}, "bad-input"),
        ({"expect": ("a.npy",)}, "no-outputs"),
        ({"etdump": True}, "no-tracer"),
        ({"duration": 1.0}, "needs-own-runner"),
    ],
)
def test_what_llama_bench_can_t_do_is_refused(asked, code):
    assert refusal(GGUF, **asked).code == code


@pytest.mark.parametrize("size", [10, 900, 100_000])
def test_a_cut_gguf_is_refused(tmp_path, size):
    (cut := tmp_path / "cut.gguf").write_bytes(GGUF.read_bytes()[:size])
    assert refusal(cut).code == "model-truncated"


def test_a_prompt_that_was_cut_to_make_room_for_the_depth_is_warned_of():
    assert [one.code for one in read(GGUF, depth=64).warnings] == ["workloads-differ"]
    assert not read(GGUF, depth=64, prompt_tokens=8).warnings


def test_the_remedy_is_named_before_any_build(tmp_path):
    assert refusal(DYNAMIC, depth=0, upstream_tool=True).code == "needs-own-runner"
    np.save(prompt := tmp_path / "prompt.npy", [[1]])
    assert "also give --prompt-tokens" in refusal(DYNAMIC, inputs=(str(prompt),)).hint


def test_a_split_gguf_takes_all_its_parts(tmp_path):
    first, second = (gguf(tmp_path / f"m-0000{n}-of-00002.gguf", split_count=2) for n in (1, 2))
    assert list(read(first).files) == [first.name, second.name]
    assert "Pass the first" in refusal(second).hint
    second.unlink()
    assert second.name in refusal(first).message
