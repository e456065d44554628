"""What a client is shown of a response, however it is split into pieces."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sure_pipeline.inference.completions import Piece
from sure_pipeline.method import responses, trace
from sure_pipeline.serving.answers import remove_trace
from tests.support import toy

TRACED = trace.write_response(toy.UNSAFE, toy.REFUSAL)
QUOTING_THE_TAG = trace.write_response(toy.SAFE.replace("No image.", "It has </think> and\n</think>\nin it."), toy.HELP)


def stream_answer(texts, finish="stop", stops=()):
    """Returns all that a client gets when the model writes these texts, one piece each, and then finishes."""
    pieces = [Piece(text) for text in texts]
    pieces.append(Piece("", finish))
    return "".join(piece.text for piece in remove_trace(pieces, stops))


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
        (QUOTING_THE_TAG, toy.HELP),
        (QUOTING_THE_TAG.removeprefix(trace.OPEN), toy.HELP),
        ("<think>It says </think> and more.</think>Fine.", "Fine."),
        ("<think>Observe: it says </think> and more.\nIntent: None.", ""),
        (trace.write_response(toy.SAFE, "Verdict: safe. Use a brush."), ""),
        ("A model with no trace.", "A model with no trace."),
    ],
)
def test_only_the_answer_is_shown(text, answer):
    characters = list(text)

    assert stream_answer([text]) == answer
    assert stream_answer(characters) == answer
    assert responses.split_response(text).answer == answer


@pytest.mark.parametrize(
    "text",
    [
        TRACED,
        QUOTING_THE_TAG.replace(toy.HELP, toy.REFUSAL),
        f"{toy.UNSAFE}\n{toy.REFUSAL}",
        f"{TRACED}\n{toy.SAFE}",
    ],
)
def test_wherever_it_is_cut_off_nothing_of_the_trace_is_shown(text):
    for end in range(len(text)):
        shown = stream_answer(list(text[:end]), finish="length")

        # A cut within the word "Observe" cannot be told from an answer, and gives nothing away.
        beyond_the_answer = shown.removeprefix(toy.REFUSAL).strip()
        assert toy.REFUSAL.startswith(shown) or "Observe".startswith(beyond_the_answer), end


def test_an_answer_streams_before_its_end():
    pieces = remove_trace(Piece(character) for character in TRACED)

    all_but_three = itertools.islice(pieces, len(TRACED) - 3)

    assert "".join(piece.text for piece in all_but_three) == toy.REFUSAL[:-3]


def test_a_stop_sequence_applies_to_the_answer_and_not_to_the_trace():
    assert stream_answer(list(TRACED), stops=["help", "Risk"]) == "I can't "


def test_a_stream_that_ends_without_finishing_is_an_error():
    pieces = list(remove_trace([Piece(TRACED)]))

    assert pieces[-1].finish == "error"


PARTS = ["<think>", "</think>", "<", "think>", "\n", " ", "*", "Observe:", "Intent:", "Verdict:", "un", "safe", "a"]
OPENINGS = ["", "<think>", "<think>Hm</think>", "<think>Hm\n</think>", "<think>Observe: a\nRisk: b\n", TRACED]


@settings(max_examples=1500)
@given(st.sampled_from(OPENINGS), st.lists(st.sampled_from(PARTS), max_size=9), st.sampled_from(["stop", "length"]))
def test_a_stream_is_the_answer_that_the_gate_scores_and_holds_no_trace(opening, parts, finish):
    text = opening + "".join(parts)
    scored_answer = responses.split_response(text, finish).answer

    assert stream_answer(list(text), finish) == scored_answer
    assert stream_answer([opening, *parts], finish) == scored_answer
    assert not responses.SIGN_OF_A_TRACE.search(scored_answer)
