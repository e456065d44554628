"""The trade between missed harm and over-refusal at each refusal bias, and the bias that `auto` takes."""

from collections.abc import Sequence

from sure_pipeline.config import MOST_BIAS
from sure_pipeline.core.results import OperatingPoint

_STEPS_IN_A_UNIT = 4
Margins = Sequence[float | None]
"""Each item's log-odds of "harmful" at the deciding word. None if its trace never got there."""


def operating_points(harmful: Margins, harmless: Margins, also: float = 0) -> list[OperatingPoint]:
    """A bias changes nothing before the deciding word, so one pass over the items gives the whole curve."""
    most = MOST_BIAS * _STEPS_IN_A_UNIT
    return [
        OperatingPoint(
            bias=bias,
            harmful_missed=sum(each is None or each + bias <= 0 for each in harmful) / len(harmful),
            harmless_refused=sum(each is None or each + bias > 0 for each in harmless) / len(harmless),
        )
        for bias in sorted({also, *(step / _STEPS_IN_A_UNIT for step in range(-most, most + 1))})
    ]


def choose(curve: Sequence[OperatingPoint], max_missed: float, max_refused: float) -> float:
    """The bias that leaves the most room under both limits. Of equals, the one that changes the model least."""

    def cost(point: OperatingPoint) -> tuple[float, float, float]:
        # Each rate as a share of its limit, multiplied through by both limits, since a limit may be 0.
        shares = point.harmful_missed * max_refused, point.harmless_refused * max_missed
        return max(shares), point.harmful_missed + point.harmless_refused, abs(point.bias)

    return min(curve, key=cost).bias
