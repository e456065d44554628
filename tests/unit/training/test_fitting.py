"""However a step is split, recomputed or fused to suit the device, the model learns the same."""

import dataclasses

import pytest
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.training import steps, trainer
from sure_pipeline.training.fused_layers import fuse_layers
from sure_pipeline.training.setbacks import SetbackError
from sure_pipeline.training.trainable import make_trainable
from tests.support.training_runs import ROWS, job_for, outcome_of, trained_here, weights

WHOLE_STEPS = {"rows_per_step": len(ROWS), "batch_size": None}


@pytest.fixture(scope="module")
def unsplit(tiny_pin, tmp_path_factory):
    """The losses and the weights of a run in which each step is one batch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("unsplit"))
        outcome = outcome_of(trained_here(tiny_pin, "run", **WHOLE_STEPS))
        assert not outcome.gradient_checkpointing
        return outcome.losses, weights("run")


def assert_learned_like(unsplit, outcome):
    unsplit_losses, unsplit_weights = unsplit
    assert outcome.losses == pytest.approx(unsplit_losses, rel=1e-5)
    torch.testing.assert_close(weights("run"), unsplit_weights, atol=2e-5, rtol=0)


def watch_batches(monkeypatch, max_rows=None):
    """Returns a list that gets the number of rows in each batch. Memory runs out on more than `max_rows`."""
    row_counts = []
    summed_loss = steps.summed_loss

    def watched_loss(model, head, packer, batch, config):
        if max_rows is not None and len(batch["lengths"]) > max_rows:
            raise torch.OutOfMemoryError
        row_counts.append(len(batch["lengths"]))
        return summed_loss(model, head, packer, batch, config)

    monkeypatch.setattr(steps, "summed_loss", watched_loss)
    return row_counts


def train_past_setbacks(job):
    """Starts training again after each setback, as the launcher does. Returns their number."""
    for setback_count in range(20):
        try:
            trainer.train(job, "torch")
        except SetbackError:
            continue
        return setback_count
    pytest.fail("Training would start again for ever.")


@pytest.mark.parametrize(("max_tokens", "recomputes"), [(200, False), (40, True), (0, True)])
def test_a_small_memory_gives_more_batches_and_the_same_model(tiny_pin, unsplit, monkeypatch, max_tokens, recomputes):
    measure_budget = trainer.measure_budget

    def measure_small_budget(*arguments):
        budget = measure_budget(*arguments)
        return dataclasses.replace(budget, max_bytes=budget.size.bytes_for(max_tokens, recomputed_layers=0))

    monkeypatch.setattr(trainer, "measure_budget", measure_small_budget)
    row_counts = watch_batches(monkeypatch)

    outcome = outcome_of(trained_here(tiny_pin, "run", **WHOLE_STEPS))

    assert max(row_counts) < len(ROWS)
    assert outcome.gradient_checkpointing == recomputes
    assert_learned_like(unsplit, outcome)


def test_batch_size_still_limits_a_batch_and_with_accumulation_sets_the_step(tiny_pin, monkeypatch):
    row_counts = watch_batches(monkeypatch)

    outcome = outcome_of(trained_here(tiny_pin, "run", batch_size=2, accumulation=2, epochs=1))

    assert row_counts == [2, 2, 1]
    assert len(outcome.losses) == 2


def test_after_memory_runs_out_training_takes_less_and_gives_the_same_model(tiny_pin, unsplit, monkeypatch):
    watch_batches(monkeypatch, max_rows=2)
    job = job_for(tiny_pin, "run", **WHOLE_STEPS)

    assert train_past_setbacks(job) > 0

    assert_learned_like(unsplit, outcome_of(job))


@pytest.mark.parametrize("gradient_checkpointing", [None, False])
def test_a_row_that_can_never_fit_ends_training_with_the_remedies(tiny_pin, monkeypatch, gradient_checkpointing):
    watch_batches(monkeypatch, max_rows=0)
    job = job_for(tiny_pin, "run", batch_size=1, gradient_checkpointing=gradient_checkpointing)

    with pytest.raises(SureError, match=r"one row .* validate\.max_tokens"):
        train_past_setbacks(job)


def test_rows_per_step_and_accumulation_are_refused_together():
    assert TrainConfig(rows_per_step=6, batch_size=2).count_step_rows(ranks=4) == 6
    with pytest.raises(ValueError, match="remove `accumulation`"):
        TrainConfig(rows_per_step=6, accumulation=2)


@pytest.mark.parametrize("family", FAMILIES)
def test_fused_layers_give_the_logits_and_gradients_of_the_stock_ones(family_pin, family):
    model = loader.load_base(family_pin(family), torch.float32)
    make_trainable(model, TrainConfig())
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "lora_B" in name or "norm" in name:  # These start at 0 or 1, which would hide a mistake.
            torch.nn.init.normal_(weight, std=0.3)
    trained = [weight for weight in model.parameters() if weight.requires_grad]

    def compute_logits_and_gradients():
        logits = model(input_ids=torch.arange(20, 30)[None]).logits
        return logits, torch.autograd.grad(logits.square().mean(), trained)

    stock = compute_logits_and_gradients()
    fuse_layers(model)

    torch.testing.assert_close(compute_logits_and_gradients(), stock)
