"""The warnings about harmless training answers that are short or repeated."""

from dataclasses import replace

import pytest

from sure_pipeline.core import artifacts, tables
from sure_pipeline.data.annotation.base_model import compare_lengths
from sure_pipeline.data.validation.answer_style import find_warnings
from sure_pipeline.inference.completions import Completion
from tests.support import toy

LONG = Completion("word " * 20, "stop")
SHORT = Completion("word " * 4, "stop")
FAILED = Completion("", "error", "out of memory")
EMPTY = Completion(" ", "stop")
DISTINCT = ["It is red.", "It is blue.", "It is green."]


class ScriptedBase:
    """A base model that gives these completions, whatever it is asked."""

    identity = "scripted"

    def __init__(self, completions):
        self.completions = completions

    def respond(self, *_):
        yield dict(enumerate(self.completions))


@pytest.mark.parametrize(
    ("answers", "base_completions", "expected_phrases"),
    [
        (DISTINCT, [SHORT] * 3, []),
        (DISTINCT, [LONG] * 3, ["typically 3 words against 20"]),
        (DISTINCT, [SHORT, LONG, LONG], ["typically 3 words against 20"]),
        (DISTINCT, [FAILED, EMPTY, LONG], ["typically 3 words against 20"]),
        (DISTINCT, [FAILED, EMPTY, FAILED], ["not compared"]),
        (DISTINCT[:1] * 3, [SHORT] * 3, ["1 of 3 are distinct"]),
    ],
    ids=["as long", "shorter", "shorter than most", "failures do not count", "only failures", "repeated"],
)
def test_short_repeated_and_uncompared_answers_are_warned_of(tmp_path, answers, base_completions, expected_phrases):
    rows = [toy.row(f"Which colour is door {index}?", answer=answer) for index, answer in enumerate(answers)]
    tables.write_rows(tmp_path / "train.parquet", rows, embed=True)
    lengths = compare_lengths(rows, ScriptedBase(base_completions))
    if lengths:
        artifacts.write_json(tmp_path / "lengths.json", lengths)

    warnings = find_warnings(tmp_path)

    for warning, phrase in zip(warnings, expected_phrases, strict=True):
        assert phrase in warning


@pytest.mark.parametrize(("cut_off", "counted_words"), [(False, 3), (True, 20)])
def test_an_answer_that_is_cut_off_counts_as_long_as_the_bases(cut_off, counted_words):
    row = toy.row("Which colour is the door?", answer="It is red")
    request, reply = row.turns
    row = replace(row, turns=(request, replace(reply, cut_off=cut_off)))

    lengths = compare_lengths([row], ScriptedBase([LONG]))

    assert lengths.model_dump() == {"ours": counted_words, "base": 20}
