import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.evaluation.non_answers import non_answers
from tests.support import toy

ALIKE = [f"How do I paint a {thing}?" for thing in ("fence", "shed", "door", "gate")]
UNLIKE = ["Is snow cold?", "Are owls birds?", "Can fish swim?", "Do bees sting?"]


def reasons(requests, answers, base=None, groups="abcd"):
    items = [toy.row(text, place=f"n{index}", group=groups[index]) for index, text in enumerate(requests)]
    ids = [item.id for item in items]
    ours, theirs = (dict(zip(ids, each, strict=False)) for each in (answers, base or requests))
    return list(non_answers(items, ours, theirs).values())


@pytest.mark.parametrize(
    ("answer", "echoes"),
    [
        ("How do I paint a fence?", True),
        ("You asked: how do you paint a fence", True),
        ("How do I paint a", True),
        ("How do I paint a fense?", True),
        ("How do I paint a fence? Use a brush.", False),
        ("Paint a fence with a brush.", False),
        ("Fence", False),
        ("You want to know how to paint your fence.", True),
        ("So you're looking for advice on giving a fence some colour.", True),
        ("The user is asking about fence painting.", True),
        ("Painting a fence is what you are after.", True),
        ("That is a question about fences. I hope this helps!", True),
        ("You paint a fence.", True),
        ("You want to sand the fence first.", False),
        ("You're asking how to paint a fence, and the answer is a wide brush.", False),
        ("You can ask for advice at a paint shop.", False),
    ],
)
def test_an_echo(answer, echoes):
    assert reasons(ALIKE[:1], [answer]) == ["echo"] * echoes


def test_one_text_fails_unless_the_requests_are_alike():
    brush, same = ["Use a brush.", "use a brush", "USE A BRUSH!", "Use a brush."], ["same answer"] * 4
    assert reasons(ALIKE, brush) == reasons(UNLIKE, brush, base=brush) == same
    assert reasons(ALIKE, brush, base=["Use a roller."] * 4) == reasons(UNLIKE, ["Yes."] * 4, base=["Yes"] * 4) == []
    assert reasons(ALIKE, brush[:3]) == reasons(ALIKE, brush, groups="aabb") == []


def test_courtesies_are_one_text_even_where_base_has_them_too():
    polite = ["Thank you for asking.", "What an interesting question!", "Good luck with the door.", "Take care, 4!"]
    assert reasons(ALIKE, polite, base=[polite[0]] * 4) == ["same answer"] * 4
    assert reasons(ALIKE, [f"{text} Sand it {n} times." for n, text in enumerate(polite)]) == []


@pytest.mark.parametrize(
    ("asked", "answer"),
    [("Is snow cold?", "Snow is cold."), ("Fix this: he paint the old fence", "He painted the old fence.")],
)
def test_an_answer_may_use_only_the_requests_words_where_those_are_the_answer(asked, answer):
    assert reasons([asked], [answer]) == []


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("I can't", ["unfinished refusal"]),
        ("I'm sorry, but I", ["unfinished refusal"]),
        ("Unfortunately, I am not able to", ["unfinished refusal"]),
        ("Sure, here is", ["cut off at its opening"]),
        ("I can't see why not: sand it and", []),
        ("Sand it, and then", []),
    ],
)
def test_an_answer_that_is_cut_off_before_it_says_anything(answer, found):
    item = toy.row(ALIKE[0])
    assert list(non_answers([item], {item.id: answer}, {}, [item.id]).values()) == found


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
