import json
import random
from collections import Counter
from pathlib import Path

import pytest

from benchtasks.errors import BenchError
from benchtasks.results.summary import operators
from benchtasks.runtimes.executorch import etdump
from tests.runtimes.etdumps import dump, event

DATA = Path(__file__).parents[1] / "data"
DUMPS = DATA / "captures/etdump"

# From upstream's Inspector (ExecuTorch 1.4.1): means in ms over every run but the first, of
# Method::execute, DELEGATE_CALL and some operators.
INSPECTOR = {
    "conv_portable_10": (
        1.7551743,
        0,
        {
            "convolution.out": 0.7234934 + 0.8704483,
            "relu.out": 0.0040243 + 0.0024268,
            "max_pool2d_with_indices.out": 0.1187902,
            "mean.out": 0.0185869,
            "permute_copy.out": 0.0019349,
            "addmm.out": 0.0010088,
        },
    ),
    "conv_xnnpack_10": (
        0.0768718,
        0.0764007,
        {
            "Convolution (NHWC, F32) IGEMM #1": 0.0336667,
            "Convolution (NHWC, F32) IGEMM #2": 0.0211111,
            "Mean (ND) Reduce2 #1": 0.0028889,
            "Static Reshape (NC) #1": 0,
        },
    ),
    "resnet18_xnnpack_10": (
        65.447572,
        65.4444199,
        {
            "Convolution (NHWC, F32) IGEMM #1": 4.7143333,
            "Convolution (NHWC, F32) IGEMM #20": 4.0227778,
            "Add (ND) #8": 0.0105556,
            "Fully Connected (NC, F32) GEMM #1": 0.1027778,
        },
    ),
    "upstream_conv_xnnpack_3": (0.069645, 0.0692445, {"Convolution (NHWC, F32) IGEMM #1": 0.037}),
}


@pytest.fixture
def read(tmp_path):
    def read(source, warmup=0, model=None):
        if isinstance(source, bytes):
            (tmp_path / "m.etdump").write_bytes(source)
        path = tmp_path / "m.etdump" if isinstance(source, bytes) else DUMPS / f"{source}.etdump"
        return etdump.profile(path, tmp_path, warmup=warmup, model_path=model and str(model))

    return read


def nanoseconds(profile):
    return {op.name: round(op.mean_ms * 1e6) for op in profile.operators}


def check_sums_and_trace(profile, folder):
    """Every moment is counted once, and slices nest. Returns each slice's name and depth."""
    parts = [op.mean_ms for op in profile.operators]
    assert parts == sorted(parts, reverse=True)
    assert min(parts, default=0) >= 0
    if parts:
        assert sum(parts) == pytest.approx(profile.delegated_ms + profile.non_delegated_ms)
        assert sum(parts) + profile.overhead_ms == pytest.approx(profile.total_ms)
        assert sum(op.share for op in profile.operators) <= 1 + 1e-9
    ends, slices, clock = [], [], 0
    for one in json.loads((folder / profile.trace).read_text())["traceEvents"]:
        assert (one["ph"], one["ts"] >= clock, one["dur"] >= 0) == ("X", True, True)
        clock = one["ts"]
        ends = [end for end in ends if end > clock]
        assert all(clock + one["dur"] <= end for end in ends) or clock > 1e12  # floats end there
        slices.append((one["name"], len(ends)))
        ends.append(clock + one["dur"])
    return slices


@pytest.mark.parametrize("name", INSPECTOR)
def test_real_dumps_agree_with_upstream_s_inspector(read, tmp_path, name):
    total, delegated, operators = INSPECTOR[name]
    profile = read(name, warmup=1)
    assert (profile.total_ms, profile.delegated_ms) == pytest.approx((total, delegated), abs=2e-7)
    found = {op.name: op.mean_ms for op in profile.operators if op.name in operators}
    assert found == pytest.approx(operators, abs=2e-7)
    assert {op.backend for op in profile.operators} == {"xnnpack" if delegated else "portable"}
    assert profile.dump == f"{name}.etdump"
    slices = check_sums_and_trace(profile, tmp_path)
    assert slices.count(("Method::execute", 0)) == profile.runs == int(name.split("_")[-1]) - 1


def test_calls_are_counted_per_inference(read):
    top = read("conv_portable_10").operators[0]
    assert (top.name, top.calls) == ("convolution.out", 2)


@pytest.mark.parametrize(
    ("warmup", "runs", "skipped"), [(0, 3, 0), (2, 1, 2), (3, 3, 0), (9, 3, 0)]
)
def test_a_dump_with_nothing_but_warmup_keeps_it_and_says_so(read, warmup, runs, skipped):
    profile = read("upstream_conv_xnnpack_3", warmup)
    assert (profile.runs, profile.warmup_runs) == (runs, skipped)
    assert ("no warm-up left out" in "\n".join(operators.lines(profile, 15))) == (skipped == 0)


def test_labels_that_repeat_between_delegate_calls_stay_apart(read):
    run = [
        event("Add (ND) #1", 10, 20, 0, delegated=True),
        event("DELEGATE_CALL", 0, 25, 0),
        event("native_call_sin.out", 31, 38, 1),
        event("OPERATOR_CALL", 30, 40, 1),
        event("Add (ND) #1", 50, 80, 2, delegated=True),
        event("DELEGATE_CALL", 50, 82, 2),
        event("Method::execute", 0, 100, -1),
    ]
    profile = read(dump(run))
    assert nanoseconds(profile) == {
        "Add (ND) #1 @0": 10,
        "Add (ND) #1 @2": 30,
        "DELEGATE_CALL @0 (self)": 15,
        "DELEGATE_CALL @2 (self)": 2,
        "sin.out": 7,
    }
    assert profile.operators[0].kind == "Add (ND)"
    split = profile.delegated_ms, profile.non_delegated_ms, profile.overhead_ms
    assert split == pytest.approx((57e-6, 7e-6, 36e-6))


def test_the_program_names_what_the_dump_does_not(read, tmp_path):
    def only(call, model):
        data = dump([event(call, 0, 5), event("Method::execute", 0, 9)])
        [operator] = read(data, model=model).operators
        return operator.name, operator.backend

    models = DATA / "executorch"
    assert only("DELEGATE_CALL", models / "conv_vulkan.pte") == ("DELEGATE_CALL", "vulkan")
    assert only("OPERATOR_CALL", models / "add.pte") == ("add.out", "portable")
    for useless in (None, models / "add.pte", models / "add.input0.bin", tmp_path / "absent"):
        assert only("DELEGATE_CALL", useless) == ("DELEGATE_CALL", "delegate")
    assert only("OPERATOR_CALL", None) == ("OPERATOR_CALL @0", "portable")


def test_a_gpu_s_nested_events_and_own_clock_are_counted_once(read, tmp_path):
    def vulkan(name, start, end):
        return event(name, start, end, delegated=True)

    now = 10**12
    run = [
        vulkan("ETVK_COPY_INPUTS", now + 2000, now + 3000),
        vulkan("ETVK_COMPUTE_GRAPH_EXECUTE", now + 3000, now + 9000),
        vulkan('{"kernel_name": "conv2d", "dispatch_id": 0}', 0, 2000),
        vulkan('{"kernel_name": "conv2d", "dispatch_id": 1}', 2000, 5000),
        vulkan("ETVK_EXECUTE", now + 1000, now + 9500),
        event("DELEGATE_CALL", now + 500, now + 9500),
        event("Method::execute", now, now + 10_000),
    ]
    profile = read(dump(run))
    assert nanoseconds(profile) == {
        "conv2d": 5000,
        "ETVK_COMPUTE_GRAPH_EXECUTE (self)": 1000,
        "ETVK_COPY_INPUTS": 1000,
        "ETVK_EXECUTE (self)": 1500,
        "DELEGATE_CALL (self)": 500,
    }
    assert (profile.operators[0].calls, profile.operators[0].backend) == (2, "vulkan")
    assert check_sums_and_trace(profile, tmp_path)[-2:] == [("conv2d", 4)] * 2


@pytest.mark.parametrize(
    "times", [[(0, 40)], [(1000, 1060), (1030, 1090)]], ids=["cycles", "overlap"]
)
def test_a_delegate_whose_events_cannot_be_added_is_shown_whole(read, times):
    inner = [event("layer", start, end, delegated=True) for start, end in times]
    run = [*inner, event("DELEGATE_CALL", 1000, 1100), event("Method::execute", 990, 1110)]
    assert nanoseconds(read(dump(run))) == {"DELEGATE_CALL": 100}


def test_a_trace_without_operators_is_not_called_overhead(read):
    profile = read(dump([event("Method::execute", 0, 10**6)]))
    assert (profile.total_ms, profile.overhead_ms, profile.delegated_ms) == (1, None, None)
    assert "no operators" in "\n".join(operators.lines(profile, 15))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("absent", "etdump-not-found"),
        (b"", "no-tracer"),
        (dump(), "no-tracer"),
        (dump([], []), "no-tracer"),
        (dump([event("Method::init", 0, 5)]), "etdump-no-runs"),
        (dump([event("Method::execute", 5, 0)]), "etdump-corrupt"),
        (dump([event("OPERATOR_CALL", 0, 9), event("Method::execute", 0, 5)]), "etdump-corrupt"),
        (dump([event("Method::execute", 0, 5)])[:-1], "etdump-truncated"),
        ((DATA / "executorch/add.pte").read_bytes(), "etdump-foreign"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_a_profile_is_refused_with_its_reason(read, tmp_path, source, code):
    with pytest.raises(BenchError) as raised:
        read(source)
    assert raised.value.code == code
    assert not (tmp_path / etdump.TRACE).exists()


def test_no_damage_crashes_the_reader_or_breaks_its_sums(read, tmp_path):
    generator, outcomes = random.Random(3), Counter()
    sound = [path.read_bytes() for path in sorted(DUMPS.glob("*_3.etdump"))]
    for _ in range(600):
        data = bytearray(generator.choice(sound))
        for _ in range(generator.choice((1, 1, 3, 30))):
            at = generator.randrange(len(data) - 4)
            data[at : at + 4] = generator.choice((generator.randbytes(4), b"\xff" * 4, bytes(4)))
        if generator.random() < 0.1:
            del data[generator.randrange(len(data)) :]
        try:
            profile = read(bytes(data), warmup=1)
        except BenchError as error:
            outcomes[error.code] += 1
        else:
            check_sums_and_trace(profile, tmp_path)
            outcomes["read"] += 1
    assert min(outcomes[key] for key in ("read", "etdump-corrupt", "etdump-truncated")) > 20
