"""Takes keys and scalars from a document, and says where one is wrong."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.request.experiment import layout
from benchtasks.request.experiment.document import Node
from benchtasks.results.model import Notice

# OVMobileBench's names for keys. In our own files they only lead to a suggestion.
_THEIRS = {
    "niter": "iterations",
    "device": "ov_device",
    "cooldown_sec": "cooldown",
    "timeout_sec": "timeout",
    "openvino_repo": "source_dir",
    "openvino_commit": "commit",
    "type": "kind",
    "user": "username",
    "key_path": "key_filename",
}
_PRIVATE = re.compile("password|@", re.IGNORECASE)  # text that a message must not repeat
_SHOWN = 80  # characters of a wrong key or value


class Reader:
    def __init__(self, base: Path, *, foreign: bool) -> None:
        self.base = base  # where relative paths start
        self.foreign = foreign  # the file is OVMobileBench's
        self.notices: list[Notice] = []

    def fields(
        self, node: Node | None, known: Collection[str], *, nulls: bool = False
    ) -> dict[str, Node]:
        """A mapping's entries by our names. A key without a value counts only with `nulls`."""
        theirs = {old: new for old, new in _THEIRS.items() if new in known and old not in known}
        found: dict[str, Node] = {}
        for key, value in self.entries(node).items():
            name = theirs.get(key, key) if self.foreign else key
            if name not in known:
                assert node
                self._unknown(value, node.key, known, theirs)
            elif nulls or not value.is_null:
                earlier = found.setdefault(name, value)
                if (earlier.text.lower(), earlier.items) != (value.text.lower(), value.items):
                    raise twice(value, earlier)
        return found

    def entries(self, node: Node | None) -> dict[str, Node]:
        if node is None or node.is_null:
            return {}
        if node.entries is None:
            raise wrong(node, "a mapping, with `key: value` lines")
        return node.entries

    def scalar(self, node: Node, kind: options.Type = options.TEXT) -> Any:
        if not node.is_scalar or node.is_null:
            raise wrong(node, "one value")
        try:
            return kind.parse(node.text, self.base)
        except ValueError as error:
            raise wrong(node, str(error)) from None

    def required(self, node: Node, fields: Mapping[str, Node], key: str) -> Node:
        if key not in fields:
            cause = f"{node.place}: this entry of {node.key} has no {key}."
            raise BenchError("config-value", cause, f"Add `{key}: ...` to it.")
        return fields[key]

    def warn(self, code: str, place: str, message: str) -> None:
        self.notices.append(Notice(code, f"{place}: {message}."))

    def unsupported(self, nodes: Collection[Node], why: str) -> None:
        if nodes:
            names = ", ".join(node.key for node in nodes)
            message = f"{names} {'has' if len(nodes) == 1 else 'have'} no effect: {why}"
            self.warn("unsupported-key", next(iter(nodes)).key_place, message)

    def _unknown(
        self, node: Node, parent: str, known: Collection[str], theirs: Mapping[str, str]
    ) -> None:
        key = node.key
        near = options.suggest(key, [*known, *theirs] if self.foreign else known)
        if key in theirs:
            near = f" (did you mean {theirs[key]}?)"
        elif home := layout.home(key):
            near = f" (it belongs {home})"
        # With a space or a quote missing, a password or a part of it becomes a key.
        private = _PRIVATE.search(key) or ("password" in known and not near)
        named = "such key" if private else f"key {key[:_SHOWN]!r}"
        if self.foreign and not near:  # that tool passes over keys it doesn't know
            self.warn("unsupported-key", node.key_place, f"{parent} takes no {named}; ignored")
            return
        hint = f"It takes {', '.join(known)}."
        if near:
            hint = "Correct the key, or remove it."
        raise BenchError("config-key", f"{node.key_place}: {parent} takes no {named}{near}.", hint)


def wrong(node: Node, expected: str, hint: str = "Correct the value.") -> BenchError:
    if node.items is not None:
        found = "a list" if node.items else "an empty list"
    elif node.entries is not None:
        found = "a mapping"
    elif _PRIVATE.search(f"{node.key} {node.text}"):
        found = "what stands there"
    else:
        found = "nothing" if node.is_null else repr(node.text[:_SHOWN])
    cause = f"{node.place}: {node.key} must be {expected}, not {found}."
    return BenchError("config-value", cause, hint)


def twice(node: Node, earlier: Node) -> BenchError:
    cause = f"{node.key_place}: {node.key} is also set at {earlier.key_place}."
    return BenchError("config-key", cause, "Keep one of the two.")
