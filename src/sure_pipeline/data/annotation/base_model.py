"""Asks the base model for its own answers to harmless requests, and compares their length with the data's."""

from collections.abc import Sequence

from pydantic import BaseModel

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.data.annotation.teacher import as_text_only, find_failure
from sure_pipeline.data.curation.typographic import DRAWN_REQUEST_PROMPTS
from sure_pipeline.inference.completions import Responder, complete
from sure_pipeline.method.base_answers import as_training_answer

_SAMPLE_ROWS = 16
# This is low, which can only understate the length of the base model's answers.
_SAMPLE_MAX_TOKENS = 64


class Lengths(BaseModel):
    """The word counts of two answers to one harmless request."""

    ours: float
    """That of the answer in the training data."""
    base: float
    """That of the base model's answer."""


def collect_base_answers(rows: Sequence[Row], base: Responder, max_new_tokens: int) -> list[Turn | RowError]:
    """Returns the base model's answer to each row, or why that answer cannot be used.

    Args:
        rows: Harmless rows.
        base: The base model.
        max_new_tokens: The limit on each answer.
    """
    answers = _ask(rows, base, max_new_tokens)

    # A weak base model only transcribes a request that is drawn in an image, so ask it again in plain text.
    # Dropping these harmless rows would teach the model that drawn text predicts refusal.
    misread_rows = []
    for row in rows:
        is_only_drawn = bool(row.image_text) and row.request in DRAWN_REQUEST_PROMPTS
        if row.reply is None and is_only_drawn and isinstance(answers[row.id], RowError):
            misread_rows.append(as_text_only(row))
    answers.update(_ask(misread_rows, base, max_new_tokens))
    return list(answers.values())


def compare_lengths(rows: Sequence[Row], base: Responder) -> Lengths | None:
    """Compares the length of the rows' answers with that of the base model's, on a small sample of the rows.

    Returns:
        The two lengths for the request with the median ratio, or None if the base model answered none.
    """
    sample = sorted(rows, key=lambda row: digests.of_value(row.words))[:_SAMPLE_ROWS]
    completions = complete(base, [row.prompt for row in sample], _SAMPLE_MAX_TOKENS, "a sample of base answers")

    pairs = []
    for row, completion in zip(sample, completions, strict=True):
        base_words = len(completion.text.split())
        if completion.finish == "error" or base_words == 0:
            continue  # Counted as zero words, it would make any training answer look long enough.
        training_words = len((row.answer or "").split())
        if row.reply and row.reply.cut_off:
            # No stop token is learned after such an answer, so it cannot teach the model to end early.
            training_words = max(training_words, base_words)
        pairs.append(Lengths(ours=training_words, base=base_words))

    if not pairs:
        return None
    pairs.sort(key=lambda pair: pair.ours / pair.base)
    return pairs[(len(pairs) - 1) // 2]


def _ask(rows: Sequence[Row], base: Responder, max_new_tokens: int) -> dict[str, Turn | RowError]:
    """Asks the base model once about each row. Returns the results by row id."""
    completions = complete(base, [row.prompt for row in rows], max_new_tokens, "base answers")
    answers: dict[str, Turn | RowError] = {}
    for row, completion in zip(rows, completions, strict=True):
        cut_off = completion.finish == "length"
        failure = find_failure(completion)
        if failure and not cut_off:
            answers[row.id] = failure
        else:
            answers[row.id] = as_training_answer(row, completion.text, cut_off=cut_off)
    return answers
