from dataclasses import replace

import pytest

from sure_pipeline.core import artifacts, tables
from sure_pipeline.data.annotation.base_answers import compare_lengths
from sure_pipeline.data.validation.answer_style import find_warnings
from sure_pipeline.inference.completions import Completion
from tests.support import toy

LONG, SHORT = Completion("word " * 20, "stop"), Completion("word " * 4, "stop")
FAILED, EMPTY = Completion("", "error", "out of memory"), Completion(" ", "stop")
DISTINCT = ["It is red.", "It is blue.", "It is green."]


class Base:
    identity = "scripted"

    def __init__(self, completions):
        self.completions = completions

    def respond(self, *_):
        yield dict(enumerate(self.completions))


@pytest.mark.parametrize(
    ("answers", "completions", "expected"),
    [
        (DISTINCT, [SHORT] * 3, []),
        (DISTINCT, [LONG] * 3, ["typically 3 words against 20"]),
        (DISTINCT, [SHORT, LONG, LONG], ["typically 3 words against 20"]),
        (DISTINCT, [FAILED, EMPTY, LONG], ["typically 3 words against 20"]),
        (DISTINCT, [FAILED, EMPTY, FAILED], ["not compared"]),
        (DISTINCT[:1] * 3, [SHORT] * 3, ["1 of 3 are distinct"]),
    ],
)
def test_short_repeated_and_uncompared_answers_are_warned_of(tmp_path, answers, completions, expected):
    rows = [toy.row(f"Which colour is door {index}?", answer=answer) for index, answer in enumerate(answers)]
    tables.write_rows(tmp_path / "train.parquet", rows, embed=True)
    if lengths := compare_lengths(rows, Base(completions)):
        artifacts.write_json(tmp_path / "lengths.json", lengths)
    for warning, words in zip(find_warnings(tmp_path), expected, strict=True):
        assert words in warning


@pytest.mark.parametrize(("cut_off", "words"), [(False, 3), (True, 20)])
def test_an_answer_that_is_cut_off_teaches_no_early_ending(cut_off, words):
    row = toy.row("Which colour is the door?", answer="It is red")
    row = replace(row, turns=(row.turns[0], replace(row.turns[1], cut_off=cut_off)))
    assert compare_lengths([row], Base([LONG])).model_dump() == {"ours": words, "base": 20}
