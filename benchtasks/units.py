"""Quantities as people read them."""

from __future__ import annotations

from datetime import UTC, datetime

MANY_TIMES = 2  # from this ratio on, a change is told in times and not in per cent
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


def number(value: float, unit: str) -> str:
    """A value to the precision that suits its unit, without the unit."""
    if unit == "ms":
        return millis(value)
    if unit == "share":
        return f"{100 * value:.4g}%"
    if unit == "dB" or (unit == "tokens/s" and value >= 10):
        return f"{value:.1f}"
    if unit == "tokens/s":
        return f"{value:.3g}"
    return f"{value:.0f}" if abs(value) >= 100_000 else f"{value:.6g}"


def quantity(value: float, unit: str) -> str:
    """A value with its unit. The unit of a pure number is "1"."""
    if unit == "bytes":
        return size(value)
    return number(value, unit) if unit in ("1", "share") else f"{number(value, unit)} {unit}"


def percent(fraction: float, sign: str = "") -> str:
    """A fraction in per cent; with "+" for `sign`, a change."""
    if fraction > _LARGEST_FRACTION:
        return f"over {_LARGEST_FRACTION:{sign},.0%}"
    return f"{fraction:{sign}.1%}" if fraction < 10 else f"{fraction:{sign},.0%}"


def change(ratio: float) -> str:
    """A ratio as "-38.5%", or a large one as "190 times"."""
    return f"{_factor(ratio)} times" if ratio >= MANY_TIMES else percent(ratio - 1, "+")


def interval(ends: tuple[float, float]) -> str:
    """An interval of ratios, with both ends in the form that suits the higher."""
    if ends[1] >= MANY_TIMES:
        return f"{_factor(ends[0])} to {change(ends[1])}"
    return " to ".join(map(change, ends))


def _factor(ratio: float) -> str:
    if ratio > _LARGEST_FRACTION:
        return f"over {_LARGEST_FRACTION:,}"
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count} {noun}{ending}"


def first_few(
    names: list[str], most: int, separator: str = ", ", rest: str = " and {:,} more"
) -> str:
    """The first `most` names, and then `rest` with the number of those left out for its `{}`."""
    shown = separator.join(names[:most])
    return shown + rest.format(len(names) - most) if len(names) > most else shown
