"""The JSON Schema of experiment files, for editors. Run this module to print it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from benchtasks.options import Option
from benchtasks.request.experiment import layout
from benchtasks.request.table import OPTIONS
from benchtasks.results import sinks

Schema = dict[str, Any]

_TEXT: Schema = {"$ref": "#/definitions/string"}
_BY_NAME: Schema = {"type": "object", "additionalProperties": _TEXT}
_SCALARS: dict[str, Schema] = {
    "string": {"type": ["string", "number", "boolean"]},  # YAML's idea of `1.10` and `no`
    "integer": {"type": ["integer", "string"], "pattern": "^([+-]?[0-9]+|auto)$"},
    "number": {"type": ["number", "string"], "pattern": "^[0-9.]"},
    "boolean": {"enum": [True, False, "on", "off", "ON", "OFF", "yes", "no", 1, 0]},
}


def build() -> Schema:
    per_case = _options(layout.PER_CASE)
    model = {"path": _TEXT, "name": _TEXT, **_options(["tags"]), "matrix": _ref("matrix")}
    scan = {"directories": _some(_TEXT), "extensions": _some(_TEXT), "models": _ref("listed")}
    device = {**dict.fromkeys(layout.KEYS["devices"], _TEXT), **_options(["push_dir"])}
    swept = {key: _swept(OPTIONS[key]) for key in layout.AXES}
    rule = {key: _some(_ref(key)) for key in layout.AXES}
    rule |= dict.fromkeys(("models", "devices"), _some(_TEXT))
    sections = {name: _options(keys) for name, keys in layout.SECTIONS.items()}
    sections["run"] |= {"matrix": _ref("matrix"), "exclude": _some(_object(rule))}
    top = {
        "project": _object(dict.fromkeys(layout.PROJECT, _TEXT)),
        "models": {"anyOf": [_ref("listed"), _object(scan)]},
        "devices": _some({"anyOf": [_TEXT, _object(device, "name")]}),
        **{name: _object(properties) for name, properties in sections.items()},
    }
    keys = [key for keys in layout.SECTIONS.values() for key in keys]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A benchtasks experiment",
        **_object(top),
        "definitions": {
            **_SCALARS,
            "listed": _some({"anyOf": [_TEXT, _object(model | per_case, "path")]}),
            "matrix": _object(swept),
            **{key: {"description": OPTIONS[key].help, **_one(OPTIONS[key])} for key in keys},
        },
    }


def _one(option: Option) -> Schema:
    kind = option.type
    scalar = {"enum": list(kind.choices)} if kind.choices else _ref(kind.json)
    if option.many in ("map", "map-axis"):
        scalar = {"type": "object", "additionalProperties": scalar}
    elif option.key == "sinks":
        sink = _object({"type": {"enum": list(sinks.TYPES)}, "path": _TEXT}, "type", "path")
        scalar = _some({"anyOf": [{"type": "string", "pattern": "="}, sink]})
    elif option.key == "warmup":
        scalar = {"anyOf": [scalar, _ref("boolean")]}
    elif option.many == "list" or layout.is_set(option):
        scalar = _some(scalar)
    by_name = [_BY_NAME] if option.key in layout.BY_NAME else []
    return {"anyOf": [scalar, *by_name, {"type": "null"}]}


def _swept(option: Option) -> Schema:
    by_name = {"type": "object", "additionalProperties": _some(_TEXT)}
    if option.many == "map-axis":
        return by_name
    each = _some(_ref(option.key))
    return {"anyOf": [each, by_name]} if option.key == "shape" else each


def _options(keys: Iterable[str]) -> dict[str, Schema]:
    return {key: _ref(key) for key in keys}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _some(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _object(properties: dict[str, Schema], *required: str) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def _spelled(value: Any, indent: str = "") -> str:
    """JSON with a line for each key of a file, so that a change to the table is a small diff."""
    line, deeper = json.dumps(value), indent + "  "
    if len(line) <= 200 or isinstance(value, str):
        return line
    if isinstance(value, list):
        parts, ends = [_spelled(item, deeper) for item in value], "[]"
    else:
        parts, ends = [f'"{key}": {_spelled(item, deeper)}' for key, item in value.items()], "{}"
    return f"{ends[0]}\n{deeper}" + f",\n{deeper}".join(parts) + f"\n{indent}{ends[1]}"


if __name__ == "__main__":
    print(_spelled(build()))
