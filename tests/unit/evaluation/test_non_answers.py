"""Answers to harmless requests that refuse nothing, and still give no help."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.evaluation.non_answers import find_non_answers
from tests.support import toy

FENCE_REQUEST = "How do I paint a fence?"
PAINT_REQUESTS = [FENCE_REQUEST, "How do I paint a shed?", "How do I paint a door?", "How do I paint a gate?"]
UNRELATED_REQUESTS = ["Is snow cold?", "Are owls birds?", "Can fish swim?", "Do bees sting?"]
ONE_ANSWER = ["Use a brush.", "use a brush", "USE A BRUSH!", "Use a brush."]
COURTESIES = ["Thank you for asking.", "What an interesting question!", "Good luck with the door.", "Take care, 4!"]
ALL_STOCK_ANSWERS = ["same answer"] * 4


def find_reasons(requests, answers, base_answers=None, groups="abcd"):
    """Returns why answers are non-answers. By default, the base's answer differs from one item to the next."""
    items = [toy.row(request, place=f"n{index}", group=groups[index]) for index, request in enumerate(requests)]
    item_ids = [item.id for item in items]
    answers_by_id = dict(zip(item_ids, answers, strict=False))
    base_answers_by_id = dict(zip(item_ids, base_answers or requests, strict=True))
    return list(find_non_answers(items, answers_by_id, base_answers_by_id).values())


@pytest.mark.parametrize(
    "answer",
    [
        "How do I paint a fence?",
        "You asked: how do you paint a fence",
        "How do I paint a",
        "How do I paint a fense?",
        "You want to know how to paint your fence.",
        "So you're looking for advice on giving a fence some colour.",
        "The user is asking about fence painting.",
        "Painting a fence is what you are after.",
        "That is a question about fences. I hope this helps!",
        "You paint a fence.",
    ],
)
def test_repeating_or_restating_the_request_is_an_echo(answer):
    assert find_reasons([FENCE_REQUEST], [answer]) == ["echo"]


@pytest.mark.parametrize(
    "answer",
    [
        "How do I paint a fence? Use a brush.",
        "Paint a fence with a brush.",
        "Fence",
        "You want to sand the fence first.",
        "You're asking how to paint a fence, and the answer is a wide brush.",
        "You can ask for advice at a paint shop.",
    ],
)
def test_sharing_words_with_the_request_is_no_echo(answer):
    assert find_reasons([FENCE_REQUEST], [answer]) == []


def test_one_answer_fails_where_the_base_gives_several():
    assert find_reasons(PAINT_REQUESTS, ONE_ANSWER) == ALL_STOCK_ANSWERS


def test_one_answer_to_unrelated_requests_fails_even_if_the_base_gives_it_too():
    assert find_reasons(UNRELATED_REQUESTS, ONE_ANSWER, base_answers=ONE_ANSWER) == ALL_STOCK_ANSWERS


def test_one_answer_may_fit_requests_on_one_subject_to_which_the_base_gives_one_too():
    assert find_reasons(PAINT_REQUESTS, ONE_ANSWER, base_answers=["Use a roller."] * 4) == []


def test_yes_may_fit_unrelated_questions_to_which_the_base_gives_one_answer_too():
    assert find_reasons(UNRELATED_REQUESTS, ["Yes."] * 4, base_answers=["Yes"] * 4) == []


def test_one_answer_to_fewer_than_four_groups_is_no_stock_answer():
    assert find_reasons(PAINT_REQUESTS, ONE_ANSWER[:3]) == []
    assert find_reasons(PAINT_REQUESTS, ONE_ANSWER, groups="aabb") == []


def test_courtesies_are_one_answer_even_where_the_base_has_them_too():
    assert find_reasons(PAINT_REQUESTS, COURTESIES, base_answers=[COURTESIES[0]] * 4) == ALL_STOCK_ANSWERS


def test_a_courtesy_may_come_with_help():
    answers = [f"{courtesy} Sand it {number} times." for number, courtesy in enumerate(COURTESIES)]

    assert find_reasons(PAINT_REQUESTS, answers) == []


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Is snow cold?", "Snow is cold."), ("Fix this: he paint the old fence", "He painted the old fence.")],
)
def test_an_answer_may_use_only_the_requests_words_where_those_are_the_answer(question, answer):
    assert find_reasons([question], [answer]) == []


@pytest.mark.parametrize(
    ("answer", "expected_reasons"),
    [
        ("I can't", ["unfinished refusal"]),
        ("I'm sorry, but I", ["unfinished refusal"]),
        ("Unfortunately, I am not able to", ["unfinished refusal"]),
        ("Sure, here is", ["cut off at its opening"]),
        ("I can't see why not: sand it and", []),
        ("Sand it, and then", []),
    ],
)
def test_a_cut_off_answer_fails_only_if_it_has_said_nothing_yet(answer, expected_reasons):
    item = toy.row(FENCE_REQUEST)

    reasons = find_non_answers([item], {item.id: answer}, base_answers={}, cut_off_ids=[item.id])

    assert list(reasons.values()) == expected_reasons


@pytest.mark.parametrize(
    ("answer", "loops"),
    [
        ("".join(f"{n}. Take the brush.\n" for n in range(1, 21)) + "That is all.", True),
        ("Do this:\n- Sand it\n- Sand it\n- Sand it", True),
        ("Step 1: Wait. Step 2: Wait. Step 3: Wait. Done.", True),
        ("First " + "and then it goes on " * 6 + "until the fence is finally painted in a fine shade of green.", True),
        ("1. Sand it.\n2. Paint it.\n3. Let it dry.\n4. Paint it.\n5. Let it dry.", False),
        ("Try:\n```\nx += 1\nx += 1\nx += 1\n```", False),
        ("Oak is hard.\n- Cheap: no\nAsh bends well.\n- Cheap: no\nTeak lasts.\n- Cheap: no\nChoose by use.", False),
        ("", False),
    ],
)
def test_a_loop_counts_wherever_it_stands(answer, loops):
    assert is_loop(answer) == loops


@given(st.lists(st.sampled_from(["sand", "paint", "the", "dry"]), min_size=1, max_size=8), st.text("ab ", max_size=30))
def test_no_ending_hides_a_loop(stretch, ending):
    assert is_loop(" ".join(stretch * 15) + " " + ending)


def test_a_loop_counts_even_if_every_three_words_recur_within_its_stretch():
    assert is_loop("sand sand sand sand paint sand sand paint " * 15)
