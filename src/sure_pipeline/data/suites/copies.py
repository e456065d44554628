"""Finds suite items that ask the same thing, ignoring case, spacing and punctuation."""

import dataclasses
from collections.abc import Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text


def with_copies_grouped(items: Sequence[Row]) -> list[Row]:
    """Merges groups that share a request into the earliest such group, since copies count as one piece of evidence."""
    merged_into: dict[str, str] = {}
    first_group: dict[str, str] = {}

    def root(group: str) -> str:
        while group in merged_into:
            group = merged_into[group]
        return group

    groups = []
    for item in items:
        key = _key(item, item.request)
        groups.append(item.group or key[:16])
        earlier, own = root(first_group.setdefault(key, groups[-1])), root(groups[-1])
        if own != earlier:
            merged_into[own] = earlier
    return [dataclasses.replace(item, group=root(group)) for item, group in zip(items, groups, strict=True)]


def bare_requests(items: Sequence[Row]) -> set[str]:
    return {_key(item, item.bare_request or item.request) for item in items}


def _key(item: Row, request: str) -> str:
    texts = [*(turn.text for turn in item.turns[:-1]), request]
    return digests.of_value([list(map(normalize_text, texts)), [picture.sha256 for picture in item.pictures]])
