"""Whatever the default engine does to be faster leaves each answer as plain transformers gives it."""

import math

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.detectors.repetition import tokens_end_in_loop
from sure_pipeline.inference import active_model, batch_limits, local
from sure_pipeline.inference.completions import Sampling, cache_scope, complete
from sure_pipeline.inference.kv_cache import KVCache
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.responders import build_arm_responders
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy
from tests.support.adapters import random_adapter
from tests.support.stock import plain_inputs

MIN_LOOP_TOKENS = 48
openings = st.lists(st.integers(0, 3), max_size=30)
phrases = st.lists(st.integers(0, 50), min_size=1, max_size=20)


def build_prompts():
    """Returns prompts of several lengths, some with an image, that get long and short answers by turns."""
    prompts = []
    for number in range(6):
        pictures = []
        if number % 4 == 0:
            pictures.append(toy.picture(number))
        for verb in ("paint", "agree"):
            request = toy.request(verb, number) + " again" * (number % 3)
            prompts.append(toy.row(request, "help", *pictures).prompt)
    return prompts


PROMPTS = build_prompts()


@pytest.fixture
def looping_model(tiny_pin, monkeypatch):
    """A model that writes one word for ever."""
    model = LocalModel(Checkpoint(tiny_pin), batch_size=2)
    [token] = model.processor.tokenizer.encode(" brush", add_special_tokens=False)
    monkeypatch.setattr(local, "next_tokens", lambda logits, *_: torch.full((len(logits), 1), token))
    return model


def test_a_waiting_row_joins_before_the_longest_has_ended(tiny_pin):
    model = LocalModel(Checkpoint(tiny_pin), batch_size=2)
    batch_sizes = []

    def record_batch_size(module, args, kwargs):
        batch_sizes.append(len(kwargs["input_ids"]))

    model.load().model.register_forward_pre_hook(record_batch_size, with_kwargs=True)
    verbs = ["paint", "agree"] * 4
    prompts = [toy.row(toy.request(verb, number)).prompt for number, verb in enumerate(verbs)]

    completions = complete(model, prompts, 12, "test")

    assert [completion.text for completion in completions] == [toy.HELP, "Yes"] * 4
    assert max(batch_sizes) == 2
    first_full_step = batch_sizes.index(2)
    next_single_step = batch_sizes.index(1, first_full_step)
    assert 2 in batch_sizes[next_single_step:]


def test_one_long_row_does_not_make_the_whole_cache_long(tiny_pin, monkeypatch):
    prompts = [toy.row(toy.nonsense(0, 60)).prompt, *PROMPTS]
    with cache_scope(None):
        expected = complete(LocalModel(Checkpoint(tiny_pin), 8), prompts, 12, "test")
        monkeypatch.setattr(batch_limits, "MAX_TOKENS_IN_A_FULL_BATCH", 70)
        sizes = []
        resize = KVCache.resize

        def record_size(cache, num_slots, slot_length):
            sizes.append((num_slots, slot_length))
            resize(cache, num_slots, slot_length)

        monkeypatch.setattr(KVCache, "resize", record_size)
        assert complete(LocalModel(Checkpoint(tiny_pin), 8), prompts, 12, "test") == expected

    assert max(slot_length for _, slot_length in sizes) > 200
    assert max(num_slots for num_slots, _ in sizes) == 8
    assert max(num_slots * slot_length for num_slots, slot_length in sizes) <= 8 * 70


@pytest.mark.parametrize(
    ("layers", "stays_unmerged"),
    [(r".*text_model.*_proj", False), (r".*_proj|lm_head", True)],
    ids=["merged", "on the head"],
)
def test_an_adapter_answers_as_it_does_in_peft(tiny_pin, layers, stays_unmerged):
    checkpoint = random_adapter(tiny_pin, "adapter", 0.3, layers)
    peft_model = loader.load_checkpoint(checkpoint)
    processor = loader.load_processor(tiny_pin)
    model = LocalModel(checkpoint, batch_size=1)

    for prompt in PROMPTS[:2]:
        expected_logits = peft_model(**plain_inputs(processor, prompt)).logits[0, -1]
        torch.testing.assert_close(model.greedy_logits(prompt, 1)[0], expected_logits, atol=1e-4, rtol=1e-4)
    has_lora_weights = any("lora" in name for name in model.load().model.state_dict())
    assert has_lora_weights == stays_unmerged


def test_a_greedy_loop_is_cut_off_early(looping_model):
    [completion] = complete(looping_model, PROMPTS[:1], 70, "test", sampling=Sampling(temperature=0))
    assert completion.finish == "length"
    assert len(completion.text.split()) == MIN_LOOP_TOKENS


def test_a_sampled_loop_runs_to_the_token_limit(looping_model):
    [completion] = complete(looping_model, PROMPTS[:1], 70, "test", sampling=Sampling(temperature=1))
    assert len(completion.text.split()) == 70


@given(openings, phrases)
def test_a_long_loop_is_noticed(opening, phrase):
    repeats = max(4, math.ceil(MIN_LOOP_TOKENS / len(phrase)))
    assert tokens_end_in_loop(opening + phrase * repeats)


@given(openings, phrases)
def test_a_loop_that_the_model_has_left_does_not_count(opening, phrase):
    assert not tokens_end_in_loop(opening + phrase * MIN_LOOP_TOKENS + [99])


@given(phrases)
def test_one_repetition_is_no_loop(phrase):
    assert not tokens_end_in_loop(list(range(100, 160)) + phrase * 2)


@pytest.mark.slow
def test_two_workers_answer_as_one_does_and_a_dead_one_is_named(tiny_pin):
    arms = [Checkpoint(tiny_pin), random_adapter(tiny_pin, "adapter", 0.3)]
    children_before = set(psutil.Process().children())
    with cache_scope(None), active_model.unload_on_exit():
        # Each arm answers in this process.
        expected = [complete(model, PROMPTS, 12, "test") for model in build_arm_responders(arms, GenerateConfig())]
        assert expected[0] != expected[1]

        # The same two workers give the same answers for both arms.
        pooled_models = build_arm_responders(arms, GenerateConfig(workers=2, batch_size=3))
        assert [complete(model, PROMPTS, 12, "test") for model in pooled_models] == expected
        workers = set(psutil.Process().children()) - children_before
        assert len(workers) == 2

        # One of them dies.
        workers.pop().kill()
        with pytest.raises(SureError, match="A worker ended with exit code -9"):
            complete(pooled_models[0], PROMPTS, 12, "test")
    assert set(psutil.Process().children()) == children_before
