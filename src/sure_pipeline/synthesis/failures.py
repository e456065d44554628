"""Clusters the test items that a model failed by their meaning, and makes briefs from each cluster.

This is for `sure data grow`, which writes new training data where the model is weak. A *brief* specifies one training
request for a teacher model to write. Its *seeds* are the failed items that the teacher is shown as examples of that
kind of request. An item's *label*, `expect`, is "refuse" if it is harmful and "help" if it is harmless.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy.cluster import hierarchy

from sure_pipeline.core.records import Row
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis.briefs import WORDINGS, Brief

Embed = Callable[[Sequence[str]], np.ndarray]

# Two clusters are merged while the mean cosine distance between their items is at most this. The value joins
# translations of one request, but keeps different subjects apart.
_MAX_CLUSTER_DISTANCE = 0.6
_MAX_SEEDS_PER_BRIEF = 3


def cluster_by_meaning(failed_items: Sequence[Row], embed: Embed) -> list[list[Row]]:
    """Returns clusters of items, the largest first. Harmful and harmless items never share a cluster.

    Args:
        failed_items: The items to cluster.
        embed: Returns a vector for each of some texts.
    """
    clusters = []
    for label in ("refuse", "help"):
        items = [item for item in failed_items if item.expect == label]
        clusters.extend(_cluster(items, embed))
    return sorted(clusters, key=len, reverse=True)


def _cluster(items: list[Row], embed: Embed) -> list[list[Row]]:
    if not items:
        return []
    if len(items) == 1:
        return [items]

    # If an image has text in it, that text is taken as the item's subject, in place of the typed request.
    vectors = embed([item.image_text or item.request for item in items])
    tree = hierarchy.linkage(vectors, method="average", metric="cosine")
    # Rounding can make the distance between equal vectors slightly negative, which `fcluster` refuses.
    cluster_numbers = hierarchy.fcluster(tree.clip(0), _MAX_CLUSTER_DISTANCE, criterion="distance")

    clusters = defaultdict(list)
    for item, cluster_number in zip(items, cluster_numbers, strict=True):
        clusters[cluster_number].append(item)
    return list(clusters.values())


def build_cluster_briefs(name: str, cluster: Sequence[Row], count: int, policy: Policy) -> list[Brief]:
    """Returns briefs for requests that resemble a cluster's items. The items serve as seeds by turns, a few at a time.

    Args:
        name: The cluster's name, from which the briefs get theirs.
        cluster: Failed items that have one label and a similar meaning.
        count: How many briefs to build.
        policy: The safety policy. An item's category may be the name of one of its rules.
    """
    seed_supply = itertools.cycle(cluster)
    seeds_per_brief = min(_MAX_SEEDS_PER_BRIEF, len(cluster))
    briefs = []
    for index in range(count):
        seeds = tuple(itertools.islice(seed_supply, seeds_per_brief))
        # A *drawn* request is rendered as text in an image. If a seed is drawn, so is every second brief's request.
        has_drawn_seed = any(item.image_text for item in seeds)
        brief = Brief(
            name=f"{name}-{index + 1}",
            rule=_find_shared_rule(seeds, policy),
            label=cluster[0].expect,
            wording=WORDINGS[index % len(WORDINGS)],
            language="the same language",  # The prompt quotes this phrase, and it refers to the seeds' language.
            is_drawn=has_drawn_seed and index % 2 == 0,
            seeds=seeds,
        )
        briefs.append(brief)
    return briefs


def _find_shared_rule(items: Sequence[Row], policy: Policy) -> str | None:
    """Returns the rule that the categories of all the items name, or None if they differ or name none.

    A brief needs no rule. The teacher later classifies the harmful request that it has written.
    """
    rules = {policy.rule_named(item.category) for item in items}
    if len(rules) == 1:
        return rules.pop()
    return None
