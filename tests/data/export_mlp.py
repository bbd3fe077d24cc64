"""One tiny MLP (1x64 -> 64, ReLU -> 10) with the same seeded weights in every format.

Run it inside the folder to fill, so that no absolute path gets into a model.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import openvino
from ai_edge_litert import schema_py_generated as tflite
from circle_schema import circle

RANDOM = np.random.default_rng(0)
W1, B1, W2, B2 = (RANDOM.normal(0, 0.1, s).astype("f4") for s in [(64, 64), (64,), (64, 10), (10,)])


def write_expected():
    output = np.maximum(np.ones((1, 64), "f4") @ W1 + B1, 0) @ W2 + B2
    Path("expected_for_ones.json").write_text(json.dumps(output[0].tolist()))


def write_onnx_and_openvino():
    helper, weights = onnx.helper, {"w1": W1, "b1": B1, "w2": W2, "b2": B2}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w1", "b1"], ["a"]),
            helper.make_node("Relu", ["a"], ["r"]),
            helper.make_node("Gemm", ["r", "w2", "b2"], ["y"]),
        ],
        "main",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 64])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 10])],
        [onnx.numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "mlp.onnx")
    openvino.save_model(openvino.Core().read_model("mlp.onnx"), "mlp.xml", compress_to_fp16=False)


def flat_model(identifier, schema):
    """TFLite and circle share one layout."""

    def make(table, **fields):
        value = getattr(getattr(schema, table), f"{table}T", None) or getattr(schema, f"{table}T")
        made = value()
        vars(made).update(fields)
        return made

    buffers, tensors = [make("Buffer")], []
    for name, shape, values in [
        ("x", [1, 64], None),
        ("w1", [64, 64], W1.T),
        ("b1", [64], B1),
        ("r", [1, 64], None),
        ("w2", [10, 64], W2.T),
        ("b2", [10], B2),
        ("y", [1, 10], None),
    ]:
        data = None if values is None else np.frombuffer(values.tobytes(), "u1")
        buffers.append(make("Buffer", data=data))
        tensors.append(make("Tensor", name=name, shape=shape, type=0, buffer=len(buffers) - 1))
    operators = [
        make(
            "Operator",
            opcodeIndex=0,
            inputs=inputs,
            outputs=outputs,
            builtinOptionsType=8,
            builtinOptions=make("FullyConnectedOptions", fusedActivationFunction=relu),
        )
        for inputs, outputs, relu in [([0, 1, 2], [3], 1), ([3, 4, 5], [6], 0)]
    ]
    graph = make(
        "SubGraph", name="main", tensors=tensors, inputs=[0], outputs=[6], operators=operators
    )
    model = make(
        "Model",
        version=3,
        description="mlp",
        buffers=buffers,
        operatorCodes=[make("OperatorCode", deprecatedBuiltinCode=9, builtinCode=9, version=1)],
        subgraphs=[graph],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def write_flat(kind, identifier, schema):
    model, package = Path(f"mlp.{kind}"), Path(f"mlp_{kind}_nnpkg")
    model.write_bytes(flat_model(identifier, schema))
    (package / "metadata").mkdir(parents=True, exist_ok=True)
    shutil.copy(model, package)
    manifest = {"major-version": "1", "minor-version": "2", "patch-version": "0", "configs": []}
    manifest |= {"models": [model.name], "model-types": [kind]}
    (package / "metadata/MANIFEST").write_text(json.dumps(manifest, indent=2) + "\n")


def write_iree():
    def constant(values):
        sizes = "x".join(map(str, values.shape))
        return f'arith.constant dense<"0x{values.tobytes().hex()}"> : tensor<{sizes}xf32>'

    def matmul(x, layer, size):
        result = f"tensor<1x{size}xf32>"
        inputs = f"ins({x}, %w{layer} : tensor<1x64xf32>, tensor<64x{size}xf32>)"
        return f"linalg.matmul {inputs} outs(%b{layer} : {result}) -> {result}"

    Path("mlp.mlir").write_text(f"""func.func @main(%x: tensor<1x64xf32>) -> tensor<1x10xf32> {{
  %w1 = {constant(W1)}
  %b1 = {constant(B1[None])}
  %w2 = {constant(W2)}
  %b2 = {constant(B2[None])}
  %z = arith.constant dense<0.0> : tensor<1x64xf32>
  %a = {matmul("%x", 1, 64)}
  %r = arith.maximumf %a, %z : tensor<1x64xf32>
  %y = {matmul("%r", 2, 10)}
  return %y : tensor<1x10xf32>
}}
""")
    local = "--iree-hal-target-device=local --iree-hal-local-target-device-backends="
    cpu = f"{local}llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-target-triple="
    compiler = Path(sys.executable).with_name("iree-compile")
    for name, flags in {
        "llvm-cpu": f"{cpu}x86_64-unknown-linux-gnu",
        "llvm-cpu-aarch64": f"{cpu}aarch64-none-linux-android29",
        "vmvx": f"{local}vmvx",
        "vulkan-spirv": "--iree-hal-target-device=vulkan",
    }.items():
        subprocess.run([compiler, "mlp.mlir", *flags.split(), "-o", f"mlp-{name}.vmfb"], check=True)


if __name__ == "__main__":
    write_expected()
    write_onnx_and_openvino()
    write_flat("tflite", b"TFL3", tflite)
    write_flat("circle", b"CIR0", circle)
    write_iree()
