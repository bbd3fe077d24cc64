"""Takes keys and scalars from a document, and says where one is wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from benchtasks import options
from benchtasks.errors import BenchError
from benchtasks.results.model import Notice
from benchtasks.yamlfiles.document import Node

_PRIVATE = re.compile("password|@", re.IGNORECASE)  # text that a message must not repeat
_SHOWN = 80  # characters of a wrong key or value


class Reader:
    """`advise` words a guess at what an unknown key should be, given the known ones, or ""."""

    def __init__(self, base: Path, advise: Callable[[str, Collection[str]], str]) -> None:
        self.base = base  # where relative paths start
        self.advise = advise
        self.notices: list[Notice] = []
        self.noted: dict[tuple[str, str | None], Node] = {}  # by a name and its owner, if any

    def fields(
        self, node: Node | None, known: Collection[str], *, nulls: bool = False
    ) -> dict[str, Node]:
        """A mapping's entries, which must be known. An empty one counts only with `nulls`."""
        entries = self.entries(node)
        for key, value in entries.items():
            if node and key not in known:
                raise unknown(value, node, known, self.advise(key, known))
        return {key: value for key, value in entries.items() if nulls or not value.is_null}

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


def unknown(node: Node, parent: Node, known: Collection[str], advice: str) -> BenchError:
    # With a space or a quote missing, a password or a part of it becomes a key.
    private = _PRIVATE.search(node.key) or ("password" in known and not advice)
    named = "such key" if private else f"key {node.key[:_SHOWN]!r}"
    cause = f"{node.key_place}: {parent.key} takes no {named}{advice}."
    hint = "Correct the key, or remove it." if advice else f"It takes {', '.join(known)}."
    return BenchError("config-key", cause, hint)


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
