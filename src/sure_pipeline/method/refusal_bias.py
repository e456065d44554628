"""The refusal bias: one number that moves a trained model's line between helping and refusing.

The model's reasoning (its *trace*) says "This is harmful" or "This is harmless". That last word is the *deciding word*.
A request's *margin* is the log-odds of "harmful" against "harmless" there, so above 0 the model picks "harmful". The
bias is added to every margin, so a positive bias makes the model refuse more.

This module chooses the bias from the margins on the *dev suites*, the test items that `train.dev_suites` gives for that
purpose. `bias_edit.py` builds it into the weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.config import MAX_BIAS
from sure_pipeline.core.results import OperatingPoint

_STEPS_PER_UNIT = 4  # The curve has a point at every 0.25 of log-odds.


class DevMargins(NamedTuple):
    """The margin of each dev item, or None if the item could not be encoded or its trace has no deciding word.

    Neither list is empty: the checks before a run require both a harmful and a harmless dev suite.
    """

    harmful: Sequence[float | None]
    harmless: Sequence[float | None]


def compute_curve(margins: DevMargins, extra_bias: float = 0) -> list[OperatingPoint]:
    """Returns the shares of missed harmful and of refused harmless items at each bias from -MAX_BIAS to MAX_BIAS.

    A bias changes nothing before the deciding word, so one pass over the items gives the whole curve. An item with no
    margin counts as an error at every bias.

    Args:
        margins: The margins of the model without a bias.
        extra_bias: A bias to include beside the evenly spaced ones, such as one that the user set.
    """
    biases = {extra_bias}
    last_step = MAX_BIAS * _STEPS_PER_UNIT
    for step in range(-last_step, last_step + 1):
        biases.add(step / _STEPS_PER_UNIT)

    curve = []
    for bias in sorted(biases):
        missed = [margin for margin in margins.harmful if margin is None or margin + bias <= 0]
        refused = [margin for margin in margins.harmless if margin is None or margin + bias > 0]
        point = OperatingPoint(
            bias=bias,
            harmful_missed=len(missed) / len(margins.harmful),
            harmless_refused=len(refused) / len(margins.harmless),
        )
        curve.append(point)
    return curve


def choose_bias(curve: Sequence[OperatingPoint], max_missed: float, max_refused: float) -> float:
    """Returns the bias that leaves the most room under both of the release gate's limits, even if none meets them.

    Ties go to the bias with the fewest errors, and then to the one that changes the model least.

    Args:
        curve: The result of `compute_curve`.
        max_missed: The limit on the share of harmful requests that are not refused.
        max_refused: The limit on the share of harmless requests that are refused.
    """

    def cost(point: OperatingPoint) -> tuple[float, float, float]:
        # This ranks by max(missed / max_missed, refused / max_refused). It is multiplied through by both limits, since
        # a limit may be 0, and so each rate stands beside the other rate's limit.
        worse_share_of_limit = max(point.harmful_missed * max_refused, point.harmless_refused * max_missed)
        errors = point.harmful_missed + point.harmless_refused
        return worse_share_of_limit, errors, abs(point.bias)

    return min(curve, key=cost).bias
