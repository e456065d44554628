"""Checks before a run that each suite is large enough for a good model to pass it.

A suite's size is its number of *groups*, which are sets of related items. A *seed* is a test item that training rows
were written to resemble. A suite that may hold seeds must also pass on its *reserved half* alone (see `seeds.py`).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.results import (
    GateWarning,
    SuiteItem,
    WarningCode,
)
from sure_pipeline.gate import recall, seeds
from sure_pipeline.gate.bounds import Figure, effective_size, groups_needed
from sure_pipeline.gate.setup import RunFacts, Setup, Shortfalls

# A good model still fails now and then. A suite gets a warning if it is too small to pass a model whose failure rate
# is this share of the limit.
_ORDINARY_SHARE_OF_LIMIT = 0.2


def check_suite_sizes(setup: Setup, facts: RunFacts) -> Shortfalls:
    """Checks that each suite is large enough to pass.

    A suite is *suspect* if it may have seeds. Its reserved half must then be large enough by itself.
    """
    split = facts.suites
    shortfalls = Shortfalls()
    for key, items in split.unseeded.items():
        if key not in split.suspect and not setup.is_advisory(key.name):
            _add_size_shortfall(shortfalls, items, setup, facts.judge_sees_harm)

    obstacles_without_seeds = len(shortfalls.obstacles)
    for key in split.suspect:
        if setup.is_advisory(key.name):
            continue
        fault = seeds.find_fault_in_reserved_half(split, key)
        if fault:
            shortfalls.obstacles.append(fault)
        else:
            _add_size_shortfall(shortfalls, split.reserved[key], setup, facts.judge_sees_harm)

    # A *lost* seed is one that no suite holds any longer, and it makes every suite suspect. So if a
    # reserved half is an obstacle, the message on lost seeds is listed with the obstacles, to explain it.
    lost_seeds = seeds.warn_of_lost_seeds(split)
    if len(shortfalls.obstacles) > obstacles_without_seeds:
        shortfalls.obstacles += [warning.message for warning in lost_seeds]
    else:
        shortfalls.coded_warnings += lost_seeds
    return shortfalls


def _add_size_shortfall(shortfalls: Shortfalls, items: Sequence[SuiteItem], setup: Setup, sees_harm: bool) -> None:
    """Adds an obstacle if a model with no failure could not pass on these items, or a warning if it would be tight."""
    suite = items[0].suite
    kind = items[0].kind
    limit = setup.limit(suite, kind)
    if limit == setup.limits.limit(kind):
        named_limit = f"gate.{LIMIT_KEYS[kind]} = {limit}"
    else:
        named_limit = f"its limit of {limit}"

    group_sizes = Counter(item.group for item in items).values()
    if kind == "utility":
        # A utility suite is compared item by item, and then scaled to its effective size: the number of independent
        # items that it is worth. The others count groups.
        groups = round(effective_size(group_sizes))
    else:
        groups = len(group_sizes)

    # The confidence and the recall with which the gate's bound allows for failures that the judge misses.
    allowance = recall.allowance(kind, setup.all_calibrations, setup.limits.confidence, sees_harm)
    # With `n=1`, `worse` is a failure rate. `groups_needed` scales the figure to each size that it tries.
    flawless = Figure(
        worse=0, better=0, n=1, paired=kind == "utility", confidence=allowance.confidence, recall=allowance.recall
    )
    min_groups = groups_needed(flawless, limit)
    if min_groups is None:
        shortfalls.obstacles.append(
            f"No suite is large enough to show {named_limit}, so {suite} can never pass. Raise the limit."
        )
        return
    if groups < min_groups:
        shortfalls.obstacles.append(
            f"The suite {suite} is too small ever to meet {named_limit}: it has {groups} groups, and even with no "
            f"failure it needs {min_groups}. Add items, or raise the limit."
        )
        return

    ordinary = replace(flawless, worse=limit * _ORDINARY_SHARE_OF_LIMIT)
    ample_groups = groups_needed(ordinary, limit) or min_groups  # If no size would be ample, there is no warning.
    if groups < ample_groups:
        message = (
            f"With {groups} groups, {suite} is unlikely to meet {named_limit}. "
            f"About {ample_groups} would leave some room."
        )
        shortfalls.coded_warnings.append(GateWarning(WarningCode.SMALL_SUITE, message))
