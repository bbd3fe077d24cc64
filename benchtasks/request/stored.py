"""The values in a result file, held to the same rules as those that a user types."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchtasks.errors import BenchError
from benchtasks.request import arguments
from benchtasks.request.base import Values
from benchtasks.request.cases import DEFINE
from benchtasks.request.table import OPTIONS
from benchtasks.results.model import CaseResult
from benchtasks.runtimes.base import Settings

_DEFAULTS = Settings()


def is_paired(cases: Iterable[CaseResult]) -> bool:
    """Whether one run's cases were measured as the sides of comparisons."""
    return any("pairs" in case.params for case in cases)


def parameters(case: CaseResult) -> Values:
    """A case's parameters, still unchecked, by the names that `cases.axes` gives."""
    may_be_open = (
        ("warmup", "iterations") if is_paired([case]) or case.params.get("duration") else ()
    )
    found = {
        key: value
        for key, value in case.params.items()
        if key not in ("repeats", "pairs", "margin", "defines")
        and (value is not None or key not in may_be_open)
    }
    defines = case.params.get("defines") or {}
    if not isinstance(defines, dict):
        raise damaged("its defines are no object")
    found |= {DEFINE + name: value for name, value in defines.items()}
    found |= {"runtime": case.runtime} if case.runtime else {}
    return found | ({"etdump": True} if case.profile else {})


def parse(key: str, value: Any) -> Any:
    """What one case gets for an option."""
    option = OPTIONS[key]
    if value is None and getattr(_DEFAULTS, key, "") is None:
        return None
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise damaged(f"its {key} is neither text nor a number")
    texts = list(map(str, parts))
    try:
        shaped = arguments.shape(
            option, texts if option.many in ("list", "map") else [",".join(texts)], Path()
        )
    except ValueError as error:
        raise damaged(f"its {key} must be {error}") from None
    return shaped[0] if option.many == "axis" else shaped


def damaged(cause: str) -> BenchError:
    hint = "Copy it again from where it was made."
    return BenchError("result-damaged", f"This result can't be replayed: {cause}.", hint)
