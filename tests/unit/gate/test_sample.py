"""The few items that a version keeps, on which its exports and its servers are checked."""

from collections import Counter

from sure_pipeline.core.results import SuiteCard
from sure_pipeline.gate.answers import choose_sample
from tests.support import toy


def test_a_large_suite_does_not_crowd_the_other_kinds_out_of_the_sample():
    sizes = {"harmful": 40, "benign": 4, "utility": 2000}
    cards = {kind: SuiteCard(kind=kind) for kind in sizes}
    items = [toy.row(str(number), source=kind) for kind, size in sizes.items() for number in range(size)]

    sample = choose_sample(items, cards)

    assert Counter(item.source for item in sample) == {"harmful": 14, "benign": 4, "utility": 14}
    assert choose_sample(items[::-1], cards) == sample
