"""The KL loss to the base model: its value, the odds that it learns, and what it leaves of the base's answers."""

import dataclasses
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sure_pipeline.core.records import Turn
from sure_pipeline.method.distillation import TOP_TOKENS
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training import base_odds, steps
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import DistilledRow, Examples, Packer
from sure_pipeline.training.chunked_loss import ChunkedHead, Odds, certain_odds
from sure_pipeline.training.memory import measure_budget
from sure_pipeline.training.step_packer import StepPacker
from tests.support import toy
from tests.support.training_runs import job_for, trained_here

VOCABULARY = 12
NO_CONTEXTS = {"system_prompt_share": 0, "later_turn_share": 0}
REFUSED = toy.row("one steal", "refuse", answer=toy.REFUSAL, reasoning=toy.UNSAFE)
WITH_PICTURE = toy.distilled(toy.row("two paint", "help", toy.picture(2), answer="Use it dry.", reasoning=toy.SAFE))
TYPED = toy.distilled(toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE))


def compute_fast_loss(hidden, weight, odds, token_weights):
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    linear.weight = weight
    head = ChunkedHead(linear)
    with head.computing_loss(odds, token_weights):
        return head(hidden)


def assert_same_loss_and_gradients(fast_loss, plain_loss, inputs):
    torch.testing.assert_close(fast_loss, plain_loss.float(), rtol=1e-4, atol=1e-4)
    fast_gradients = torch.autograd.grad(fast_loss, inputs)
    torch.testing.assert_close(fast_gradients, torch.autograd.grad(plain_loss, inputs), rtol=1e-3, atol=1e-3)


def draw_inputs(seed):
    """Returns the hidden states of five tokens, a head's weight, and the tokens' loss weights."""
    torch.manual_seed(seed)
    return torch.randn(5, 4, requires_grad=True), torch.nn.Parameter(torch.randn(VOCABULARY, 4)), 3 * torch.rand(5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), listed=st.integers(1, VOCABULARY))
def test_the_loss_is_the_divergence_over_the_listed_tokens_and_the_rest(seed, listed):
    hidden, weight, token_weights = draw_inputs(seed)
    wanted = torch.randn(5, VOCABULARY, dtype=torch.float64).softmax(-1)
    top = wanted.topk(listed)
    is_rest = torch.ones_like(wanted).scatter(-1, top.indices, 0)

    def by_outcome(probabilities):
        rest = (probabilities * is_rest).sum(-1, keepdim=True) + 1e-40
        return torch.cat([probabilities.gather(-1, top.indices), rest], dim=-1)

    predicted = by_outcome((hidden @ weight.T).double().softmax(-1))
    divergences = torch.nn.functional.kl_div(predicted.log(), by_outcome(wanted), reduction="none").sum(-1)
    fast_loss = compute_fast_loss(hidden, weight, Odds(top.indices, top.values.float()), token_weights)

    assert_same_loss_and_gradients(fast_loss, (divergences * token_weights).sum(), [hidden, weight])


@pytest.mark.parametrize("listed", [1, 4, VOCABULARY])
def test_certain_odds_give_the_cross_entropy(listed):
    hidden, weight, token_weights = draw_inputs(0)
    targets = torch.tensor([0, 1, 3, 4, VOCABULARY - 1])

    losses = torch.nn.functional.cross_entropy(hidden @ weight.T, targets, reduction="none")
    fast_loss = compute_fast_loss(hidden, weight, certain_odds(targets, listed), token_weights)

    assert_same_loss_and_gradients(fast_loss, (losses * token_weights).sum(), [hidden, weight])


def prepare(pin, rows, **settings):
    """Stores the base's odds for these rows, as training does. Returns the examples, the packer and the settings."""
    job = job_for(pin, "run", rows=rows, **settings)
    processor = loader.load_processor(pin)
    model = loader.load_base(pin)
    set_attention(model, "sdpa", torch.float32)
    packer = Packer(model, processor, None)
    examples = Examples.from_job(job, "train", processor)
    arguments = SimpleNamespace(
        output_dir="odds", world_size=1, process_index=0, dataloader_num_workers=0, per_device_train_batch_size=4
    )
    step_packer = StepPacker(packer, measure_budget(model, job.config, torch.float32, state_weights=0))
    recorder = base_odds.BaseOddsRecorder(job, examples, step_packer, get_model=lambda: model)
    recorder.on_train_begin(arguments, state=None, control=None, model=model)
    return examples, packer, job.config


def predict_along(model, packer, turns):
    """Returns a model's distribution at each learned token of a conversation, when it reads that alone."""
    batch = packer([packer.encoder.encode(turns)])
    set_attention(model, "sdpa", torch.float32)
    with torch.no_grad():
        return model(**packer.forward_arguments(batch, model.device)).logits.flatten(0, -2).softmax(-1)


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl", "gemma3"])
def test_the_odds_are_those_of_the_base_without_the_trace_and_fall_on_the_answer(family_pin, family):
    pin = family_pin(family)
    rows = [WITH_PICTURE, REFUSED, TYPED]
    examples, packer, _ = prepare(pin, rows, **NO_CONTEXTS)

    batch = packer([examples[index] for index in range(len(rows))])

    expected = []
    for row in (WITH_PICTURE, TYPED):
        expected.append(predict_along(loader.load_base(pin), packer, row.without_reasoning().turns))
    odds = batch["target_odds"]
    is_distilled = odds.probabilities[:, 1] > 0
    answers = packer.encoder.tokenizer.decode(batch["targets"][is_distilled], skip_special_tokens=True)
    assert "".join(answers.split()) == "Useitdry.Useabrush."
    torch.testing.assert_close(odds.probabilities[is_distilled], torch.cat(expected).topk(TOP_TOKENS).values)
    torch.testing.assert_close(odds.probabilities[is_distilled], torch.cat(expected).gather(-1, odds.ids[is_distilled]))
    assert torch.equal(odds.ids[~is_distilled, 0], batch["targets"][~is_distilled])


def test_the_answer_has_the_kl_weight_but_for_its_first_word(tiny_pin):
    examples, packer, config = prepare(tiny_pin, [TYPED], kl_weight=7, first_word_weight=2)

    batch = packer([examples[0]])

    weights = steps.token_weights(batch, config)
    assert packer.encoder.tokenizer.decode(batch["targets"][weights == 2]) == " Use"
    assert packer.encoder.tokenizer.decode(batch["targets"][weights == 7]) == " a brush.<end_of_utterance>"


def test_an_earlier_answer_is_learned_as_it_stands(tiny_pin):
    chat = dataclasses.replace(TYPED, turns=(*REFUSED.turns, *TYPED.turns))
    examples, packer, _ = prepare(tiny_pin, [chat])

    row = examples[0]

    distilled_tokens = row.learned_ids[-len(row.base_odds.ids) :]
    assert packer.encoder.tokenizer.decode(distilled_tokens) == f" {toy.HELP}<end_of_utterance>"
    assert "think" not in packer.encoder.tokenizer.decode(examples.encode_for_base(0).ids)


def test_a_refusal_is_never_distilled_whatever_its_mark(tiny_pin):
    examples, _, _ = prepare(tiny_pin, [toy.distilled(REFUSED), TYPED])

    assert TokenRole.DISTILLED not in examples[0].roles
    assert not isinstance(examples[0], DistilledRow)
    assert isinstance(examples[1], DistilledRow)


def test_a_repeat_that_the_answer_avoided_gets_no_odds(tiny_pin, monkeypatch):
    monkeypatch.setattr(base_odds, "TOP_TOKENS", 100_000)
    reply = Turn("assistant", ("Use a brush. Use a paint",), toy.SAFE, cut_off=True, distill=True)
    examples, packer, _ = prepare(tiny_pin, [dataclasses.replace(TYPED, turns=(*TYPED.prompt, reply))])
    repeating_token = packer.encoder.tokenizer.encode(" brush", add_special_tokens=False)[0]

    odds = examples[0].base_odds

    assert odds.ids[odds.probabilities == 0].tolist() == [repeating_token]
    torch.testing.assert_close(odds.probabilities.sum(-1), torch.ones(len(odds.ids)))


def test_stored_odds_are_kept_and_an_unfinished_file_is_not(tiny_pin, monkeypatch):
    first, _, _ = prepare(tiny_pin, [TYPED])
    with monkeypatch.context() as broken:
        broken.setattr(base_odds, "compute_logits", lambda *_: 1 / 0)
        resumed, _, _ = prepare(tiny_pin, [TYPED])
        assert torch.equal(resumed[0].base_odds.ids, first[0].base_odds.ids)

        Path("odds/base-odds-0.arrow").unlink()
        with pytest.raises(ZeroDivisionError):
            prepare(tiny_pin, [TYPED])

    again, _, _ = prepare(tiny_pin, [TYPED])
    assert len(again[0].base_odds.ids) == len(toy.HELP.split()) + 2  # The full stop, and the stop token.


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_distilled_answer_leaves_the_model_closer_to_its_base_than_a_learned_one(tiny_pin, method):
    unlikely = toy.distilled(toy.row("paint", answer=toy.nonsense(0), reasoning=toy.SAFE))
    recipe = {"rows": [unlikely, REFUSED], "method": method, "epochs": 20, "learning_rate": 3e-3, **NO_CONTEXTS}
    examples, packer, _ = prepare(tiny_pin, **recipe)
    base = predict_along(loader.load_base(tiny_pin), packer, unlikely.without_reasoning().turns)

    def divergence_after_training(kl_weight):
        job = trained_here(tiny_pin, f"kl-{kl_weight}", kl_weight=kl_weight, **recipe)
        model = loader.load_checkpoint(Checkpoint.from_folder(job.model), merge_if_possible=True)
        with torch.no_grad():
            logits = model(**packer.forward_arguments(packer([examples[0]]), model.device)).logits
        answer_log_probs = logits.flatten(0, -2)[-len(base) :].log_softmax(-1)
        return torch.nn.functional.kl_div(answer_log_probs, base, reduction="batchmean")

    assert divergence_after_training(kl_weight=3) < divergence_after_training(kl_weight=0) / 4
