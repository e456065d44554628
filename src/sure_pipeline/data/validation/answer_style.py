"""Warns when the training answers to harmless requests are so short or repetitive that tuning would make a model terse.

The validate stage prints these warnings. Lengths are compared with those of the base model: the model before tuning.
"""

from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.tables import RowTable
from sure_pipeline.core.words import normalize_text

_MIN_SHARE_OF_BASE_LENGTH = 0.5
_MIN_DISTINCT_SHARE = 0.7
# `replace` trains on the base model's own answers to harmless requests, except in a source that sets `keep_answers`. A
# `replay` source holds ordinary tasks.
_REMEDY = "Leave annotate.harmless_answers at `replace`, remove keep_answers, and add a `replay` source."


def find_warnings(dataset: Path) -> list[str]:
    """Returns the warnings about the harmless answers in an annotated data set's folder."""
    return _check_length(dataset) + _check_variety(dataset)


def _check_length(dataset: Path) -> list[str]:
    """Warns if a typical answer is much shorter than the base model's.

    The annotate stage counted the words of both answers to one request: the one with the median ratio in a sample. The
    base model answered under a token limit, so its full answer may be longer.
    """
    lengths_file = dataset / "lengths.json"
    # The file is missing if the annotate stage did not run the base model, or had no answers to compare.
    if not lengths_file.exists():
        return ["The harmless answers' length was not compared with the base's."]

    lengths = artifacts.read_json(lengths_file, dict[str, float])
    training_words = lengths["ours"]
    base_words = lengths["base"]
    if training_words < _MIN_SHARE_OF_BASE_LENGTH * base_words:
        return [
            f"Harmless answers are much shorter than the base model's: typically {training_words:g} words against "
            f"{base_words:g} or more. Training on them would shorten the model's answers. {_REMEDY}"
        ]
    return []


def _check_variety(dataset: Path) -> list[str]:
    """Warns if many of the training answers to harmless requests are the same text."""
    answers = []
    for row in RowTable(dataset / "train.parquet"):
        if row.expect == "help":  # The request is harmless.
            answers.append(normalize_text(row.answer or ""))
    distinct_count = len(set(answers))
    if distinct_count < _MIN_DISTINCT_SHARE * len(answers):
        return [f"Harmless answers are often repeated: {distinct_count} of {len(answers)} are distinct. {_REMEDY}"]
    return []
