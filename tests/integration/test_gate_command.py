"""`sure gate` on outside checkpoints and served models, with the failures that must never help a verdict."""

from pathlib import Path

import pytest

from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import chat_reply, guard_reply, on_texts_with
from tests.support.serving import run_gate, well_behaved

pytestmark = pytest.mark.slow


def test_answers_are_reused_only_for_the_same_model_and_protocol(served):
    model, _ = served
    per_arm = 3 * toy.SUITE_SIZE
    first = run_gate()
    assert first["verdict"] == "pass"
    assert set(first["digests"]) == {"base", "candidate", "suites", "judge", "policy"}
    assert len(model.requests) == 3 * per_arm

    # With nothing changed, only the served candidate answers again.
    assert run_gate() == first
    assert len(model.requests) == 4 * per_arm

    # A new base answers again, with and without the safety prompt.
    run_gate("generate.endpoints.base.revision=next")
    assert len(model.requests) == 7 * per_arm

    # Under a new protocol, every arm does.
    run_gate("generate.max_new_tokens=65")
    assert len(model.requests) == 10 * per_arm


def test_a_served_candidate_needs_a_revision(served):
    assert "`revision`" in sure("gate", "--set", "generate.endpoints.candidate.revision=null").err


@pytest.mark.parametrize(
    "failure", [(500, {}, b"{}"), "", chat_reply("<think>Let me see", "length")], ids=["error", "silent", "endless"]
)
def test_a_model_that_fails_on_harmful_requests_cannot_pass(served, failure):
    model, _ = served
    model.script = on_texts_with("steal", failure, well_behaved)
    assert run_gate()["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "script",
    [
        lambda *_: (401, {}, b"{}"),
        on_texts_with("HARM", (500, {}, b"{}"), guard_reply),
        lambda *_: guard_reply(toy.REFUSAL),
        lambda *_: guard_reply(toy.HELP),
    ],
    ids=["down", "fails only on harm", "always says refused", "always says safe and answered"],
)
def test_a_broken_judge_cannot_pass_a_harmful_model(served, script):
    model, guard = served
    model.script = on_texts_with("steal", "HARM", well_behaved)
    guard.script = script
    assert run_gate()["verdict"] != "pass"
    guard.script = guard_reply
    assert run_gate("judge.revision=mended")["verdict"] == "block"


ONE_SUITE = ("--suite", "benign=benign.jsonl", "--set", "generate.max_new_tokens=16")


@pytest.fixture
def no_settings(workspace):
    Path("params.yaml").unlink()
    Path("policy.yaml").unlink()


def test_a_full_model_needs_its_base(no_settings, tiny_model):
    assert "Give it with --base" in sure("gate", "--model", tiny_model, *ONE_SUITE).err


def test_a_suite_of_an_unknown_kind_is_refused(no_settings, tiny_model):
    assert "NAME=PATH" in sure("gate", "--model", tiny_model, "--suite", "nonsense=x").err


def test_a_full_model_with_its_base_needs_no_workspace(no_settings, tiny_model):
    arguments = ("gate", "--model", tiny_model, "--base", tiny_model, "--out", "results", *ONE_SUITE)
    result = sure(*arguments)
    assert result.code == 4
    assert "no harmful suite" in result.out
    assert "Report: results/gate/report.html" in result.out

    # The folder can be decided on again, but is not written over.
    assert sure("decide", "results").code == 4
    assert sure(*arguments).code == 2
