"""y = z * [1, 2, 3, 4] - a, where z and a are float32[?, 4], in each of OpenVINO's formats.

The inputs are not in alphabetical order, so a runner that sorts them gives another result.
Run it in this folder, with onnx, openvino, flatbuffers and circle-schema installed.
"""

from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import openvino
from circle_schema import circle
from onnx import helper, numpy_helper

WEIGHTS = np.array([1, 2, 3, 4], "float32")

z, a, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["rows", 4]) for n in "zay")
nodes = [helper.make_node("Mul", ["z", "w"], ["p"]), helper.make_node("Sub", ["p", "a"], ["y"])]
graph = helper.make_graph(nodes, "scale", [z, a], [y], [numpy_helper.from_array(WEIGHTS, "w")])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
Path("scale.onnx.data").unlink(missing_ok=True)
onnx.save(
    model, "scale.onnx", save_as_external_data=True, location="scale.onnx.data", size_threshold=0
)
openvino.save_model(openvino.Core().read_model("scale.onnx"), "scale.xml", compress_to_fp16=False)


def table(kind, **fields):
    made = getattr(getattr(circle, kind), f"{kind}T")()
    vars(made).update(fields)
    return made


# As far as this model goes, TensorFlow Lite's schema is Circle's.
tensors = [table("Tensor", name=n, shape=[1, 4], shapeSignature=[-1, 4]) for n in "zapy"]
tensors.append(table("Tensor", name="w", shape=[4], buffer=1))
multiply = {"builtinOptionsType": 21, "builtinOptions": table("MulOptions")}
subtract = {"builtinOptionsType": 28, "builtinOptions": table("SubOptions")}
operators = [
    table("Operator", opcodeIndex=0, inputs=[0, 4], outputs=[2], **multiply),
    table("Operator", opcodeIndex=1, inputs=[2, 1], outputs=[3], **subtract),
]
flat = table(
    "Model",
    version=3,
    buffers=[table("Buffer"), table("Buffer", data=WEIGHTS.view("uint8"))],
    operatorCodes=[table("OperatorCode", deprecatedBuiltinCode=c, builtinCode=c) for c in (18, 41)],
    subgraphs=[
        table(
            "SubGraph",
            name="main",
            tensors=tensors,
            inputs=[0, 1],
            outputs=[3],
            operators=operators,
        )
    ],
)
builder = flatbuffers.Builder()
builder.Finish(flat.Pack(builder), file_identifier=b"TFL3")
Path("scale.tflite").write_bytes(builder.Output())
