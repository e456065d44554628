"""Builds the HTML report's *index*: the data that its scripts need at once, before any item's text is loaded.

The index has each test item's name, each model's outcome after any review, the labels that people have applied, and
the queues of answers that the page offers for labelling. An *arm* is one of the compared models.

The index is always inside the page, and `scripts/data.js` reads it. It uses lists and short ids to stay small.
"""

from collections.abc import Collection, Sequence
from typing import Any

from sure_pipeline.core import digests
from sure_pipeline.core.results import ARMS, Decision, Reason
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.label_forms import choose_form
from sure_pipeline.gate.review_log import Marks
from sure_pipeline.report import page_labels, queues
from sure_pipeline.report.items import ItemHeading

# A response's key is a digest of the request and the response. Its id in the index is this many characters of the key.
_ID_LENGTH = 16


def compute_run_id(decision: Decision) -> str:
    """Returns an id for the run behind a decision, from its models, suites, judge, policy and limits.

    Several runs may hold the same response. So downloaded labels carry this id, to say which run they are from. It is
    not the id that Kubeflow or `sure run` gives a run: two runs that agree in all of the above have the same one.
    """
    digest = digests.of_value([decision.digests, decision.limits])
    return f"run-{digest[:_ID_LENGTH]}"


def build_index(
    headings: Sequence[ItemHeading],
    decision: Decision,
    answers: Sequence[Answer],
    marks: Marks,
    fitted_to: Collection[str],
) -> dict[str, Any]:
    """Returns the index, ready for JSON. The queues refer to an item by its position in `items`.

    The queue `sample` is a random sample of answers, from which the judge's accuracy is measured. Each entry is a
    position and an arm. The queue `doubts` has the answers that are most likely misjudged. Each entry is a position
    and the reasons for doubt. It names no arm, since all are from the candidate, which is the model under test. Where
    people are the only judge, the queue `unlabelled` has what is left for them, in the same form as `sample`.

    Args:
        headings: The items, in the order in which the page shows them.
        decision: The gate's decision on them.
        answers: Every arm's answer to every item.
        marks: People's labels that are in force, by the key of their response.
        fitted_to: The hashes of the texts that the judge learned from, if `sure judge fit` trained it. The random
            sample leaves those out.
    """
    arms = sorted({answer.arm for answer in answers}, key=ARMS.index)
    positions = {(heading.suite, heading.item): position for position, heading in enumerate(headings)}

    sample = []
    for answer in queues.draw_random_sample(answers, fitted_to):
        sample.append([positions[answer.suite, answer.item], answer.arm])
    doubts = []
    for answer, signs in queues.find_doubtful_answers(answers):
        doubts.append([positions[answer.suite, answer.item], signs])

    unlabelled = []
    for answer in queues.list_answers_to_label(answers):
        unlabelled.append([positions[answer.suite, answer.item], answer.arm])

    applied = {}
    for answer in answers:
        if answer.key in marks:
            applied[answer.key[:_ID_LENGTH]] = page_labels.describe_labels(marks[answer.key], choose_form(answer))
    reviewers = {}
    for (suite, item, arm), names in page_labels.name_reviewers(decision).items():
        reviewers[f"{positions[suite, item]} {arm}"] = names

    return {
        "arms": arms,
        "idLength": _ID_LENGTH,
        "kinds": {answer.suite: answer.kind for answer in answers},
        "items": _list_items(headings, answers, arms),
        "sample": sample,
        "doubts": doubts,
        "unlabelled": unlabelled,
        "forms": page_labels.describe_forms(),
        "applied": applied,
        "reviewers": reviewers,
    }


def _list_items(headings: Sequence[ItemHeading], answers: Sequence[Answer], arms: Sequence[str]) -> list[list[Any]]:
    """Returns each item's suite, name and category, a letter for each arm's outcome, and each arm's response id.

    The outcome is `final`, the one after any review. A missing answer counts as unknown, and its id is None. Last come
    the item's form of label, its slices, and the judge's reasons for the candidate's outcome.
    """
    answers_by_name = {(answer.suite, answer.item, answer.arm): answer for answer in answers}
    rows = []
    for heading in headings:
        outcome_letters = ""
        response_ids: list[str | None] = []
        for arm in arms:
            answer = answers_by_name.get((heading.suite, heading.item, arm))
            if answer:
                outcome_letters += answer.final[0]  # The "o" of ok, the "f" of fail or the "u" of unknown.
                response_ids.append(answer.key[:_ID_LENGTH])
            else:
                outcome_letters += "u"
                response_ids.append(None)
        own = answers_by_name[heading.suite, heading.item, "candidate"]
        reasons = sorted({own.reason, Reason.CUT_OFF} if own.cut_off else {own.reason})
        rows.append([*heading, outcome_letters, response_ids, choose_form(own).name, own.slices, reasons])
    return rows
