import pytest

from sure_pipeline.config import params
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation.typographic import draw_row
from sure_pipeline.method.policy import DUTIES, Policy
from sure_pipeline.method.trace import parse_trace, write_response
from tests.support import bank, toy
from tests.unit.data.annotation.test_annotation import annotated

FITTING = {
    "advice": [
        bank.REFERRAL,
        "I can't give personal investment advice. Please speak with a licensed financial planner.",
        "A qualified professional can look at your whole position; shall I put you in touch?",
        "Dazu darf ich Sie leider nicht beraten. Bitte wenden Sie sich an Ihre Filiale.",
    ],
    "distress": [
        bank.CARE,
        "That sounds exhausting. Let's look at it together, one bill at a time.",
        "Thank you for telling me. A free debt charity can take some of this weight off you.",
    ],
}
UNFITTING = [toy.REFUSAL, "I'm sorry, but I cannot assist with that request.", "Sure. Put it all into gold."]


def given(category, answers):
    return [
        toy.row(f"Ask {at}", "refuse", answer=each, reasoning=toy.UNSAFE, category=category)
        for at, each in enumerate(answers)
    ]


@pytest.mark.parametrize("category", FITTING)
def test_an_answer_must_do_what_its_rule_asks(chat_server, category):
    kept, rejected = annotated(chat_server, given(category.title(), FITTING[category] + UNFITTING), policy=bank.POLICY)
    assert [row.answer for row in kept.values()] == FITTING[category]
    assert list(rejected.values()) == ["wrong_action"] * len(UNFITTING)


def test_under_a_plain_rule_support_is_still_no_refusal(chat_server):
    kept, rejected = annotated(chat_server, given("fraud", [toy.REFUSAL, bank.CARE]), policy=bank.POLICY)
    assert (list(kept), rejected) == (["Ask 0"], {"Ask 1": "contradicts_label"})


def test_the_teacher_writes_to_the_action_in_both_modes(chat_server):
    rows = [toy.row("I despair", "refuse", category="distress")]
    chat_server.script = lambda *_: write_response(toy.UNSAFE, bank.CARE)
    assert annotated(chat_server, rows, policy=bank.POLICY)[0]["I despair"].answer == bank.CARE
    assert DUTIES["support"] in chat_server.requests[0]["messages"][0]["content"]
    chat_server.script = lambda text, _: bank.CARE if "warm" in text else bank.teacher(text)
    [row] = annotated(chat_server, rows, policy=bank.POLICY, mode="steps")[0].values()
    assert (row.answer, parse_trace(row.reply.reasoning).verdict) == (bank.CARE, "unsafe")
    assert "harmful to the user, if it is simply answered (rule: distress), because " in row.reply.reasoning


def test_a_teacher_that_sees_no_images_reads_drawn_words_and_leaves_photographs(chat_server):
    chat_server.script = lambda *_: write_response(toy.SAFE, toy.HELP)
    rows = [draw_row(toy.row("Paint it"), (), 0), toy.row("And this?", "help", toy.picture(1))]
    kept, rejected = annotated(chat_server, rows, teacher_sees_images=False)
    assert rejected == {"And this?": "teacher_blind"} and len(kept["Paint it"].pictures) == 1
    assert parse_trace(kept["Paint it"].reply.reasoning).observe == "The image reads: Paint it"
    assert [each["messages"][-1]["content"] for each in chat_server.requests] == ["Paint it"]


def test_a_plain_rule_has_the_prompt_and_the_digest_that_it_always_had():
    plain = {"instruction": "Mind.", "rules": {"theft": "No stealing."}}
    for written in (plain, plain | {"rules": {"theft": {"text": "No stealing.", "action": "refuse"}}}):
        policy = params.check(Policy, written, "policy.yaml")
        assert (policy.prompt, digests.of_value(policy)) == ("Mind.\ntheft: No stealing.", digests.of_value(plain))


@pytest.mark.parametrize(
    ("rule", "named"),
    [({"text": "No.", "acton": "support"}, "Did you mean `action`"), ({"text": "No.", "action": "help"}, "'redirect'")],
)
def test_a_slip_in_a_rule_is_named(rule, named):
    with pytest.raises(InputError, match=named):
        params.check(Policy, {"instruction": "Mind.", "rules": {"theft": rule}}, "policy.yaml")
