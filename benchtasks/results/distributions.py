"""Student's t, for a fixed number of observations and for a number that they decide.

The first is here because importing SciPy would take longer than a whole run.
"""

from __future__ import annotations

import math
from functools import lru_cache

# Precisions of a normal prior on the effect size, with their weights. The first suits changes of
# the noise's size. The second lets six observations of a vast one pass the strictest level.
_PRIORS = ((1.0, 0.8), (0.01, 0.2))
_VAST = 1e9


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


def any_time_p_value(t: float, df: float) -> float:
    """A p-value that holds wherever the observations stopped, and however often it was looked at.

    It is one over the Gaussian-mixture t-test martingale of H. Wang and A. Ramdas, "Anytime-valid
    t-tests and confidence sequences for Gaussian means with unknown variance", Sequential
    Analysis 44 (2025), arXiv:2310.03722. A weighted mean of such martingales is one too.
    """
    count, unexplained = df + 1, df / (df + t * t)
    evidence = 0.0
    for prior, weight in _PRIORS:
        left = (prior + count * unexplained) / (count + prior)
        logarithm = (math.log(prior / (count + prior)) - count * math.log(left)) / 2
        evidence += weight * math.exp(min(logarithm, 700.0))
    return min(1.0, 1 / evidence)


@lru_cache(maxsize=16384)
def critical(alpha: float, df: float, any_time: bool = False) -> float:
    """The t whose p-value is `alpha`, or a vast one where so few observations can't reach that."""
    chance = any_time_p_value if any_time else p_value
    if any_time and chance(_VAST, df) > alpha:
        return _VAST
    low, high = 0.0, 2.0
    while chance(high, df) > alpha:
        low, high = high, high * 2
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if chance(middle, df) > alpha else (low, middle)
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
