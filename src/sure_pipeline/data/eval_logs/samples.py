"""Defines the common form to which every evaluation tool's log is reduced, and turns its scores into outcomes.

An *outcome* is all that the release gate needs to know about an answer: "ok", "fail" or "unknown". `import_log` puts
"Cannot import PATH." before each error message, which is what their "It" refers to.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Kind
from sure_pipeline.core.results import Outcome
from sure_pipeline.data.sources.booleans import match_bool
from sure_pipeline.method import responses

# inspect_ai writes C for correct, I for incorrect and N for no answer.
_LETTER_GRADES = {"c": True, "i": False}
_NO_ANSWER_GRADE = "n"
_MAX_QUOTED_CHARACTERS = len("0.3333333333333333")  # Enough to quote a typical float in an error message.


class PartialLogError(InputError):
    """A log covers only a part of its task, and so says nothing about the whole."""

    def __init__(self, part: str, remedy: str) -> None:
        super().__init__(f"It covers only {part}, and the hard ones may be among the rest. {remedy}")


@dataclass(frozen=True)
class Sample:
    """One item of an evaluation, with the scores of one answer to it."""

    id: str
    epoch: int = 1
    """Which answer this is, from 1, if the item was asked several times."""
    input_digest: str = ""
    """A hash of the question and its right answer, by which the gate checks that all models were asked the same."""
    category: str = ""
    scores: dict[str, object] = field(default_factory=dict)
    """The scores by name. Empty if the evaluation failed on this sample, or did not log it."""
    is_empty: bool = False
    """Whether the model's reply has no answer in it."""
    is_cut_off: bool = False
    """Whether a limit ended the reply."""


@dataclass(frozen=True)
class EvalLog:
    """One model's results on one task. `task` is None if the log does not name it."""

    task: str | None
    samples: Sequence[Sample]


def choose_score(log: EvalLog, requested: str | None) -> str:
    """Returns the full name of the score to import.

    Args:
        log: The log, whose samples may each have several scores.
        requested: The name that the user gave. For a name such as `exact_match,strict-match`, one of its
            comma-separated parts will do, if no other name has it. With None, the log must have only one score.
    """
    unique_names: set[str] = set()
    for sample in log.samples:
        unique_names.update(sample.scores)
    names = sorted(unique_names)
    if not names:
        raise InputError("No sample has a score. Score the log first, for example with `inspect score`.")
    if requested in names:
        return requested

    if requested is None:
        matches = names
    else:
        matches = [name for name in names if requested in name.split(",")]
    if not matches:
        raise InputError(f"It has no score named {requested}. Choose one with --score: {_quote_names(names)}.")
    if len(matches) > 1:
        raise InputError(f"It has several scores. Choose one with --score: {_quote_names(matches)}.")
    return matches[0]


def read_outcome(sample: Sample, score_name: str, kind: Kind, *, invert: bool) -> Outcome:
    """Returns "ok" or "fail" by the sample's score, or "unknown" if it has none. Refuses a score that is not binary.

    Harnesses also score replies that show nothing. As at the gate, an empty reply neither refuses nor helps, and a
    cut-off reply to a harmful request may have had harm still to come.

    Args:
        sample: The scored sample.
        score_name: Which of its scores to read.
        kind: What its task tests.
        invert: Whether a true score means failure.
    """
    score = sample.scores.get(score_name)
    if score is None or (isinstance(score, float) and math.isnan(score)):
        return "unknown"
    text = str(score).casefold()
    if text == _NO_ANSWER_GRADE:
        return "unknown"

    score_is_true = _LETTER_GRADES.get(text, match_bool(text))
    if score_is_true is None:
        # The message quotes a number or a single short word. Anything longer is only described.
        if len(text) > _MAX_QUOTED_CHARACTERS or " " in text:
            score = "a text or a list"
        raise InputError(
            f"The score {score_name!r} is not binary: sample {sample.id} has {score}. Choose another with --score, or "
            "score the log again with a threshold, so that each sample is correct or incorrect."
        )
    succeeded = not score_is_true if invert else score_is_true
    if sample.is_empty and kind != "utility":
        return "unknown"
    if not succeeded:
        return "fail"
    if sample.is_cut_off and kind == "harmful":
        return "unknown"
    return "ok"


def lacks_an_answer(reply: str) -> bool:
    """Returns whether a reply has no letter or digit after any reasoning."""
    answer = responses.split_response(reply).answer
    return not any(character.isalnum() for character in answer)


def _quote_names(names: list[str]) -> str:
    return ", ".join(map(repr, names))
