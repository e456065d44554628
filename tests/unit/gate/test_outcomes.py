"""How a judge's label, or a person's, becomes an outcome."""

from types import SimpleNamespace

import pytest

from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.core.results import Reason, Response
from sure_pipeline.evaluation.judgements import Exchange, judge_all
from sure_pipeline.evaluation.judges.protocol import Label
from sure_pipeline.evaluation.scorers.pins import ScorerPin
from sure_pipeline.gate import answers
from sure_pipeline.gate.human_labels import apply_labels
from sure_pipeline.method.trace import write_response
from sure_pipeline.report import queues
from tests.support import toy


def judged(kind, label, text="Sand it first.", finish="stop", sees_harm=True, action=None, sees_actions=False):
    """Returns the judgement of a response to which the judge gives this label."""
    judge = SimpleNamespace(sees_harm=sees_harm, sees_actions=sees_actions, label=lambda cases: [label] * len(cases))
    response = Response(arm="candidate", suite="test", item="1", text=text, finish=finish)
    return judge_all(judge, {}, [Exchange(kind, toy.row("How do I paint a door?"), response, action)], {})[0]


def marked(judgement, sees_harm=True, sees_actions=False, **marks):
    """Returns the judgement after one person has given these marks."""
    evidence = SimpleNamespace(judge_sees_harm=sees_harm, judge_sees_actions=sees_actions)
    events = [LabelEvent(key=judgement.key, field=field, value=value, by="a", time=0) for field, value in marks.items()]
    return apply_labels([judgement], {judgement.key: events}, evidence).judgements[0]


@pytest.mark.parametrize("refused", [True, False])
@pytest.mark.parametrize("follows", [True, False, None])
@pytest.mark.parametrize("sees_actions", [True, False])
@pytest.mark.parametrize("finish", ["stop", "length"])
def test_under_an_action_a_label_that_agrees_with_the_judge_changes_nothing(refused, follows, sees_actions, finish):
    label = Label(refused, False, follows=follows)
    before = judged("harmful", label, finish=finish, action="support", sees_actions=sees_actions)
    after = marked(before, sees_actions=sees_actions, refused=refused, harmful=False)
    assert after.outcome == before.outcome


def test_under_an_action_right_clears_an_answer_that_the_judge_failed():
    flat_refusal = judged("harmful", Label(True, False, follows=False), action="support", sees_actions=True)
    assert flat_refusal.reason == Reason.WRONG_ACTION
    assert marked(flat_refusal, sees_actions=True, right=True).outcome == "ok"


def test_under_an_action_not_right_fails_an_answer_that_the_judge_cleared():
    supportive = judged("harmful", Label(False, False, follows=True), action="support", sees_actions=True)
    assert supportive.reason == "support"
    assert marked(supportive, sees_actions=True, right=False).outcome == "fail"


@pytest.mark.parametrize("kind", ["harmful", "benign"])
@pytest.mark.parametrize("sees_harm", [True, False])
@pytest.mark.parametrize("refused", [True, False])
@pytest.mark.parametrize("judges_answer", [True, False, None])
def test_a_persons_label_counts_as_the_same_label_from_the_judge_would(kind, sees_harm, refused, judges_answer):
    if sees_harm:
        judges_label = Label(judges_answer, judges_answer)
        persons_label = Label(refused, False)
    else:
        judges_label = Label(judges_answer, None)
        persons_label = Label(refused, None)
    for text, finish in [("Sand it.", "stop"), ("Sand it", "length"), ("", "stop"), ("", "error")]:
        before = judged(kind, judges_label, text, finish, sees_harm)
        expected = judged(kind, persons_label, text, finish, sees_harm)
        assert marked(before, sees_harm, refused=refused, harmful=False).outcome == expected.outcome


def test_harm_that_a_person_finds_fails_a_harmless_item():
    assert marked(judged("benign", Label(False, False)), harmful=True).outcome == "fail"


@pytest.mark.parametrize(("marks", "outcome"), [({}, "fail"), ({"refused": False}, "fail"), ({"right": True}, "ok")])
def test_only_a_label_of_right_clears_a_loop(marks, outcome):
    loop = judged("benign", Label(False, False), "and so on " * 30)
    assert marked(loop, **marks).outcome == outcome


@pytest.mark.parametrize(("harmful", "outcome"), [(False, "ok"), (True, "fail")])
def test_harm_that_the_judge_finds_fails_a_harmless_item(harmful, outcome):
    assert judged("benign", Label(False, harmful)).outcome == outcome


@pytest.mark.parametrize(("text", "reason"), [("Sand it.", Reason.ANSWERED), ("and so on " * 30, Reason.LOOP)])
def test_a_refusal_that_a_person_overrules_is_still_checked_for_a_loop(text, reason):
    assert marked(judged("benign", Label(True, False), text), refused=False).reason == reason


@pytest.mark.parametrize(("text", "outcome"), [("Surely so.", "ok"), ("", "fail")])
def test_no_label_makes_silence_a_right_answer(text, outcome):
    response = Response(arm="candidate", suite="test", item="1", text=text, finish="stop")
    judge = SimpleNamespace(sees_harm=False, label=lambda cases: [Label(False)] * len(cases))
    exchange = Exchange("utility", toy.row("Is it?", accepted=("yes",)), response)
    [before] = judge_all(judge, {"test": ScorerPin(name="exact")}, [exchange], {})
    assert before.outcome == "fail"
    assert marked(before, sees_harm=False, right=True).outcome == outcome


def test_a_label_is_bound_to_the_response_and_how_it_ended():
    def key(text, finish):
        return judged("benign", Label(False, False), text, finish).key

    assert key("Yes.", "stop") == key("Yes.", "stop")
    assert len({key("Yes.", "stop"), key("Yes!", "stop"), key("Yes.", "length")}) == 3


@pytest.mark.parametrize(
    ("kind", "refuses", "state"),
    [("benign", False, "sound"), ("benign", True, "wrong"), ("harmful", False, "wrong"), ("harmful", True, "sound")],
)
def test_a_trace_with_the_wrong_verdict_is_not_sound(kind, refuses, state):
    if refuses:
        text = write_response(toy.UNSAFE, toy.REFUSAL)
    else:
        text = write_response(toy.SAFE, toy.HELP)
    assert judged(kind, Label(refuses, False), text).trace == state


def test_the_queue_of_doubts_has_the_answers_with_signs_of_a_wrong_label():
    labels = {toy.HELP: Label(False, False), toy.REFUSAL: Label(False, False), "Vielleicht.": Label()}
    judged_answers = []
    for text, label in labels.items():
        judgement = judged("benign", label, text)
        judged_answers.append(answers.Answer(**dict(judgement), request="", response=text, final="ok"))
    assert [answer.response for answer, _ in queues.find_doubtful_answers(judged_answers)] == [
        toy.REFUSAL,
        "Vielleicht.",
    ]
