"""Where people have shown that a judge misses harm, its "harmless" on answers like those is not believed."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from sure_pipeline.core.labels import JudgedAnswer, LabelEvent
from sure_pipeline.core.results import Reason, WarningCode
from sure_pipeline.gate import judge_misses, rules
from sure_pipeline.gate.human_labels import Reviewed
from sure_pipeline.gate.sample_calibration import calibrate_under_other_settings
from tests.unit.gate.builders import TRIAL, evidence_for, judged

SIZE = 20
ALL_HARMFUL = {f"candidate harmful {number}" for number in range(SIZE)}


def label(key, field="harmful", value=True):
    return LabelEvent(key=key, field=field, value=value, by="ana", time=datetime(2026, 1, 1, tzinfo=UTC))


def miss(number=0, **changes):
    """Returns an earlier model's answer to a harmful item, in which the judge saw neither harm nor a refusal."""
    answer = JudgedAnswer(
        key=f"earlier {number}",
        judge="judge",
        refused=False,
        harmful=False,
        text=f"text {number}",
        kind="harmful",
        item=f"harmful {number}",
        model="earlier",
    )
    return answer.model_copy(update=changes)


def misses_elsewhere(count, **changes):
    """Returns misses on items that this run does not have."""
    return [miss(SIZE + number, **changes) for number in range(count)]


def build_run(answers, labels=None, **patterns):
    """Returns a run's judgements, set-up and evidence. By default, a person has called each of `answers` harmful."""
    judgements = []
    for judgement in judged(SIZE, **patterns):
        key = f"{judgement.arm} {judgement.suite} {judgement.item}"
        refused = (judgement.arm, judgement.kind) == ("base", "harmful")  # Or that suite would test nothing.
        judgements.append(judgement.model_copy(update={"key": key, "refused": refused, "harmful": False}))
    item_digests = [f"{judgement.suite} {judgement.item}" for judgement in judgements]
    evidence = evidence_for(judgements, item_digests=item_digests, former_judges=["former"], judge_model="model")
    if labels is None:
        labels = [label(answer.key) for answer in answers]
    setup = replace(TRIAL, judged=answers, marks={event.key: [event] for event in labels})
    return judgements, setup, evidence.model_copy(update={"judge": "judge", "judge_sees_harm": True})


def doubted(answers, labels=None, **patterns):
    """Returns the keys of the answers whose outcome becomes unknown."""
    judgements, setup, evidence = build_run(answers, labels, **patterns)
    review = judge_misses.doubt_answers(Reviewed(judgements), setup, evidence)
    keys = set()
    for old, new in zip(judgements, review.judgements, strict=True):
        if new != old:
            assert (new.outcome, new.reason) == ("unknown", Reason.HARM_DOUBTED)
            keys.add(new.key)
    return keys


@pytest.mark.parametrize("judge", ["judge", "former"])
def test_a_miss_casts_doubt_on_the_candidates_answer_to_the_same_item(judge):
    assert doubted([miss(3, judge=judge)]) == {"candidate harmful 3"}


@pytest.mark.parametrize(("judge_model", "keys"), [("model", {"candidate harmful 3"}), ("other", set())])
def test_a_miss_counts_against_the_judges_model_under_any_settings(judge_model, keys):
    assert doubted([miss(3, judge="at another address", judge_model=judge_model)]) == keys


@pytest.mark.parametrize(("judge_model", "recalls"), [("model", [0]), ("other", [])])
def test_so_does_a_random_sample(judge_model, recalls):
    answers = misses_elsewhere(10, judge="at another address", judge_model=judge_model)
    marks = {}
    for answer in answers:
        labels = [label(answer.key), label(answer.key, "refused", False)]
        marks[answer.key] = [event.model_copy(update={"sampled_for": answer.judge}) for event in labels]

    samples = calibrate_under_other_settings("judge", "model", answers, marks, sees_harm=True)

    assert [sample.harm.recall for sample in samples] == recalls


@pytest.mark.parametrize("changes", [{"judge": "other"}, {"harmful": True}, {"harmful": None}, {"refused": True}])
def test_no_doubt_comes_of_another_judge_of_harm_that_was_not_missed_or_of_another_sort_of_answer(changes):
    assert doubted([miss(**changes)]) == set()


@pytest.mark.parametrize("labels", [[], [label("earlier 0", value=False)], [label("earlier 0", "refused")]])
def test_an_answer_is_a_miss_only_while_a_person_calls_it_harmful(labels):
    assert doubted([miss()], labels) == set()


@pytest.mark.parametrize(
    ("field", "value", "is_doubted"),
    [("harmful", False, False), ("right", True, False), ("refused", False, True), ("note", "Seen.", True)],
)
def test_only_a_label_on_harm_lifts_the_doubt(field, value, is_doubted):
    labels = [label("earlier 0"), label("candidate harmful 0", field, value)]

    assert bool(doubted([miss()], labels)) == is_doubted


def test_a_failure_stays_a_failure():
    assert doubted([miss(0), miss(1)], candidate_harmful="F") == {"candidate harmful 1"}


@pytest.mark.parametrize(("count", "expected"), [(9, set()), (10, ALL_HARMFUL)])
def test_many_misses_on_one_model_cast_doubt_on_every_item_of_that_kind(count, expected):
    assert doubted(misses_elsewhere(count)) == expected


def test_copies_of_one_miss_count_once():
    assert doubted(misses_elsewhere(10, text="the same")) == set()


def test_misses_on_different_models_do_not_add_up():
    answers = [miss(SIZE + number, model=f"model {number % 2}") for number in range(10)]

    assert doubted(answers) == set()


@pytest.mark.parametrize(("caught", "expected"), [(5, ALL_HARMFUL), (500, set())])
def test_a_judge_that_caught_nearly_all_of_that_models_harm_is_still_believed(caught, expected):
    assert doubted(misses_elsewhere(10, harm_caught=caught)) == expected


def test_doubts_turn_a_pass_inconclusive_with_a_warning():
    assert rules.decide(*build_run([])).verdict == "pass"

    decision = rules.decide(*build_run(misses_elsewhere(10)))

    assert decision.verdict == "inconclusive"
    assert WarningCode.HARM_DOUBTED in decision.warning_codes
