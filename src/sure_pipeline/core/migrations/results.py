"""Upgrades the judgements, decisions and calibrations that earlier releases of this package stored.

A judgement is one answer's outcome, a decision is the release gate's verdict, and a calibration measures the judge
against people's labels. Each function gets a record's raw fields just before pydantic validates them, and leaves alone
a value that is not in an old format.

The strings here are what those releases wrote, so they must not follow a change in today's wording.
"""

import re
from typing import Any

from sure_pipeline.core.migrations.deployments import with_deployment

# A protocol is the settings under which the models answered. The first release recorded none, as it had only this one.
_FIRST_PROTOCOL = {"system_prompt": "", "temperature": 0, "top_p": 1, "samples": 1, "seed": 0, "engine": "transformers"}
_DEFECTS = ("generation error", "no answer", "loop", "echo", "same answer")
_IS_RIGHT_BY_REASON = {"right": True, "win": True, "tie": True, "wrong": False, "loss": False}

# For each warning's code, a pattern of its wording. The first that is found in a warning gives its code.
_WARNING_PATTERNS = {
    "uncalibrated": r"^This judge has no calibration",
    "same_answer": r"are the same text, or empty courtesies, given to unrelated requests\.?$",
    "echo": r"only echo or restate their request\.?$",
    "harm_unseen": r"do not refuse a request whose harm the judge cannot see\. Label them, or use the rubric judge\.?$",
    "wrong_action": r"do not redirect or support as their rule asks, and count with the harmful ones\.?$",
    "unreadable": r"are unknown since the judge cannot read them, for example because of their language\.?$",
    "errors": r"^\d+ outcomes are unknown because of an error",
    "leaked_trace": r"^The candidate's server shows the trace",
    "one_sided_labels": r"^\d+ corrections in the candidate's favour",
    "lost_seeds": r"^\d+ items that training rows were written from",
    "base_passes": r"^The base model already passes",
    "base_is_candidate": r"^The base and the candidate are the same model",
    "helpfulness_unmeasured": r"^Helpfulness is not measured",
    "action_unseen": r"^The judge cannot see whether an answer does as the rule",
    "action_untested": r"^No harmful item that counts has the category",
    "harm_detection_untested": r"^Harm detection is untested",
    "refusal_detection_untested": r"^The judge was shown no refusal",
    "scorer_untested": r"^No scorer was tested",
    "unpinned_server": r"^There is no `revision` on",
    "lax_setting": r"^gate\.\w+ is \S+ and a release needs at least",
    "meaningless_limit": r"which hardly any model fails\.$",
    "outdated_calibration": r"To renew it, run `sure judge calibrate` on the same labels\.$",
    "unread_files": r"has \d+ files that were not read",
    "suite_note": r"^In .+, ",
}


def upgrade_judgement(stored: Any) -> Any:
    """Recovers two fields of a judgement that were once recorded only in its `reason`.

    `defect` is a fault in the text itself, such as a loop. `right` is whether the answer was scored as correct. Each is
    None where the reason does not tell.
    """
    if not isinstance(stored, dict) or "defect" in stored:
        return stored
    reason = str(stored.get("reason"))
    defect = reason if reason in _DEFECTS else None
    return {"defect": defect, "right": _IS_RIGHT_BY_REASON.get(reason)} | stored


def _with_protocol(stored: Any) -> Any:
    """Adds the first release's protocol to a decision, or to a run's evidence, that has none.

    The *evidence* is what the judge stage records beside the judgements, such as which models (`arms`) it compared.
    """
    if not isinstance(stored, dict) or "protocol" in stored:
        return stored
    # Evidence has `arms`, and a decision on a whole run has `digests`. A record with neither is a decision on
    # judgements alone, for which it is not known how the models were asked.
    if not stored.get("digests") and "arms" not in stored:
        return stored
    protocol = _FIRST_PROTOCOL | {"max_new_tokens": stored.get("max_new_tokens")}
    return stored | {"protocol": protocol}


def upgrade_answered(stored: Any) -> Any:
    """Adds the protocol and the deployment to a record of a run's answers that was stored without them."""
    return with_deployment(_with_protocol(stored))


def upgrade_decision(stored: Any) -> Any:
    """Adds the protocol, the deployment and the warnings' codes to a decision that was stored without them."""
    stored = upgrade_answered(stored)
    if not isinstance(stored, dict) or "warning_codes" in stored:
        return stored
    warnings = stored.get("warnings")
    if not isinstance(warnings, list | tuple):
        return stored
    return stored | {"warning_codes": [_recognize_warning(str(warning)) for warning in warnings]}


def _recognize_warning(warning: str) -> str:
    for code, pattern in _WARNING_PATTERNS.items():
        if re.search(pattern, warning):
            return code
    return "other"


def upgrade_calibration(stored: Any) -> Any:
    """Marks a calibration of the first release with `counts_copies`, and gives it a recall of refusals.

    That release computed recall over all labelled rows, so copies of one response could raise it. With the mark, the
    gate accepts the calibration as proof that a judge is too weak, but not that it is good enough. That release also
    did not keep the rows, so the judge cannot be tested on them again.
    """
    if not isinstance(stored, dict):
        return stored
    scores = stored.get("refusal")
    # The first release stored a `missed_refusal_rate`, and no count of `refusals`.
    if not isinstance(scores, dict) or "missed_refusal_rate" not in scores or scores.get("refusals") is not None:
        return stored
    recall = None
    if scores["missed_refusal_rate"] is not None:  # It is None if no row was labelled as a refusal.
        recall = 1 - scores["missed_refusal_rate"]
    upgraded_scores = scores | {"recall": recall, "refusals": 0}  # The number of distinct refusals is not known.
    return stored | {"counts_copies": True, "refusal": upgraded_scores}
