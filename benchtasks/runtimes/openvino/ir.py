"""OpenVINO's own format: a graph in XML, and its weights in a .bin of the same name."""

from __future__ import annotations

import mmap
import re
from pathlib import Path
from xml.etree import ElementTree

from benchtasks.results.model import TensorSpec
from benchtasks.runtimes.base import Dimension, Signature
from benchtasks.runtimes.formats import modelfile
from benchtasks.runtimes.formats.modelfile import Malformed

_KINDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_DTYPES = {
    **{
        f"{kind}{bits}": f"{name}{bits}"
        for kind, name in _KINDS.items()
        for bits in (8, 16, 32, 64)
    },
    "boolean": "bool",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
_OLDEST = 10  # of the format's versions, that OpenVINO has read since 2021


def read(path: str, data: mmap.mmap) -> tuple[Signature, dict[str, int]]:
    if not re.search(rb"<net[\s>]", data[:4096]):
        raise modelfile.foreign(path, "an OpenVINO model (it has no <net>)")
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
    if re.fullmatch(r"[0-9]", version := net.get("version", "")):
        cause = f"is too old: its IR version is {version}, and OpenVINO reads {_OLDEST} or later"
        hint = "Export it again from the original model, with ovc."
        raise modelfile.refusal(path, "too-old", cause, hint)
    return _signature(net), {f"{Path(path).stem}.bin": max(ends)} if ends else {}


def _signature(net: ElementTree.Element) -> Signature:
    """An open dimension is written ?, -1 or as a range, and an open rank as three dots."""
    parameters = net.findall("layers/layer[@type='Parameter']")
    names = tuple(layer.get("name", "") for layer in parameters)
    stateful = net.find(".//layer[@type='ReadValue']") is not None
    specs, bounded = [], {}
    for index, parameter in enumerate(parameters):
        data = next((each.attrib for each in parameter.iterfind("data")), {})
        dtype, shape = _DTYPES.get(data.get("element_type", "")), data.get("shape", "...").strip()
        if dtype is None or shape == "...":
            return Signature(names=names, stateful=stateful)
        lengths = [part.strip() for part in shape.split(",") if part.strip()]
        dims = tuple(int(part) if re.fullmatch(r"[0-9]{1,18}", part) else -1 for part in lengths)
        specs.append(TensorSpec(dtype, dims))
        for axis, part in enumerate(lengths):
            if found := re.fullmatch(r"([0-9]{0,18})\.\.([0-9]{0,18})", part):
                least, most = (int(end or 0) for end in found.groups())
                bounded[index, axis] = Dimension(least=least or 1, most=most or None)
    return Signature(tuple(specs), None, names, bounded, stateful)
