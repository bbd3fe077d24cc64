"""OpenVINO's own format: a graph in XML, and its weights in a .bin of the same name."""

from __future__ import annotations

import mmap
import re
from pathlib import Path
from xml.etree import ElementTree

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Signature
from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.formats.modelfile import Malformed

_KINDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}


def read(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    if not re.search(rb"<net[\s>]", data[:4096]):
        raise modelfile.foreign(path, data, "an OpenVINO model (it has no <net>)")
    try:
        net = ElementTree.fromstring(data[:])
        ends = [
            int(blob.get("offset", "")) + int(blob.get("size", ""))
            for layer in net.iter("layer")
            if layer.get("type") == "Const"
            for blob in layer.findall("data[@offset]")
        ]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Malformed(str(error)) from error
    parameters = net.findall("layers/layer[@type='Parameter']")
    specs = [spec for spec in map(_spec, parameters) if spec]
    names = tuple(layer.get("name", "") for layer in parameters)
    declared = Signature(tuple(specs) if len(specs) == len(parameters) else None, None, names)
    return declared, {f"{Path(path).stem}.bin": max(ends)} if ends else {}


def _spec(parameter: ElementTree.Element) -> TensorSpec | None:
    """An open dimension is written ?, -1 or as a range, and an open rank as three dots."""
    data = parameter.find("data")
    if data is None or (shape := data.get("shape", "...")).strip() == "...":
        return None
    lengths = [part.strip() for part in shape.split(",") if part.strip()]
    dims = tuple(int(part) if re.fullmatch(r"[0-9]{1,18}", part) else -1 for part in lengths)
    if found := re.fullmatch(r"(f|bf|i|u)(8|16|32|64)|boolean", data.get("element_type", "")):
        return TensorSpec(_KINDS[found[1]] + found[2] if found[1] else "bool", dims)
    return None
