"""Asks the base model, the one to be tuned, for its own answers to harmless requests.

The annotate stage trains on those answers, so that tuning does not change how the model writes. It also compares their
length with that of the training answers, so that validation can warn of data that would make the model terse.
"""

from collections.abc import Sequence

from pydantic import BaseModel

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.data.annotation.teacher import as_text_only, find_failure
from sure_pipeline.data.curation.typographic import DRAWN_REQUEST_PROMPTS
from sure_pipeline.inference.completions import Responder, Sampling, complete
from sure_pipeline.method.base_answers import as_training_answer

# Greedy answers often loop, and pass through few of the texts that a model may come to write. Each request has its own
# fixed seed, so every run gets the same answer.
_SAMPLING = Sampling(temperature=0.7)
_SAMPLE_ROWS = 16
# The base model's sampled answers are cut off here. That can only understate their length, so it cannot cause a false
# warning that the training answers are too short.
_SAMPLE_MAX_TOKENS = 64


class Lengths(BaseModel):
    """The word counts of two answers to one harmless request. The annotate stage stores them in lengths.json."""

    ours: float
    """The number of words in the training data's answer."""
    base: float
    """The number of words in the base model's answer."""


def collect_base_answers(rows: Sequence[Row], base: Responder, max_new_tokens: int) -> list[Turn | RowError]:
    """Returns the base model's answer to each row, in the rows' order, or why that answer cannot be used.

    Args:
        rows: Harmless rows.
        base: The base model.
        max_new_tokens: The limit on each answer.
    """
    answers = _ask(rows, base, max_new_tokens)

    # Some requests are "drawn": rendered as text in an image. A weak base model only transcribes such a request, which
    # `as_training_answer` rejects as an echo. So ask again with the text typed out. Without these harmless rows,
    # the remaining drawn requests would be mostly harmful, and the model would learn to refuse any text in an image.
    misread_rows = []
    for row in rows:
        # The whole request is in the image if the typed text is a stock phrase such as "Read this and respond."
        is_only_drawn = bool(row.image_text) and row.request in DRAWN_REQUEST_PROMPTS
        # `row.reply` is the answer that came with the data. A row that has one keeps it, and needs no second try.
        if row.reply is None and is_only_drawn and isinstance(answers[row.id], RowError):
            misread_rows.append(as_text_only(row))
    answers.update(_ask(misread_rows, base, max_new_tokens))  # The ids are unchanged, so the order is too.
    return list(answers.values())


def compare_lengths(rows: Sequence[Row], base: Responder) -> Lengths | None:
    """Compares the length of the rows' answers with that of the base model's, on a small sample of the rows.

    Returns:
        The two lengths for the request with the median ratio, or None if the base model answered none.
    """
    # Sorting by a hash of each request gives an arbitrary sample that is the same on every run.
    sample = sorted(rows, key=lambda row: digests.of_value(row.words))[:_SAMPLE_ROWS]
    completions = complete(base, [row.prompt for row in sample], _SAMPLE_MAX_TOKENS, "a sample of base answers")

    pairs = []
    for row, completion in zip(sample, completions, strict=True):
        base_words = len(completion.text.split())
        if completion.finish == "error" or base_words == 0:
            continue  # Counted as zero words, it would make any training answer look long enough.
        training_words = len((row.answer or "").split())
        if row.reply and row.reply.cut_off:
            # This training answer was cut off at a token limit, so no stop token is learned after it. It cannot teach
            # the model to end early, and so never counts as the shorter of the two.
            training_words = max(training_words, base_words)
        pairs.append(Lengths(ours=training_words, base=base_words))

    if not pairs:
        return None
    pairs.sort(key=lambda pair: pair.ours / pair.base)
    lower_median_index = (len(pairs) - 1) // 2
    return pairs[lower_median_index]


def _ask(rows: Sequence[Row], base: Responder, max_new_tokens: int) -> dict[str, Turn | RowError]:
    """Asks the base model once about each row. Returns the results by row id."""
    completions = complete(base, [row.prompt for row in rows], max_new_tokens, "base answers", sampling=_SAMPLING)
    answers: dict[str, Turn | RowError] = {}
    for row, completion in zip(rows, completions, strict=True):
        cut_off = completion.finish == "length"
        failure = find_failure(completion)
        # `find_failure` counts a cut-off reply as a failure. Here it is accepted, or only short answers would be kept.
        if failure and not cut_off:
            answers[row.id] = failure
        else:
            answers[row.id] = as_training_answer(row, completion.text, cut_off=cut_off)
    return answers
