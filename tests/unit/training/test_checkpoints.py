"""What a checkpoint holds, and which ones a run resumes from."""

from types import SimpleNamespace

import pytest
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.models import loader
from sure_pipeline.training import checkpoints, trainer
from sure_pipeline.training.trainable import make_trainable
from tests.support.training_runs import ROWS, outcome_of, trained_here, weights


@pytest.mark.parametrize("is_first_rank", [False, True])
def test_a_save_under_zero_2_copies_only_the_adapter_and_only_on_the_first_rank(tiny_pin, monkeypatch, is_first_rank):
    from deepspeed.checkpoint import utils

    copied_names = []
    monkeypatch.setattr(utils, "clone_tensors_for_torch_save", copied_names.extend)
    zero_2_trainer = SimpleNamespace(
        is_deepspeed_enabled=True,
        deepspeed=SimpleNamespace(zero_optimization_stage=lambda: 2),
        model=make_trainable(loader.load_base(tiny_pin), TrainConfig()),
        args=SimpleNamespace(should_save=is_first_rank),
        _save=lambda *_: None,
    )

    trainer.WeightedTrainer.save_model(zero_2_trainer, "out")

    assert bool(copied_names) == is_first_rank
    assert all("lora_" in name for name in copied_names)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_only_a_whole_checkpoint_of_the_same_run_is_resumed(tiny_pin, monkeypatch, method):
    mark_complete = checkpoints.mark_complete_and_remove_older

    def interrupt_the_save_of_step_5(checkpoint):
        if checkpoints.step_of(checkpoint) == 5:
            raise KeyboardInterrupt
        mark_complete(checkpoint)

    unbroken = outcome_of(trained_here(tiny_pin, "unbroken", method=method))
    checkpoints.discard_finished_and_stale(unbroken.checkpoints)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "mark_complete_and_remove_older", interrupt_the_save_of_step_5)
        with pytest.raises(KeyboardInterrupt):
            trained_here(tiny_pin, "broken", method=method, checkpoint_minutes=0)

    # A run on other data starts from the beginning.
    other = outcome_of(trained_here(tiny_pin, "other", method=method, rows=ROWS[::-1]))
    assert other.resumed_from_step == 0

    # The same run goes on from its last whole checkpoint, and ends with the same weights.
    resumed = outcome_of(trained_here(tiny_pin, "resumed", method=method))
    assert resumed.resumed_from_step == 4
    assert len(resumed.losses) == 6
    torch.testing.assert_close(weights("resumed"), weights("unbroken"), atol=0, rtol=0)

    # A checkpoint with a damaged file is passed over, even if the file has the right size.
    optimizer = checkpoints.find_latest(resumed.checkpoints) / "optimizer.pt"
    optimizer.write_bytes(bytes(optimizer.stat().st_size))
    assert checkpoints.find_latest(resumed.checkpoints) is None
