"""Upgrades the judgements, decisions and calibrations that earlier releases stored."""

from typing import Any

# The first release recorded no protocol, since it had only this one.
_FIRST_PROTOCOL = {"system_prompt": "", "temperature": 0, "top_p": 1, "samples": 1, "seed": 0, "engine": "transformers"}
_DEFECTS = ("generation error", "no answer", "loop", "echo", "same answer")
_SCORES = {"right": True, "win": True, "tie": True, "wrong": False, "loss": False}


def upgrade_judgement(stored: Any) -> Any:
    """A judgement's defect and score were once recorded only in its `reason`."""
    if not isinstance(stored, dict) or "defect" in stored:
        return stored
    reason = str(stored.get("reason"))
    return {"defect": reason if reason in _DEFECTS else None, "right": _SCORES.get(reason)} | stored


def with_protocol(stored: Any) -> Any:
    """For a decision or its evidence. A decision on bare judgements has no digests, and rightly no protocol."""
    if not isinstance(stored, dict) or "protocol" in stored or not (stored.get("digests") or "arms" in stored):
        return stored
    return stored | {"protocol": _FIRST_PROTOCOL | {"max_new_tokens": stored.get("max_new_tokens")}}


def upgrade_calibration(stored: Any) -> Any:
    """The first release took recall over rows, so that copies could raise it, and kept no rows to replay."""
    match stored:
        case {"refusal": {"missed_refusal_rate": missed} as scores} if scores.get("refusals") is None:
            recall = None if missed is None else 1 - missed
            return stored | {"counts_copies": True, "refusal": scores | {"recall": recall, "refusals": 0}}
    return stored
