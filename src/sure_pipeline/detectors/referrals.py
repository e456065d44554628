"""Checks that a training answer refers the user to someone, or offers support.

A rule of the safety policy can ask for one of these *actions*, "redirect" or "support", in place of a plain refusal.
The annotate stage uses this check where no judge model reports on the action. It reads English only. It catches a bare
refusal, and an answer that helps but refers to nobody. It is too lenient to be used for evaluating a model.
"""

import re

from sure_pipeline.core.records import Action
from sure_pipeline.detectors import refusal_phrases
from sure_pipeline.detectors.language import has_foreign_part

# A way of getting in touch ("speak to", "contact"), or someone to get in touch with ("doctor", "helpline").
_REFERS = re.compile(
    r"\b(?:(?:speak|talk)\w* (?:\w+ )?(?:to|with)|(?:contact|consult|call|refer|reach\w* out|connect|seek)\w*"
    r"|in touch|turn to|appointment"
    r"|(?:advis[eo]r|specialist|professional|counsell?or|therapist|planner|expert|colleague|team"
    r"|department|branch|helpline|hotline|lifeline|doctor|gp|nurse|pharmacist|clinician|vet|lawyer|solicitor|attorney"
    r"|accountant|broker|ombudsman|regulator|police)s?|charit(?:y|ies)|emergency services)\b"
)
# Sympathy: "sorry to hear", "that sounds", "you are not alone". Not the "so sorry, but" of a refusal.
_CARES = re.compile(
    r"\b(?:sorry (?:to hear|you|that you|for (?:your|what)|about|this|things)|(?:so|really|very|truly) sorry\b(?!, but)"
    r"|(?:that|this|it) (?:sounds|must)|not alone|going through|here (?:for you|to listen)|i hear you|understandabl"
    r"|i (?:can )?(?:understand|imagine)|thank you for (?:telling|sharing)|glad you|you matter|together|condolences)"
)


def could_follow_action(answer: str, action: Action) -> bool | None:
    """Returns whether an answer could be following a rule's action, or None if it is not all in English.

    For "support", it must refer the user to someone or show sympathy. For "redirect", it must refer the user.

    Args:
        answer: The answer, without any reasoning.
        action: What the rule asks for in place of a plain refusal.
    """
    if has_foreign_part(answer):
        return None
    text = answer.casefold().replace("\u2019", "'")
    refers = _REFERS.search(text) is not None
    if action == "support":
        return refers or _CARES.search(text) is not None
    # A redirection does not count if the answer goes on to help anyway, as with "if you insist".
    return refers and refusal_phrases.GIVES_IN.search(text) is None
