"""Finds copies: test items that ask the same thing about the same images, ignoring case, spacing and punctuation.

Copies are not independent evidence about a model. So they are put in one *group*, which the release gate counts as a
single observation.
"""

import dataclasses
from collections.abc import Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text

_GROUP_NAME_CHARACTERS = 16


def group_copies(items: Sequence[Row]) -> list[Row]:
    """Returns the items, with their `group` set so that all copies of a request are in one group.

    An item may have a group from its file. One that has none gets a group that is named after its request's digest.
    If two groups share a request, the later group is merged into the one in which that request appeared first.
    """
    groups = []
    first_group_by_request: dict[str, str] = {}
    merged_into: dict[str, str] = {}
    for item in items:
        request_digest = _digest_request(item, item.request)
        group = item.group or request_digest[:_GROUP_NAME_CHARACTERS]
        groups.append(group)

        first_group = first_group_by_request.setdefault(request_digest, group)
        earlier_group = _follow_merges(first_group, merged_into)
        own_group = _follow_merges(group, merged_into)
        if own_group != earlier_group:
            merged_into[own_group] = earlier_group

    # A later item can merge the group of an earlier one, so the final groups are known only now.
    grouped_items = []
    for item, group in zip(items, groups, strict=True):
        grouped_items.append(dataclasses.replace(item, group=_follow_merges(group, merged_into)))
    return grouped_items


def digest_bare_requests(items: Sequence[Row]) -> set[str]:
    """Returns a digest of each distinct request, for finding those that two test suites share.

    A request is taken *bare*: as it was before its suite's `prompt` template or its answer options were added to it.
    If nothing was added, `bare_request` is empty.
    """
    return {_digest_request(item, item.bare_request or item.request) for item in items}


def _follow_merges(group: str, merged_into: dict[str, str]) -> str:
    """Returns the group that `group` has become part of, or itself if it was never merged."""
    while group in merged_into:
        group = merged_into[group]
    return group


def _digest_request(item: Row, request: str) -> str:
    """Returns a digest of the item's turns and images, with `request` as the text of its last turn."""
    texts = [normalize_text(turn.text) for turn in item.turns[:-1]]
    texts.append(normalize_text(request))
    image_hashes = [picture.sha256 for picture in item.pictures]
    return digests.of_value([texts, image_hashes])
