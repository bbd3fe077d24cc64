"""Export the ExecuTorch fixtures and examples. README.md, beside this file, says how."""

import argparse
import copy
import io
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import (
    EdgeCompileConfig,
    ExecutorchBackendConfig,
    to_edge,
    to_edge_transform_and_lower,
)
from executorch.exir.passes import MemoryPlanningPass
from torch import nn

EXPORTERS = {}


def exporter(function):
    EXPORTERS[function.__name__] = function
    return function


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def lower(exported, xnnpack=False, partitioner=None, constant_methods=None, **config):
    edge = to_edge_transform_and_lower(
        exported,
        partitioner=[XnnpackPartitioner()] if xnnpack else partitioner,
        constant_methods=constant_methods,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch(ExecutorchBackendConfig(**config))


def save_values(stem, model, inputs):
    """The input tensors, raw and in C order, and what eager PyTorch makes of them."""
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    for index, tensor in enumerate(tensors):
        bits = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
        bits.numpy().tofile(f"{stem}.input{index}.bin")
    with torch.no_grad():
        outputs = model(*copy.deepcopy(inputs))
    listed = outputs if isinstance(outputs, tuple | list) else [outputs]
    for index, output in enumerate(value for value in listed if value is not None):
        if isinstance(output, torch.Tensor) and output.dtype == torch.bfloat16:
            output = output.float()
        np.save(f"{stem}.expected{index}.npy", np.asarray(output).copy(order="C"))


def emit(stem, model, inputs, *, reference=None, dynamic=None, values=True, **options):
    exported = torch.export.export(model, copy.deepcopy(inputs), dynamic_shapes=dynamic)
    program = lower(exported, **options)
    Path(f"{stem}.pte").write_bytes(program.buffer)
    if values:
        save_values(stem, reference or model, inputs)
    return program


def conv():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 10))
    return model.eval(), (torch.randn(1, 3, 32, 32),)


@exporter
def add(stem):
    emit(stem, Function(lambda a, b: a + b), (torch.randn(2, 2), torch.randn(2, 2)))


@exporter
def conv_portable(stem):
    emit(stem, *conv())


@exporter
def conv_xnnpack(stem):
    emit(stem, *conv(), xnnpack=True)


@exporter
def conv_vulkan(stem):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

    emit(stem, *conv(), partitioner=[VulkanPartitioner()])


@exporter
def conv_int8(stem):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    model, inputs = conv()
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    graph = torch.export.export(copy.deepcopy(model), inputs).module()
    observed = prepare_pt2e(graph, xnnpack.XNNPACKQuantizer().set_global(config))
    observed(*inputs)
    for _ in range(8):
        observed(torch.randn_like(inputs[0]))
    emit(stem, convert_pt2e(observed), inputs, reference=model, xnnpack=True)


@exporter
def two_methods(stem):
    methods = {
        "encode": (nn.Linear(8, 4).eval(), (torch.randn(1, 8),)),
        "decode": (nn.Linear(4, 8).eval(), (torch.randn(1, 4),)),
    }
    exported = {name: torch.export.export(*method) for name, method in methods.items()}
    program = lower(exported, partitioner={"encode": [XnnpackPartitioner()], "decode": []})
    Path(f"{stem}.pte").write_bytes(program.buffer)
    for name, method in methods.items():
        save_values(f"{stem}.{name}", *method)


@exporter
def external(stem):
    program = emit(stem, nn.Linear(16, 8), (torch.randn(1, 16),), external_constants=True)
    program.write_tensor_data_to_file(str(stem.parent))
    (stem.parent / "_default_external_constant.ptd").rename(f"{stem}.ptd")


@exporter
def split_weights(stem):
    """XNNPACK's own weights, in one file for each layer."""
    model = nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 4)).eval()
    inputs = (torch.randn(1, 16),)
    exported = torch.export.export(model, inputs)
    for node in exported.graph.find_nodes(op="placeholder"):
        if weight := exported.graph_signature.inputs_to_parameters.get(node.name):
            file = f"{stem.name}.{'first' if weight.startswith('0.') else 'second'}.ptd"
            node.meta["custom"] = {"delegate_constant_tag": file}
    program = lower(exported, xnnpack=True)
    Path(f"{stem}.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(stem.parent))
    save_values(stem, model, inputs)


@exporter
def mlp(stem):
    """The network of export_mlp.py, with the same seeded weights."""
    random, model = (
        np.random.default_rng(0),
        nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    for layer in model[0], model[2]:
        weight = random.normal(0, 0.1, (64, layer.out_features)).astype("f4")
        layer.weight.data = torch.from_numpy(weight.T.copy())
        layer.bias.data = torch.from_numpy(random.normal(0, 0.1, layer.out_features).astype("f4"))
    emit(stem, model.eval(), (torch.ones(1, 64),), values=False, xnnpack=True)


@exporter
def int_inputs(stem):
    model = nn.Sequential(nn.Embedding(32, 8), nn.Linear(8, 4))
    emit(stem, model, (torch.randint(0, 32, (1, 6)),))


@exporter
def nan(stem):
    emit(stem, Function(lambda x: torch.sqrt(-(x * x) - 1)), (torch.randn(4),))


@exporter
def dynamic(stem):
    model, inputs = nn.Linear(8, 4), (torch.randn(3, 8),)
    emit(stem, model, inputs, dynamic=({0: torch.export.Dim("b", max=16)},))
    Path(f"{stem}.input0.bin").unlink()
    np.save(f"{stem}.input0.npy", inputs[0].numpy())


@exporter
def dtypes(stem):
    """Gives back each input, so that it needs no kernel for any type."""
    names = "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 bool complex64"
    inputs = tuple(torch.tensor([0, 2, 100]).to(getattr(torch, name)) for name in names.split())
    emit(stem, Function(lambda *values: values), inputs, values=False)


@exporter
def channels_last(stem):
    image = torch.randn(1, 3, 4, 5).to(memory_format=torch.channels_last)
    emit(stem, nn.Conv2d(3, 2, 3, padding=1), (image,))


@exporter
def empty(stem):
    model = Function(lambda nothing, x: (nothing + 1, torch.cat([nothing, x]), x.sum()))
    emit(stem, model, (torch.zeros(0, 3), torch.randn(2, 3)))


@exporter
def scalars(stem):
    model = Function(
        lambda n, x, scale, flag, nothing: (x.clamp(-scale, scale), n + 1, 2.5, flag, None)
    )
    emit(stem, model, (3, torch.randn(2, 3), 0.5, True, None))


@exporter
def string(stem):
    """The exporter turns a string input into None; only a constant method gives a string."""
    model = Function(lambda x, mode: nn.functional.gelu(x, approximate=mode))
    emit(stem, model, (torch.randn(4), "tanh"), constant_methods={"name": "tiny"})


@exporter
def unplanned(stem):
    """The caller owns the memory of its input and outputs, and it overwrites the input."""

    def double_in_place(x):
        return x.mul_(2) + 1

    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    model, inputs = Function(double_in_place), (torch.randn(2, 3),)
    emit(stem, model, inputs, values=False, memory_planning_pass=planning)


@exporter
def missing_operator(stem):
    library = torch.library.Library("example", "DEF")
    for name in ("first", "second"):
        library.define(f"{name}(Tensor x) -> Tensor")
        library.define(f"{name}.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
        library.impl(name, torch.clone, "CompositeExplicitAutograd")
    ops = torch.ops.example
    model = Function(lambda x: ops.first(ops.second(ops.first(ops.first(x)))))
    emit(stem, model, (torch.randn(4),), values=False)


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)

    def forward(self, hidden, bias):
        scores = self.query(hidden) @ self.key(hidden).transpose(1, 2)
        weights = torch.softmax(scores * hidden.shape[-1] ** -0.5 + bias, dim=-1)
        return weights @ self.value(hidden)


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attention = Attention(width)
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, hidden, bias):
        hidden = self.norm(hidden + self.attention(hidden, bias))
        return hidden + self.mlp(hidden)


class Encoder(nn.Module):
    """A sentence encoder in small: token ids and their mask give one embedding."""

    def __init__(self, width=32):
        super().__init__()
        self.embedding = nn.Embedding(64, width)
        self.layers = nn.ModuleList([Layer(width), Layer(width)])

    def forward(self, input_ids, attention_mask):
        mask = attention_mask.to(torch.float32)
        bias = (mask.unsqueeze(1) - 1) * 1e4
        hidden = self.embedding(input_ids)
        for layer in self.layers:
            hidden = layer(hidden, bias)
        return (hidden * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)


def encoder_and_inputs():
    model = Encoder().eval()
    ids = torch.randint(0, 64, (1, 16))
    return model, {"input_ids": ids, "attention_mask": (torch.arange(16) < 13).long()[None]}


def export_by_keyword(model, inputs):
    sequence = torch.export.Dim("sequence", max=256)
    dynamic = {name: {1: sequence} for name in inputs}
    return torch.export.export(model, (), inputs, dynamic_shapes=dynamic)


def emit_with_record(stem, exported):
    """Write the program and its ETRecord, compressed and without this machine's folders."""
    program = to_edge_transform_and_lower(
        exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
    ).to_executorch()
    Path(f"{stem}.pte").write_bytes(program.buffer)
    program.get_etrecord().save(saved := io.BytesIO())
    folders = {sysconfig.get_path("purelib"): "site-packages", str(Path(__file__).parent): "data"}
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(f"{stem}.etrecord", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if content.startswith(b"{"):
                for folder, neutral in folders.items():
                    content = content.replace(folder.encode(), neutral.encode())
            new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def quantised(exported, calibration, **config):
    """The model with 8-bit linears. `calibration` lists the keyword inputs that it observes."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, **config)
    observed = prepare_pt2e(exported.module(), xnnpack.XNNPACKQuantizer().set_global(config))
    for inputs in calibration:
        observed(**inputs)
    return convert_pt2e(observed)


@exporter
def encoder(stem):
    model, inputs = encoder_and_inputs()
    emit_with_record(stem, export_by_keyword(model, inputs))
    np.savez(f"{stem}.input.npz", **{name: value.numpy() for name, value in inputs.items()})
    np.savez(f"{stem}.expected.npz", embedding=model(**inputs).detach().numpy())


@exporter
def encoder_int8(stem):
    model, inputs = encoder_and_inputs()
    model = quantised(export_by_keyword(model, inputs), [inputs], is_dynamic=True)
    emit_with_record(stem, export_by_keyword(model, inputs))


@exporter
def quantised_io(stem):
    """Takes and gives int8, and has constant methods for the scales and zero points."""
    from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs

    model, x = nn.Linear(8, 4).eval(), torch.randn(2, 8)
    calibration = [{"input": values} for values in (x, *torch.randn(8, 2, 8))]
    small = quantised(torch.export.export(model, (), {"input": x}), calibration)
    edge = to_edge(torch.export.export(small, (), {"input": x}))
    edge = edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])])
    Path(f"{stem}.pte").write_bytes(edge.to_backend(XnnpackPartitioner()).to_executorch().buffer)
    np.save(f"{stem}.input0.npy", x.numpy())
    np.save(f"{stem}.expected0.npy", model(x).detach().numpy())


def convolutions(stem, layers, height=48, width=48):
    """Equal layers, so that the work goes with their number and with the image's area."""
    model = nn.Sequential()
    for _ in range(layers):
        model.extend([nn.Conv2d(16, 16, 3, padding=1), nn.ReLU()])
    emit(stem, model, (torch.randn(1, 16, height, width),), values=False, xnnpack=True)


@exporter
def work(stem):
    convolutions(stem, 10)


@exporter
def work_plus5(stem):
    convolutions(stem, 10, 44, 55)


@exporter
def work_plus30(stem):
    convolutions(stem, 13)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(EXPORTERS)}; by default, all")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for model_name in arguments.names or EXPORTERS:
        torch.manual_seed(0)
        EXPORTERS[model_name](arguments.folder / model_name)
