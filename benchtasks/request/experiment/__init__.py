"""Experiment files. OVMobileBench's are converted into ours first."""

from __future__ import annotations

from pathlib import Path

from benchtasks.compat import ovmobilebench
from benchtasks.request.base import Values
from benchtasks.request.experiment import exclusions, layout, models, settings
from benchtasks.runtimes import RUNTIMES
from benchtasks.yamlfiles import document
from benchtasks.yamlfiles.document import Node
from benchtasks.yamlfiles.reader import Reader


def load(path: Path, cwd: Path, *, scan: bool = True) -> Values:
    """What the file says. Without `scan`, its models are to be replaced and aren't looked for."""
    root = document.read(path)
    if not ovmobilebench.recognises(root):
        return _read(Reader(path.parent, layout.advice), root, {}, scan)
    reader = Reader(cwd, layout.advice)
    defaults, rest = ovmobilebench.convert(root, reader, layout.KEYS, scan)
    beneath = _read(reader, defaults, {}, scan)
    return _read(reader, rest, beneath, scan, ovmobilebench.scanned_names)


def _read(
    reader: Reader, root: Node, beneath: Values, scan: bool, naming: models.Naming | None = None
) -> Values:
    """One document's values, laid over those `beneath`."""
    top = reader.fields(root, layout.TOP)
    project = reader.fields(top.get("project"), layout.PROJECT)
    values = beneath | {layout.PROJECT[key]: reader.scalar(node) for key, node in project.items()}
    if "devices" in top:
        values["devices"] = settings.devices(reader, top["devices"])

    fixed: dict[str, Node] = {}
    for name in layout.SECTIONS:
        fixed |= reader.fields(top.get(name), layout.KEYS[name])
    matrix, exclude = fixed.pop("matrix", None), fixed.pop("exclude", None)
    values |= settings.read(reader, fixed, matrix)
    if "defines" in beneath:
        values["defines"] = beneath["defines"] | values["defines"]

    if "models" in top:
        runtimes = values.get("runtime", tuple(RUNTIMES))
        values["models"] = models.read(reader, top["models"], runtimes, scan, naming)
    if exclude:
        values["exclude"] = exclusions.read(
            reader, exclude, values.get("models", ()) if scan else ()
        )
    written = {
        option: f"`{node.key}` ({node.key_place})"
        for option, node in reader.noted.items()
        if node.key != root.key  # a converter's defaults stand under no key
    }
    return values | {"notices": tuple(reader.notices), "written": written}
