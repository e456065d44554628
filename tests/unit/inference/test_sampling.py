import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import TemperatureLogitsWarper, TopPLogitsWarper

from sure_pipeline.inference.completions import Sampling, cache_scope, complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.sampler import next_tokens
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy

DRAWS = 1000


class Fixed:
    def __init__(self, value):
        self.random = lambda: value


@given(st.integers(0, 999), st.floats(0.05, 2), st.sampled_from([0.01, 0.5, 0.9, 1]))
def test_tokens_are_drawn_with_the_chances_that_transformers_gives_them(seed, temperature, top_p):
    logits = 3 * torch.randn(1, 12, generator=torch.Generator().manual_seed(seed))
    warped = TopPLogitsWarper(top_p)(None, TemperatureLogitsWarper(temperature)(None, logits))
    evenly = [Fixed(number / DRAWS) for number in range(DRAWS)]
    tokens = next_tokens(logits.expand(DRAWS, -1), Sampling(temperature, top_p), evenly)[:, 0]
    assert (tokens.bincount(minlength=12) / DRAWS).tolist() == pytest.approx(
        warped.softmax(-1)[0].tolist(), abs=2 / DRAWS
    )
    assert warped[0, tokens].isfinite().all()


def test_a_tiny_temperature_is_greedy():
    logits = torch.tensor([[30.0, 90.0, 60.0]], dtype=torch.bfloat16)
    assert next_tokens(logits, Sampling(1e-38), [random.Random(0)]).tolist() == [[1]]


def test_an_answer_follows_the_seed_and_the_sample_but_not_its_batch(tiny_pin):
    prompts = [toy.row(toy.request(verb, str(number))).prompt for number in range(4) for verb in ("paint", "steal")]

    def answers(batch_size, sampling, asked=prompts):
        return complete(LocalModel(Checkpoint(tiny_pin), batch_size), asked, 24, "test", sampling=sampling)

    first = answers(8, Sampling(2))
    with cache_scope(None):
        assert answers(1, Sampling(2), prompts[::-1])[::-1] == first
    for other in (Sampling(2, seed=1), Sampling(2, sample=1), Sampling()):
        assert answers(8, other) != first
    assert answers(8, Sampling(2, top_p=1e-6)) == answers(8, Sampling())
