"""Lines and tables for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from benchtasks.results.escaping import printable

RULE = "=" * 41


def joined(lines: Sequence[str]) -> str:
    return "\n".join(printable(line).rstrip() for line in lines)


def field(label: str, value: object) -> str:
    return f"{label + ':':<11} {value}"


def table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Columns aligned as `align` says, "<" or ">" each. One with only its heading is left out."""
    columns = []
    for side, column in zip(align, zip(*rows, strict=True), strict=True):
        if any(cell not in ("", "-") for cell in column[1:]):
            cells = [(cell, _width(cell)) for cell in map(printable, column)]
            widest = max(width for _, width in cells)
            pad = str.ljust if side == "<" else str.rjust
            columns.append([pad(cell, len(cell) + widest - width) for cell, width in cells])
    return ["  " + "  ".join(row) for row in zip(*columns, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)
