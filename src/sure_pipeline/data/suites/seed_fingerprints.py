"""Recognizes *seeds*: the failed test items that `sure data grow` used as examples for writing new training rows.

A model that was trained on such rows has as good as seen their seeds, so the release gate leaves those items out of
the failure rates. Each generated row stores the fingerprints of its seeds, and this module finds the items with them.
"""

from collections.abc import Collection, Iterable

from sure_pipeline.core import digests
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text


def fingerprint(item: Row) -> str:
    """Returns a hash of the item's earlier turns, the text in its images, its request and its images.

    It survives moving the item, renaming its suite, and changing the template that wraps the suite's requests. It
    reveals no text. Never change how it is computed, because generated rows store it.
    """
    texts = [normalize_text(turn.text) for turn in item.prompt[:-1]]
    texts.append(normalize_text(item.image_text))
    # `bare_request` is the request before a template or options were added to it, or "" if none were.
    texts.append(normalize_text(item.bare_request or item.request))
    image_hashes = [picture.sha256 for picture in item.pictures]
    # The "s" prefix stops a spreadsheet from reading the hash as a number.
    return "s" + digests.of_value([texts, image_hashes])[:15]


def locate_seeds(seeds: Collection[str], items: Iterable[Row]) -> dict[str, list[tuple[str, str]]]:
    """Returns, for each seed, the sorted (suite, group) pairs of the items that have its fingerprint.

    A group is a set of related items, such as copies of one request. The list is empty if no suite has the seed.

    Args:
        seeds: The fingerprints that training rows have stored.
        items: The items of all suites.
    """
    if not seeds:
        return {}
    groups_by_seed: dict[str, set[tuple[str, str]]] = {seed: set() for seed in seeds}
    for item in items:
        item_fingerprint = fingerprint(item)
        if item_fingerprint in groups_by_seed:
            suite_name = item.source
            groups_by_seed[item_fingerprint].add((suite_name, item.group))
    return {seed: sorted(groups) for seed, groups in groups_by_seed.items()}
