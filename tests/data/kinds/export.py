"""Models for LiteRT and ONNX Runtime. Run it in this folder, with onnx and ai-edge-litert."""

from pathlib import Path

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite
from onnx import TensorProto, helper, numpy_helper

FLOAT, STRING = TensorProto.FLOAT, TensorProto.STRING
LAYERS, KERNEL = 10, np.random.default_rng(0).normal(0, 0.1, (16, 16, 3, 3)).astype("f4")
tensor = helper.make_tensor_value_info


def save(path, nodes, inputs, outputs, weights=(), domains=()):
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(name, 1) for name in domains)]
    graph = helper.make_graph(nodes, "main", inputs, outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def write_work_onnx():
    nodes = []
    for n in range(LAYERS):
        nodes.append(helper.make_node("Conv", [f"x{n}", "w"], [f"c{n}"], f"conv{n}", pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"c{n}"], [f"x{n + 1}"]))
    ends = ([tensor(f"x{n}", FLOAT, [1, 16, 48, 48])] for n in (0, LAYERS))
    save("work.onnx", nodes, *ends, [numpy_helper.from_array(KERNEL, "w")])


def table(kind, **fields):
    made = getattr(tflite, f"{kind}T")()
    vars(made).update(fields)
    return made


def save_tflite(path, codes, tensors, operators, ends, weights=(), signatures=None):
    graph = table("SubGraph", tensors=tensors, operators=operators, inputs=ends[0], outputs=ends[1])
    model = table(
        "Model",
        version=3,
        buffers=[table("Buffer"), *(table("Buffer", data=w.ravel().view("u1")) for w in weights)],
        operatorCodes=[
            table("OperatorCode", deprecatedBuiltinCode=c, builtinCode=c) for c in codes
        ],
        subgraphs=[graph],
        signatureDefs=signatures,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    Path(path).write_bytes(builder.Output())


def write_work_tflite():
    tensors = [table("Tensor", name=f"x{n}", shape=[1, 48, 48, 16]) for n in range(LAYERS + 1)]
    tensors.append(table("Tensor", name="w", shape=[16, 3, 3, 16], buffer=1))
    tensors.append(table("Tensor", name="b", shape=[16], buffer=2))
    how = table("Conv2DOptions", strideW=1, strideH=1, fusedActivationFunction=1)
    options = {"builtinOptionsType": tflite.BuiltinOptions.Conv2DOptions, "builtinOptions": how}
    operators = [
        table("Operator", inputs=[n, LAYERS + 1, LAYERS + 2], outputs=[n + 1], **options)
        for n in range(LAYERS)
    ]
    weights = [KERNEL.transpose(0, 2, 3, 1), np.zeros(16, "f4")]
    codes = [tflite.BuiltinOperator.CONV_2D]
    save_tflite("work.tflite", codes, tensors, operators, ([0], [LAYERS]), weights)


def write_partly_delegated():
    """(a - b) mod b. Its signature names and lists the inputs otherwise than its graph does."""
    tensors = [table("Tensor", name=f"t{n}", shape=[1, 4]) for n in range(4)]
    operators = [
        table("Operator", opcodeIndex=0, inputs=[0, 1], outputs=[2]),
        table("Operator", opcodeIndex=1, inputs=[2, 1], outputs=[3]),
    ]
    b, a, y = (table("TensorMap", name=n, tensorIndex=i) for n, i in (("b", 1), ("a", 0), ("y", 3)))
    signature = table("SignatureDef", inputs=[b, a], outputs=[y], signatureKey="remainder")
    codes = [tflite.BuiltinOperator.SUB, tflite.BuiltinOperator.FLOOR_MOD]
    save_tflite("partly.tflite", codes, tensors, operators, ([0, 1], [3]), signatures=[signature])


def write_containers():
    """Appends to a sequence, says whether an optional is there, and gives its strings back."""
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(FLOAT, None))
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(FLOAT, [2]))
    nodes = [
        helper.make_node("SequenceInsert", ["list", "item"], ["longer"]),
        helper.make_node("OptionalHasElement", ["maybe"], ["has"]),
        helper.make_node("Identity", ["words"], ["same"]),
    ]
    inputs = [helper.make_value_info("list", sequence), tensor("item", FLOAT, [2])]
    inputs += [helper.make_value_info("maybe", optional), tensor("words", STRING, [3])]
    outputs = [helper.make_value_info("longer", sequence), tensor("has", TensorProto.BOOL, [])]
    save("containers.onnx", nodes, inputs, [*outputs, tensor("same", STRING, [3])])

    item, words = np.array([5, 6], "f4"), np.array(["a", "", "grüß"], object)
    for name, held in (("full", [np.zeros(1, "f4"), np.ones((2, 2), "f4")]), ("empty", [])):
        files = {
            "input_0": numpy_helper.from_list(held, "list"),
            "input_1": numpy_helper.from_array(item, "item"),
            "input_2": numpy_helper.from_optional(item if held else None, "maybe"),
            "input_3": numpy_helper.from_array(words, "words"),
            "output_0": numpy_helper.from_list([*held, item], "longer"),
            "output_1": numpy_helper.from_array(np.array(bool(held)), "has"),
            "output_2": numpy_helper.from_array(words, "same"),
        }
        Path(name).mkdir(exist_ok=True)
        for file, value in files.items():
            Path(name, f"{file}.pb").write_bytes(value.SerializeToString())


def write_two_outputs():
    nodes = [
        helper.make_node("Identity", ["x"], ["same"]),
        helper.make_node("Neg", ["x"], ["minus"]),
    ]
    x, *outputs = (tensor(name, FLOAT, [4]) for name in ("x", "same", "minus"))
    save("two_outputs.onnx", nodes, [x], outputs)
    save("two_swapped.onnx", nodes, [x], outputs[::-1])


def write_unrunnable():
    ends = ([tensor(name, FLOAT, None)] for name in "xy")
    save("open_rank.onnx", [helper.make_node("Relu", ["x"], ["y"])], *ends)
    ends = [tensor("x", FLOAT, [4])], [tensor("y", FLOAT, [4])]
    save(
        "custom.onnx",
        [helper.make_node("Warp", ["x"], ["y"], domain="example")],
        *ends,
        (),
        ["example"],
    )
    ends = ([tensor(name, TensorProto.DOUBLE, [1, 1, 1, 1])] for name in "xy")
    save("no_kernel.onnx", [helper.make_node("Conv", ["x", "x"], ["y"])], *ends)


write_work_onnx()
write_work_tflite()
write_partly_delegated()
write_containers()
write_two_outputs()
write_unrunnable()
