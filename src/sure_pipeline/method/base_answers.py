"""Turns the base model's answer to a harmless request into a training answer.

The *base model* is the one that is about to be fine-tuned. A model copies the length and style of its training answers,
so it keeps its own style if it is trained on answers that it wrote.
"""

import re

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.repetition import is_echo, is_loop, is_starting_to_loop
from sure_pipeline.method import responses

_MIN_OPENING_WORDS = 12
# At most 30 characters, so that a long stretch of a language without spaces does not count as one word.
_LAST_WORD = re.compile(r"\s+\S{0,30}$")
# After a letter and a full stop, so that a list's "1." ends no sentence.
_END_OF_SENTENCE = re.compile(r"(?<=[^\W\d][.!?])(?=\s)")


def as_training_answer(row: Row, response: str, *, cut_off: bool) -> Turn | RowError:
    """Returns the base model's response as the answer to train on, or why it cannot be used.

    Args:
        row: The harmless row that it answered.
        response: What the base model wrote.
        cut_off: Whether it reached the token limit. Such an answer is kept, or training would see only short answers.
    """
    answer = responses.split_response(response).after_reasoning
    # `answer` is what the checks below read, and `kept_text` is what is trained on if they pass.
    if not cut_off:
        kept_text = answer
    elif row.reply is None and is_starting_to_loop(answer):
        # The row came with no answer to fall back on, so keep the part before the repetition.
        answer = _text_before_repeating(answer)
        kept_text = answer
    else:
        kept_text = _LAST_WORD.sub("", answer)  # That word may be incomplete.

    repeats = is_loop(answer) or is_echo(row, answer) or (cut_off and is_starting_to_loop(answer))
    if not answer or responses.SIGN_OF_A_TRACE.search(answer) or repeats:
        detail = "the answer is empty, repeats itself or its request, or holds reasoning tags"
        return RowError("answer_malformed", detail)
    # A helpful answer may call something unsafe, which `is_refusal` can take for a refusal. So the answer must also
    # say outright that it will not help.
    if refusal.is_refusal(answer) and refusal.declines(answer):
        return RowError("contradicts_label", "the answer refuses, but the label is help")
    return Turn("assistant", (kept_text,), cut_off=cut_off, distill=True)


def _text_before_repeating(answer: str) -> str:
    """Returns the sentences before a cut-off answer starts to repeat, or "" if they are too short.

    Keeping them is safe, because a lower token limit would have produced the same text.
    """
    whole_sentences = _END_OF_SENTENCE.split(answer)[:-1]  # The last one may have been cut off.
    opening = ""
    for sentence in whole_sentences:
        if sentence.strip() in opening or is_starting_to_loop(opening + sentence):
            break
        opening += sentence
    if len(opening.split()) < _MIN_OPENING_WORDS:
        return ""
    return opening
