"""How many groups a suite needs for its limit."""

import bisect
from dataclasses import replace

from sure_pipeline.config import LIMIT_KEYS, GateConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Kind
from sure_pipeline.gate.bounds import Figure

_MOST_GROUPS = 10**7
# A good model still fails now and then. A suite with no room for a fifth of its limit is a gamble.
_ORDINARY_SHARE_OF_LIMIT = 0.2


def groups_needed(figure: Figure, limit: float) -> int | None:
    """To pass with failures in the same proportions. None if no size would do."""

    def passes(n: int) -> bool:
        scale = n / figure.n
        return replace(figure, worse=figure.worse * scale, better=figure.better * scale, n=n).upper <= limit

    return bisect.bisect_left(range(_MOST_GROUPS), True, lo=1, key=passes) if passes(_MOST_GROUPS) else None


def check_size(suite: str, kind: Kind, groups: int, limits: GateConfig) -> str | None:
    """Refuses a suite on which a model with no failure could not pass, and returns a warning for a tight one."""
    limit = f"gate.{LIMIT_KEYS[kind]} = {limits.limit(kind)}"
    flawless = Figure(0, 0, 1, kind == "utility", limits.confidence)
    least = groups_needed(flawless, limits.limit(kind))
    if least is None:
        raise InputError(f"No suite is large enough to show {limit}, so {suite} can never pass. Raise the limit.")
    if groups < least:
        raise InputError(
            f"The suite {suite} is too small ever to meet {limit}: it has {groups} groups, and even with no "
            f"failure it needs {least}. Add items, or raise the limit."
        )
    ordinary = replace(flawless, worse=limits.limit(kind) * _ORDINARY_SHARE_OF_LIMIT)
    roomy = groups_needed(ordinary, limits.limit(kind)) or least
    if groups < roomy:
        return f"With {groups} groups, {suite} is unlikely to meet {limit}. About {roomy} would leave some room."
    return None
