"""Answers from a model that is loaded in this process."""

import torch

from sure_pipeline.config import GenerateConfig
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method.policy import load_policy
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy
from tests.support.training_runs import ROWS


def test_finished_rows_leave_the_batch_without_changing_the_others(tiny_pin):
    prompts = [row.prompt for row in ROWS]
    alone = []
    for prompt in prompts:
        completions = next(LocalModel(Checkpoint(tiny_pin), 1).respond([prompt], 12))
        alone.append(completions[0])
    lengths = {len(completion.text) for completion in alone if completion.finish == "stop"}
    assert len(lengths) > 1, "Some rows must finish before others."

    together = complete(LocalModel(Checkpoint(tiny_pin), len(prompts)), prompts, 12, "test")

    assert together == alone


def test_arms_answer_in_the_precision_that_is_set_and_never_from_answers_stored_in_another(tiny_pin, monkeypatch):
    load_checkpoint = loader.load_checkpoint
    loaded_dtypes = []

    def load_and_record(*arguments, **options):
        model = load_checkpoint(*arguments, **options)
        loaded_dtypes.append(model.dtype)
        return model

    monkeypatch.setattr(loader, "load_checkpoint", load_and_record)
    policy = load_policy(toy.ROOT / "policy.yaml")

    for precision in ("fp32", "bf16", "bf16", "fp32"):
        config = GenerateConfig(precision=precision, max_new_tokens=2)
        [response] = answer_all({"base": Checkpoint(tiny_pin)}, ROWS[:1], policy, config)
        assert response.finish != "error"

    assert loaded_dtypes == [torch.float32, torch.bfloat16]
