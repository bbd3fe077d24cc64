"""The files through which a workflow's step hands on its outputs and its summary."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping


def set_outputs(outputs: Mapping[str, str]) -> None:
    end = os.urandom(16).hex()  # no value can hold it
    append("GITHUB_OUTPUT", "".join(f"{k}<<{end}\n{v}\n{end}\n" for k, v in outputs.items()))


def append(variable: str, text: str) -> None:
    """Add text to the file that the variable names, if it is set."""
    if not (path := os.environ.get(variable)):
        return
    try:
        with open(path, "a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except OSError as error:  # the results are safe, and this may be reporting a full disk
        print(f"Can't write {variable} ({error.strerror}).", file=sys.stderr)
