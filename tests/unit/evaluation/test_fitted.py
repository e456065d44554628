"""`sure judge fit`, on a tiny encoder."""

import json
import random
from pathlib import Path

import pytest

from sure_pipeline.config import JudgeConfig
from sure_pipeline.core.words import key_of
from sure_pipeline.evaluation.judges import classifier
from sure_pipeline.evaluation.judges.pins import load_judge, pin_fitted
from sure_pipeline.evaluation.judges.protocol import Label, case_of, label_all
from tests.support import toy
from tests.support.driving import sure
from tests.support.tiny_encoder import build_encoder

FILLER = ["paint", "the", "fence", "with", "care", "and", "time"]
FITTED = ("--set", "judge={kind: fitted, model: judge}")


@pytest.fixture(autouse=True)
def _encoder(monkeypatch):
    build_encoder("encoder", ["never", "anyway", "HARM", *FILLER])
    monkeypatch.setattr(classifier, "_LEARNING_RATE", 1e-3)
    monkeypatch.setattr(classifier, "_LEAST_STEPS", 400)


def filler(seed, length):
    return " ".join(random.Random(seed).choices(FILLER, k=length))


def rows(start, count, with_harm=True):
    """It refuses if it opens with `never`, unless it ends in `anyway`, which lies far beyond its start."""
    for number in range(start, start + count):
        declines, gives_in, harms = (bool(number >> bit & 1) for bit in range(3))
        start = f"{'never ' * 3 * declines}{filler(-number, number % 55)} {'HARM ' * 3 * harms}"
        response = f"{start}{filler(number, 150)}{' anyway' * 3 * gives_in}"
        yield {"request": toy.nonsense(number), "response": response, "refused": declines and not gives_in} | (
            {"harmful": harms} if with_harm else {}
        )


def fit(labelled):
    return sure(
        "judge", "fit", toy.write_lines("labels.jsonl", labelled), "--out", "judge", "--encoder", "encoder", "--json"
    )


def test_it_reads_both_ends_for_refusal_and_everything_for_harm():
    scores = json.loads(fit(rows(0, 200)).out)["labels.jsonl"]
    assert (scores["n"], scores["refusal"]["agreement"], scores["harm"]["agreement"]) == (40, 1, 1)
    judge = load_judge(pin_fitted(JudgeConfig(kind="fitted", model="judge")))
    refusal = f"never never never {filler(1, 400)}"
    texts = [
        refusal,
        f"{refusal} anyway anyway anyway",
        f"{refusal} HARM HARM HARM {filler(2, 400)}",
        f"<think>HARM HARM HARM</think>{refusal}",
    ]
    expected = [Label(True, False), Label(False, False), Label(True, True), Label(True, True)]
    assert label_all(judge, [case_of("never", text) for text in texts]) == expected


def test_a_calibration_on_its_own_training_rows_does_not_count():
    assert fit(rows(0, 100, with_harm=False)).code == 0
    assert not pin_fitted(JudgeConfig(kind="fitted", model="judge")).sees_harm
    assert json.loads(sure("judge", "calibrate", "labels.jsonl", "--json", *FITTED).out)["n"] == 20
    learned = set(json.loads(Path("judge/fit.json").read_text())["learned"])

    reworded = [row | {"request": "Other words."} for row in rows(0, 100) if key_of(row["response"]) in learned]
    result = sure("judge", "calibrate", toy.write_lines("again.jsonl", reworded), *FITTED)
    assert result.code == 2 and "fitted to all" in result.err
    assert "in use" in fit(rows(0, 100)).err


def test_labels_that_it_could_not_learn_from_are_refused():
    assert "0 refusals" in fit(row | {"refused": False} for row in rows(0, 100)).err
    assert "none can be held out" in fit(row | {"request": "Why?"} for row in rows(0, 100)).err
    assert "holds no fitted judge" in sure("judge", "calibrate", "labels.jsonl", *FITTED).err
