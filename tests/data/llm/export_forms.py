"""One very small decoder with random weights, in the forms that the Llamas here don't cover.

pip install torch==2.13.0 executorch==1.4.1
python export_forms.py
"""

import json
from pathlib import Path

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from executorch.exir.passes import MemoryPlanningPass
from torch import nn
from torch.export import Dim, export

WIDTH, VOCABULARY, CONTEXT = 16, 40, 48
PROMPT = [(7 * i + 3) % VOCABULARY for i in range(11)]
HERE = Path(__file__).parent


class Decoder(nn.Module):
    """One layer of attention. It takes every token's position, and gives every token's logits."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(3)
        self.ids, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.mix, self.head = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.register_buffer("keys", torch.zeros(CONTEXT, WIDTH))
        self.register_buffer("values", torch.zeros(CONTEXT, WIDTH))

    def forward(self, input_ids, cache_position):
        cache_position = cache_position.long()
        x = self.ids(input_ids[0].long()) + self.places(cache_position)
        query, key, value = self.mix(x).chunk(3, dim=-1)
        self.keys[cache_position] = key
        self.values[cache_position] = value
        later = torch.arange(CONTEXT)[None] > cache_position[:, None]
        weights = (query @ self.keys.T).masked_fill(later, -1e4).softmax(-1)
        return self.head(0.1 * x + weights @ self.values)[None]


def traced(count, most=None, ids=torch.int64, floats=torch.float32):
    length = Dim("length", max=most)
    example = torch.ones(1, count, dtype=ids), torch.arange(count, dtype=ids)
    shapes = ({1: length}, {0: length}) if most else None
    return export(Decoder().eval().requires_grad_(False).to(floats), example, dynamic_shapes=shapes)


def save(name, methods, shared=False, **config):
    planning = MemoryPlanningPass(alloc_graph_input=False, share_mutable_buffers=shared)
    unchecked = EdgeCompileConfig(_check_ir_validity=False)  # the check makes shapes static
    edge = to_edge(methods, compile_config=unchecked, constant_methods={"get_max_seq_len": CONTEXT})
    program = edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=planning, **config))
    (HERE / f"{name}.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(HERE))


def greedy():
    """Without the cache's help: a new model takes the whole sequence each time."""
    tokens = list(PROMPT)
    for _ in range(9):
        logits = (
            Decoder()
            .eval()
            .requires_grad_(False)(torch.tensor([tokens]), torch.arange(len(tokens)))
        )
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(PROMPT) :]


if __name__ == "__main__":
    save("positions", {"forward": traced(3, most=8)})
    save("narrow", {"forward": traced(3, most=8, ids=torch.int32, floats=torch.float16)})
    save("external", {"forward": traced(3, most=8)}, external_constants=True)
    (HERE / "_default_external_constant.ptd").rename(HERE / "external.ptd")
    save("pair", {"prefill": traced(4), "decode": traced(1)}, shared=True)
    save("pair_apart", {"prefill": traced(4), "decode": traced(1)})
    with torch.no_grad():
        (HERE / "forms.json").write_text(json.dumps({"prompt": PROMPT, "greedy": greedy()}) + "\n")
