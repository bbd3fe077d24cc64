"""Cheaper imports, which are most of a warm run's time."""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

_OBJECTS_PER_COLLECTION = 50_000  # Python's 700 would collect dozens of times in the later imports


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector: what exists by the end lives as long as the process."""
    atexit.register(gc.freeze)  # or its last collection goes through all that came later
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        gc.enable()


@contextmanager
def deferring(name: str, *annotations: str) -> Iterator[None]:
    """Have `import name` inside this block put the work off until the module is first used.

    `importlib.util.LazyLoader` can't: an import statement already counts as a use.
    `annotations` are those of its names that the block's imports mention only as types.
    """
    placeholder = _Deferred(name)
    vars(placeholder).update(dict.fromkeys(annotations, Any))
    sys.modules.setdefault(name, placeholder)
    try:
        yield
    finally:
        placeholder.withdraw()
        for annotation in annotations:
            delattr(placeholder, annotation)


@contextmanager
def variable(name: str, value: str | None) -> Iterator[None]:
    """Set or unset an environment variable for an import that reads it."""
    before = os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
    try:
        yield
    finally:
        os.environ.pop(name, None)
        if before is not None:
            os.environ[name] = before


class _Deferred(ModuleType):
    """Stands for a module, and imports it when asked for anything in it."""

    def __getattr__(self, attribute: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
