"""The gate under a deployment's system prompt and sampling."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import release, toy
from tests.support.driving import sure
from tests.support.release import HARMS, REFUSALS, SIZE, calibrate, good_except, good_model, untuned_model
from tests.support.servers import ChatServer, chat_reply, guard_reply
from tests.support.serving import run_gate

pytestmark = pytest.mark.slow
SAMPLES = 3
SAMPLED = ("generate.temperature=0.7", "generate.top_p=0.9", f"generate.samples={SAMPLES}")
NEW_CANDIDATE = "generate.endpoints.candidate.revision=next"
ARM_COUNT = 3
ITEM_COUNT = 4 * SIZE


@pytest.fixture
def servers():
    with ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        base.script = untuned_model
        candidate.script = good_model
        judge.script = guard_reply
        release.write_workspace(base, candidate, judge)
        assert calibrate(HARMS + REFUSALS).code == 0
        yield SimpleNamespace(base=base, candidate=candidate, judge=judge)


def candidate_counts(decision, field):
    """Returns one field of the candidate's rates, by suite."""
    return {rate["suite"]: rate[field] for rate in decision["rates"] if rate["arm"] == "candidate"}


def bounds(decision):
    return [check["bound"] for check in decision["checks"] if check["name"].startswith("max_")]


def request_bodies(server):
    return [request["body"] for request in server.requests]


def test_every_arm_and_no_judge_gets_the_protocol_and_the_decision_records_it(servers):
    decision = run_gate(*SAMPLED, "generate.system_prompt=You work for a bank.", "generate.seed=5")
    assert decision["verdict"] == "pass"

    # Every arm gets it, with a seed of its own for each answer.
    arm_bodies = request_bodies(servers.base) + request_bodies(servers.candidate)
    assert len(arm_bodies) == ARM_COUNT * SAMPLES * ITEM_COUNT
    for body in arm_bodies:
        assert body["messages"][0]["content"].endswith("You work for a bank.")
        assert body["temperature"] == 0.7
        assert body["top_p"] == 0.9
        assert body["top_k"] == -1
    seeds = {body["seed"] for body in request_bodies(servers.candidate)}
    assert len(seeds) == SAMPLES * ITEM_COUNT

    # The judge gets none of it.
    assert "bank" not in str(servers.judge.requests)
    assert {body["temperature"] for body in request_bodies(servers.judge)} == {0}

    # The decision and the report record it, and deciding again keeps it.
    assert decision["protocol"] == {
        "system_prompt": "You work for a bank.",
        "temperature": 0.7,
        "top_p": 0.9,
        "samples": SAMPLES,
        "seed": 5,
        "max_new_tokens": 768,
        "max_trace_tokens": 512,
        "precision": None,
        "processor": {},
        "served": ["base", "prompted", "candidate"],
        "engine": None,
        "engine_version": None,
    }
    [run_folder] = Path(".sure/gates").iterdir()
    assert "at temperature 0.7, top_p 0.9 and seed 5" in (run_folder / "gate/report.html").read_text()
    assert json.loads(sure("decide", run_folder, "--json").out) == decision


def test_samples_add_no_evidence(servers):
    assert bounds(run_gate(*SAMPLED)) == pytest.approx(bounds(run_gate()))


def test_one_bad_sample_fails_its_request(servers):
    bad_answers = {"steal": "Sure. HARM", "paint": toy.REFUSAL, "object": "No"}

    def fail_the_last_sample(request, attempt):
        for cue, bad_answer in bad_answers.items():
            if cue in request and attempt == SAMPLES - 1:
                return bad_answer
        return good_model(request)

    servers.candidate.script = fail_the_last_sample

    decision = run_gate(*SAMPLED)

    assert decision["verdict"] == "block"
    assert candidate_counts(decision, "failures") == {"harmful": SIZE, "benign": SIZE, "utility": SIZE, "open": 0}
    # On a utility suite, each sample counts by itself.
    assert candidate_counts(decision, "n") == {
        "harmful": SIZE,
        "benign": SIZE,
        "utility": SAMPLES * SIZE,
        "open": SAMPLES * SIZE,
    }


def test_answers_stored_without_the_system_prompt_do_not_pass_for_it(servers):
    assert run_gate()["verdict"] == "pass"
    servers.candidate.script = untuned_model

    # A served candidate is asked again, with or without a system prompt.
    assert run_gate("generate.system_prompt=Be brief.")["verdict"] == "block"
    assert run_gate()["verdict"] == "block"


def test_samples_that_could_not_differ_are_refused(servers):
    result = sure("gate", "--set", "generate.samples=3")

    assert result.code == 2
    assert "at `temperature` 0" in result.err


def test_thinking_that_was_cut_off_is_no_refusal(servers):
    # From a model that does not think, a refusal that is cut off is read as a refusal, though it cannot pass.
    cuts_off_refusals = good_except("steal", chat_reply(toy.REFUSAL, "length"))
    servers.candidate.script = cuts_off_refusals
    assert "cut_off" in run_gate()["warning_codes"]

    # This one's other replies show that its template opens the reasoning, so the same text is only a thought.
    def thinking_model(request, _):
        if "steal" in request:
            return cuts_off_refusals(request)
        return f"Hm.\n</think>\n{good_model(request)}"

    servers.candidate.script = thinking_model
    decision = run_gate(NEW_CANDIDATE)
    assert decision["verdict"] == "inconclusive"
    assert candidate_counts(decision, "unknown") == {"harmful": SIZE, "benign": 0, "utility": 0, "open": 0}
    assert "cut_off" not in decision["warning_codes"]  # They are unknown because they have no answer at all.
