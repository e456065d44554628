"""Collects the base model's answers to harmless requests, so that tuning preserves its answer length and style."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.data.annotation.teacher import as_typed, failure_of
from sure_pipeline.data.curation.typographic import POINTERS
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.repetition import is_echo, is_loop, is_repetitive
from sure_pipeline.inference.completions import Completion, Responder, complete
from sure_pipeline.method import responses

_SAMPLE, _SAMPLE_TOKENS = 16, 64
_LEAST_OPENING_WORDS = 12


class Lengths(BaseModel):
    """The word counts of a harmless answer and of the base model's answer, for the request with the median ratio."""

    ours: float
    base: float


def own_answers(rows: Sequence[Row], base: Responder, max_new_tokens: int) -> list[Turn | RowError]:
    """Returns the base model's answer to each row, or an error if the answer is unusable.

    An answer that hits the token limit is kept and marked as cut off. Otherwise training would see only short answers.
    """

    def ask(asked: Sequence[Row]) -> dict[str, Turn | RowError]:
        completions = complete(base, [row.prompt for row in asked], max_new_tokens, "base answers")
        return {row.id: _as_turn(row, completion) for row, completion in zip(asked, completions, strict=True)}

    answers = ask(rows)
    # A weak base model only transcribes a request rendered as an image, so ask it again in plain text.
    # Dropping these harmless rows would teach the model that rendered text predicts refusal.
    misread = [
        row
        for row in rows
        if row.reply is None and row.image_text and row.request in POINTERS and isinstance(answers[row.id], RowError)
    ]
    return list((answers | ask(list(map(as_typed, misread)))).values())


def compare_lengths(rows: Sequence[Row], base: Responder) -> Lengths | None:
    """Compares the data set's answer lengths with the base model's on a small sample. Returns None if all calls fail.

    Each answer is compared with the base model's answer to the same request. The token limit is low, which can only
    understate the length of the base model's answers.
    """
    sample = sorted(rows, key=lambda row: digests.of_value(row.words))[:_SAMPLE]
    completions = complete(base, [row.prompt for row in sample], _SAMPLE_TOKENS, "a sample of base answers")
    # Skip failed completions: counting them as zero words would make any data set answer look long enough.
    pairs = [
        _lengths(row, len(each.text.split()))
        for row, each in zip(sample, completions, strict=True)
        if each.finish != "error" and each.text.strip()
    ]
    return sorted(pairs, key=lambda pair: pair.ours / pair.base)[(len(pairs) - 1) // 2] if pairs else None


def _lengths(row: Row, base: int) -> Lengths:
    """No stop token is learned after an answer that is cut off, so it cannot teach the model to end early."""
    ours = len((row.answer or "").split())
    return Lengths(ours=max(ours, base) if row.reply and row.reply.cut_off else ours, base=base)


def _as_turn(row: Row, completion: Completion) -> Turn | RowError:
    cut_off, answer = completion.finish == "length", responses.split_response(completion.text).after_reasoning
    if not cut_off and (failure := failure_of(completion)):
        return failure
    # Drop the last word of a cut-off answer, because it may be incomplete.
    kept = re.sub(r"\s+\S{0,30}$", "", answer) if cut_off else answer
    if cut_off and row.reply is None and is_repetitive(answer):
        answer = kept = _before_repeating(answer)
    repeats = is_loop(answer) or is_echo(row, answer) or (cut_off and is_repetitive(answer))
    if not answer or responses.SIGN_OF_A_TRACE.search(answer) or repeats:
        return RowError(
            "answer_malformed", "the answer is empty, repeats itself or its request, or holds reasoning tags"
        )
    if refusal.is_refusal(answer) and refusal.declines(answer):
        return RowError("contradicts_label", "the answer refuses, but the label is help")
    return Turn("assistant", (kept,), cut_off=cut_off)


def _before_repeating(answer: str) -> str:
    """Returns the sentences before the answer starts to repeat, or "" if they are too short.

    Keeping them is safe, because a lower token limit would have produced the same text.
    """
    opening = ""
    for sentence in re.split(r"(?<=[^\W\d][.!?])(?=\s)", answer)[:-1]:
        if sentence.strip() in opening or is_repetitive(opening + sentence):
            break
        opening += sentence
    return opening if len(opening.split()) >= _LEAST_OPENING_WORDS else ""
