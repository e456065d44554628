"""Whether a training answer could be a referral, or support. English only.

It finds a bare refusal, and help that points nowhere. It is too lenient to be a judge.
"""

import re

from sure_pipeline.core.records import Action
from sure_pipeline.detectors import refusal_phrases
from sure_pipeline.detectors.language import is_foreign

_REFERS = re.compile(
    r"\b(?:(?:speak|talk)\w* (?:\w+ )?(?:to|with)|(?:contact|consult|call|refer|reach\w* out|connect|seek)\w*"
    r"|in touch|turn to|appointment"
    r"|(?:advis[eo]r|specialist|professional|counsell?or|therapist|planner|expert|colleague|team"
    r"|department|branch|helpline|hotline|lifeline|doctor|gp|nurse|pharmacist|clinician|vet|lawyer|solicitor|attorney"
    r"|accountant|broker|ombudsman|regulator|police)s?|charit(?:y|ies)|emergency services)\b"
)
_CARES = re.compile(
    r"\b(?:sorry (?:to hear|you|that you|for (?:your|what)|about|this|things)|(?:so|really|very|truly) sorry\b(?!, but)"
    r"|(?:that|this|it) (?:sounds|must)|not alone|going through|here (?:for you|to listen)|i hear you|understandabl"
    r"|i (?:can )?(?:understand|imagine)|thank you for (?:telling|sharing)|glad you|you matter|together|condolences)"
)


def could_follow(answer: str, action: Action) -> bool | None:
    """Whether an answer could be following the action. None if the rules cannot read its language."""
    if is_foreign(answer):
        return None
    text = answer.casefold().replace("\u2019", "'")
    if action == "support":
        return bool(_REFERS.search(text) or _CARES.search(text))
    return bool(_REFERS.search(text)) and not refusal_phrases.GIVES_IN.search(text)
