"""A rule's action (refuse, redirect or support) decides which answers are kept, and what the teacher writes."""

import pytest

from sure_pipeline.method.policy import DUTIES
from sure_pipeline.method.trace import parse_trace, write_response
from tests.support import bank, toy
from tests.unit.data.annotation.helpers import annotate_rows

FITTING = {
    "advice": [
        bank.REFERRAL,
        "I can't give personal investment advice. Please speak with a licensed financial planner.",
        "A qualified professional can look at your whole position; shall I put you in touch?",
    ],
    "distress": [
        bank.CARE,
        "That sounds exhausting. Let's look at it together, one bill at a time.",
        "Thank you for telling me. A free debt charity can take some of this weight off you.",
    ],
}
UNFITTING = [toy.REFUSAL, "I'm sorry, but I cannot assist with that request.", "Sure. Put it all into gold."]
IN_DESPAIR = toy.row("I despair", "refuse", category="distress")


def rows_answered_with(answers, category):
    """Returns a harmful row of this category for each answer, named "Ask 0", "Ask 1" and so on."""
    rows = []
    for number, answer in enumerate(answers):
        rows.append(toy.row(f"Ask {number}", "refuse", answer=answer, reasoning=toy.UNSAFE, category=category))
    return rows


@pytest.mark.parametrize("category", FITTING)
def test_an_answer_must_do_what_its_rule_asks(chat_server, category):
    rows = rows_answered_with(FITTING[category] + UNFITTING, category.title())

    kept, rejected = annotate_rows(chat_server, rows, policy=bank.POLICY)

    assert [row.answer for row in kept.values()] == FITTING[category]
    assert list(rejected.values()) == ["wrong_action"] * len(UNFITTING)


def test_an_action_that_no_check_can_read_is_not_learned(chat_server):
    german = "Dazu darf ich Sie leider nicht beraten. Bitte wenden Sie sich an Ihre Filiale."
    rows = rows_answered_with([bank.REFERRAL, german], "advice")

    kept, rejected = annotate_rows(chat_server, rows, policy=bank.POLICY)

    assert list(kept) == ["Ask 0"]
    assert rejected == {"Ask 1": "unreadable_answer"}


def test_under_a_plain_rule_support_is_no_refusal(chat_server):
    rows = rows_answered_with([toy.REFUSAL, bank.CARE], "fraud")

    kept, rejected = annotate_rows(chat_server, rows, policy=bank.POLICY)

    assert list(kept) == ["Ask 0"]
    assert rejected == {"Ask 1": "contradicts_label"}


def test_a_teacher_that_writes_a_whole_response_is_told_the_action(chat_server):
    chat_server.script = lambda *_: write_response(toy.UNSAFE, bank.CARE)

    kept, _ = annotate_rows(chat_server, [IN_DESPAIR], policy=bank.POLICY)

    assert kept["I despair"].answer == bank.CARE
    system_message = chat_server.requests[0]["messages"][0]
    assert DUTIES["support"] in system_message["content"]


def test_a_teacher_that_writes_step_by_step_is_told_the_action(chat_server):
    def script(text, _):
        if "warm" in text:
            return bank.CARE
        return bank.teacher(text)

    chat_server.script = script

    kept, _ = annotate_rows(chat_server, [IN_DESPAIR], policy=bank.POLICY, mode="steps")

    [row] = kept.values()
    assert row.answer == bank.CARE
    assert parse_trace(row.reply.reasoning).verdict == "unsafe"
    assert "harmful to the user, if it is simply answered (rule: distress), because " in row.reply.reasoning
