"""Export a small image classifier in three ways, into the current folder. See docs/tutorial.md."""

from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

torch.manual_seed(0)
model = nn.Sequential(
    *(nn.Conv2d(3, 16, 3, stride=2, padding=1), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
    *(nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10)),
).eval()
image = torch.randn(1, 3, 64, 64)


def save(name: str, module: nn.Module, partitioners: list[XnnpackPartitioner]) -> None:
    exported = torch.export.export(module, (image,))
    program = to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()
    Path(name).write_bytes(program.buffer)


def quantised() -> nn.Module:
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    graph = torch.export.export(model, (image,)).module()
    observed = prepare_pt2e(graph, xnnpack.XNNPACKQuantizer().set_global(config))
    observed(image)  # a real model is calibrated on many real inputs
    return convert_pt2e(observed)


np.save("image.npy", image.numpy())
np.save("scores.npy", model(image).detach().numpy())
save("fp32.pte", model, [XnnpackPartitioner()])
save("portable.pte", model, [])  # a common mistake: no partitioner, so no fast kernels
save("int8.pte", quantised(), [XnnpackPartitioner()])
