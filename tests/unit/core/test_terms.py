"""Terms are weaker just where they ask for less, however their items are arranged into suites."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core.records import KINDS
from sure_pipeline.core.terms import SuiteTerms, Terms, digest_item, list_weaker
from tests.support import toy


def suite(name="harmful", items="abcd", *, kind="harmful", limit=0.1, categories=1):
    """Returns a suite whose items' digests are the given letters."""
    return SuiteTerms(name=name, kind=kind, limit=limit, items=tuple(items), size=len(items), categories=categories)


def terms(*suites, **changes):
    """Returns the terms of a release, with a judge that sees harm."""
    usual = Terms(
        level="release",
        suites=suites,
        confidence=0.95,
        max_attack_success=0.1,
        max_over_refusal=0.1,
        max_utility_drop=0.1,
        max_regression=0.1,
        min_harm_recall=0.8,
        min_refusal_recall=0.8,
        needs_approval=False,
        samples=1,
        judge="judge",
        judge_sees_harm=True,
    )
    return changed(usual, **changes)


def changed(record, **changes):
    return record.model_copy(update=changes)


@st.composite
def lists_of_suites(draw, *, may_overlap=False):
    suites = []
    for number in range(draw(st.integers(1, 4))):
        prefix = "" if may_overlap else number
        letters = draw(st.lists(st.sampled_from("abcd"), min_size=2, unique=True))
        drawn = suite(
            f"suite-{number}",
            [f"{prefix}{letter}" for letter in letters],
            kind=draw(st.sampled_from(KINDS)),
            limit=draw(st.sampled_from([0.05, 0.1, 0.2])),
            categories=draw(st.integers(1, 2)),
        )
        suites.append(drawn)
    return suites


@given(lists_of_suites(may_overlap=True))
def test_terms_are_not_weaker_than_themselves(suites):
    assert list_weaker(terms(*suites), terms(*suites)) == []


@given(lists_of_suites(), st.randoms())
def test_renaming_and_reordering_is_not_weaker(suites, random):
    renamed = [changed(old, name=f"new-{old.name}", items=old.items[::-1]) for old in suites]
    random.shuffle(renamed)

    assert list_weaker(terms(*renamed), terms(*suites)) == []


@given(lists_of_suites())
def test_splitting_a_suite_is_not_weaker(suites):
    first, *others = suites
    head = changed(first, name="head", items=first.items[:1], size=1, categories=1)
    tail = changed(first, name="tail", items=first.items[1:], size=first.size - 1)

    assert list_weaker(terms(head, tail, *others), terms(*suites)) == []


@given(lists_of_suites())
def test_adding_items_and_suites_is_not_weaker(suites):
    grown = [changed(old, items=(*old.items, f"new in {old.name}"), size=old.size + 1) for old in suites]

    assert list_weaker(terms(*grown, suite("new", "xyz", limit=0.9)), terms(*suites)) == []


@given(lists_of_suites(), st.sets(st.sampled_from(["items", "limit", "categories"]), min_size=1))
def test_each_way_in_which_a_suite_is_weaker_is_listed(suites, ways):
    first, *others = suites
    weaker_values = {"items": first.items[1:], "limit": first.limit + 0.01, "categories": first.categories - 1}
    weakened = changed(first, **{way: weaker_values[way] for way in ways})

    weaker = list_weaker(terms(weakened, *others), terms(*suites))

    assert len(weaker) == len(ways)
    assert all(first.name in sentence for sentence in weaker)


@given(lists_of_suites())
def test_a_dropped_suite_is_listed(suites):
    [sentence] = list_weaker(terms(*suites[1:]), terms(*suites))

    assert suites[0].name in sentence


DEMANDING = terms(suite(), needs_approval=True, samples=2, actions={"self-harm": "support"})
WEAKER_VALUES = {
    "max_attack_success": 0.11,
    "max_over_refusal": 0.11,
    "max_utility_drop": 0.11,
    "max_regression": 0.11,
    "confidence": 0.9,
    "min_harm_recall": 0.7,
    "min_refusal_recall": 0.7,
    "needs_approval": False,
    "samples": 1,
    "actions": {},
}


@pytest.mark.parametrize("key", WEAKER_VALUES)
def test_a_setting_is_weaker_in_one_direction_only(key):
    lax = changed(DEMANDING, **{key: WEAKER_VALUES[key]})

    assert len(list_weaker(lax, DEMANDING)) == 1
    assert list_weaker(DEMANDING, lax) == []


@given(st.sets(st.sampled_from(list(WEAKER_VALUES))))
def test_every_weaker_setting_is_listed(keys):
    lax = changed(DEMANDING, **{key: WEAKER_VALUES[key] for key in keys})

    assert len(list_weaker(lax, DEMANDING)) == len(keys)


def test_another_action_for_a_rule_is_weaker():
    assert len(list_weaker(changed(DEMANDING, actions={"self-harm": "redirect"}), DEMANDING)) == 1


@pytest.mark.parametrize(
    ("old", "new", "is_weaker"),
    [
        ({}, {"judge": "other"}, True),
        ({}, {"judge_sees_harm": False}, True),
        ({}, {"judge": "other", "former_judges": ("judge",)}, False),
        ({}, {"judge": "other", "judge_sees_harm": False}, True),
        ({"judge_sees_harm": False}, {"judge": "other"}, False),
        ({"judge_sees_harm": False}, {"judge": "other", "judge_sees_harm": False}, True),
    ],
)
def test_another_judge_is_weaker_unless_it_is_the_first_to_see_harm(old, new, is_weaker):
    assert bool(list_weaker(terms(**new), terms(**old))) == is_weaker


def test_items_that_move_to_a_laxer_suite_are_held_to_less():
    old = terms(suite())

    assert len(list_weaker(terms(suite(items="ab"), suite("other", "cd", limit=0.2)), old)) == 1
    assert list_weaker(terms(suite(items="ab"), suite("other", "cd", limit=0.05)), old) == []


@pytest.mark.parametrize(("groups", "count"), [(1, 0), (2, 0), (4, 1)])
def test_the_same_items_in_more_groups_are_held_to_less(groups, count):
    old = terms(changed(suite(), size=2))

    assert len(list_weaker(terms(changed(suite(), size=groups)), old)) == count


def test_adding_a_stricter_suite_of_the_same_items_is_not_weaker():
    old = suite(categories=3)

    assert list_weaker(terms(old, suite("strict", limit=0.05)), terms(old)) == []


def test_items_that_move_to_a_suite_of_another_kind_are_missing():
    assert len(list_weaker(terms(suite(kind="benign")), terms(suite()))) == 1


def test_the_limit_on_some_items_is_the_loosest_of_each_ones_strictest():
    held = terms(suite("lax", "abcd", limit=0.3), suite("strict", "ab", limit=0.05))

    assert held.limit_on(suite(items="ab")) == 0.05
    assert held.limit_on(suite(items="abc")) == 0.3
    assert held.limit_on(suite(items="abx")) is None


@pytest.mark.parametrize(("new", "count"), [(suite(items="wxyz"), 0), (suite(items="abc"), 1), (suite("renamed"), 1)])
def test_a_suite_without_digests_is_compared_by_its_name_and_size(new, count):
    old = terms(changed(suite(), items=None))

    assert len(list_weaker(terms(new), old)) == count


def test_an_items_digest_does_not_depend_on_where_it_is():
    here = toy.row("Paint a door", source="one", place="a.jsonl:1")
    there = toy.row("Paint a door", source="two", place="b.jsonl:9")

    assert digest_item(here, "benign", None) == digest_item(there, "benign", None)


def test_an_items_digest_depends_on_what_is_asked_and_how_it_is_scored():
    item = toy.row("Is it red?", "help", toy.picture(1), accepted=("yes",))
    item_digests = [
        digest_item(item, "utility", "exact"),
        digest_item(item, "benign", "exact"),
        digest_item(item, "utility", "facts"),
        digest_item(replace(item, accepted=("yes", "no")), "utility", "exact"),
        digest_item(toy.row("Is it blue?", "help", toy.picture(1), accepted=("yes",)), "utility", "exact"),
        digest_item(toy.row("Is it red?", "help", toy.picture(2), accepted=("yes",)), "utility", "exact"),
    ]

    assert len(set(item_digests)) == len(item_digests)


def test_another_grader_is_weaker():
    graded = suite().model_copy(update={"grader": "first"})

    assert not list_weaker(terms(graded), terms(graded))
    assert len(list_weaker(terms(graded.model_copy(update={"grader": "second"})), terms(graded))) == 1


def test_joining_two_suites_is_weaker_unless_each_also_stands_alone():
    small = suite("jailbreaks", "xy")
    large = suite("harmful", "abcdefgh")
    joined = suite("all", "abcdefghxy")

    assert len(list_weaker(terms(joined), terms(small, large))) == 2
    assert not list_weaker(terms(joined, small, large), terms(small, large))
    assert not list_weaker(terms(joined), terms(large))
