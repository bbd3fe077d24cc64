"""Quantities as people read them."""

from __future__ import annotations


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def millis(value: float) -> str:
    """Milliseconds to three decimals, or to three significant digits where those say more."""
    return f"{value:.3f}" if value >= 0.1 or value <= 0 else f"{value:#.3g}"


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"
