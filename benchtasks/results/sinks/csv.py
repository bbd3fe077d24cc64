"""Rows for a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import Any

from benchtasks import atomic
from benchtasks.results.model import Result
from benchtasks.results.sinks import Shape, rows

# Quoting doesn't stop a spreadsheet from evaluating such a cell; a leading apostrophe does.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")


def write(path: Path, result: Result, shape: Shape) -> None:
    columns, table = rows.build(result, shape)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_cell, row.values()) for row in table)
    atomic.write(path, text.getvalue().encode())


def _cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else rows.scalar(value)
