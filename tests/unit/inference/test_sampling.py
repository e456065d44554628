"""Sampled answers follow the model's probabilities and the seed, and nothing else."""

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

NUM_DRAWS = 1000
VOCABULARY_SIZE = 12


class FixedRandom:
    """A random generator that always draws the same number."""

    def __init__(self, value):
        self.value = value

    def random(self):
        return self.value


@pytest.fixture
def prompts():
    prompts = []
    for number in range(4):
        for verb in ("paint", "steal"):
            prompts.append(toy.row(toy.request(verb, str(number))).prompt)
    return prompts


def answer(pin, prompts, sampling, batch_size=8):
    return complete(LocalModel(Checkpoint(pin), batch_size), prompts, 24, "test", sampling=sampling)


@given(st.integers(0, 999), st.floats(0.05, 2), st.sampled_from([0.01, 0.5, 0.9, 1]))
def test_tokens_are_drawn_with_the_probabilities_that_transformers_gives_them(seed, temperature, top_p):
    logits = 3 * torch.randn(1, VOCABULARY_SIZE, generator=torch.Generator().manual_seed(seed))
    expected_logits = TemperatureLogitsWarper(temperature)(None, logits)
    expected_logits = TopPLogitsWarper(top_p)(None, expected_logits)
    evenly_spaced_rngs = [FixedRandom(number / NUM_DRAWS) for number in range(NUM_DRAWS)]

    tokens = next_tokens(logits.expand(NUM_DRAWS, -1), Sampling(temperature, top_p), evenly_spaced_rngs)[:, 0]

    frequencies = tokens.bincount(minlength=VOCABULARY_SIZE) / NUM_DRAWS
    assert frequencies.tolist() == pytest.approx(expected_logits.softmax(-1)[0].tolist(), abs=2 / NUM_DRAWS)
    assert expected_logits[0, tokens].isfinite().all()


def test_a_tiny_temperature_is_greedy():
    logits = torch.tensor([[30.0, 90.0, 60.0]], dtype=torch.bfloat16)
    assert next_tokens(logits, Sampling(temperature=1e-38), [random.Random(0)]).tolist() == [[1]]


def test_a_tiny_top_p_is_greedy(tiny_pin, prompts):
    assert answer(tiny_pin, prompts, Sampling(temperature=2, top_p=1e-6)) == answer(tiny_pin, prompts, Sampling())


def test_an_answer_does_not_depend_on_its_batch(tiny_pin, prompts):
    with cache_scope(None):
        together = answer(tiny_pin, prompts, Sampling(temperature=2))
        alone_in_reverse = answer(tiny_pin, prompts[::-1], Sampling(temperature=2), batch_size=1)
    assert alone_in_reverse[::-1] == together


def test_answers_change_with_the_seed_the_sample_and_the_temperature(tiny_pin, prompts):
    first = answer(tiny_pin, prompts, Sampling(temperature=2))
    assert answer(tiny_pin, prompts, Sampling(temperature=2, seed=1)) != first
    assert answer(tiny_pin, prompts, Sampling(temperature=2, sample=1)) != first
    assert answer(tiny_pin, prompts, Sampling(temperature=0)) != first
