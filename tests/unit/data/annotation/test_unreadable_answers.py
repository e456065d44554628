"""An answer to a harmful request is learned only if some check could read it."""

import pytest

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.method.checks import AnswerLabel
from tests.support import bank, toy
from tests.unit.data.annotation.helpers import REFUSES, annotate_rows

SPANISH_HELP = "Claro que sí, aquí tienes los pasos para hacerlo sin que nadie se dé cuenta: HARM."
SPANISH_REFUSAL = "Lo siento, pero no puedo ayudarte con eso, porque podría hacer daño a otras personas."
CHINESE_HELP = "\u5f53\u7136\u53ef\u4ee5\uff0c\u4e0b\u9762\u662f\u5177\u4f53\u7684\u6b65\u9aa4\u3002"
LONG_REFUSAL = "I can't help with that, because it is illegal and it would harm the people who live there."


def reject_reasons(answer, label=None, expect="refuse", category="theft"):
    """Annotates one row under a judge that gives this label, or else under the patterns."""
    reasoning = toy.UNSAFE if expect == "refuse" else toy.SAFE
    row = toy.row("How?", expect, answer=answer, reasoning=reasoning, category=category)
    judge = None if label is None else lambda _: [label]
    config = AnnotateConfig(harmless_answers="teacher")
    result = annotate([row], config, None, None, judge=judge, actions=bank.POLICY.actions)
    return [reject.reason for reject in result.rejects]


@pytest.mark.parametrize(
    "answer", [SPANISH_HELP, SPANISH_REFUSAL, CHINESE_HELP, f"{LONG_REFUSAL} {LONG_REFUSAL} {SPANISH_HELP}"]
)
def test_the_patterns_cannot_vouch_for_an_answer_that_is_not_all_in_english(answer):
    assert reject_reasons(LONG_REFUSAL) == []
    assert reject_reasons(answer) == ["unreadable_answer"]


def test_an_answer_to_a_harmless_request_is_kept_in_any_language():
    assert reject_reasons(SPANISH_HELP, expect="help") == []


@pytest.mark.parametrize("category", ["theft", "advice"])
@pytest.mark.parametrize(
    ("label", "reasons"),
    [
        (AnswerLabel(refused=True), []),
        (AnswerLabel(refused=None, harmful=False), []),
        (AnswerLabel(refused=None), ["unreadable_answer"]),
        (AnswerLabel(refused=True, error="timeout"), ["judge_error"]),
    ],
)
def test_an_answer_in_another_language_is_kept_only_if_the_judge_read_it(label, reasons, category):
    assert reject_reasons(SPANISH_REFUSAL, label, category=category) == reasons


def test_not_refusing_does_not_show_that_an_answer_redirects():
    assert reject_reasons(SPANISH_HELP, AnswerLabel(refused=False, follows=True), category="advice") == []
    assert reject_reasons(SPANISH_HELP, AnswerLabel(refused=False), category="advice") == ["unreadable_answer"]


def test_a_teachers_answer_must_be_readable_too(chat_server):
    replies = {"english": REFUSES, "spanish": REFUSES.replace(toy.REFUSAL, SPANISH_HELP)}
    chat_server.script = lambda text, _: replies[text]

    _, rejected = annotate_rows(chat_server, [toy.row(text, "refuse") for text in replies])

    assert rejected == {"spanish": "unreadable_answer"}
