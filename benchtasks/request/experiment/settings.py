"""Options' values from a file, in the shapes that the command line gives them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from benchtasks import options
from benchtasks.devices.base import DeviceSpec, Secret
from benchtasks.errors import BenchError
from benchtasks.options import Option
from benchtasks.request import cases
from benchtasks.request.base import Sweep, Values
from benchtasks.request.experiment import layout
from benchtasks.request.table import OPTIONS
from benchtasks.results import sinks
from benchtasks.runtimes.base import Settings
from benchtasks.yamlfiles.document import Node
from benchtasks.yamlfiles.reader import Reader, twice, wrong

_DEFAULTS = Settings()
_SWITCHED = {"true": "ON", "yes": "ON", "false": "OFF", "no": "OFF"}


def read(
    reader: Reader, fixed: Mapping[str, Node], matrix: Node | None, model: str | None = None
) -> Values:
    """Read the options: `fixed` has those with one value, and `matrix` those with several.

    `model` is the path of the model whose own they are.
    """
    values = {key: _shaped(OPTIONS[key], [one(reader, key, node)]) for key, node in fixed.items()}
    swept = reader.fields(matrix, layout.AXES)
    reader.noted |= {(key, model): node for key, node in {**fixed, **swept}.items()}
    for key, node in swept.items():
        if OPTIONS[key].many == "map-axis":
            for name, listed in reader.entries(node).items():
                if earlier := reader.entries(fixed.get(key)).get(name):
                    raise twice(listed, earlier)
                choices = tuple(_named(reader, key, name, item)[1] for item in several(listed))
                values.setdefault(key, {})[name] = choices
        elif key in fixed:
            raise twice(node, fixed[key])
        elif key == "shape" and node.entries:  # each name is an axis of its own
            said = ((name, own) for name, listed in node.entries.items() for own in several(listed))
            values[key] = tuple(one(reader, key, replace(node, entries={n: v})) for n, v in said)
        else:
            values[key] = _shaped(OPTIONS[key], [one(reader, key, n) for n in several(node)])
    axes = cases.axes({key: values[key] for key in swept if key in values})
    if matrix and math.prod(map(len, axes.values())) > cases.MAX_CASES:
        raise BenchError(
            "too-many-cases",
            f"{matrix.key_place}: the matrix has more than {cases.MAX_CASES:,} cases.",
            "That is the limit; take values out, or split it into several runs.",
        )
    return values


def devices(reader: Reader, node: Node) -> tuple[DeviceSpec, ...]:
    return tuple(_device(reader, item) for item in several(node))


def several(node: Node) -> list[Node]:
    if node.items == []:
        raise wrong(node, "one or more values")
    return node.each()


def one(reader: Reader, key: str, node: Node) -> Any:
    """What one case gets for an option."""
    option = OPTIONS[key]
    if node.is_null and getattr(_DEFAULTS, key, "") in (None, ()):
        return getattr(_DEFAULTS, key)
    if option.many in ("map", "map-axis"):
        return dict(_named(reader, key, *entry) for entry in reader.entries(node).items())
    if node.entries and key in layout.BY_NAME:  # it says NAME=VALUE with a mapping
        said = {name: reader.scalar(own) for name, own in node.entries.items()}
        items = [Node(node.place, f"{name}={text}", key=node.key) for name, text in said.items()]
        node = replace(node, entries=None, items=items)
    if key == "sinks":
        return tuple(_sink(reader, item) for item in node.each())
    if option.many == "list":
        return tuple(reader.scalar(item, option.type) for item in node.each())
    if node.items and layout.is_set(option):
        text = ",".join(reader.scalar(item) for item in node.each())
        node = Node(node.place, text, key=node.key)
    elif node.items and key in layout.AXES:
        raise wrong(node, "one value", "To measure each of several, list them under matrix.")
    elif key == "warmup":
        node = _as_count(reader, node)
    return reader.scalar(node, option.type)


def _shaped(option: Option, choices: list[Any]) -> Any:
    if option.many == "map-axis":
        return {name: (value,) for name, value in choices[0].items()}
    if option.many == "axis":
        return tuple(choices)
    return choices[0] if len(choices) == 1 else Sweep(choices)


def _named(reader: Reader, key: str, name: str, node: Node) -> tuple[str, Any]:
    """One name of a map, and its value."""
    try:
        name, kind = OPTIONS[key].type.of_name(name)
    except ValueError as error:
        cause = f"{node.key_place}: {key} must be {error}, not {name[:80]!r}."
        raise BenchError("config-key", cause, "Correct the key, or remove it.") from None
    text = "" if node.is_null else node.text
    if key == "defines":  # one spelling of a switch, so that it is one build and one case
        if text.lower() in ("on", "off"):
            text = text.upper()
        elif node.plain:
            text = _SWITCHED.get(text.lower(), text)
    return name, reader.scalar(replace(node, text=text, plain=False), kind)


def _as_count(reader: Reader, node: Node) -> Node:
    """The warm-up as a number, also where it is written as a switch."""
    try:
        wanted = options.SWITCH.parse(node.text, reader.base)
    except ValueError:
        return node
    return replace(node, text=str(_DEFAULTS.warmup if wanted else 0))


def _device(reader: Reader, node: Node) -> DeviceSpec:
    fields = {"name": node} if node.entries is None else reader.fields(node, layout.KEYS["devices"])
    name = reader.scalar(reader.required(node, fields, "name"), OPTIONS["devices"].type).name
    key_file, password, push_dir = map(fields.get, ("key_file", "password", "push_dir"))
    if not name.startswith("ssh://"):
        reader.unsupported([n for n in (key_file, password) if n], "this is no ssh device")
        key_file = password = None
    return DeviceSpec(
        name,
        key_file=reader.scalar(key_file, options.PATH) if key_file else None,
        password=Secret(reader.scalar(password)) if password else None,
        push_dir=reader.scalar(push_dir, OPTIONS["push_dir"].type) if push_dir else None,
    )


def _sink(reader: Reader, node: Node) -> Any:
    if node.entries is None:
        return reader.scalar(node, OPTIONS["sinks"].type)
    fields = reader.fields(node, layout.KEYS["sinks"])
    kind = reader.scalar(reader.required(node, fields, "type"), options.choice(*sinks.TYPES))
    return kind, reader.scalar(reader.required(node, fields, "path"), options.PATH)
