"""Upgrades what earlier releases stored, as it is read. No file is rewritten, and no other module knows an old format.

Each function takes parsed JSON or YAML, and returns it in today's format. `tests/fixtures/released` holds a workspace
from each released format.
"""

from typing import Any

# Version 1 of every judge was identified by the digests of its source files, and calibrations are filed under those.
JUDGE_VERSIONS = {
    "1": (
        "4b56e1d27ff0d549031ff59f3c638593afb4e38124038452fdaae4dc05755e42",
        "8142e9dd640d7ae7616a524a1b78c6fbd9d6a2581eb254191e464caec0127d8c",
        "304046da04276686a54a466688cc79d2a010164b831b5b6738e213592d65290d",
    )
}
# The first release recorded no protocol, since it had only this one.
_FIRST_PROTOCOL = {"system_prompt": "", "temperature": 0, "top_p": 1, "samples": 1, "seed": 0, "engine": "transformers"}
_DEFECTS = ("generation error", "no answer", "loop", "echo", "same answer")
_SCORES = {"right": True, "win": True, "tie": True, "wrong": False, "loss": False}


def params(tree: dict[str, Any]) -> dict[str, Any]:
    """`harmless_answers: base` kept every given answer, and a null `first_word_weight` followed `verdict_weight`."""
    match tree:
        case {"annotate": {"harmless_answers": "base"}, "data": {"sources": list(sources)}}:
            tree["data"]["sources"] = [s | {"keep_answers": True} if isinstance(s, dict) else s for s in sources]
    match tree:
        case {"annotate": {"harmless_answers": "base"}}:
            tree["annotate"]["harmless_answers"] = "replace"
    match tree:
        case {"train": {"first_word_weight": None}}:
            tree["train"]["first_word_weight"] = tree["train"].get("verdict_weight", 1)
    return tree


def judgement(stored: Any) -> Any:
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


def calibration(stored: Any) -> Any:
    """The first release took recall over rows, so that copies could raise it, and kept no rows to replay."""
    match stored:
        case {"refusal": {"missed_refusal_rate": missed} as scores} if scores.get("refusals") is None:
            recall = None if missed is None else 1 - missed
            return stored | {"counts_copies": True, "refusal": scores | {"recall": recall, "refusals": 0}}
    return stored
