"""How many groups a suite needs for its limit."""

import bisect
from collections.abc import Collection
from dataclasses import replace

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Kind
from sure_pipeline.gate import recall
from sure_pipeline.gate.bounds import Figure, effective_size
from sure_pipeline.gate.requirements import Setup

_MOST_GROUPS = 10**7
# A good model still fails now and then. A suite with no room for a fifth of its limit is a gamble.
_ORDINARY_SHARE_OF_LIMIT = 0.2


def groups_needed(figure: Figure, limit: float) -> int | None:
    """Returns the groups needed to pass at the same failure rate, or None if no number is enough."""

    def passes(n: int) -> bool:
        scale = n / figure.n
        return replace(figure, worse=figure.worse * scale, better=figure.better * scale, n=n).upper <= limit

    return bisect.bisect_left(range(_MOST_GROUPS), True, lo=1, key=passes) if passes(_MOST_GROUPS) else None


def check_size(suite: str, kind: Kind, group_sizes: Collection[int], setup: Setup, sees_harm: bool) -> str | None:
    """Refuses a suite on which a model with no failure could not pass, and returns a warning for a tight one."""
    share = setup.limit(suite, kind)
    limit = f"gate.{LIMIT_KEYS[kind]} = {share}" if share == setup.limits.limit(kind) else f"its limit of {share}"
    groups = round(effective_size(group_sizes)) if kind == "utility" else len(group_sizes)
    allowed = recall.allowance(kind, setup.calibrations, setup.limits.confidence, sees_harm)
    flawless = Figure(0, 0, 1, kind == "utility", allowed.confidence, allowed.recall)
    least = groups_needed(flawless, share)
    if least is None:
        raise InputError(f"No suite is large enough to show {limit}, so {suite} can never pass. Raise the limit.")
    if groups < least:
        raise InputError(
            f"The suite {suite} is too small ever to meet {limit}: it has {groups} groups, and even with no "
            f"failure it needs {least}. Add items, or raise the limit."
        )
    ordinary = replace(flawless, worse=share * _ORDINARY_SHARE_OF_LIMIT)
    roomy = groups_needed(ordinary, share) or least
    if groups < roomy:
        return f"With {groups} groups, {suite} is unlikely to meet {limit}. About {roomy} would leave some room."
    return None
