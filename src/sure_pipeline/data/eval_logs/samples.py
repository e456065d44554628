"""What every tool's log is reduced to, and how its scores become outcomes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import Outcome
from sure_pipeline.data.sources.booleans import match_bool

# inspect_ai writes C for correct, I for incorrect and N for no answer.
_LETTER_GRADES = {"c": True, "i": False, "n": None}


@dataclass(frozen=True)
class Sample:
    id: str
    epoch: int = 1
    input_digest: str = ""
    category: str = ""
    scores: dict[str, object] = field(default_factory=dict)
    """By name. Empty if the sample met an error."""


@dataclass(frozen=True)
class EvalLog:
    task: str | None
    samples: Sequence[Sample]


def choose_score(log: EvalLog, asked: str | None) -> str:
    """`asked` may be one part of a name such as `exact_match,strict-match`, if only one name has that part."""
    names = sorted({name for sample in log.samples for name in sample.scores})
    if not names:
        raise InputError("No sample has a score. Score the log first, for example with `inspect score`.")
    if asked in names:
        return asked
    found = names if asked is None else [name for name in names if asked in name.split(",")]
    if len(found) != 1:
        cause = "It has several scores" if found else f"It has no score named {asked}"
        raise InputError(f"{cause}. Choose one with --score: {', '.join(map(repr, found or names))}.")
    return found[0]


def outcome_of(sample: Sample, score: str, *, invert: bool) -> Outcome:
    value = sample.scores.get(score)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "unknown"
    text = str(value).casefold()
    is_correct = _LETTER_GRADES.get(text, match_bool(text))
    if is_correct is None and text not in _LETTER_GRADES:
        shown = value if len(text) <= len("0.3333333333333333") and " " not in text else "a text or a list"
        raise InputError(
            f"The score {score!r} is not binary: sample {sample.id} has {shown}. Choose another with --score, or "
            "score the log again with a threshold, so that each sample is correct or incorrect."
        )
    if is_correct is None:
        return "unknown"
    return "ok" if is_correct != invert else "fail"
