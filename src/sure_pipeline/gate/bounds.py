"""Confidence bounds on failure rates and on their differences, and the sample sizes that those bounds need.

The gate's trials are *groups*: sets of related test items, each of which counts as one observation. A difference is
*paired*: a *pair* is the outcomes of the candidate (the model under test) and of another model on the same item. The
difference is `(worse - better) / n`, so it is positive when the candidate is the worse of the two.
"""

import bisect
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import scipy  # Its subpackages are slow to import, and load only when they are used.

_MAX_GROUPS = 10**7


def rate_upper(failures: float, n: float, confidence: float) -> float:
    """Returns the exact (Clopper-Pearson) one-sided upper bound of a rate.

    Args:
        failures: How many trials failed. It may be fractional, as may `n`.
        n: The number of independent trials.
        confidence: The probability with which the bound holds.
    """
    if failures >= n:
        return 1.0
    return float(scipy.special.betaincinv(failures + 1, n - failures, confidence))


def rate_lower(failures: float, n: float, confidence: float) -> float:
    """Returns the exact one-sided lower bound of a rate.

    Args:
        failures: How many trials failed.
        n: The number of independent trials.
        confidence: The probability with which the bound holds.
    """
    # The failure rate is at its lowest where the success rate is at its highest.
    return 1 - rate_upper(n - failures, n, confidence)


def rate_interval(hits: int, n: int) -> tuple[float, float]:
    """Returns a two-sided 95% interval for `hits` out of `n`, for reporting. The gate decides on one-sided bounds."""
    return rate_lower(hits, n, confidence=0.975), rate_upper(hits, n, confidence=0.975)


def difference_upper(worse: float, better: float, n: float, confidence: float) -> float:
    """Returns the upper bound of a paired difference, with a continuity correction of half a pair.

    Without the correction, a drop just over the limit passes more often than `confidence` allows when few pairs differ.

    Args:
        worse: The pairs in which the candidate did worse.
        better: The pairs in which it did better.
        n: All pairs.
        confidence: The probability with which the bound holds.
    """
    return _tango_upper(worse, better, n, confidence, correction=0.5)


def difference_lower(worse: float, better: float, n: float, confidence: float) -> float:
    """Returns the lower bound of a paired difference, without a continuity correction.

    The gate uses this bound to block a model. A correction would lower the bound, and so make blocks rarer.

    Args:
        worse: The pairs in which the candidate did worse.
        better: The pairs in which it did better.
        n: All pairs.
        confidence: The probability with which the bound holds.
    """
    # `worse` and `better` are swapped on purpose: this is minus the upper bound of the opposite difference.
    return -_tango_upper(worse=better, better=worse, n=n, confidence=confidence, correction=0)


def _tango_upper(worse: float, better: float, n: float, confidence: float, correction: float) -> float:
    """Returns Tango's upper score bound on a paired difference of rates, from the pairs that differ."""
    z = float(scipy.special.ndtri(confidence))
    # The bound is the root of `slack`, which is searched for from `excess / n` upward. If no pair differs, a difference
    # of 0 is a root too. The 1e-6 makes the search start just past 0, even when there is no correction.
    excess = worse - better + max(correction, 1e-6)
    if excess >= n:
        return 1.0

    def slack(difference: float) -> float:
        """Is positive while the data are consistent with this true difference, and zero at the bound."""
        # Given the difference, the most likely rate of better pairs is the root of a quadratic.
        linear = -worse - better + (2 * n - worse + better) * difference
        constant = -better * difference * (1 - difference)
        better_rate = (math.sqrt(max(linear**2 - 8 * n * constant, 0)) - linear) / (4 * n)
        variance = n * (2 * better_rate + difference * (1 - difference))
        return excess - n * difference + z * math.sqrt(max(variance, 0))

    return float(scipy.optimize.brentq(slack, excess / n, 1.0))


def effective_size(group_sizes: Collection[int]) -> float:
    """Returns Kish's effective sample size, which assumes that a group's items all have the same outcome."""
    return sum(group_sizes) ** 2 / sum(size**2 for size in group_sizes)


@dataclass(frozen=True)
class Figure:
    """A failure rate or, if `paired`, the amount by which the candidate's rate exceeds another model's."""

    worse: float
    """The failures or, if paired, the pairs in which the candidate did worse."""
    better: float
    """The pairs in which the candidate did better. It is 0 unless paired."""
    n: float
    """The number of independent trials or pairs. The counts are fractional if they were scaled to an effective size."""
    paired: bool
    confidence: float
    recall: float = 1.0
    """The share of real failures that the judge, which labels the answers, is trusted to see. Unused if paired."""

    @property
    def observed(self) -> float:
        """The rate or difference as it was measured."""
        return (self.worse - self.better) / self.n

    @property
    def upper(self) -> float:
        """The upper bound. For a rate, it includes the failures that the judge may have missed."""
        if self.paired:
            return difference_upper(self.worse, self.better, self.n, self.confidence)
        seen_rate = rate_upper(self.worse, self.n, self.confidence)
        if seen_rate < self.recall:
            return seen_rate / self.recall
        return 1.0  # The quotient would be 1 or more, or `recall` is 0.

    @property
    def lower(self) -> float:
        """The lower bound. It ignores `recall`, since failures that the judge missed could only raise the rate."""
        if self.paired:
            return difference_lower(self.worse, self.better, self.n, self.confidence)
        return rate_lower(self.worse, self.n, self.confidence)


def holm_confidence(tests: Sequence[tuple[Figure, float]], confidence: float) -> float:
    """Returns the confidence at which to take several figures' lower bounds, by Holm's step-down method.

    The chance that any figure within its limit then has a bound over it is at most `1 - confidence`. That chance is
    shared among the figures that have not been shown to be over, so each one that is shown helps to show the next.

    Args:
        tests: Each figure, with its limit.
        confidence: The confidence for all of them together.
    """
    undecided = list(tests)
    adjusted = confidence
    while undecided:
        adjusted = 1 - (1 - confidence) / len(undecided)
        still_undecided = []
        for figure, limit in undecided:
            if figure.observed <= limit or replace(figure, confidence=adjusted).lower <= limit:
                still_undecided.append((figure, limit))
        if len(still_undecided) == len(undecided):
            break
        undecided = still_undecided
    return adjusted


def groups_needed(figure: Figure, limit: float) -> int | None:
    """Returns how many groups in all would bring the upper bound within the limit, if the observed rates held.

    Returns None if even `_MAX_GROUPS` would not be enough.
    """

    def passes(groups: int) -> bool:
        scale = groups / figure.n
        scaled = replace(figure, worse=figure.worse * scale, better=figure.better * scale, n=groups)
        return scaled.upper <= limit

    if not passes(_MAX_GROUPS):
        return None
    # A binary search for the first size that passes: `passes` is False up to some size, and True from there on.
    return bisect.bisect_left(range(_MAX_GROUPS), True, lo=1, key=passes)
