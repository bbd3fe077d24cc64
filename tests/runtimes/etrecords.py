"""Writes ETRecords: changed copies of the encoder's, and small ones from nothing."""

import json
import zipfile
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
MODELS, DUMPS = DATA / "executorch", DATA / "captures/etdump"
GRAPH = "edge_dialect_exported_program/forward"


def entries(name="encoder"):
    """The JSON of a real record."""
    with zipfile.ZipFile(MODELS / f"{name}.etrecord") as archive:
        wanted = (GRAPH, "debug_handle_map", "delegate_map")
        return {entry: json.loads(archive.read(entry)) for entry in wanted}


def graph(record):
    return record[GRAPH]["graph_module"]["graph"]


def write(path, record, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("ETRECORD_V0", "")
        for name, value in record.items():
            content = value if isinstance(value, bytes) else json.dumps(value)
            archive.writestr(zipfile.ZipInfo(ascii(name)[1:-1]), content, compression)
    return str(path)


def renamed(old, new, raw=False):
    """The encoder's record, with some text replaced everywhere. `raw` text is JSON already."""
    return json.loads(json.dumps(entries()).replace(old, new if raw else json.dumps(new)[1:-1]))


def node(handle, operator, module, *frames):
    stack = f"L__self__,,m.Net;L__self__{module},{module},m.Part" if module else "L__self__,,m.Net"
    trace = "\n".join(f'  File "{file}", line {line}, in forward\n    x' for file, line in frames)
    metadata = {"debug_handle": str(handle), "nn_module_stack": stack, "stack_trace": trace}
    namespace = "" if "." in operator else "aten."
    return {"target": f"torch.ops.{namespace}{operator}.default", "metadata": metadata}


def made(nodes, handles, backend="XnnpackBackend", delegate_map=None):
    """A record in which `handles` has each instruction's handle, or a delegate call's list."""
    delegate = {"name": backend, "delegate_map": delegate_map}
    module = {
        "graph": {"nodes": nodes, "tensor_values": {}},
        "signature": {"input_specs": [], "output_specs": []},
    }
    calls = [at for at, own in handles.items() if isinstance(own, list)]
    return {
        GRAPH: {"graph_module": module},
        "debug_handle_map": {"forward": handles},
        "delegate_map": {"forward": dict.fromkeys(calls, delegate)},
    }
