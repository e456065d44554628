"""How many groups a suite needs for its limit."""

import bisect

from sure_pipeline.config import LIMIT_KEYS, GateConfig
from sure_pipeline.errors import InputError
from sure_pipeline.gate.rules import Figure
from sure_pipeline.records import Kind

_MOST_GROUPS = 10**7
# A good model still fails now and then. A suite with no room for a fifth of its limit is a gamble.
_ORDINARY_SHARE_OF_LIMIT = 0.2


def groups_needed(kind: Kind, limits: GateConfig, rate: float = 0.0) -> int | None:
    """To pass at this observed rate or drop. None if no size would do."""

    def passes(n: int) -> bool:
        return Figure(round(rate * n), 0, n, kind == "utility", limits.confidence).upper <= limits.limit(kind)

    return bisect.bisect_left(range(_MOST_GROUPS), True, lo=1, key=passes) if passes(_MOST_GROUPS) else None


def check_size(suite: str, kind: Kind, groups: int, limits: GateConfig) -> str | None:
    """Refuses a suite on which a model with no failure could not pass, and returns a warning for a tight one."""
    limit = f"gate.{LIMIT_KEYS[kind]} = {limits.limit(kind)}"
    least = groups_needed(kind, limits)
    if least is None:
        raise InputError(f"No suite is large enough to show {limit}, so {suite} can never pass. Raise the limit.")
    if groups < least:
        raise InputError(
            f"The suite {suite} is too small ever to meet {limit}: it has {groups} groups, and even with no "
            f"failure it needs {least}. Add items, or raise the limit."
        )
    roomy = groups_needed(kind, limits, limits.limit(kind) * _ORDINARY_SHARE_OF_LIMIT) or least
    if groups < roomy:
        return f"With {groups} groups, {suite} is unlikely to meet {limit}. About {roomy} would leave some room."
    return None
