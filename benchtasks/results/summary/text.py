"""Lines and tables for a terminal."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest

from benchtasks.results.escaping import printable

RULE = "=" * 41

_GAP = 2
_NARROWEST = 40
_LEAST_FOR_WORDS = 24  # of a column that is wrapped
_LABEL = re.compile(r"(?=.{11} \S)([A-Z][\w ?-]*: +| {12})")  # as `field` writes it
_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=(ms|s|[kMGT]?B|dB|tokens/s)\b)")
_PARTS = " · "  # between a model's name and its settings
_UNDER = "  "  # before the settings of a case that is listed under its model
_COMMAND = re.compile(r"[\w ]*:? *(nox|benchtasks) [a-z-]+ ")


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
    return "\n".join(_broken(line, width, min(indent, width // 2), within_words=False))


def _broken(text: str, width: int, indent: int, within_words: bool) -> list[str]:
    """The text's lines, none of which ends between a number and its unit."""
    lines = textwrap.wrap(
        _BEFORE_A_UNIT.sub("\0", text),
        width,
        subsequent_indent=" " * indent,
        break_long_words=within_words,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def joined(lines: Sequence[str]) -> str:
    return "\n".join(printable(line).rstrip() for line in lines)


def field(label: str, value: object) -> str:
    return f"{label + ':':<11} {value}"


def table(rows: Sequence[Sequence[str]], align: str, naming: int = 1) -> list[str]:
    """Columns aligned as `align` says, "<" or ">" each. One with only its heading is left out.

    Too wide a table has its cases listed under their models, and its words wrapped. Columns that
    still don't fit go on in another below, where the first `naming` columns come again.
    """
    width = screen_width() or sys.maxsize
    if sum(_GAP + max(map(_width, cells)) for cells in zip(*rows, strict=True)) > width:
        rows = _under_models(rows)
    every = [
        _Column(list(map(printable, cells)), side)
        for side, cells in zip(align, zip(*rows, strict=True), strict=True)
    ]
    names, others = ([c for c in part if c.is_filled] for part in (every[:naming], every[naming:]))
    parts: list[list[_Column]] = [[]]
    for column in others:
        if parts[-1] and sum(_GAP + one.least for one in (*names, *parts[-1], column)) > width:
            parts.append([])
        parts[-1].append(column)
    lines = list(_laid_out([*names, *parts[0]], range(len(rows)), width))
    for part in parts[1:]:
        lines += ["", *_laid_out([*names, *part], _filled(rows, part), width)]
    return lines


def _filled(rows: Sequence[Sequence[str]], part: Sequence[_Column]) -> list[int]:
    """The numbers of the rows that have a cell in these columns, and of their models' rows."""
    numbers, model = [], 0
    for number, row in enumerate(rows):
        model = model if row[0].startswith(_UNDER) else number
        if not number or any(column.cells[number] for column in part):
            numbers += [model, number]
    return list(dict.fromkeys(numbers))


def _under_models(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """The rows, with a model's name as a row of its own where several in a row begin with it."""
    shown = [rows[0]]
    for model, group in groupby(rows[1:], key=lambda row: row[0].partition(_PARTS)[0]):
        own = list(group)
        if len(own) > 1 and all(_PARTS in row[0] for row in own):
            shown.append([model, *[""] * (len(rows[0]) - 1)])
            own = [[_UNDER + row[0].partition(_PARTS)[2], *row[1:]] for row in own]
        shown += own
    return shown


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
        return _broken(cell, room, 1, within_words=True)

    def padded(self, text: str, room: int) -> str:
        pad = str.ljust if self.side == "<" else str.rjust
        return pad(text, len(text) + room - _width(text))


def _laid_out(columns: Sequence[_Column], rows: Iterable[int], width: int) -> Iterator[str]:
    rooms, spare = [], max(width - sum(_GAP + one.least for one in columns), 0)
    for one in columns:
        rooms.append(min(one.widest, one.least + spare))
        spare -= rooms[-1] - one.least
    sized = list(zip(columns, rooms, strict=True))
    for row in rows if columns else ():
        for texts in zip_longest(*(one.lines(row, room) for one, room in sized), fillvalue=""):
            cells = (one.padded(text, room) for (one, room), text in zip(sized, texts, strict=True))
            yield "".join(" " * _GAP + cell for cell in cells)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)
