"""The rows as a file: for a spreadsheet, or as the array that OVMobileBench writes."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import Any

from benchtasks import atomic
from benchtasks.results import journal, rows
from benchtasks.results.model import Result

# Quoting doesn't stop a spreadsheet from evaluating such a cell; a leading apostrophe does.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")


def write_json(path: Path, result: Result, shape: rows.Shape) -> None:
    atomic.write(path, journal.encode(rows.build(result, shape)[1], indent=2))


def write_csv(path: Path, result: Result, shape: rows.Shape) -> None:
    columns, table = rows.build(result, shape)
    lines = [columns, *(row.values() for row in table)]
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, line) for line in lines)
    atomic.write(path, text.getvalue().encode())


def _cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else rows.scalar(value)
