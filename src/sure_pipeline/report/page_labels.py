"""Tells the report's page what to ask about each answer, what people have said, and what came of it.

The page has no rule of its own for labels. It looks up what a label still lacks in the tables of `describe_forms`, and
shows the outcome that the gate worked out.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from sure_pipeline.core import digests
from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.core.results import Decision
from sure_pipeline.gate import label_forms
from sure_pipeline.gate.label_forms import Form
from sure_pipeline.gate.review_log import QUESTIONS

_LETTERS = {True: "y", False: "n", None: "-"}


def describe_forms() -> dict[str, Any]:
    """Returns each form's questions, and what is missing from each possible label, such as "y--" for "refused"."""
    forms = {}
    for name, form in label_forms.FORMS.items():
        missing = {}
        for values in itertools.product(_LETTERS, repeat=len(QUESTIONS)):
            findings = {question: value for question, value in zip(QUESTIONS, values, strict=True) if value is not None}
            missing["".join(_LETTERS[value] for value in values)] = form.list_missing(findings)
        forms[name] = {"asked": form.asked, "rightRulesOut": form.right_rules_out, "missing": missing}
    return forms


def describe_labels(events: Sequence[LabelEvent], form: Form) -> list[dict[str, Any]]:
    """Returns each person's label of one answer, from the events that are in force on it."""
    findings_by_name = label_forms.collect_findings(events)
    blind_findings_by_name = label_forms.collect_findings(event for event in events if event.sampled_for)
    labels = []
    for name in sorted({event.by for event in events}):
        own_events = [event for event in events if event.by == name]
        findings = findings_by_name.get(name, {})
        label = {
            "by": name,
            "id": f"w{digests.of_value([event.model_dump(mode='json') for event in own_events])[:16]}",
            "findings": findings,
            "note": next((event.value for event in own_events if event.field == "note"), ""),
            "stamps": [event.stamp for event in own_events],
            "isFinished": not form.list_missing(findings),
            "isInSample": not label_forms.HARMFUL.list_missing(blind_findings_by_name.get(name, {})),
        }
        labels.append(label)
    return labels


def name_reviewers(decision: Decision) -> dict[tuple[str, str, str], dict[str, str]]:
    """Returns whose label stands, and against whom, by the suite, item and arm of each changed or disputed answer."""
    reviewers = {}
    for change in decision.changes:
        reviewers[change.suite, change.item, change.arm] = {"by": change.by}
    for conflict in decision.conflicts:
        names = {"by": ", ".join(conflict.by), "against": ", ".join(conflict.against)}
        reviewers[conflict.suite, conflict.item, conflict.arm] = names
    return reviewers
