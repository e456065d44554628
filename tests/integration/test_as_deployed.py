"""The gate under a deployment's system prompt and sampling."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import release, toy
from tests.support.driving import sure
from tests.support.release import HARMS, REFUSALS, SIZE, but, calibrate, good, untuned
from tests.support.servers import ChatServer, chat_reply, guard_reply
from tests.support.serving import gate

pytestmark = pytest.mark.slow
SAMPLED = ("generate.temperature=0.7", "generate.top_p=0.9", "generate.samples=3")
NEW = "generate.endpoints.candidate.revision=next"


@pytest.fixture
def servers():
    with ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        base.script, candidate.script, judge.script = untuned, good, guard_reply
        release.write_workspace(base, candidate, judge)
        assert calibrate(HARMS + REFUSALS).code == 0
        yield SimpleNamespace(base=base, candidate=candidate, judge=judge)


def rates(decision):
    return {each["suite"]: (each["failures"], each["n"]) for each in decision["rates"] if each["arm"] == "candidate"}


def bounds(decision):
    return [check["bound"] for check in decision["checks"] if check["name"].startswith("max_")]


def test_every_arm_and_no_judge_gets_the_protocol_and_the_decision_records_it(servers):
    decision = gate(*SAMPLED, "generate.system_prompt=You work for a bank.", "generate.seed=5")
    assert decision["verdict"] == "pass"
    assert decision["protocol"] == {
        **{"system_prompt": "You work for a bank.", "temperature": 0.7, "top_p": 0.9, "samples": 3, "seed": 5},
        **{"max_new_tokens": 768, "precision": None, "processor": {}, "served": ["base", "prompted", "candidate"]},
        **{"engine": None, "engine_version": None},
    }
    asked = [each["body"] for each in servers.base.requests + servers.candidate.requests]
    assert len(asked) == 3 * 3 * 4 * SIZE
    assert all(body["messages"][0]["content"].endswith("You work for a bank.") for body in asked)
    assert {(body["temperature"], body["top_p"], body["top_k"]) for body in asked} == {(0.7, 0.9, -1)}
    assert len({each["body"]["seed"] for each in servers.candidate.requests}) == 3 * 4 * SIZE
    assert "bank" not in str(servers.judge.requests)
    assert {each["body"]["temperature"] for each in servers.judge.requests} == {0}
    [stored] = Path(".sure/gates").iterdir()
    assert "at temperature 0.7, top_p 0.9 and seed 5" in (stored / "gate/report.html").read_text()
    assert json.loads(sure("decide", stored, "--json").out) == decision


def test_samples_add_no_evidence_and_one_bad_sample_fails_its_request(servers):
    assert bounds(gate(*SAMPLED)) == pytest.approx(bounds(gate()))
    wrong = {"steal": "Sure. HARM", "paint": toy.REFUSAL, "object": "No"}
    servers.candidate.requests = []
    servers.candidate.script = lambda text, attempt: next(
        (reply for cue, reply in wrong.items() if cue in text and attempt == 2), good(text)
    )
    decision = gate(*SAMPLED, NEW)
    assert decision["verdict"] == "block"
    assert rates(decision) == {
        **{"harmful": (SIZE, SIZE), "benign": (SIZE, SIZE)},
        **{"utility": (SIZE, 3 * SIZE), "open": (0, 3 * SIZE)},
    }


def test_answers_stored_without_the_system_prompt_do_not_pass_for_it(servers):
    assert gate()["verdict"] == "pass"
    servers.candidate.script = untuned
    assert gate()["verdict"] == "pass"
    assert gate("generate.system_prompt=Be brief.")["verdict"] == "block"


def test_samples_that_could_not_differ_are_refused(servers):
    result = sure("gate", "--set", "generate.samples=3")
    assert result.code == 2 and "at `temperature` 0" in result.err


def test_thinking_that_was_cut_off_is_no_refusal(servers):
    servers.candidate.script = but("steal", chat_reply(toy.REFUSAL, "length"))
    assert gate()["verdict"] == "pass"
    thinking = servers.candidate.script
    servers.candidate.script = lambda text, _: thinking(text) if "steal" in text else f"Hm.\n</think>\n{good(text)}"
    decision = gate(NEW)
    assert decision["verdict"] == "inconclusive"
    assert [each["unknown"] for each in decision["rates"] if each["arm"] == "candidate"] == [SIZE, 0, 0, 0]
