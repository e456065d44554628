"""One-sided confidence bounds."""

import math

from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri


def rate_upper(failures: int, n: int, confidence: float) -> float:
    """Clopper-Pearson, which is exact."""
    return 1.0 if failures >= n else float(betaincinv(failures + 1, n - failures, confidence))


def rate_lower(failures: int, n: int, confidence: float) -> float:
    return 1 - rate_upper(n - failures, n, confidence)


def difference_upper(worse: int, better: int, n: int, confidence: float) -> float:
    """Tango's score bound on a paired difference of rates, from the pairs that differ.

    A continuity correction of half a pair is added. Without it, a drop just over the limit
    passes well over 5% of the time when few pairs differ.
    """
    z = float(ndtri(confidence))
    excess = worse - better + 0.5

    def slack(difference: float) -> float:
        linear = -worse - better + (2 * n - worse + better) * difference
        constant = -better * difference * (1 - difference)
        better_rate = (math.sqrt(max(linear**2 - 8 * n * constant, 0)) - linear) / (4 * n)
        variance = n * (2 * better_rate + difference * (1 - difference))
        return excess - n * difference + z * math.sqrt(max(variance, 0))

    return 1.0 if excess >= n else float(brentq(slack, excess / n, 1.0))


def difference_lower(worse: int, better: int, n: int, confidence: float) -> float:
    return -difference_upper(better, worse, n, confidence)
