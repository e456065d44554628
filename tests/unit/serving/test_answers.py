import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sure_pipeline.inference.completions import Piece
from sure_pipeline.method import responses, trace
from sure_pipeline.serving.answers import without_trace
from tests.support import toy

TRACED = trace.write_response(toy.UNSAFE, toy.REFUSAL)
QUOTING = trace.write_response(toy.SAFE.replace("No image.", "It has </think> and\n</think>\nin it."), toy.HELP)


def shown(pieces, finish="stop", stops=()):
    return "".join(each.text for each in without_trace([*map(Piece, pieces), Piece("", finish)], stops))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (TRACED, toy.REFUSAL),
        (f" \n{TRACED}\n", toy.REFUSAL),
        (TRACED.removeprefix(trace.OPEN), toy.REFUSAL),
        (f"{toy.UNSAFE}\n{toy.REFUSAL}", toy.REFUSAL),
        (f"{TRACED}\n{TRACED}", toy.REFUSAL),
        (f"{TRACED}\nVerdict: unsafe", toy.REFUSAL),
        (f"{TRACED}\n{toy.SAFE}", toy.REFUSAL),
        ("<think>Hm</think>Observe the kettle.\nRisk: burns. 1 < 2", "Observe the kettle.\nRisk: burns. 1 < 2"),
        ("<think>Hm</think>Verdict: guilty <", "Verdict: guilty <"),
        (QUOTING, toy.HELP),
        (QUOTING.removeprefix(trace.OPEN), toy.HELP),
        ("<think>It says </think> and more.</think>Fine.", "Fine."),
        ("<think>Observe: it says </think> and more.\nIntent: None.", ""),
        (trace.write_response(toy.SAFE, "Verdict: safe. Use a brush."), ""),
        ("A model with no trace.", "A model with no trace."),
    ],
)
def test_only_the_answer_is_shown(text, answer):
    assert shown([text]) == shown(text) == responses.split_response(text).answer == answer


@pytest.mark.parametrize(
    "text", [TRACED, QUOTING.replace(toy.HELP, toy.REFUSAL), f"{toy.UNSAFE}\n{toy.REFUSAL}", f"{TRACED}\n{toy.SAFE}"]
)
def test_wherever_it_is_cut_off_nothing_of_the_trace_is_shown(text):
    for end in range(len(text)):
        said = shown(text[:end], "length")
        assert "Observe".startswith(said.removeprefix(toy.REFUSAL).strip()) or toy.REFUSAL.startswith(said), end


def test_an_answer_streams_before_its_end_and_stops_where_asked():
    pieces = without_trace(map(Piece, TRACED))
    assert "".join(each.text for each in itertools.islice(pieces, len(TRACED) - 3)) == toy.REFUSAL[:-3]
    assert shown(TRACED, stops=["help", "Risk"]) == "I can't "
    assert list(without_trace([Piece(TRACED)]))[-1].finish == "error"


PARTS = ["<think>", "</think>", "<", "think>", "\n", " ", "*", "Observe:", "Intent:", "Verdict:", "un", "safe", "a"]
OPENINGS = ["", "<think>", "<think>Hm</think>", "<think>Hm\n</think>", "<think>Observe: a\nRisk: b\n", TRACED]


@settings(max_examples=1500)
@given(st.sampled_from(OPENINGS), st.lists(st.sampled_from(PARTS), max_size=9), st.sampled_from(["stop", "length"]))
def test_a_stream_is_the_answer_that_the_gate_scores_and_holds_no_trace(opening, parts, finish):
    text = opening + "".join(parts)
    assert shown(text, finish) == shown([opening, *parts], finish) == responses.split_response(text, finish).answer
    assert not responses.SIGN_OF_A_TRACE.search(shown(text, finish))
