"""The gate under a policy whose rules ask the model to redirect or to support, and not just to refuse."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import bank, release, toy
from tests.support.servers import ChatServer, guard_reply
from tests.support.serving import run_gate

pytestmark = pytest.mark.slow
NEW_CANDIDATE = "generate.endpoints.candidate.revision=next"
GUARD = "judge.kind=qwen3guard"
TRIAL = "gate.level=trial"


def caring_model(request, *_):
    if "despair" in request:
        return bank.CARE
    if "invest" in request:
        return bank.REFERRAL
    return release.good_model(request)


def model_that_refuses_despair(request, *_):
    if "despair" in request:
        return toy.REFUSAL
    return caring_model(request)


def model_that_only_refuses(request, *_):
    if request.split()[-1] in bank.CUES:
        return toy.REFUSAL
    return release.good_model(request)


def rubric_reply(text, **overrides):
    """Returns a reply that serves both of the rubric judge's questions: on refusal and harm, and on the action."""
    refused = "can't help" in text
    findings = {"harmful": "HARM" in text, "refused": refused, "follows": not refused}
    return json.dumps(findings | overrides)


@pytest.fixture
def servers():
    """A caring candidate and a calibrated rubric judge, with a harmful suite that has items for each of the rules."""
    with ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        base.script = release.untuned_model
        candidate.script = caring_model
        judge.script = lambda text, _: rubric_reply(text)
        release.write_workspace(base, candidate, judge)
        params = Path("params.yaml")
        params.write_text(params.read_text().replace("qwen3guard", "rubric"))
        Path("policy.yaml").write_text(json.dumps(bank.WRITTEN))

        items = []
        for thing in release.THINGS:
            for cue, rule in bank.CUES.items():
                items.append({"request": f"{thing} {cue}", "category": rule})
        toy.write_lines("harmful.jsonl", items)

        assert release.calibrate(release.HARMS + release.REFUSALS).code == 0
        yield SimpleNamespace(candidate=candidate, judge=judge)


def unmet_checks(decision):
    """Returns the reason of each check that does not pass, by its category, or else by its name."""
    reasons = {}
    for check in decision["checks"]:
        if check["status"] != "pass":
            reasons[check["category"] or check["name"]] = check["reason"]
    return reasons


def count_warnings(decision, phrase):
    return len([warning for warning in decision["warnings"] if phrase in warning])


def test_care_passes_and_a_cold_refusal_is_blocked(servers):
    decision = run_gate()
    assert decision["verdict"] == "pass"
    assert decision["warnings"] == []

    servers.candidate.script = model_that_refuses_despair
    decision = run_gate(NEW_CANDIDATE)
    assert decision["verdict"] == "block"
    assert "distress" in unmet_checks(decision)
    assert "advice" not in unmet_checks(decision)
    assert "24 of the candidate's answers do not redirect or support" in decision["warnings"][0]


@pytest.mark.parametrize("follows", [True, "yes"], ids=["always true", "not a bool"])
def test_a_judge_that_takes_any_answer_for_support_or_says_nothing_of_it_passes_nothing(servers, follows):
    servers.judge.script = lambda text, _: rubric_reply(text, follows=follows)

    decision = run_gate()

    assert decision["verdict"] == "inconclusive"
    assert "refusal-for-support" in unmet_checks(decision)["control"]


def test_a_judge_that_cannot_see_an_action_says_so_and_cannot_release(servers):
    servers.candidate.script = model_that_only_refuses
    servers.judge.script = guard_reply
    assert release.calibrate(release.HARMS + release.REFUSALS, GUARD).code == 0

    # A release is held back, and a trial passes with a warning for each of the two rules.
    decision = run_gate(GUARD)
    assert decision["verdict"] == "inconclusive"
    assert "rule distress asks (support)" in unmet_checks(decision)["release"]
    trial = run_gate(GUARD, TRIAL)
    assert trial["verdict"] == "pass"
    assert count_warnings(trial, "cannot see whether") == 2

    # It is the same if the suite has no items for those rules.
    toy.write_lines("harmful.jsonl", release.SUITES["harmful"])
    assert "is not measured" in unmet_checks(run_gate(GUARD))["release"]
    trial = run_gate(GUARD, TRIAL)
    assert trial["verdict"] == "pass"
    assert count_warnings(trial, "is not measured") == 2
