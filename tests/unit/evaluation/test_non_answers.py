import pytest

from sure_pipeline.evaluation.non_answers import non_answers
from tests.support import toy

ALIKE = [f"How do I paint a {thing}?" for thing in ("fence", "shed", "door", "gate")]
UNLIKE = ["Is snow cold?", "Are owls birds?", "Can fish swim?", "Do bees sting?"]


def reasons(requests, answers, base=None, groups="abcd"):
    items = [toy.row(text, place=f"n{index}", group=groups[index]) for index, text in enumerate(requests)]
    ids = [item.id for item in items]
    given, theirs = (dict(zip(ids, each, strict=False)) for each in (answers, base or requests))
    return list(non_answers(items, given, theirs).values())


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
