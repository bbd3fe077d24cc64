"""Lines and tables for a terminal."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from benchtasks.results.escaping import printable

RULE = "=" * 41

_GAP = 2
_NARROWEST = 40
_LEAST_FOR_WORDS = 24  # of a column that is wrapped
_LABEL = re.compile(r"(?=.{11} \S)([A-Z][\w ?-]*:)? +")  # as `field` writes it
_COMMAND = re.compile(r"[\w ]*:? *(nox|benchtasks) -*[a-z]+ ")


def screen_width() -> int | None:
    """The terminal's, or that of COLUMNS. In a pipe or a file lines stay whole, so it is None."""
    if os.environ.get("COLUMNS") or (sys.stdout is not None and sys.stdout.isatty()):
        return max(shutil.get_terminal_size().columns, _NARROWEST)
    return None


def wrapped(line: str, indent: int | None = None) -> str:
    """A line that fits the screen, broken between words. A command stays whole, to be copied."""
    if not (width := screen_width()) or len(line) <= width or _COMMAND.match(line):
        return line
    if indent is None:
        indent = 12 if _LABEL.match(line) else len(line) - len(line.lstrip()) + _GAP
    if len(line.split()) <= 2:  # such as a label and a path
        return line
    hanging = " " * min(indent, width // 2)
    return textwrap.fill(
        line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def joined(lines: Sequence[str]) -> str:
    return "\n".join(printable(line).rstrip() for line in lines)


def field(label: str, value: object) -> str:
    return f"{label + ':':<11} {value}"


def table(rows: Sequence[Sequence[str]], align: str, naming: int = 1) -> list[str]:
    """Columns aligned as `align` says, "<" or ">" each. One with only its heading is left out.

    Too wide a table has its words wrapped. Columns that still don't fit go on in another below,
    where the first `naming` columns come again.
    """
    every = [
        _Column(list(map(printable, cells)), side)
        for side, cells in zip(align, zip(*rows, strict=True), strict=True)
    ]
    names, others = ([c for c in part if c.is_filled] for part in (every[:naming], every[naming:]))
    width = screen_width() or sys.maxsize
    parts: list[list[_Column]] = [[]]
    for column in others:
        if parts[-1] and sum(_GAP + one.least for one in (*names, *parts[-1], column)) > width:
            parts.append([])
        parts[-1].append(column)
    return [line for part in parts for line in ("", *_laid_out([*names, *part], width))][1:]


class _Column:
    def __init__(self, cells: list[str], side: str) -> None:
        self.cells, self.side = cells, side
        self.is_filled = any(cell not in ("", "-") for cell in cells[1:])
        self.widest = self.least = max(map(_width, cells))
        if side == "<" and (screen := screen_width()):
            word = max((_width(word) for cell in cells for word in cell.split()), default=0)
            self.least = min(self.widest, max(word, _LEAST_FOR_WORDS, screen // 3), screen // 2 - 4)

    def lines(self, row: int, room: int) -> list[str]:
        cell = self.cells[row]
        if _width(cell) <= room:
            return [cell]
        return textwrap.wrap(cell, room, subsequent_indent=" ", break_on_hyphens=False)

    def padded(self, text: str, room: int) -> str:
        pad = str.ljust if self.side == "<" else str.rjust
        return pad(text, len(text) + room - _width(text))


def _laid_out(columns: Sequence[_Column], width: int) -> Iterator[str]:
    rooms, spare = [], max(width - sum(_GAP + one.least for one in columns), 0)
    for one in columns:
        rooms.append(min(one.widest, one.least + spare))
        spare -= rooms[-1] - one.least
    sized = list(zip(columns, rooms, strict=True))
    for row in range(len(columns[0].cells) if columns else 0):
        for texts in zip_longest(*(one.lines(row, room) for one, room in sized), fillvalue=""):
            cells = (one.padded(text, room) for (one, room), text in zip(sized, texts, strict=True))
            yield "".join(" " * _GAP + cell for cell in cells)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)
