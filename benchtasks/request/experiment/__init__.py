"""Experiment files: our own, and OVMobileBench's."""

from __future__ import annotations

from pathlib import Path

from benchtasks.request.base import Values
from benchtasks.request.experiment import (
    devices,
    document,
    exclusions,
    layout,
    models,
    ovmobilebench,
    settings,
)
from benchtasks.request.experiment.document import Node
from benchtasks.request.experiment.reader import Reader
from benchtasks.runtimes import RUNTIMES


def load(path: Path, cwd: Path, *, scan: bool = True) -> Values:
    """What the file says. Without `scan`, its models are to be replaced and aren't looked for."""
    root = document.read(path)
    foreign = ovmobilebench.recognises(root)
    reader = Reader(cwd if foreign else path.parent, foreign=foreign)
    top = reader.fields(root, ovmobilebench.TOP if foreign else layout.TOP)

    project = reader.fields(top.get("project"), layout.PROJECT)
    values: Values = {layout.PROJECT[key]: reader.scalar(node) for key, node in project.items()}
    if foreign:
        values |= ovmobilebench.DEFAULTS | ovmobilebench.read(reader, top)
        top.pop("build", None)
    elif "devices" in top:
        values["devices"] = devices.read(reader, top["devices"])

    fixed: dict[str, Node] = {}
    for name, keys in layout.SECTIONS.items():
        fixed |= reader.fields(top.get(name), keys + ("matrix", "exclude") * (name == "run"))
    matrix, exclude = fixed.pop("matrix", None), fixed.pop("exclude", None)
    said = settings.read(reader, fixed, matrix)
    if "defines" in said:
        said["defines"] = values.get("defines", {}) | said["defines"]
    values |= said

    if "models" in top:
        runtimes = values.get("runtime", tuple(RUNTIMES))
        values["models"] = models.read(reader, top["models"], runtimes, scan)
    if exclude:
        values["exclude"] = exclusions.read(reader, exclude, values.get("models", ()) * scan)
    return values | {"notices": tuple(reader.notices)}
