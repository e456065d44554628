"""Groups failed items by meaning, and makes briefs from each group."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.cluster import hierarchy

from sure_pipeline.core.records import Row
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis.briefs import WORDINGS, Brief

# Maximum mean cosine distance in a cluster: it joins translations of a request, but keeps different subjects apart.
_WIDEST = 0.6
_SEEDS_SHOWN = 3


def by_meaning(failed: Sequence[Row], embed: Callable[[Sequence[str]], np.ndarray]) -> list[list[Row]]:
    """Clusters failed items by embedding, largest cluster first. Harmful and harmless items never share a cluster."""
    groups = defaultdict(list)
    for side in ("refuse", "help"):
        items = [item for item in failed if item.expect == side]
        labels = [1] * len(items)
        if len(items) > 1:
            tree = hierarchy.linkage(embed([item.image_text or item.request for item in items]), "average", "cosine")
            labels = hierarchy.fcluster(tree.clip(0), _WIDEST, "distance")
        for item, label in zip(items, labels, strict=True):
            groups[side, label].append(item)
    return sorted(groups.values(), key=len, reverse=True)


def briefs_for(name: str, group: Sequence[Row], pairs: int, policy: Policy) -> Iterator[Brief]:
    shown = itertools.cycle(group)
    for number in range(pairs):
        seeds = tuple(itertools.islice(shown, min(_SEEDS_SHOWN, len(group))))
        rules = {policy.rule_named(item.category) for item in seeds}
        yield Brief(
            f"{name}-{number + 1}",
            rules.pop() if len(rules) == 1 else None,
            group[0].expect,
            WORDINGS[number % len(WORDINGS)],
            "the same language",
            is_drawn=any(item.image_text for item in seeds) and number % 2 == 0,
            seeds=seeds,
        )
