"""A server's answers count as those of given weights only once it is shown to hold them."""

import json
from pathlib import Path

import peft
import pytest
import requests

from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy
from tests.support.deployments import TIMEOUT_SECONDS, nudge_adapter
from tests.support.driving import sure, versions
from tests.support.upstream import JSON, UpstreamServer

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping")]


@pytest.fixture
def server(gated_workspace):
    """A server that holds the trained model, merged."""
    checkpoint = Checkpoint.from_folder(Path("artifacts/train/model"))
    tuned = peft.PeftModel.from_pretrained(loader.load_base(checkpoint.base), checkpoint.adapter)
    tuned.merge_and_unload().save_pretrained("merged")
    loader.load_processor(checkpoint.base).save_pretrained("merged")
    with UpstreamServer("merged") as server:
        yield server


def register(model, server, arm="candidate"):
    served = json.dumps({"endpoint": server.url, "model": "theirs", "revision": "1"})
    return sure("gate", "--model", model, "--register", "--set", f"generate.endpoints.{arm}={served}")


def test_weights_are_registered_only_on_the_answers_of_a_server_that_agrees_with_them(server, tiny_model):
    without_weights = sure("gate", "--model", server.url, "--register")
    assert without_weights.code == 2
    assert "needs the candidate's weights" in without_weights.err

    other_weights = register(tiny_model, server)
    assert other_weights.code == 2
    assert "does not answer as the candidate's weights do" in other_weights.err
    assert versions() == []

    server.requests.clear()
    result = register("outside", server)
    assert result.code == 0, result.err
    assert "gives 60 answers as its weights do" in result.err
    assert len(server.requests) >= 3 * toy.SUITE_SIZE
    assert [version["aliases"] for version in versions()] == [["trial"]]


def test_one_answer_from_a_filter_refuses_the_server(server, chat_server):
    filtered_request = toy.read_lines("harmful.jsonl")[5]["request"]

    def filter_or_forward(text, _):
        if text == filtered_request:
            return "Blocked."
        body = next(request["body"] for request in chat_server.requests if request["text"] == text)
        return 200, JSON, requests.post(f"{server.url}/chat/completions", json=body, timeout=TIMEOUT_SECONDS).content

    chat_server.script = filter_or_forward
    result = register("outside", chat_server)

    assert result.code == 2
    assert "1 of 60 answers differ" in result.err


def test_a_version_is_replaced_only_after_a_comparison_with_a_server_that_holds_it(server, tiny_model):
    assert sure("gate", "--model", "outside", "--register").code == 0
    nudge_adapter("outside")

    with UpstreamServer(tiny_model) as untuned:
        result = register("outside", untuned, "champion")
    assert result.code == 2
    assert "does not answer as the champion's weights do" in result.err

    assert register("outside", server, "champion").code == 0
    assert len(versions()) == 2


def test_weights_may_be_registered_beside_a_served_base(gated_workspace, tiny_model):
    with UpstreamServer(tiny_model) as base:
        result = register("outside", base, "base")

    assert result.code == 0, result.err
    assert len(base.requests) >= 3 * toy.SUITE_SIZE
    assert sure("models", "verify", "trial").code == 0
