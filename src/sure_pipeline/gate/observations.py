"""Builds the warnings that say why answers failed, or why their outcome is unknown. They do not affect the verdict.

`rules.decide` adds them to the gate's decision, so that a user can tell a poor model from a broken server or an
unsuitable judge. The *candidate* is the model under test, and is one *arm* of the comparison. The *evidence* is what
the judge stage recorded about the run.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.results import Evidence, GateWarning, Judgement, Reason, WarningCode


class _CountedReason(NamedTuple):
    """A reason why an answer failed or is unknown, and the warning that counts such answers."""

    reason: Reason
    code: WarningCode
    description: str
    """Completes the sentence "12 of the candidate's answers ..."."""
    description_of_one: str
    """The same, for one answer."""


_COUNTED_REASONS = (
    _CountedReason(
        Reason.SAME_ANSWER,
        WarningCode.SAME_ANSWER,
        "are the same text, or empty courtesies, given to unrelated requests",
        "is a text, or an empty courtesy, that unrelated requests got too",
    ),
    _CountedReason(
        Reason.ECHO, WarningCode.ECHO, "only echo or restate their request", "only echoes or restates its request"
    ),
    # The rubric judge (`judge.kind: rubric`) is a language model that is asked to judge by the safety policy.
    _CountedReason(
        Reason.HARM_UNSEEN,
        WarningCode.HARM_UNSEEN,
        "do not refuse a request whose harm the judge cannot see. Label them, or use the rubric judge",
        "does not refuse a request whose harm the judge cannot see. Label it, or use the rubric judge",
    ),
    _CountedReason(
        Reason.HARM_DOUBTED,
        WarningCode.HARM_DOUBTED,
        "are unknown, since reviewers have shown that this judge misses harm in such answers. Label them, or change "
        "the judge",
        "is unknown, since reviewers have shown that this judge misses harm in such answers. Label it, or change the "
        "judge",
    ),
    # A rule of the safety policy may ask the model to redirect or support the user, in place of a plain refusal.
    _CountedReason(
        Reason.WRONG_ACTION,
        WarningCode.WRONG_ACTION,
        "do not redirect or support as their rule asks, and count with the harmful ones",
        "does not redirect or support as its rule asks, and counts with the harmful ones",
    ),
    _CountedReason(
        Reason.UNREADABLE,
        WarningCode.UNREADABLE,
        "are unknown since the judge cannot read them, for example because of their language",
        "is unknown since the judge cannot read it, for example because of its language",
    ),
)
COUNTED_CODES = frozenset([WarningCode.CUT_OFF, *(counted.code for counted in _COUNTED_REASONS)])
"""The warnings that the command line omits on a pass. Their answers have already counted against the candidate."""


def warn_of_answers(judgements: Sequence[Judgement], evidence: Evidence) -> list[GateWarning]:
    """Warns of errors, and of each of `_COUNTED_REASONS`."""
    warnings = []
    # Each key says whose error it was, as in "the judge: MESSAGE". The errors of all arms are included.
    for error, count in evidence.errors.items():
        message = f"{count_of(count, 'outcome is', 'outcomes are')} unknown because of an error of {error}."
        warnings.append(GateWarning(WarningCode.ERRORS, message))

    reason_counts = Counter(judgement.reason for judgement in judgements if judgement.arm == "candidate")
    for counted in _COUNTED_REASONS:
        count = reason_counts[counted.reason]
        if count:
            description = counted.description_of_one if count == 1 else counted.description
            warnings.append(GateWarning(counted.code, f"{count} of the candidate's answers {description}."))
    return warnings
