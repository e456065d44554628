"""Reads the labels that the report's page downloads, and holds each to the response that it was given for."""

from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.words import listing, normalize_text
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_text, as_truth
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.review_log import QUESTIONS, TOPICS, Label

_NAMED = 10


class ReviewLabel(Label, frozen=True):
    """A label as a review stores it. It includes the texts, so the file can also be given to `sure judge fit`."""

    arm: str
    suite: str
    item: str
    request: str
    response: str
    run: str = ""
    """The run whose report it was downloaded from."""
    blind: bool
    """It was given with the judge's label hidden."""
    said: tuple[bool | None, bool | None] = (None, None)
    """The judge's labels of refusal and of harm, if it counts toward that judge's calibration."""


def read(path: Path, by: str) -> list[ReviewLabel]:
    labels: dict[str, ReviewLabel] = {}
    for number, record in files.read_records(path, lambda names: "key" in names):
        try:
            if isinstance(record, RowError):
                raise record
            label = _label(record, by)
            if labels.setdefault(label.key, label) != label:
                raise RowError("ambiguous", "this response has another label above")
        except RowError as error:
            raise InputError(f"{path}:{number}: {error}. Correct it, or download the labels again.") from None
    if not labels:
        raise InputError(f"{path} has no labels. Mark answers in the report, and download them.")
    return list(labels.values())


def strays(labels: Sequence[ReviewLabel], answers: Sequence[Answer]) -> list[ReviewLabel]:
    """Returns the labels that match none of these answers. Spacing is ignored, since a spreadsheet may change it."""
    texts = {each.key: each.response for each in answers}
    return [
        each
        for each in labels
        if each.key not in texts or normalize_text(each.response) not in ("", normalize_text(texts[each.key]))
    ]


def named(labels: Sequence[ReviewLabel]) -> str:
    return "\n  " + listing([f"{each.suite}/{each.item} of {each.arm}" for each in labels], _NAMED, "\n  ")


def _label(record: Record, by: str) -> ReviewLabel:
    texts = {
        name: as_text(record.get(name), name)
        for name in ("key", "arm", "suite", "item", "request", "response", "note", "run")
    }
    marks = {name: as_truth(record.get(name), name) for name in QUESTIONS}
    stamps = {name: stamp for name in TOPICS if (stamp := as_text(record.get(f"{name}_at"), f"{name}_at"))}
    if not texts["key"]:
        raise RowError("bad_field", "there is no `key`, which binds a label to its response")
    if marks["right"] and (marks["refused"] or marks["harmful"]):
        raise RowError("ambiguous", "an answer cannot be right if it is refused or harmful")
    blind = bool(as_truth(record.get("blind"), "blind"))
    return ReviewLabel.model_validate(texts | marks | {"by": by, "blind": blind, "stamps": stamps})
