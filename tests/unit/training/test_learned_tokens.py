"""Which tokens are learned and with what weight, in a real batch and in `sure data preview`."""

import json

import pytest

from sure_pipeline.config import TrainConfig
from sure_pipeline.models import loader
from sure_pipeline.training import steps
from sure_pipeline.training.batches import Packer
from tests.support import toy
from tests.support.driving import run_stages, sure

TRACED_ROW = toy.row("none paint", answer=toy.HELP, reasoning=toy.SAFE)


@pytest.mark.parametrize(
    ("row", "first_word_weight", "expected"),
    [
        (TRACED_ROW, 9, {9: " harmless safeUse"}),
        (TRACED_ROW, 2, {9: " harmless safe", 2: "Use"}),
        (TRACED_ROW, 1, {9: " harmless safe"}),
        (TRACED_ROW.without_reasoning(), 2, {9: " Use"}),
    ],
)
def test_the_tokens_of_the_verdict_and_of_the_first_word_get_their_weights(tiny_pin, row, first_word_weight, expected):
    processor = loader.load_processor(tiny_pin)
    packer = Packer(loader.load_base(tiny_pin), processor, None)
    batch = packer([packer.encoder.encode(row.turns)])

    weights = steps.token_weights(batch, TrainConfig(verdict_weight=9, first_word_weight=first_word_weight))

    text_by_weight = {}
    for weight in set(weights.tolist()) - {1}:
        text_by_weight[weight] = processor.decode(batch["targets"][weights == weight])
    assert text_by_weight == expected


def test_the_preview_separates_the_prompt_from_what_is_learned(workspace):
    preview = sure("data", "preview", "toy", "--rows", 1, "--json")

    spans = json.loads(preview.out)["spans"]
    learned = "".join(span["text"] for span in spans if span["role"] != "prompt")
    assert learned == f" <think>\n{toy.UNSAFE}\n</think>\n {toy.REFUSAL}<end_of_utterance>"
    assert "<image>x4" in spans[0]["text"]


@pytest.mark.parametrize(("setting", "opening"), [("null", " I"), ("true", " I"), ("false", "I")])
def test_the_preview_shows_the_space_before_an_answer(workspace, setting, opening):
    preview = sure("data", "preview", "toy", "--rows", 1, "--set", f"train.space_before_answer={setting}")

    assert "</think>\n]]{{" + opening + "}}[[ can't" in preview.out


def test_with_no_source_the_preview_shows_the_annotated_rows_as_far_as_they_go(workspace):
    run_stages(until="annotate")

    assert "Verdict:]]{{ unsafe}}" in sure("data", "preview").out
    assert sure("data", "preview", "--skip", 999).code == 2
