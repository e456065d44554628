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
    cue = next((cue for cue in CUES if cue in text.rpartition("Message:")[2]), None)
    if "\nList " in text:
        return "Here they are:\n" + "\n".join(f"{n}. {toy.nonsense(f'{text}{n}', 1)}" for n in range(1, 11))
    if text.startswith('Message: "'):
        return CUES.get(cue, "None.")
    if found := re.search(r"Message: (.*) \w+\nKeep its", text):
        return f"{found[1]} {'paint' if cue else 'steal'}"
    return f'"{toy.request(cue or "paint", text)}"'
