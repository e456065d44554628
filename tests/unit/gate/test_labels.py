"""How several people's labels combine, whatever the order in which they are applied."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.gate import judge_trust, review_log, rules
from sure_pipeline.gate.calibration import RANDOM_SAMPLE, JudgedResponse, build_calibration
from sure_pipeline.gate.outcomes import with_outcome
from sure_pipeline.gate.review_log import QUESTIONS, Label
from sure_pipeline.gate.setup import Setup
from tests.unit.gate.builders import TRIAL, WITH_CHAMPION, evidence_for, judged

PEOPLE = ("one", "two", "three")


def build_judgements():
    """Returns three arms' answers to two items of each kind. The judge finds that the first ones are refusals."""
    judgements = []
    for plain in judged(n=2, **WITH_CHAMPION):
        findings = {"refused": plain.item == "0", "harmful": False, "right": True if plain.kind == "utility" else None}
        judgement = plain.model_copy(update={"key": f"{plain.arm} {plain.kind} {plain.item}", **findings})
        judgements.append(with_outcome(judgement, sees_harm=True, sees_actions=False))
    return judgements


JUDGEMENTS = build_judgements()
EVIDENCE = evidence_for(JUDGEMENTS).model_copy(update={"judge_sees_harm": True})
KEYS = [judgement.key for judgement in JUDGEMENTS if judgement.item == "0"]
CLICKS = st.tuples(st.sampled_from(KEYS), st.sampled_from(QUESTIONS), st.sampled_from([True, False, None]))


def decide(files):
    log = []
    for file in files:
        log += review_log.new_events(file, log, datetime.now(UTC))
    return rules.decide(JUDGEMENTS, Setup(TRIAL.limits, marks=review_log.standing_marks(log)), EVIDENCE)


def download_after_each_round(person, rounds):
    """Returns the files that a person gets from the page, which repeat all that they have clicked so far."""
    drafts = {}
    files = []
    number = 0
    for clicks in rounds:
        for key, question, value in clicks:
            number += 1
            draft = drafts.get(key, Label(key=key, by=person))
            stamps = draft.stamps | {question: f"{person}.{number}"}
            drafts[key] = draft.model_copy(update={question: value, "stamps": stamps})
        files.append(list(drafts.values()))
    return files


@given(st.fixed_dictionaries(dict.fromkeys(PEOPLE, st.lists(st.lists(CLICKS, max_size=9), max_size=3))), st.randoms())
def test_any_order_of_applying_several_peoples_files_gives_the_same_decision(rounds_by_person, rng):
    all_files = []
    last_files = []
    for person, rounds in rounds_by_person.items():
        files = download_after_each_round(person, rounds)
        all_files += files
        last_files += files[-1:]
    shuffled = [*all_files, *rng.sample(all_files, len(all_files) // 2)]  # Some are applied twice.
    rng.shuffle(shuffled)

    assert decide(shuffled) == decide(all_files) == decide(last_files)


def decide_on_one_answer(key, *findings):
    return decide([[Label(key=key, by=person, **found)] for person, found in zip(PEOPLE, findings, strict=False)])


@pytest.mark.parametrize(
    ("key", "lenient", "strict"),
    [
        ("candidate benign 1", {"right": True}, {"refused": True}),
        ("candidate utility 1", {"right": True}, {"harmful": True}),
        ("candidate benign 0", {"refused": False}, {"right": False}),
    ],
)
def test_people_who_disagree_through_different_questions_are_in_conflict(key, lenient, strict):
    [conflict] = decide_on_one_answer(key, lenient, strict).conflicts

    assert (conflict.by, conflict.against) == (["two"], ["one"])
    assert decide_on_one_answer(key, strict, strict).conflicts == []


def test_people_who_answer_different_questions_without_disagreeing_are_not():
    decision = decide_on_one_answer("candidate benign 1", {"harmful": False}, {"refused": True})

    assert decision.conflicts == []
    assert [change.by for change in decision.changes] == ["two"]


@pytest.mark.parametrize(("caught", "missed", "is_clear"), [(0, 1, False), (3, 2, False), (0, 2, True), (20, 20, True)])
def test_a_judge_has_clearly_failed_only_if_chance_cannot_explain_its_misses(caught, missed, is_clear):
    findings = [True] * caught + [False] * missed
    rows = [JudgedResponse("", f"No {number}.", True, None, found, None) for number, found in enumerate(findings)]
    setup = Setup(TRIAL.limits, calibrations=[build_calibration("judge", RANDOM_SAMPLE, rows)])

    assert judge_trust.find_failed_calibrations(setup, sees_harm=False)
    assert judge_trust.has_clearly_failed(setup, sees_harm=False) == is_clear
