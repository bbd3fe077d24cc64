"""Benchmark ML models on phones and boards, and know how far to trust the number."""

from typing import TYPE_CHECKING, Any

from benchtasks.version import __version__

if TYPE_CHECKING:
    from benchtasks.api import BenchError, Result, bench, compare, load, tune

__all__ = ["BenchError", "Result", "__version__", "bench", "compare", "load", "tune"]


def __getattr__(name: str) -> Any:
    """Import the API on its first use, so that `import benchtasks` stays cheap."""
    if name not in __all__:
        raise AttributeError(f"module 'benchtasks' has no attribute {name!r}")
    from benchtasks import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
