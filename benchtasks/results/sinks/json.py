"""An array of rows, as OVMobileBench writes and `pandas.read_json` reads."""

from __future__ import annotations

from pathlib import Path

import msgspec

from benchtasks import atomic
from benchtasks.results.model import Result
from benchtasks.results.sinks import Shape, rows


def write(path: Path, result: Result, shape: Shape) -> None:
    _, table = rows.build(result, shape)
    atomic.write(path, msgspec.json.format(msgspec.json.encode(table)) + b"\n")
