"""The report, as one page that works offline."""

from __future__ import annotations

from pathlib import Path

from benchtasks import atomic
from benchtasks.results.model import Result
from benchtasks.results.report import page
from benchtasks.results.sinks import Shape


def write(path: Path, result: Result, shape: Shape) -> None:
    atomic.write(path, page.render(result).encode())
