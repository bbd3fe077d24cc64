"""An experiment's devices."""

from __future__ import annotations

from benchtasks import options
from benchtasks.devices.base import DeviceSpec, Secret
from benchtasks.request.experiment import layout, settings
from benchtasks.request.experiment.document import Node
from benchtasks.request.experiment.reader import Reader
from benchtasks.request.table import OPTIONS


def read(reader: Reader, node: Node) -> tuple[DeviceSpec, ...]:
    return tuple(_device(reader, item) for item in settings.several(node))


def name(reader: Reader, node: Node) -> str:
    spec: DeviceSpec = reader.scalar(node, OPTIONS["devices"].type)
    return spec.name


def spec(
    reader: Reader, name: str, key_file: Node | None, password: Node | None, push_dir: Node | None
) -> DeviceSpec:
    if not name.startswith("ssh://"):
        reader.unsupported([n for n in (key_file, password) if n], "this is no ssh device")
        key_file = password = None
    return DeviceSpec(
        name,
        key_file=reader.scalar(key_file, options.PATH) if key_file else None,
        password=Secret(reader.scalar(password)) if password else None,
        push_dir=reader.scalar(push_dir, OPTIONS["push_dir"].type) if push_dir else None,
    )


def _device(reader: Reader, node: Node) -> DeviceSpec:
    if node.entries is None:
        return DeviceSpec(name(reader, node))
    fields = reader.fields(node, layout.DEVICE)
    named = name(reader, reader.required(node, fields, "name"))
    return spec(reader, named, *map(fields.get, ("key_file", "password", "push_dir")))
