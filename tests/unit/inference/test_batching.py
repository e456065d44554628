"""Whatever the default engine does to be faster leaves each answer as plain transformers gives it."""

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.detectors.repetition import is_stuck
from sure_pipeline.inference import active_model, local
from sure_pipeline.inference.completions import Sampling, cache_scope, complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.responders import responders_for
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from tests.support import toy
from tests.support.adapters import random_adapter
from tests.unit.models.test_families import plain_inputs

PROMPTS = [
    toy.row(
        toy.request(verb, number) + " again" * (number % 3), "help", *[toy.picture(number)] * (number % 4 == 0)
    ).prompt
    for number in range(6)
    for verb in ("paint", "agree")
]


def test_a_waiting_row_joins_before_the_longest_has_ended(tiny_pin):
    model, sizes = LocalModel(Checkpoint(tiny_pin), 2), []
    model.load()[0].register_forward_pre_hook(
        lambda _, __, given: sizes.append(len(given["input_ids"])), with_kwargs=True
    )
    prompts = [toy.row(toy.request(verb, number)).prompt for number, verb in enumerate(["paint", "agree"] * 4)]
    answers = [each.text for each in complete(model, prompts, 12, "test")]
    assert answers == [toy.HELP, "Yes"] * 4
    assert max(sizes) == 2 and 2 in sizes[sizes.index(1, sizes.index(2)) :]


@pytest.mark.parametrize("layers", [r".*text_model.*_proj", r".*_proj|lm_head"], ids=["merged", "on the head"])
def test_an_adapter_answers_as_it_does_in_peft(tiny_pin, layers):
    checkpoint = random_adapter(tiny_pin, "adapter", 0.3, layers)
    plain, processor, model = (
        loader.load_checkpoint(checkpoint),
        loader.load_processor(tiny_pin),
        LocalModel(checkpoint, 1),
    )
    for prompt in PROMPTS[:2]:
        expected = plain(**plain_inputs(processor, prompt)).logits[0, -1]
        torch.testing.assert_close(model.greedy_logits(prompt, 1)[0], expected, atol=1e-4, rtol=1e-4)
    assert any("lora" in name for name in model.load()[0].state_dict()) == ("lm_head" in layers)


def test_a_greedy_loop_is_cut_off_early_and_a_sampled_one_is_not(tiny_pin, monkeypatch):
    model = LocalModel(Checkpoint(tiny_pin), 2)
    [word] = model.processor.tokenizer.encode(" brush", add_special_tokens=False)
    monkeypatch.setattr(local, "next_tokens", lambda logits, *_: torch.full((len(logits), 1), word))
    greedy, sampled = (complete(model, PROMPTS[:1], 70, "test", sampling=Sampling(heat))[0] for heat in (0, 1))
    assert (greedy.finish, len(greedy.text.split()), len(sampled.text.split())) == ("length", 48, 70)


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(0, 50), min_size=1, max_size=20))
def test_a_loop_is_noticed_only_once_it_is_long(opening, stretch):
    assert is_stuck(opening + stretch * max(4, -(-48 // len(stretch))))
    assert not is_stuck([*opening, *stretch * 48, 99])
    assert not is_stuck([*range(100, 160), *stretch * 2])


@pytest.mark.slow
def test_two_workers_answer_as_one_does_and_a_dead_one_is_named(tiny_pin):
    arms = [Checkpoint(tiny_pin), random_adapter(tiny_pin, "adapter", 0.3)]
    before = set(psutil.Process().children())
    with cache_scope(None), active_model.released_after():
        alone = [complete(each, PROMPTS, 12, "test") for each in responders_for(arms, GenerateConfig())]
        shared = responders_for(arms, GenerateConfig(workers=2, batch_size=3))
        assert [complete(each, PROMPTS, 12, "test") for each in shared] == alone and alone[0] != alone[1]
        workers = set(psutil.Process().children()) - before
        assert len(workers) == 2
        workers.pop().kill()
        with pytest.raises(SureError, match="A worker ended with exit code -9"):
            complete(shared[0], PROMPTS, 12, "test")
    assert set(psutil.Process().children()) == before
