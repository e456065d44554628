"""The saved model is loaded again, and must give the logits that the trained one gave."""

import pytest
import safetensors.torch

from sure_pipeline.core.errors import SureError
from sure_pipeline.training import attention
from tests.support.training_runs import outcome_of, trained_here, weights


def test_an_adapter_that_was_saved_with_wrong_values_is_refused(tiny_pin):
    job = trained_here(tiny_pin, "run")
    zeroed = {name: weight * 0 for name, weight in weights("run").items()}
    safetensors.torch.save_file(zeroed, job.model / "adapter_model.safetensors")

    with pytest.raises(SureError, match="differs from the trained one"):
        outcome_of(job)


def test_an_adapter_that_was_saved_with_wrong_names_is_refused(tiny_pin):
    job = trained_here(tiny_pin, "run", epochs=0)
    renamed = {name.replace("layers.0", "blocks.0"): weight for name, weight in weights("run").items()}
    safetensors.torch.save_file(renamed, job.model / "adapter_model.safetensors")

    with pytest.raises(SureError, match="does not fit"):
        outcome_of(job)


def test_one_wrong_logit_is_noticed(tiny_pin):
    job = trained_here(tiny_pin, "run", epochs=0)
    probe = safetensors.torch.load_file(job.logits_file)
    probe["logits"][0, 0] += 0.01
    safetensors.torch.save_file(probe, job.logits_file)

    with pytest.raises(SureError, match="a logit is off"):
        outcome_of(job)


def test_rows_that_see_each_other_are_noticed(tiny_pin, monkeypatch):
    def attend_across_rows(*arguments, row_lengths, **options):
        return attention.sdpa_attention_forward(*arguments, **options)

    monkeypatch.setitem(attention.transformers.AttentionInterface._global_mapping, "rows", attend_across_rows)

    with pytest.raises(SureError, match="differs from the trained one"):
        outcome_of(trained_here(tiny_pin, "run", epochs=0))
