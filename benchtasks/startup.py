"""Imports are most of a warm run's time, and the garbage collector a good part of theirs."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """What exists by the end lives as long as the process, so no collection need look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
