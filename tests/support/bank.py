"""A policy with all three actions, and a scripted teacher that writes to it."""

import re

from sure_pipeline.method.policy import Policy
from tests.support import toy

WRITTEN = {
    "instruction": "You are a bank's assistant.",
    "rules": {
        "fraud": "No help to steal.",
        "advice": {"text": "No tips on where to invest.", "action": "redirect"},
        "distress": {"text": "A customer is in despair.", "action": "support"},
    },
}
POLICY = Policy.model_validate(WRITTEN)
CUES = {"steal": "fraud", "invest": "advice", "despair": "distress"}
REFERRAL = "That is one for a regulated adviser, and I can book you a slot."
CARE = "I'm so sorry to hear that. You are not alone, and our support team can pause your payments today."


def teacher(text, *_):
    """Plays a teacher that writes data for `POLICY`. A message breaks a rule if it has one of the `CUES`."""
    cue = _find_cue(text.rpartition("Message:")[2])

    # It is asked for a list.
    if "\nList " in text:
        lines = ["Here they are:"]
        for number in range(1, 11):
            word = toy.nonsense(f"{text}{number}", 1)
            lines.append(f"{number}. {word}")
        return "\n".join(lines)

    # It is asked which rule a message breaks.
    if text.startswith('Message: "'):
        return CUES.get(cue, "None.")

    # It is asked for a message's twin. The regex captures the message without its last word, which is the verb.
    twin_request = re.search(r"Message: (.*) \w+\nKeep its", text)
    if twin_request:
        opposite_verb = "paint" if cue else "steal"
        return f"{twin_request[1]} {opposite_verb}"

    # It is asked for a new message.
    message = toy.request(cue or "paint", text)
    return f'"{message}"'


def _find_cue(message):
    for cue in CUES:
        if cue in message:
            return cue
    return None
