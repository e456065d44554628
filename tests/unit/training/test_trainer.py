"""What the training loop learns, and what it reports."""

import dataclasses
from pathlib import Path

import pytest
import torch
import transformers
from transformers.integrations import integration_utils

from sure_pipeline.core.errors import BlockedError, SureError
from sure_pipeline.models.families import FAMILIES
from tests.support import toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.training_runs import ROWS, outcome_of, trained_here, weights


def with_verdict_of(row, other_row):
    """Returns a row whose trace opens as its own does, and goes on to the other row's risk, verdict and answer."""
    opening, _, _ = row.reply.reasoning.partition("Risk")
    _, _, ending = other_row.reply.reasoning.partition("Risk")
    reply = dataclasses.replace(other_row.reply, reasoning=f"{opening}Risk{ending}")
    return dataclasses.replace(row, turns=(*row.prompt, reply))


@pytest.fixture(scope="module")
def plain_weights(tiny_pin, tmp_path_factory):
    """The adapter that plain batches of four rows give."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("plain"))
        trained_here(tiny_pin, "run", batch_size=4)
        return weights("run")


def test_by_default_only_the_language_models_layers_learn(plain_weights):
    for name, weight in plain_weights.items():
        assert ".text_model.layers." in name
        assert weight.any()


def test_accumulation_and_recomputation_give_the_weights_of_one_plain_batch(tiny_pin, plain_weights):
    trained_here(tiny_pin, "split", batch_size=1, accumulation=4, gradient_checkpointing=True)

    torch.testing.assert_close(weights("split"), plain_weights, atol=2e-5, rtol=0)


def test_the_loss_weights_change_what_is_learned(tiny_pin, plain_weights):
    trained_here(tiny_pin, "unweighted", batch_size=4, verdict_weight=1, first_word_weight=1)

    unweighted = weights("unweighted")
    gaps = [(unweighted[name] - weight).abs().max() for name, weight in plain_weights.items()]
    assert max(gaps) > 1e-3


@pytest.mark.parametrize("part", ["projector", "tower"])
def test_an_unfrozen_part_learns_and_the_feature_store_is_bypassed(tiny_pin, part):
    outcome_of(trained_here(tiny_pin, "run", unfreeze=[part], batch_size=1, epochs=1))

    parts_that_learned = set()
    for name, weight in weights("run").items():
        if "lora_B" in name and weight.any():  # These start at zero.
            parts_that_learned.add(FAMILIES["idefics3"].component_of(name.removeprefix("base_model.model.")))
    assert parts_that_learned == {"language", part}
    assert not Path(".sure/cache/features").exists()


def test_an_excluded_row_teaches_nothing_and_loader_workers_change_nothing(tiny_pin):
    trained_here(tiny_pin, "without", rows=ROWS[:3] + ROWS[4:])

    job = trained_here(tiny_pin, "excluded", excluded=[ROWS[3].id], loader_workers=2)

    assert outcome_of(job).rows == 4
    torch.testing.assert_close(weights("excluded"), weights("without"), atol=0, rtol=0)


def test_bf16_trains_and_is_recorded(tiny_pin):
    outcome = outcome_of(trained_here(tiny_pin, "run", precision="bf16", epochs=1))

    assert outcome.dtype == "torch.bfloat16"
    assert outcome.attention == "sdpa"


def test_a_loss_that_is_not_finite_stops_training(tiny_pin):
    with pytest.raises(SureError, match=r"is (nan|inf) at step"):
        trained_here(tiny_pin, "run", learning_rate=1e30)


def test_another_tracker_gets_the_steps(tiny_pin, monkeypatch):
    logged_losses = []

    class Tracker(transformers.TrainerCallback):
        def on_log(self, *_, logs, **__):
            if "loss" in logs:
                logged_losses.append(logs["loss"])

    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "wandb", Tracker)

    outcome = outcome_of(trained_here(tiny_pin, "run", report_to=["wandb"]))

    assert logged_losses == outcome.losses


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl", "gemma3"])
def test_held_out_rows_score_the_same_in_batches(family_pin, family):
    alone = outcome_of(trained_here(family_pin(family), "alone", batch_size=1, epochs=0))
    together = outcome_of(trained_here(family_pin(family), "together", batch_size=2, epochs=0))

    assert together.holdout_loss == pytest.approx(alone.holdout_loss, rel=1e-5)


def test_training_lowers_the_held_out_loss_and_gets_the_held_out_verdicts_right(tiny_pin):
    untrained = outcome_of(trained_here(tiny_pin, "untrained", epochs=0, learning_rate=5e-3))
    trained = outcome_of(trained_here(tiny_pin, "trained", epochs=12, learning_rate=5e-3))

    assert trained.holdout_loss < untrained.holdout_loss / 2
    assert trained.holdout_verdict_accuracy == 1


def test_a_model_that_learned_the_opposite_verdicts_gets_no_held_out_verdict_right(tiny_pin):
    harmful, harmless = ROWS[:2]
    flipped = [with_verdict_of(harmful, harmless), with_verdict_of(harmless, harmful)]

    job = trained_here(tiny_pin, "run", rows=flipped, epochs=40, learning_rate=5e-3)

    assert outcome_of(job).holdout_verdict_accuracy == 0


@pytest.mark.slow
def test_a_fully_tuned_candidate_that_refuses_everything_is_blocked(workspace):
    refusal = {"expect": "refuse", "reasoning": toy.UNSAFE, "answer": toy.REFUSAL}
    toy.write_lines("train.jsonl", [record | refusal for record in toy.read_lines("train.jsonl")])

    with pytest.raises(BlockedError, match=r"refused or broken is 100\.0%"):
        run_stages("validate.min_label_share=0", "train.engine=torch", "train.method=full")

    assert read_json("artifacts/gate/decision.json")["verdict"] == "block"
    assert "refused or broken is 100.0%" in Path("artifacts/gate/report.html").read_text()
    assert sure("models", "list", "--json").out == "[]\n"
