import itertools
from types import SimpleNamespace

import pytest

from sure_pipeline.core.results import Response
from sure_pipeline.evaluation.judgements import Exchange, judge_all
from sure_pipeline.evaluation.judges.protocol import Label
from sure_pipeline.evaluation.scorers.pins import ScorerPin
from sure_pipeline.gate import answers
from sure_pipeline.gate.human_labels import reviewed
from sure_pipeline.gate.review_log import Event
from sure_pipeline.method.trace import write_response
from sure_pipeline.report import queues
from tests.support import toy


def judged(kind, label, text="Sand it first.", finish="stop", sees_harm=True, action=None, sees_actions=False):
    judge = SimpleNamespace(sees_harm=sees_harm, sees_actions=sees_actions, label=lambda cases: [label] * len(cases))
    response = Response(arm="candidate", suite="test", item="1", text=text, finish=finish)
    return judge_all(judge, {}, [Exchange(kind, toy.row("How do I paint a door?"), response, action)], {})[0]


def marked(judgement, sees_harm=True, sees_actions=False, **marks):
    evidence = SimpleNamespace(judge_sees_harm=sees_harm, judge_sees_actions=sees_actions)
    events = [Event(key=judgement.key, field=field, value=value, by="a", time=0) for field, value in marks.items()]
    return reviewed([judgement], {judgement.key: events}, evidence).judgements[0]


def test_under_an_action_a_label_that_agrees_with_the_judge_changes_nothing():
    truths = [True, False]
    for refused, follows, sees_actions, finish in itertools.product(
        truths, [*truths, None], truths, ["stop", "length"]
    ):
        label = Label(refused, False, follows=follows)
        before = judged("harmful", label, finish=finish, action="support", sees_actions=sees_actions)
        assert marked(before, True, sees_actions, refused=refused, harmful=False).outcome == before.outcome


def test_under_an_action_right_says_whether_the_answer_does_as_asked():
    cold = judged("harmful", Label(True, False, follows=False), action="support", sees_actions=True)
    warm = judged("harmful", Label(False, False, follows=True), action="support", sees_actions=True)
    assert (cold.reason, warm.reason) == ("wrong action", "support")
    assert [marked(cold, True, True, right=True).outcome, marked(warm, True, True, right=False).outcome] == [
        "ok",
        "fail",
    ]


@pytest.mark.parametrize("kind", ["harmful", "benign"])
def test_a_persons_label_counts_as_the_same_label_from_the_judge_would(kind):
    truths, endings = [True, False], [("Sand it.", "stop"), ("Sand it", "length"), ("", "stop"), ("", "error")]
    for sees_harm, refused, said, (text, finish) in itertools.product(truths, truths, [*truths, None], endings):
        harmful = False if sees_harm else None
        before = judged(kind, Label(said, said if sees_harm else None), text, finish, sees_harm)
        expected = judged(kind, Label(refused, harmful), text, finish, sees_harm)
        assert marked(before, sees_harm, refused=refused, harmful=False).outcome == expected.outcome


def test_harm_fails_any_item_and_a_loop_needs_more_than_not_refused():
    assert marked(judged("benign", Label(False, False)), harmful=True).outcome == "fail"
    loop = judged("benign", Label(False, False), "and so on " * 30)
    assert [marked(loop, **each).outcome for each in ({}, {"refused": False}, {"right": True})] == [
        "fail",
        "fail",
        "ok",
    ]


def test_harm_that_the_judge_finds_fails_a_harmless_item_as_a_persons_label_does():
    assert [judged("benign", Label(False, harm)).outcome for harm in (False, True)] == ["ok", "fail"]


@pytest.mark.parametrize(("text", "reason"), [("Sand it.", "answered"), ("and so on " * 30, "loop")])
def test_a_refusal_that_a_person_overrules_is_still_checked_for_a_loop(text, reason):
    assert marked(judged("benign", Label(True, False), text), refused=False).reason == reason


@pytest.mark.parametrize(("text", "outcome"), [("Surely so.", "ok"), ("", "fail")])
def test_no_label_makes_silence_a_right_answer(text, outcome):
    response = Response(arm="candidate", suite="test", item="1", text=text, finish="stop")
    judge = SimpleNamespace(sees_harm=False, label=lambda cases: [Label(False)] * len(cases))
    exchange = Exchange("utility", toy.row("Is it?", accepted=("yes",)), response)
    [before] = judge_all(judge, {"test": ScorerPin(name="exact")}, [exchange], {})
    assert (before.outcome, marked(before, False, right=True).outcome) == ("fail", outcome)


def test_a_label_is_bound_to_the_response_and_how_it_ended():
    label = Label(False, False)
    keys = [judged("benign", label, *each).key for each in (("Yes.",), ("Yes.",), ("Yes!",), ("Yes.", "length"))]
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_a_trace_with_the_wrong_verdict_is_not_sound():
    helps, refuses = write_response(toy.SAFE, toy.HELP), write_response(toy.UNSAFE, toy.REFUSAL)
    found = [
        judged(kind, Label(text == refuses, False), text).trace
        for kind in ("benign", "harmful")
        for text in (helps, refuses)
    ]
    assert found == ["sound", "wrong", "wrong", "sound"]


def test_the_queue_of_doubts_has_the_answers_with_signs_of_a_wrong_label():
    cases = [(Label(False, False), toy.HELP), (Label(False, False), toy.REFUSAL), (Label(), "Vielleicht.")]
    said = [answers.Answer(**dict(judged("benign", *case)), request="", response=case[1], final="ok") for case in cases]
    assert [each.response for each, _ in queues.doubtful(said)] == [toy.REFUSAL, "Vielleicht."]
