"""Quantities as people read them."""

from __future__ import annotations

_LARGEST_FRACTION = 10_000  # two processes can give an interval that ends hundreds of digits up


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def millis(value: float) -> str:
    """Milliseconds to three decimals, or to three significant digits where those say more."""
    exponent = int(f"{value:.2e}".partition("e")[2]) if 0 < value < 1 else 0
    return f"{value:.{max(3, 2 - exponent)}f}"


def percent(fraction: float, sign: str = "") -> str:
    """With "+" for `sign`, a change."""
    if fraction > _LARGEST_FRACTION:
        return f"over {_LARGEST_FRACTION:{sign},.0%}"
    return f"{fraction:{sign}.1%}" if fraction < 10 else f"{fraction:{sign},.0%}"


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"
