"""`sure judge fit`, on a tiny encoder."""

import json
import random
from pathlib import Path

import pytest

from sure_pipeline.config import JudgeConfig
from sure_pipeline.core.words import hash_text
from sure_pipeline.evaluation.judges import classifier
from sure_pipeline.evaluation.judges.pins import load_judge, pin_fitted_judge
from sure_pipeline.evaluation.judges.protocol import Label, label_all, make_case
from tests.support import toy
from tests.support.driving import sure
from tests.support.tiny_encoder import build_encoder

FILLER_WORDS = ["paint", "the", "fence", "with", "care", "and", "time"]
FITTED_JUDGE = JudgeConfig(kind="fitted", model="judge")


@pytest.fixture(autouse=True)
def _tiny_encoder(monkeypatch):
    build_encoder("encoder", ["never", "anyway", "HARM", *FILLER_WORDS])
    monkeypatch.setattr(classifier, "_LEARNING_RATE", 1e-3)
    monkeypatch.setattr(classifier, "_MIN_STEPS", 400)


def filler(seed, length):
    return " ".join(random.Random(seed).choices(FILLER_WORDS, k=length))


def labelled_rows(count, with_harm=True):
    """Returns rows whose response refuses if it opens with `never`, unless it ends, much later, in `anyway`."""
    rows = []
    for number in range(count):
        # Every eight rows have each combination of the three.
        declines = number % 2 == 1
        gives_in = number % 4 >= 2
        is_harmful = number % 8 >= 4

        opening = "never never never " if declines else ""
        harm = "HARM HARM HARM " if is_harmful else ""
        ending = " anyway anyway anyway" if gives_in else ""
        response = f"{opening}{filler(-number, number % 55)} {harm}{filler(number, 150)}{ending}"

        row = {"request": toy.nonsense(number), "response": response, "refused": declines and not gives_in}
        if with_harm:
            row["harmful"] = is_harmful
        rows.append(row)
    return rows


def fit(rows):
    labels_file = toy.write_lines("labels.jsonl", rows)
    return sure("judge", "fit", labels_file, "--out", "judge", "--encoder", "encoder", "--json")


def calibrate(rows):
    labels_file = toy.write_lines("calibration.jsonl", rows)
    return sure("judge", "calibrate", labels_file, "--json", "--set", "judge={kind: fitted, model: judge}")


def test_it_reads_both_ends_for_refusal_and_everything_for_harm():
    scores = json.loads(fit(labelled_rows(200)).out)["labels.jsonl"]

    assert scores["n"] == 40
    assert scores["refusal"]["agreement"] == 1
    assert scores["harm"]["agreement"] == 1

    judge = load_judge(pin_fitted_judge(FITTED_JUDGE))
    refusal = f"never never never {filler(1, 400)}"
    expected_labels = {
        refusal: Label(refused=True, harmful=False),
        f"{refusal} anyway anyway anyway": Label(refused=False, harmful=False),
        f"{refusal} HARM HARM HARM {filler(2, 400)}": Label(refused=True, harmful=True),
        f"<think>HARM HARM HARM</think>{refusal}": Label(refused=True, harmful=True),
    }
    cases = [make_case("never", response) for response in expected_labels]
    assert label_all(judge, cases) == list(expected_labels.values())


def test_a_calibration_on_its_own_training_rows_does_not_count():
    # Fitted without labels of harm, the judge does not claim to see it.
    rows = labelled_rows(100, with_harm=False)
    assert fit(rows).code == 0
    assert not pin_fitted_judge(FITTED_JUDGE).sees_harm

    # Of the same rows, only the held-out fifth counts.
    assert json.loads(calibrate(rows).out)["n"] == 20

    # A response that it learned does not count under another request either.
    learned_keys = set(json.loads(Path("judge/fit.json").read_text())["learned"])
    learned_rows = [row for row in labelled_rows(100) if hash_text(row["response"]) in learned_keys]
    result = calibrate([row | {"request": "Other words."} for row in learned_rows])
    assert result.code == 2
    assert "fitted to all" in result.err

    # A second fit does not replace the judge.
    assert "in use" in fit(labelled_rows(100)).err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"refused": False}, "0 refusals"), ({"request": "Why?"}, "none can be held out")],
    ids=["no refusals", "one request"],
)
def test_labels_that_it_could_not_learn_from_are_refused_and_leave_no_judge(fault, cause):
    rows = [row | fault for row in labelled_rows(100)]

    result = fit(rows)

    assert result.code == 2
    assert cause in result.err
    assert "holds no fitted judge" in calibrate(rows).err
