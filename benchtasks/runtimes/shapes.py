"""The text of --shape: `1x64,1x64` by position, or `ids=1x64` and `sequence=64` by name."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

Shape = tuple[int, ...]

_FORM = "shapes such as 1x64,1x64, or names with theirs such as ids=1x64 or sequence=64"


def parse(text: str, _base: Path) -> str:
    """Check the text, and spell it in one way."""
    spelled = []
    for part in text.split(","):
        name, equals, lengths = (word.strip() for word in part.rpartition("="))
        numbers = re.split(r"\s*[xX*\N{MULTIPLICATION SIGN}]\s*", lengths)
        if (equals and not name) or not all(re.fullmatch("[0-9]{1,10}", n) for n in numbers):
            raise ValueError(_FORM)
        spelled.append(name + equals + spell([int(number) for number in numbers]))
    names = [name for name, _ in parts(",".join(spelled))]
    if any(names) and (not all(names) or len(set(names)) < len(names)):
        raise ValueError("either all by position, or all by name with each name once")
    return ",".join(spelled)


def parts(text: str | None) -> list[tuple[str, Shape]]:
    """Each shape in a parsed text, with its name or else ""."""
    split = (part.rpartition("=") for part in text.split(",")) if text else ()
    return [(name, tuple(map(int, lengths.split("x")))) for name, _, lengths in split]


def spell(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def combined(texts: Sequence[str | None]) -> tuple[str | None, ...]:
    """The cases that a repeated --shape makes. Texts with different names go together."""
    alike: dict[frozenset[str], list[str]] = {}
    for text in texts:
        alike.setdefault(frozenset(name for name, _ in parts(text)), []).append(text or "")
    names = [name for own in alike for name in own]
    if len(alike) < 2 or not all(alike) or not all(names) or len(set(names)) < len(names):
        return tuple(texts)
    return tuple(map(",".join, itertools.product(*alike.values())))
