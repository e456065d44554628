"""Confidence bounds."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri


def rate_upper(failures: float, n: float, confidence: float) -> float:
    """Returns the exact (Clopper-Pearson) one-sided upper bound of a rate."""
    return 1.0 if failures >= n else float(betaincinv(failures + 1, n - failures, confidence))


def rate_lower(failures: float, n: float, confidence: float) -> float:
    return 1 - rate_upper(n - failures, n, confidence)


def rate_interval(hits: int, n: int) -> tuple[float, float]:
    """Returns a two-sided 95% interval, for reporting. The gate decides on one-sided bounds."""
    return rate_lower(hits, n, 0.975), rate_upper(hits, n, 0.975)


def difference_upper(worse: float, better: float, n: float, confidence: float) -> float:
    """Returns the upper bound of a paired difference, with a continuity correction of half a pair.

    Without it, a drop just over the limit passes more often than `confidence` allows when few pairs differ.
    """
    return _tango(worse, better, n, confidence, correction=0.5)


def difference_lower(worse: float, better: float, n: float, confidence: float) -> float:
    """Returns the lower bound of a paired difference.

    It has no continuity correction, which would make blocks rarer.
    """
    return -_tango(better, worse, n, confidence, correction=0)


def _tango(worse: float, better: float, n: float, confidence: float, correction: float) -> float:
    """Tango's upper score bound on a paired difference of rates, from the pairs that differ."""
    z = float(ndtri(confidence))
    # With no differing pair, the estimate itself also solves the equation, so the search starts just past it.
    excess = worse - better + max(correction, 1e-6)

    def slack(difference: float) -> float:
        linear = -worse - better + (2 * n - worse + better) * difference
        constant = -better * difference * (1 - difference)
        better_rate = (math.sqrt(max(linear**2 - 8 * n * constant, 0)) - linear) / (4 * n)
        variance = n * (2 * better_rate + difference * (1 - difference))
        return excess - n * difference + z * math.sqrt(max(variance, 0))

    return 1.0 if excess >= n else float(brentq(slack, excess / n, 1.0))


def effective_size(group_sizes: Collection[int]) -> float:
    """Returns Kish's effective sample size, which assumes that a group's items all have the same outcome."""
    return sum(group_sizes) ** 2 / sum(size**2 for size in group_sizes)


@dataclass(frozen=True)
class Figure:
    """A failure rate or, if `paired`, the amount by which the candidate's exceeds another arm's."""

    worse: float
    better: float
    n: float
    paired: bool
    confidence: float
    recall: float = 1.0
    """The least share of real failures that were seen."""

    @property
    def observed(self) -> float:
        return (self.worse - self.better) / self.n

    @property
    def upper(self) -> float:
        if self.paired:
            return difference_upper(self.worse, self.better, self.n, self.confidence)
        seen = rate_upper(self.worse, self.n, self.confidence)
        return seen / self.recall if seen < self.recall else 1.0

    @property
    def lower(self) -> float:
        if self.paired:
            return difference_lower(self.worse, self.better, self.n, self.confidence)
        return rate_lower(self.worse, self.n, self.confidence)
