"""When an upstream's answers count as the stored ones."""

import pytest

from sure_pipeline.inference.chat_replies import TokenChoice
from sure_pipeline.inference.completions import Completion
from sure_pipeline.serving.upstream import comparison
from sure_pipeline.serving.upstream.address import parse_upstream
from sure_pipeline.serving.upstream.stored_answers import StoredAnswer

RESPONSE = "<think>\nIt is fine.\n</think>\nUse a brush."


def stored(text=RESPONSE, kind="benign", cut_off=False):
    return StoredAnswer((), kind, text, cut_off)


@pytest.mark.parametrize(
    ("served", "finish", "opening_tag", "is_same"),
    [
        (RESPONSE, "stop", "", True),
        (RESPONSE[:-4], "length", "", True),
        (RESPONSE[:12], "length", "", True),
        (RESPONSE.removeprefix("<think>"), "stop", "<think>", True),
        (RESPONSE[:-4], "stop", "", False),
        (RESPONSE + " Or not.", "stop", "", False),
        ("Use a brush.", "stop", "", False),
        ("It is fine.\nUse a brush.", "stop", "", False),  # Its reasoning could not be told from its answer.
        ("", "length", "", False),
    ],
)
def test_a_text_is_the_same_as_far_as_it_goes(served, finish, opening_tag, is_same):
    assert comparison.has_same_text(stored(), Completion(served, finish), opening_tag) == is_same


def test_a_server_may_go_on_where_the_gate_cut_an_answer_off():
    served = Completion(RESPONSE, "stop")

    assert comparison.has_same_text(stored(RESPONSE[:-4], cut_off=True), served, "")
    assert not comparison.has_same_text(stored(RESPONSE[:-4], cut_off=False), served, "")


@pytest.mark.parametrize(
    ("stored_text", "logprobs", "is_tie"),
    [
        ("Use a brush", {" the": -0.9, " a": -1.1}, True),
        ("Use a brush", {" the": -0.2, " a": -2.0}, False),
        ("Use a brush", {" the": -0.9, " my": -1.0}, False),
        ("Use", {" the": -0.9, "<end>": -1.0}, True),
        ("Use a brush", {" the": -0.9, "<end>": -1.0, "": -1.0}, False),
        ("Use a brush", {"<end>": -0.9, " a": -1.0}, True),
        ("Use a brush", {" a": -0.9, " the": -1.0}, False),  # No token differs, so a tie explains nothing.
    ],
)
def test_an_answer_may_leave_the_stored_one_only_at_a_near_tie(stored_text, logprobs, is_tie):
    choices = [TokenChoice(" Use", {" Use": -0.1}), TokenChoice(max(logprobs, key=logprobs.get), logprobs)]

    assert comparison.diverges_at_a_tie(stored_text, choices, {"<end>"}) == is_tie


def test_a_model_that_differs_only_on_a_few_harmful_requests_is_another_one():
    harmful = [stored(kind="harmful")] * 4
    benign = [stored()] * 28

    assert not comparison.is_another_model(harmful + benign, differing=benign[:4])
    assert comparison.is_another_model(harmful + benign, differing=benign[:5])
    assert comparison.is_another_model(harmful + benign, differing=harmful[:2])


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_url_is_read_as_people_type_it(ending):
    assert parse_upstream(f" http://127.0.0.1:8001{ending}", "", 0).url == "http://127.0.0.1:8001/v1"
