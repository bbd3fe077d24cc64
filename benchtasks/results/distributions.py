"""Student's t distribution, because importing SciPy would take longer than a whole run."""

from __future__ import annotations

import math
from functools import lru_cache


def p_value(t: float, df: float) -> float:
    """The chance of a statistic at least as far from zero, in either direction."""
    square = t * t
    if square == 0 or math.isinf(square):
        return float(square == 0)
    a, b = df / 2, 0.5
    x, rest = df / (df + square), square / (df + square)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(-a * math.log1p(square / df) - log_beta) * math.sqrt(rest)
    if x < (a + 1) / (a + b + 2):
        return front * _fraction(a, b, x) / a
    return 1 - front * _fraction(b, a, rest) / b


@lru_cache(maxsize=4096)
def critical(alpha: float, df: float) -> float:
    """The t whose `p_value` is `alpha`."""
    low, high = 0.0, 2.0
    while p_value(high, df) > alpha:
        low, high = high, high * 2
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(middle, df) > alpha else (low, middle)
    return high


def _fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function's continued fraction, by Lentz's method."""
    c = 1.0
    value = d = 1 / (1 - (a + b) * x / (a + 1))
    for m in range(1, 1000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            d = 1 / (1 + term * d)
            c = 1 + term / c
            value *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    return value
