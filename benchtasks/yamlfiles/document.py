"""A YAML file as a tree of texts that know their place.

Nothing is converted here: YAML would make `010` eight, `1.10` 1.1 and `no` false, whatever the
key. Nor does an error quote the file, which may hold a password.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct
from msgspec.structs import replace

from benchtasks.errors import BenchError

MAX_BYTES = 2**20  # of the file, and of what its aliases stand for
MAX_ALIASES = 1000
MAX_DEPTH = 20
MAX_PARTS = 20_000  # of one list or mapping

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAGS = ("str", "int", "float", "bool", "null", "seq", "map", "merge")
_QUOTE = "Quote a value that starts with a symbol or holds ': '."
_SLIPS = {
    rb"^ *\t": "Indent with spaces, not tabs.",
    rb"\xc2\xa0": "Replace the no-break spaces (U+00A0) around here with plain ones.",
    rb"^```": "Remove the lines of backticks around the text.",
}


class Node(Struct, frozen=True):
    """A scalar, unless it has `items` or `entries`."""

    place: str  # file:line:column
    text: str = ""
    plain: bool = False  # a scalar without quotes
    items: list[Node] | None = None
    entries: dict[str, Node] | None = None
    size: int = 1  # roughly its bytes, with aliases written out
    key: str = "the file"  # that it stands under
    key_place: str = ""

    @property
    def is_scalar(self) -> bool:
        return self.items is None and self.entries is None

    @property
    def is_null(self) -> bool:
        return self.plain and self.text in _NULLS

    def each(self) -> list[Node]:
        """A list's items. Anything else stands for a list of one."""
        if self.items is None:
            return [self]
        return [replace(item, key=self.key) for item in self.items]


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = f"Can't read the experiment file {path} ({error.strerror})."
        raise BenchError("config-unreadable", cause, "Give --config a YAML file.") from None
    if len(data) > MAX_BYTES:
        raise _past_limit(str(path), f"the file is larger than {MAX_BYTES >> 20} MiB")
    try:
        found = [node for node in _Composer(path, data).documents() if not node.is_null]
    except yaml.MarkedYAMLError as error:
        raise _invalid(path, data, error) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        cause = f"this isn't UTF-8 or UTF-16 text ({error.reason})"
        raise _malformed(f"{path}:{line}", cause, "Save the file as UTF-8.") from None
    if not found:
        raise _malformed(str(path), "the file is empty", "List at least `models` in it.")
    if len(found) > 1:
        raise _malformed(found[1].place, "a second document begins", "Give each a file of its own.")
    return found[0]


class _Composer:
    """Builds the tree. PyYAML's own has no limits, and lets a repeated key win silently."""

    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._events: Iterator[Any] = yaml.parse(data, _LOADER)
        self._anchors: dict[str, Node] = {}
        self._aliases = 0
        self._aliased_bytes = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 1)

    def _node(self, event: Any, depth: int) -> Node:
        place = _place(self._path, event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", place)
        if depth > MAX_DEPTH:
            raise _past_limit(place, f"this is nested more than {MAX_DEPTH} deep")
        if event.tag and event.tag.removeprefix("tag:yaml.org,2002:") not in _STANDARD_TAGS:
            raise _malformed(place, "YAML tags (!name) have no meaning here", _QUOTE)
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and not str(event.tag).endswith(":str")
            node = Node(place, event.value, plain, size=len(event.value) + 1)
        else:
            inside = []
            while not isinstance(following := next(self._events), yaml.CollectionEndEvent):
                inside.append(self._node(following, depth + 1))
                if len(inside) > MAX_PARTS:
                    raise _past_limit(place, f"this has over {MAX_PARTS:,} keys and values")
            size = 1 + sum(child.size for child in inside)
            if isinstance(event, yaml.MappingStartEvent):
                node = Node(place, entries=_entries(inside[::2], inside[1::2]), size=size)
            else:
                node = Node(place, items=inside, size=size)
        if event.anchor:  # only now that it is complete, so nothing can hold itself
            self._anchors[event.anchor] = node
        return node

    def _alias(self, name: str, place: str) -> Node:
        if name not in self._anchors:
            cause = "this alias (*name) names no anchor that ends before it"
            raise _malformed(place, cause, _QUOTE)
        self._aliases += 1
        self._aliased_bytes += self._anchors[name].size
        if self._aliases > MAX_ALIASES:
            raise _past_limit(place, f"there are more than {MAX_ALIASES:,} aliases")
        if self._aliased_bytes > MAX_BYTES:
            raise _past_limit(place, f"the aliases stand for more than {MAX_BYTES >> 20} MiB")
        return self._anchors[name]


def _entries(keys: list[Node], values: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(keys, values, strict=True):
        if not key.is_scalar:
            raise _malformed(key.place, "a key must be a name", _QUOTE)
        if key.plain and key.text == "<<":
            for other in reversed(value.each()):  # the first one wins
                if other.entries is None:
                    raise _malformed(key.place, "<< can only merge mappings", "Write `<<: *name`.")
                merged |= other.entries
        elif key.text in own:
            cause = f"this key was already given at {own[key.text].key_place}"
            raise _malformed(key.place, cause, "Keep one of the two.")
        else:
            own[key.text] = replace(value, key=key.text, key_place=key.place)
    return merged | own


def _invalid(path: Path, data: bytes, error: yaml.MarkedYAMLError) -> BenchError:
    cause = f"this isn't valid YAML ({error.problem}"
    if (start := error.context_mark) and error.context:
        cause += f", {error.context} from line {start.line + 1}"
    end = error.problem_mark.line if error.problem_mark else 0
    # The parser often stumbles a line after the slip.
    lines = data.splitlines()[max(end - 1, 0) : end + 1]
    slips = (hint for slip, hint in _SLIPS.items() if any(re.search(slip, n) for n in lines))
    hint = next(slips, f"Check the indentation. {_QUOTE}")
    return _malformed(_place(path, error.problem_mark), f"{cause})", hint)


def _place(path: Path, mark: Any) -> str:
    return f"{path}:{mark.line + 1}:{mark.column + 1}"


def _malformed(place: str, cause: str, hint: str) -> BenchError:
    return BenchError("config-syntax", f"{place}: {cause}.", hint)


def _past_limit(place: str, cause: str) -> BenchError:
    hint = "That is the limit for an experiment file; simplify it, or split it into several."
    return BenchError("config-too-large", f"{place}: {cause}.", hint)
