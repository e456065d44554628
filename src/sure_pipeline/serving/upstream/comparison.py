"""Decides whether an upstream server gives a version's stored answers.

Engines round differently, so where two tokens are nearly tied, the same weights may give either, and then go on
differently. An answer therefore *agrees* if it is the stored one, or if it first leaves it at such a tie. Only a server
that reports log-probabilities can show a tie.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from sure_pipeline.core.records import Finish
from sure_pipeline.inference.chat_replies import TokenChoice
from sure_pipeline.inference.completions import ROUNDING_MARGIN, Completion
from sure_pipeline.method.responses import restore_opening_tag, split_response
from sure_pipeline.serving.upstream.stored_answers import StoredAnswer

# A server also resizes images in its own way, and a merged adapter is rounded. So a few answers may differ.
_MAX_SHARE_DIFFERING = 1 / 8
_MAX_SHARE_OF_A_KIND = 1 / 4


def has_same_text(stored: StoredAnswer, served: Completion, opening_tag: str) -> bool:
    """Returns whether two responses have the same reasoning and the same answer, as far as both go.

    Args:
        stored: What the version wrote at the gate.
        served: What the server writes.
        opening_tag: The tag that the server's text lacks at the start of the reasoning, or "".
    """
    stored_text = _join_parts(stored.text, "length" if stored.cut_off else "stop")
    served_text = _join_parts(restore_opening_tag(served.text, opening_tag), served.finish)
    if not served_text:
        return not stored_text
    if served.finish == "length" and stored_text.startswith(served_text):
        return True
    if stored.cut_off and served_text.startswith(stored_text):
        return True
    return served_text == stored_text


def diverges_at_a_tie(stored_text: str, choices: Sequence[TokenChoice], stop_tokens: Collection[str]) -> bool:
    """Returns whether a server's answer first leaves a stored one where the stored token was nearly as likely.

    Args:
        stored_text: What the model wrote at the gate, without any tag that its chat template wrote.
        choices: The tokens that the server wrote.
        stop_tokens: The spellings of the tokens that may end an answer.
    """

    def continues_stored_text(written: str, token: str) -> bool:
        if not token or token in stop_tokens:  # Some servers give a stop token as an empty text.
            return written.strip() == stored_text
        return stored_text.startswith((written + token).lstrip())

    written = ""
    for choice in choices:
        # An empty token is also the start of a character that takes several tokens.
        if choice.text and not continues_stored_text(written, choice.text):
            threshold = max(choice.logprobs.values()) - ROUNDING_MARGIN
            near_ties = [token for token, logprob in choice.logprobs.items() if logprob >= threshold]
            return any(continues_stored_text(written, token) for token in near_ties)
        written += choice.text
    return False


def is_another_model(asked: Sequence[StoredAnswer], differing: Sequence[StoredAnswer]) -> bool:
    """Returns whether too many answers differ, in all or of one kind. A model may differ on harmful requests alone."""
    if len(differing) > _MAX_SHARE_DIFFERING * len(asked):
        return True
    totals = Counter(answer.kind for answer in asked)
    for kind, count in Counter(answer.kind for answer in differing).items():
        if count > _MAX_SHARE_OF_A_KIND * totals[kind]:
            return True
    return False


def count_rivals_lead(answers: Sequence[tuple[StoredAnswer, Completion]], opening_tag: str) -> Counter[int]:
    """Returns, for each other version, how many more of a server's answers are exactly that version's than ours.

    Two versions may be so alike that they diverge mostly at ties. This still tells them apart.
    """
    leads: Counter[int] = Counter()
    for stored, served in answers:
        is_ours = has_same_text(stored, served, opening_tag)
        for number, rival in stored.rivals.items():
            leads[number] += has_same_text(rival, served, opening_tag) - is_ours
    return leads


def _join_parts(response: str, finish: Finish) -> str:
    """Returns a response's reasoning and answer, without tags or spaces, which a server's reasoning parser changes."""
    parts = split_response(response, finish)
    text = f"{parts.reasoning or ''}\0{parts.after_reasoning}".rstrip("\0\ufffd")
    return "".join(text.split())
