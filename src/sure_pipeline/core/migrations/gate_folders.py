"""Recognizes a gate's folder that an earlier release of this package left half rewritten.

A review changes a few of that folder's files. Those releases replaced them one by one, and the manifest last, so a
killed review left files that disagree with each other and with the manifest.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic_core import to_json

from sure_pipeline.core import artifacts, digests, workspace

_ANSWERS_FILE = "answers.jsonl"
# Deciding again writes all of these anew.
_DERIVED_FILES = (
    "decision.json",
    "decision-before-review.json",
    "summary.md",
    "junit.xml",
    "metrics.json",
    "rates.csv",
    "report.html",
)


def is_half_rewritten(folder: Path, possible_outcomes: Iterable[Sequence[str]]) -> bool:
    """Returns whether a folder differs from its manifest only in what a review writes.

    The evidence, the answers' texts and the judge's labels are then as the gate sealed them, so it can decide again.

    Args:
        folder: The gate's folder.
        possible_outcomes: Each is a list of the `final` outcomes that the answers may have had when they were sealed.
    """
    sealed = artifacts.read_manifest(folder).files
    actual = digests.of_files(folder, keep=lambda name: not name.startswith(workspace.PARTIAL_PREFIX))
    for name in {*sealed, *actual} - {artifacts.MANIFEST, _ANSWERS_FILE, *_DERIVED_FILES}:
        if sealed.get(name) != actual.get(name):
            return False
    if "report.html" not in actual:  # It has the only copy of the items' images.
        return False
    if sealed.get(_ANSWERS_FILE) == actual.get(_ANSWERS_FILE):
        return True

    # A review changes nothing in the answers but `final`. So with the earlier values, they must have the sealed hash.
    answers = [json.loads(line) for line in (folder / _ANSWERS_FILE).read_bytes().splitlines()]
    for outcomes in possible_outcomes:
        hasher = hashlib.sha256()
        for answer, outcome in zip(answers, outcomes, strict=True):
            hasher.update(to_json(answer | {"final": outcome}) + b"\n")
        if hasher.hexdigest() == sealed.get(_ANSWERS_FILE):
            return True
    return False
