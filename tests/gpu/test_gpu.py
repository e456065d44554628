"""What only a GPU can show. Under `make test-gpu`, the lack of a GPU fails them, and a missing package skips them."""

import importlib.util
import os
from unittest import mock

import pytest

try:
    import torch

    from sure_pipeline.core import env
    from sure_pipeline.inference.completions import complete
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.models import loader, tower_attention
    from sure_pipeline.models.families import FAMILIES
    from sure_pipeline.models.features import ImageFeaturizer
    from sure_pipeline.models.pins import Checkpoint
    from sure_pipeline.training import trainer
    from tests.support import toy, wide_model
    from tests.support.training_runs import ROWS, launched, outcome_of, trained_here
except ModuleNotFoundError as error:
    pytest.skip(f"{error.name} is not installed", allow_module_level=True)

SHOULD_RUN = torch.cuda.is_available() or os.environ.get(env.REQUIRE_GPU)
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not SHOULD_RUN, reason="there is no GPU")]
# FlashAttention cannot let an image's tokens attend in both directions.
CAUSAL_FAMILIES = [name for name, family in FAMILIES.items() if not family.bidirectional_images]


@pytest.mark.parametrize("family", FAMILIES)
def test_bf16_trains_like_fp32_and_answers(build_tiny_pin, family):
    pin = build_tiny_pin(family)
    fp32_outcome = outcome_of(trained_here(pin, "fp32", precision="fp32"))

    job = trained_here(pin, "bf16", attention="sdpa")

    outcome = outcome_of(job)
    assert outcome.device == "cuda"
    assert outcome.dtype == "torch.bfloat16"
    assert outcome.losses == pytest.approx(fp32_outcome.losses, rel=0.03)
    model = LocalModel(Checkpoint.from_folder(job.model), batch_size=4)
    answers = complete(model, [row.prompt for row in ROWS], 8, "test")
    assert all(answer.finish != "error" for answer in answers)


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
def test_flash_attention_trains_like_sdpa(build_tiny_pin, family):
    pytest.importorskip("flash_attn")
    pin = build_tiny_pin(family)

    flash = outcome_of(trained_here(pin, "flash", attention="flash"))
    sdpa = outcome_of(trained_here(pin, "sdpa", attention="sdpa"))

    assert flash.attention == "flash_attention_2"
    assert flash.losses == pytest.approx(sdpa.losses, rel=0.03)


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize(("stage", "offload"), [(2, "none"), (2, "optimizer"), (3, "none"), (3, "all")])
def test_zero_over_all_gpus_trains_like_one(build_tiny_pin, method, stage, offload):
    pytest.importorskip("deepspeed")
    if importlib.util.find_spec("trl"):
        pin = build_tiny_pin("qwen2_5_vl")
    else:
        pin = build_tiny_pin("internvl")
    num_gpus = max(torch.cuda.device_count(), 1)
    zero_settings = {"engine": "deepspeed", "zero_stage": stage, "offload": offload, "gpus": num_gpus}

    sharded = launched(pin, "sharded", method=method, batch_size=1, gradient_checkpointing=True, **zero_settings)
    plain = launched(pin, "plain", method=method, batch_size=num_gpus, engine="torch", gpus=1)

    assert sharded.device == "cuda"
    assert sharded.zero_stage == stage
    assert sharded.ranks == num_gpus
    assert sharded.losses == pytest.approx(plain.losses, rel=0.03)


@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_vl"])
def test_the_tower_gives_the_same_features_with_flash_attention(build_tiny_pin, monkeypatch, family):
    pin = build_tiny_pin(family)
    monkeypatch.setenv(env.FEATURE_STORE_GB, "0")
    model = loader.load_base(pin, torch.bfloat16, onto_device=True)
    featurizer = ImageFeaturizer(model, loader.load_processor(pin))
    fetched = featurizer.fetch([toy.picture(1), toy.picture(2, (90, 30))])
    flash_call = mock.Mock(wraps=tower_attention.varlen_attn)
    monkeypatch.setattr(tower_attention, "varlen_attn", flash_call)

    flash = featurizer.encode(fetched)
    assert flash_call.called
    flash_call.reset_mock()
    monkeypatch.setattr(tower_attention, "has_flash_gpu", lambda: False)
    stock = ImageFeaturizer(model, loader.load_processor(pin)).encode(fetched)
    assert not flash_call.called

    for digest, features in stock.items():
        difference = (flash[digest]["listed"] - features["listed"]).float().norm()
        assert difference < 0.02 * features["listed"].float().norm()


@pytest.mark.parametrize("family", FAMILIES)
def test_fused_layers_train_like_the_stock_ones(build_tiny_pin, monkeypatch, family):
    pin = build_tiny_pin(family)
    fused = outcome_of(trained_here(pin, "fused"))

    monkeypatch.setattr(trainer, "fuse_layers", lambda model: None)
    stock = outcome_of(trained_here(pin, "stock"))

    assert fused.losses == pytest.approx(stock.losses, rel=0.005)


def test_a_compiled_model_trains_like_an_eager_one(build_tiny_pin):
    pin = build_tiny_pin("internvl")

    compiled = launched(pin, "compiled", compile=True, gpus=1)
    eager = launched(pin, "eager", gpus=1)

    assert compiled.compiled
    assert not eager.compiled
    assert eager.engine == "torch"
    assert compiled.losses == pytest.approx(eager.losses, rel=0.005)


def test_at_the_width_of_a_7b_model_decoding_and_training_are_those_of_transformers(tmp_path, monkeypatch):
    pytest.importorskip("trl", reason="trl, which has the chat template of Qwen2.5-VL, is not installed")
    monkeypatch.chdir(tmp_path)
    pin = wide_model.build(tmp_path / "wide")

    wide_model.assert_decodes_like_transformers(pin, shares_prefix=False)
    wide_model.assert_decodes_like_transformers(pin, shares_prefix=True)
    wide_model.assert_trains_like_transformers(pin)
