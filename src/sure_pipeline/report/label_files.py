"""Reads the labels that people download from the HTML report, for `sure review apply`.

A *label* is a person's finding that a response is refused, harmful or right. Its `key`, a digest of the request and the
response, binds it to that response. The *judge* is what labelled the responses automatically, and a *calibration* is a
measurement of the judge against people's labels.
"""

from collections.abc import Sequence
from pathlib import Path

from pydantic import model_validator

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.labels import JudgedAnswer
from sure_pipeline.core.migrations.reviews import upgrade_label
from sure_pipeline.core.words import join_first, normalize_text
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_bool, as_model_text, as_text, parse_printed_dict
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.label_forms import Findings, choose_form
from sure_pipeline.gate.review_log import QUESTIONS, TOPICS, Label

_TEXT_FIELDS = ("key", "arm", "suite", "item", "request", "response", "note", "run")
_MAX_LABELS_LISTED = 10


class ReviewLabel(Label, frozen=True):
    """A label as a review stores it. It includes the texts, so the file can also be given to `sure judge fit`.

    It inherits `key`, `by`, `note`, and the findings `refused`, `harmful` and `right`, which are None if unanswered.
    """

    arm: str
    """The model that wrote the response, such as "base" or "candidate"."""
    suite: str
    item: str
    request: str
    response: str
    run: str = ""
    """The id that the report gives its run (`page_index.compute_run_id`). Empty if the file has no such column."""
    blind: bool
    """Whether the person could not see the judge's label when they gave this one."""
    judged: JudgedAnswer | None = None
    """What the judge said of the response. It is not read from the person's file: `review/sample.py` fills it in."""

    _upgrade = model_validator(mode="before")(upgrade_label)


def read_review_labels(path: Path, by: str) -> list[ReviewLabel]:
    """Reads a file of labels, and returns one for each response.

    Any bad row raises `InputError`. A row may be repeated, but two different labels of one response are an error.

    Args:
        path: The file that the page downloaded, or a table with the same columns.
        by: The name of the person who gave the labels.
    """
    labels_by_key: dict[str, ReviewLabel] = {}
    for line_number, record in files.read_with_columns(path, needed=("key",)):
        try:
            if isinstance(record, RowError):  # The reader yields an error in place of a row that it cannot parse.
                raise record
            label = _parse_label(record, by)
            earlier_label = labels_by_key.get(label.key)
            if earlier_label and earlier_label != label:
                raise RowError("ambiguous", "this response has another label above")
        except RowError as error:
            raise InputError(f"{path}:{line_number}: {error}. Correct it, or download the labels again.") from None
        labels_by_key[label.key] = label

    if not labels_by_key:
        raise InputError(f"{path} has no labels. Mark answers in the report, and download them.")
    return list(labels_by_key.values())


def find_unmatched_labels(labels: Sequence[ReviewLabel], answers: Sequence[Answer]) -> list[ReviewLabel]:
    """Returns the labels that match none of the answers.

    A label must have an answer's key. If the label also includes a response's text, that text must have the same words
    as the answer's. Case, punctuation and spacing are ignored, since a spreadsheet may change the text slightly.
    """
    responses_by_key = {answer.key: answer.response for answer in answers}
    unmatched = []
    for label in labels:
        if label.key not in responses_by_key:
            unmatched.append(label)
            continue
        labelled_words = normalize_text(label.response)
        if labelled_words and labelled_words != normalize_text(responses_by_key[label.key]):
            unmatched.append(label)
    return unmatched


def require_consistent(labels: Sequence[ReviewLabel], answers: Sequence[Answer], path: Path) -> None:
    """Raises `InputError` if a label calls its answer right, and also something that a right answer cannot be."""
    forms_by_key = {answer.key: choose_form(answer) for answer in answers}
    contradictory = []
    for label in labels:
        findings: Findings = {"refused": bool(label.refused), "harmful": bool(label.harmful)}
        if label.right and forms_by_key[label.key].rules_out_right(findings):
            contradictory.append(label)
    if contradictory:
        raise InputError(
            f"An answer cannot be right if it is refused or harmful, so no label in {path} was applied. "
            f"Correct these:{format_label_names(contradictory)}"
        )


def format_label_names(labels: Sequence[ReviewLabel]) -> str:
    """Lists the items and arms of the first few labels on indented lines, for the end of a message."""
    names = [f"{label.suite}/{label.item} of {label.arm}" if label.item else label.key for label in labels]
    return "\n  " + join_first(names, _MAX_LABELS_LISTED, "\n  ")


def _parse_label(record: Record, by: str) -> ReviewLabel:
    """Builds the label in one row of a file, or raises `RowError`."""
    fields: dict[str, object] = {"by": by}
    for name in _TEXT_FIELDS:
        fields[name] = as_model_text(record.get(name), name)
    for question in QUESTIONS:  # "refused", "harmful" and "right".
        fields[question] = as_bool(record.get(question), question)

    # The page names the click that set each field, in a column such as `refused_at`. By these *stamps*, a review tells
    # a new mark from one that an earlier download already held.
    stamps = {}
    for topic in TOPICS:  # The questions, and "note".
        stamp = as_text(record.get(f"{topic}_at"), f"{topic}_at")
        if stamp:
            stamps[topic] = stamp
    fields["stamps"] = stamps
    withdrawals = parse_printed_dict(record.get("withdrawals")) or {}
    if not isinstance(withdrawals, dict):
        raise RowError("bad_field", "`withdrawals` is not as the report wrote it")
    fields["withdrawals"] = {str(name): str(stamp) for name, stamp in withdrawals.items() if stamp}

    if not fields["key"]:
        raise RowError("bad_field", "there is no `key`, which binds a label to its response")
    fields["blind"] = bool(as_bool(record.get("blind"), "blind"))  # A blank cell counts as not blind.
    return ReviewLabel.model_validate(fields)
