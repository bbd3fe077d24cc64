"""`run.exclude`, as the rules that `cases.Exclusions` applies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from benchtasks import options
from benchtasks.devices import discovery
from benchtasks.errors import BenchError
from benchtasks.request import cases
from benchtasks.request.base import ModelSpec, Values
from benchtasks.request.experiment import layout, settings
from benchtasks.request.table import OPTIONS
from benchtasks.yamlfiles.document import Node
from benchtasks.yamlfiles.reader import Reader, wrong

MAX_RULES = 1000


def read(reader: Reader, node: Node, models: Sequence[ModelSpec]) -> tuple[Values, ...]:
    """Read the rules, one per combination of an entry's lists. They may name only `models`."""
    names = {name for model in models for name in cases.aliases(model.name, model.path)}
    rules: list[Values] = []
    for entry in node.each():
        fields = reader.fields(entry, layout.KEYS["exclude"], nulls=True)
        if not fields:
            raise wrong(entry, "a list of mappings from a case's settings to their values")
        choices = [
            [_wanted(reader, key, item, names) for item in settings.several(value)]
            for key, value in fields.items()
        ]
        if len(rules) + math.prod(map(len, choices)) > MAX_RULES:
            cause = f"{entry.place}: there are more than {MAX_RULES:,} exclusions."
            raise BenchError("config-too-large", cause, "Take values out of the matrix instead.")
        rules += [dict(zip(fields, rule, strict=True)) for rule in itertools.product(*choices)]
    return tuple(rules)


def _wanted(reader: Reader, key: str, node: Node, models: set[str]) -> Any:
    if key == "devices":
        return discovery.canonical(reader.scalar(node, OPTIONS["devices"].type).name)
    if key != "models":
        return settings.one(reader, key, node)
    name = reader.scalar(node, options.LOCATION if "/" in node.text else options.TEXT)
    if models and name not in models:
        raise wrong(node, f"one of the file's models{options.suggest(name, models)}")
    return name
