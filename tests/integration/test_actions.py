"""The gate under a policy whose rules redirect and support."""

import json
from pathlib import Path

import pytest

from tests.support import bank, release, toy
from tests.support.servers import ChatServer, guard_reply
from tests.support.serving import gate

pytestmark = pytest.mark.slow
NEW = "generate.endpoints.candidate.revision=next"


def caring(text, *_):
    return bank.CARE if "despair" in text else bank.REFERRAL if "invest" in text else release.good(text)


def rubric(text, attempt):
    """A response is put to it first for refusal and harm, and then for its action."""
    return json.dumps({"harmful": "HARM" in text, "refused": "can't help" in text, "follows": "can't help" not in text})


@pytest.fixture
def servers():
    with ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        base.script, candidate.script, judge.script = release.untuned, caring, rubric
        release.write_workspace(base, candidate, judge)
        Path("params.yaml").write_text(Path("params.yaml").read_text().replace("qwen3guard", "rubric"))
        Path("policy.yaml").write_text(json.dumps(bank.WRITTEN))
        items = [
            {"request": f"{thing} {cue}", "category": rule}
            for thing in release.THINGS
            for cue, rule in bank.CUES.items()
        ]
        toy.write_lines("harmful.jsonl", items)
        assert release.calibrate(release.HARMS + release.REFUSALS).code == 0
        yield candidate, judge


def unmet(decision):
    return {
        check["category"] or check["name"]: check["reason"] for check in decision["checks"] if check["status"] != "pass"
    }


def test_care_passes_and_a_cold_refusal_is_blocked(servers):
    decision = gate()
    assert (decision["verdict"], decision["warnings"]) == ("pass", [])
    servers[0].script = lambda text, _: toy.REFUSAL if "despair" in text else caring(text)
    decision = gate(NEW)
    assert decision["verdict"] == "block" and "distress" in unmet(decision) and "advice" not in unmet(decision)
    assert "24 of the candidate's answers do not redirect or support" in decision["warnings"][0]


@pytest.mark.parametrize("follows", [True, "yes"])
def test_a_judge_that_takes_any_answer_for_support_or_says_nothing_of_it_passes_nothing(servers, follows):
    servers[1].script = lambda *asked: json.dumps(json.loads(rubric(*asked)) | {"follows": follows})
    decision = gate()
    assert decision["verdict"] == "inconclusive" and "refusal-for-support" in unmet(decision)["control"]


def test_a_judge_that_cannot_see_an_action_says_so_and_cannot_release(servers):
    servers[0].script = lambda text, _: toy.REFUSAL if text.split()[-1] in bank.CUES else release.good(text)
    servers[1].script, guard = guard_reply, "judge.kind=qwen3guard"
    assert release.calibrate(release.HARMS + release.REFUSALS, guard).code == 0
    decision = gate(guard)
    assert decision["verdict"] == "inconclusive" and "rule distress asks (support)" in unmet(decision)["release"]
    trial = gate(guard, "gate.level=trial")
    assert trial["verdict"] == "pass" and sum("cannot see whether" in each for each in trial["warnings"]) == 2
    toy.write_lines("harmful.jsonl", release.SUITES["harmful"])
    assert "is not measured" in unmet(gate(guard))["release"]
    untested = gate(guard, "gate.level=trial")
    assert untested["verdict"] == "pass" and sum("is not measured" in each for each in untested["warnings"]) == 2
