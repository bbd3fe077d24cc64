"""The options and output files of the scripts that benchtasks replaces."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchtasks.runtimes import RUNTIMES
from benchtasks.runtimes.base import Model, Settings


def translate(values: Mapping[str, Any], cwd: Path) -> list[dict[str, Any]]:
    """For each script whose options are among `values`, the general values that they stand for."""
    return [found for runtime in RUNTIMES.values() if (found := runtime.translate(values, cwd))]


def exports(runtime: str, settings: Settings, model: Model) -> dict[str, str]:
    """What a script leaves in the user's folder: {path there: a file of the case, or "log"}."""
    return RUNTIMES[runtime].exports(settings, model)
