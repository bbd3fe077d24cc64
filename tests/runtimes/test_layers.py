"""Time by module and source line: the sums, the trace and the summary."""

import json
import re
import struct

import pytest

from benchtasks.results.model import Module, Profile
from benchtasks.results.summary import layers, operators
from benchtasks.runtimes.executorch import etdump, xnnpack
from benchtasks.runtimes.executorch.xnnpack import PRODUCT, Node
from tests.runtimes.etdumps import dump, event
from tests.runtimes.etrecords import DUMPS, MODELS, made, node, renamed, write

# From upstream's Inspector (ExecuTorch 1.4.1), as docs/profiling.md describes: each module's mean
# in ms over every run but the first, for encoder and encoder_int8.
INSPECTOR = {
    "": (0.708022, 0.8067235),
    "embedding": (0.001613, 0.0019585),
    "layers": (0.6012265, 0.7049645),
    "layers.0": (0.276383, 0.312841),
    "layers.0.attention": (0.2537905, 0.287854),
    "layers.0.norm": (0.020253, 0.0221165),
    "layers.1": (0.281001, 0.294471),
    "layers.1.attention": (0.2584335, 0.269885),
    "layers.1.norm": (0.020123, 0.0220215),
}


def real(folder, name="encoder", with_model=True, record=None):
    model = f"{MODELS / name}.pte" if with_model else None
    records = [record or f"{MODELS / name}.etrecord"]
    path = DUMPS / f"{name}_3.etdump"
    return etdump.profile(path, folder, warmup=1, model_path=model, records=records)


def written(folder, record, *events):
    (folder / "m.etdump").write_bytes(dump([*events, event("Method::execute", 0, 1000)]))
    records = [write(folder / "r", record)]
    return etdump.profile(folder / "m.etdump", folder, warmup=0, records=records)


def kernel(name, start, end, at):
    return event(f"native_call_{name}", start, end, at), event("OPERATOR_CALL", start, end, at)


def nanoseconds(profile, field="mean_ms"):
    return {one.name: round(getattr(one, field) * 1e6) for one in profile.modules}


@pytest.mark.parametrize(("column", "name"), [(0, "encoder"), (1, "encoder_int8")])
def test_a_dump_alone_agrees_with_upstream_s_inspector(tmp_path, column, name):
    found = {one.name: one.mean_ms for one in real(tmp_path, name, with_model=False).modules}
    assert found == pytest.approx({key: own[column] for key, own in INSPECTOR.items()}, abs=2e-7)


@pytest.mark.parametrize(
    ("name", "module", "operator"),
    [
        ("encoder", "layers.0.attention.key", "Fully Connected (NC, F32) GEMM #2 @4"),
        ("encoder", "layers.0.mlp.2", "Fully Connected (NC, F32) GEMM #2 @22"),
        ("encoder_int8", "layers.1.attention.value", "(NC, QD8, F32, QC8W) GEMM #5 @22"),
    ],
)
def test_the_program_takes_a_delegate_call_apart(tmp_path, name, module, operator):
    profile, alone = real(tmp_path, name), real(tmp_path, name, with_model=False)
    (expected,) = [one.mean_ms for one in profile.operators if one.name.endswith(operator)]
    assert nanoseconds(profile)[module] == round(expected * 1e6) > 0
    assert nanoseconds(profile)[""] == nanoseconds(alone)[""]
    assert profile.modules[0].spanning_ms < alone.modules[0].spanning_ms


@pytest.mark.parametrize("with_model", [True, False])
def test_a_module_is_its_own_time_and_its_children_s(tmp_path, with_model):
    profile = real(tmp_path, with_model=with_model)
    for module in profile.modules:
        inner = [m for m in profile.modules if m.name and m.name.rpartition(".")[0] == module.name]
        assert module.mean_ms == pytest.approx(module.own_ms + sum(m.mean_ms for m in inner))
        assert module.share == pytest.approx(module.mean_ms / profile.total_ms)
        assert 0 <= module.spanning_ms <= module.own_ms
    for parts in (profile.modules, profile.lines):
        assert list(parts) == sorted(parts, key=lambda one: -one.mean_ms)
    assert sum(one.mean_ms for one in profile.lines) <= profile.modules[0].mean_ms
    assert {one.file for one in profile.lines} == {"data/export_executorch.py"}


def test_xnnpack_s_events_are_paired_only_where_their_series_proves_it():
    nodes = [Node(PRODUCT, 1), Node(None, 2), Node("Add", 3), Node(PRODUCT, 4)]
    linear, add = "Fully Connected (NC, F32) GEMM #1", "Add (ND) #1"
    convolution = "Convolution (NHWC, F32) IGEMM #1"
    assert xnnpack.handles([convolution, "Copy (NC) #1", add, linear], nodes) == {0: 1, 2: 3, 3: 4}
    assert xnnpack.handles([linear, linear], nodes) == {0: 1, 1: 4}
    assert xnnpack.handles([add, linear, linear], nodes) == {1: 1, 2: 4}
    assert xnnpack.handles([linear, add], nodes) == {}
    assert xnnpack.handles([linear, linear], [Node(PRODUCT), Node(PRODUCT, 4)]) == {1: 4}


def test_a_call_over_several_modules_goes_to_their_parent_and_says_so(tmp_path):
    nodes = [node(1, "sin", "a.b", ("m.py", 1)), node(2, "cos", "a.bc", ("m.py", 2))]
    nodes.append(node(3, "quantized_decomposed.quantize_per_tensor", ""))
    profile = written(tmp_path, made(nodes, {0: [1, 2, 3]}), event("DELEGATE_CALL", 0, 600))
    assert nanoseconds(profile) == {"": 600, "a": 600}
    assert nanoseconds(profile, "spanning_ms") == {"": 0, "a": 600}
    assert profile.lines == []
    assert "delegate calls that cover several modules" in "".join(operators.lines(profile, 15))


def test_a_delegate_s_own_map_is_used_unless_it_leaves_the_call(tmp_path):
    nodes = [node(1, "sin", "a"), node(2, "cos", "b"), node(3, "tan", "c")]
    numbered = event("", 100, 300, delegated=True)
    numbered[0][3] = struct.pack("<i", 7)
    record = made(nodes, {0: [1, 2]}, "QnnBackend", {"first": [1], "7": [2], "made up": [3]})
    inner = event("first", 0, 100, 0, True), numbered, event("made up", 300, 350, 0, True)
    profile = written(tmp_path, record, *inner, event("DELEGATE_CALL", 0, 400))
    assert nanoseconds(profile) == {"": 400, "b": 200, "a": 100}


def test_what_the_record_doesn_t_place_is_in_no_module(tmp_path):
    nodes = [node(1, "sin", "a"), node(2, "embedding", "b")]
    events = [*kernel("sin.out", 0, 100, 0), *kernel("embedding_byte.out", 100, 300, 1)]
    events.append(event("DELEGATE_CALL", 300, 700, 2))
    events.append(event("DELEGATE_CALL", 700, 900, 3))
    nodes[1]["metadata"]["nn_module_stack"] = ""
    profile = written(tmp_path, made(nodes, {0: 1, 2: [1, 99], 3: [1, 2]}), *events)
    assert nanoseconds(profile) == {"": 100, "a": 100}
    (rest,) = [line for line in operators.lines(profile, 15) if "(in no module)" in line]
    assert "90.0%" in rest


def test_a_branch_s_instructions_need_no_handles(tmp_path):
    nodes = [node(1, "sin", "a"), node(2, "higher_order.cond", "")]
    events = [*kernel("sin.out", 0, 100, 0), *kernel("cos.out", 100, 300, 2)]
    assert nanoseconds(written(tmp_path, made(nodes, {0: 1}), *events)) == {"": 100, "a": 100}


def test_the_line_is_the_innermost_outside_pytorch(tmp_path):
    frames = [("main.py", 1), ("/me/torch/net.py", 2), (r"C:\x\torch\nn\linear.py", 3)]
    record = made([node(1, "sin", "a,b", *frames, ("<eval_with_key>.1", 4))], {0: 1})
    profile = written(tmp_path, record, *kernel("sin.out", 0, 100, 0))
    assert [(one.file, one.line, one.share) for one in profile.lines] == [(*frames[1], 0.1)]
    assert nanoseconds(profile) == {"": 100, "a,b": 100}


def test_the_trace_names_each_slice_s_module_and_nests_the_modules(tmp_path):
    real(tmp_path)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    first = {one["name"]: one for one in reversed(events)}
    assert first["DELEGATE_CALL @22"]["args"] == {"module": "layers", "spans_modules": True}
    assert first["embedding.out"]["args"]["source"].startswith("data/export_executorch.py:")
    track, around = [one for one in events if one["tid"] == 2], []
    for one in track:
        depth = 0 if one["name"] == "(model)" else one["name"].count(".") + 1
        del around[depth:]
        assert len(around) == depth
        for outer in around:
            assert outer["ts"] <= one["ts"] <= one["ts"] + one["dur"] <= outer["ts"] + outer["dur"]
        around.append(one)
    assert [one["name"] for one in track].count("(model)") == 2
    linear = first["Fully Connected (NC, F32) GEMM #2 @22"]
    assert first["layers.0.mlp.2"]["dur"] == linear["dur"]


def test_a_record_s_text_can_t_steer_the_terminal(tmp_path):
    record = write(tmp_path / "r", renamed("attention", "\x1b[2J\u202e" + "x" * 200))
    shown = operators.lines(real(tmp_path, record=record), 15)
    assert all(line.isprintable() and len(line) < 200 for line in shown)


def tree(times, top=15):
    """The summary's tree for modules with these shares, as labels and shares."""
    modules = [
        Module(name=name, mean_ms=ms, share=ms, kind="Block" if name[-1:].isdecimal() else None)
        for name, ms in times.items()
    ]
    shown = layers.lines(Profile(operators=[], total_ms=1.0, modules=modules), top, str)
    return re.findall(r"^  ( *\S+(?: \S+)*) .* (\S+%)", "\n".join(shown), re.MULTILINE)


def test_repeated_blocks_share_a_row_and_small_modules_are_left_out():
    times = {"": 0.9, "tiny": 0.005, "blocks": 0.6}
    for number in range(3):
        times |= {f"blocks.{number}.{part}": 0.1 for part in "ab"} | {f"blocks.{number}": 0.2}
    assert tree(times) == [
        ("(model)", "90.0%"),
        ("  blocks.*", "60.0%"),
        ("    a", "30.0%"),
        ("    b", "30.0%"),
        ("(in no module)", "10.0%"),
    ]
    assert len(tree(times, top=1)) == 3
    assert ("    2", "20.0%") in tree(times | {"blocks.2.c": 0.0})  # no longer like the others
