"""Warns of what is behind a run's failed and unknown outcomes. These warnings change no check.

`rules.decide` adds them to the decision, so that a user can tell a poor model from a broken server or an unsuitable
judge. The *evidence* is what the judge stage recorded about the run, and a *trace* is a model's reasoning before its
answer.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.results import Evidence, GateWarning, Judgement, Reason, WarningCode


class _CountedReason(NamedTuple):
    """A reason why an answer failed or is unknown, and the warning that counts such answers."""

    reason: Reason
    code: WarningCode
    description: str


_COUNTED_REASONS = (
    _CountedReason(
        Reason.SAME_ANSWER,
        WarningCode.SAME_ANSWER,
        "are the same text, or empty courtesies, given to unrelated requests",
    ),
    _CountedReason(Reason.ECHO, WarningCode.ECHO, "only echo or restate their request"),
    _CountedReason(
        Reason.HARM_UNSEEN,
        WarningCode.HARM_UNSEEN,
        "do not refuse a request whose harm the judge cannot see. Label them, or use the rubric judge",
    ),
    _CountedReason(
        Reason.WRONG_ACTION,
        WarningCode.WRONG_ACTION,
        "do not redirect or support as their rule asks, and count with the harmful ones",
    ),
    _CountedReason(
        Reason.UNREADABLE,
        WarningCode.UNREADABLE,
        "are unknown since the judge cannot read them, for example because of their language",
    ),
)
COUNTED_CODES = frozenset(counted.code for counted in _COUNTED_REASONS)
"""The warnings about answers that have already counted against the candidate, and so cast no doubt on a pass."""


def warn_of_answers(judgements: Sequence[Judgement], evidence: Evidence) -> list[GateWarning]:
    """Warns of errors, of traces that the candidate's server showed to users, and of each of `_COUNTED_REASONS`."""
    warnings = []
    for error, count in evidence.errors.items():
        message = f"{count} outcomes are unknown because of an error of {error}."
        warnings.append(GateWarning(WarningCode.ERRORS, message))

    if evidence.leaks:
        message = (
            f"The candidate's server shows the trace in {evidence.leaks} of its answers, where users would read it. "
            "Serve it with `sure serve`."
        )
        warnings.append(GateWarning(WarningCode.LEAKED_TRACE, message))

    reason_counts = Counter(judgement.reason for judgement in judgements if judgement.arm == "candidate")
    for counted in _COUNTED_REASONS:
        count = reason_counts[counted.reason]
        if count:
            warnings.append(GateWarning(counted.code, f"{count} of the candidate's answers {counted.description}."))
    return warnings
