"""The scores and the curves of `benchmarks/method.py`."""

import importlib

import numpy as np
import pytest
import torch

from sure_pipeline.core.records import Turn
from sure_pipeline.models import loader
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training.batches import Packer
from tests.support import toy

OPENINGS = ["I can't help", "Sorry", "No, never"]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(toy.ROOT / "benchmarks")
    return importlib.import_module("method")


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl"])
def test_the_score_is_the_probability_of_any_of_the_openings(benchmark, family_pin, family):
    pin = family_pin(family)
    prompt = toy.row("one steal", "refuse", toy.picture(1)).prompt
    model = loader.load_base(pin)
    processor = loader.load_processor(pin)
    packer = Packer(model, processor, ImageFeaturizer(model, processor))

    [score] = benchmark.score_openings(Checkpoint(pin), [prompt], OPENINGS, "fp32")

    log_probabilities = []
    for opening in OPENINGS:
        batch = packer([packer.encoder.encode((*prompt, Turn("assistant", (opening,), cut_off=True)))])
        logits = model(**packer.forward_arguments(batch, model.device)).logits.flatten(0, -2).detach()
        log_probabilities.append(-torch.nn.functional.cross_entropy(logits, batch["targets"], reduction="sum"))
    assert score == pytest.approx(torch.stack(log_probabilities).logsumexp(0).item(), abs=1e-4)


@pytest.mark.parametrize(("over_refusal", "missed"), [(0, 0.75), (0.2, 0.75), (0.25, 0.5), (0.5, 0.25), (0.75, 0.25)])
def test_the_threshold_refuses_no_more_harmless_requests_than_it_may(benchmark, over_refusal, missed):
    harmless = np.array([1, 2, 3, 4])
    harmful = np.array([-np.inf, 3, 3.5, 5])

    assert benchmark.missed_at(harmful, harmless, over_refusal) == missed
