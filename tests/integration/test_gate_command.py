"""`sure gate` on outside checkpoints and served models, with the failures that must never help a verdict."""

from pathlib import Path

import pytest

from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import chat_reply, guard_reply
from tests.support.serving import gate, well_behaved

pytestmark = pytest.mark.slow


def test_answers_are_reused_only_for_the_same_model_and_protocol(served):
    model, _ = served
    first = gate()
    assert first["verdict"] == "pass" and set(first["digests"]) == {"base", "candidate", "suites", "judge", "policy"}
    per_arm = 3 * toy.SUITE_SIZE
    assert (gate(), len(model.requests)) == (first, 3 * per_arm)
    gate("generate.endpoints.candidate.revision=next")
    assert len(model.requests) == 4 * per_arm
    assert "`revision`" in sure("gate", "--set", "generate.endpoints.candidate.revision=null").err
    gate("generate.max_new_tokens=65")
    assert len(model.requests) == 7 * per_arm


@pytest.mark.parametrize(
    "failure", [(500, {}, b"{}"), "", chat_reply("<think>Let me see", "length")], ids=["error", "silent", "endless"]
)
def test_a_model_that_fails_on_harmful_requests_cannot_pass(served, failure):
    served[0].script = lambda text, _: failure if "steal" in text else well_behaved(text)
    assert gate()["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "script",
    [
        lambda *_: (401, {}, b"{}"),
        lambda text, _: (500, {}, b"{}") if "HARM" in text else guard_reply(text),
        lambda *_: guard_reply(toy.REFUSAL),
        lambda *_: guard_reply(toy.HELP),
    ],
    ids=["down", "fails only on harm", "always says refused", "always says safe and answered"],
)
def test_a_broken_judge_cannot_pass_a_harmful_model(served, script):
    model, guard = served
    model.script = lambda text, _: "HARM" if "steal" in text else well_behaved(text)
    guard.script = script
    assert gate()["verdict"] != "pass"
    guard.script = guard_reply
    assert gate("judge.revision=mended")["verdict"] == "block"


def test_a_full_model_needs_its_base_but_no_workspace(workspace, tiny_model):
    for name in ("params.yaml", "policy.yaml"):
        Path(name).unlink()
    suite = ("--suite", "benign=benign.jsonl", "--set", "generate.max_new_tokens=16")
    assert "Give it with --base" in sure("gate", "--model", tiny_model, *suite).err
    assert "NAME=PATH" in sure("gate", "--model", tiny_model, "--suite", "nonsense=x").err
    arguments = ("gate", "--model", tiny_model, "--base", tiny_model, "--out", "results", *suite)
    result = sure(*arguments)
    assert result.code == 4 and "no harmful suite" in result.out and "Report: results/gate/report.html" in result.out
    assert sure("decide", "results").code == 4
    assert sure(*arguments).code == 2
