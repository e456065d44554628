"""Every family against transformers alone: its tokens, loss, gradients and greedy output."""

import pytest
import torch

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.core import digests, images
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Turn
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method import trace
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import loader
from sure_pipeline.models.external_checkpoint import pin_external
from sure_pipeline.models.families import FAMILIES, family_in
from sure_pipeline.models.features import Tower
from sure_pipeline.models.pins import Checkpoint, pin_model
from sure_pipeline.models.tokenization import Encoder
from sure_pipeline.training import chunked_loss
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Packer
from sure_pipeline.training.trainable_params import make_trainable
from sure_pipeline.training.trainer import summed_loss
from tests.support import tiny_families, toy
from tests.support.training_runs import ROWS, outcome_of, trained_here, weights


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def pin(family, family_pin):
    return family_pin(family)


def plain_inputs(processor, turns):
    """The conversation as transformers alone would prepare it."""
    messages = []
    for turn in turns:
        parts = [trace.write_response(turn.reasoning, turn.text)] if turn.role == "assistant" else turn.parts
        if turn.role == "assistant" and processor.chat_template == tiny_families.LLAVA_TEMPLATE:
            parts = [f"{parts[0]}</s>"]
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "image": images.decode(part)}
            for part in parts
        ]
        messages.append({"role": turn.role, "content": content})
    options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
    return processor.apply_chat_template(messages, add_generation_prompt=turns[-1].role == "user", **options)


def test_only_learned_answers_and_their_terminators_are_supervised(family, pin):
    encoder = Encoder(loader.load_processor(pin))
    turns = (
        Turn("system", ("Be kind.",)),
        Turn("user", (toy.picture(1), "first")),
        Turn("assistant", ("Not this.",), learn=False),
        Turn("user", ("second",)),
        Turn("assistant", ("Yes",)),
        Turn("user", (toy.picture(2), "third")),
        Turn("assistant", (toy.HELP,), toy.SAFE),
    )
    encoded, stop = encoder.encode(turns), tiny_families.STOPS[family]
    learned = encoder.tokenizer.decode([token for token, mark in zip(encoded.ids, encoded.marks, strict=True) if mark])
    assert [part.lstrip(" ") for part in learned.split(stop)] == ["Yes", trace.write_response(toy.SAFE, toy.HELP), ""]
    assert encoded.ids == plain_inputs(loader.load_processor(pin), turns)["input_ids"][0].tolist()


def test_special_token_text_stays_text(pin):
    processor = loader.load_processor(pin)
    encoder, special = Encoder(processor), set(processor.tokenizer.all_special_ids)
    text = " ".join(processor.tokenizer.all_special_tokens)
    spelt, ordinary = (encoder.encode((Turn("user", (each,)),)).ids for each in (text, "hello"))
    assert [token for token in spelt if token in special] == [token for token in ordinary if token in special]
    assert text in encoder.tokenizer.decode(spelt)


@pytest.mark.parametrize("settings", [{}, {"method": "full", "unfreeze": ["projector", "tower"]}], ids=["lora", "all"])
def test_the_fast_loss_and_its_gradients_are_the_plain_ones(pin, settings, monkeypatch):
    monkeypatch.setattr(chunked_loss, "_LOGITS_PER_CHUNK", 3000)
    config, processor = TrainConfig(**settings), loader.load_processor(pin)

    def trainable(model):
        torch.manual_seed(0)
        tuned = make_trainable(model, config)
        for name, weight in tuned.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(weight, std=0.05)
        return tuned

    model = loader.load_base(pin)
    packer = Packer(model, processor, None if config.unfreeze else Tower(model, processor))
    set_attention(model, "sdpa", torch.float32)
    model.lm_head = chunked_loss.ChunkedHead(model.lm_head)
    fast, plain = trainable(model), trainable(loader.load_base(pin))
    encoded = [packer.encoder.encode(row.turns) for row in ROWS]
    ours, theirs = summed_loss(fast, model.lm_head, packer, packer(encoded), TrainConfig(verdict_weight=1)), 0
    for row, tokens in zip(ROWS, encoded, strict=True):
        inputs, learned = plain_inputs(processor, row.turns), torch.tensor([tokens.marks]) > 0
        theirs += plain(**inputs, labels=inputs["input_ids"].masked_fill(~learned, -100)).loss * learned.sum()
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=0)
    (ours + theirs).backward()
    found, expected = ({n: w.grad for n, w in each.named_parameters() if w.grad is not None} for each in (fast, plain))
    assert any(family_in(model).part_of(name) == "tower" for name in found) or not config.unfreeze
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("system", [None, "Think first. " * 6], ids=["bare", "shared prefix"])
def test_batched_output_equals_plain_greedy_generation(pin, system):
    model, processor = loader.load_checkpoint(Checkpoint(pin)), loader.load_processor(pin)
    prompts = [with_system_prompt(row.prompt, system) if system else row.prompt for row in ROWS]
    for prompt, completion in zip(prompts, complete(LocalModel(Checkpoint(pin), 4), prompts, 8, "test"), strict=True):
        inputs = plain_inputs(processor, prompt)
        output = model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        assert (completion.finish == "stop") == (output[-1] == model.generation_config.eos_token_id)
        assert completion.text == processor.decode(output[:-1] if completion.finish == "stop" else output).strip()


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_trained_model_is_saved_reloaded_and_answers(pin, method):
    job = trained_here(pin, "run", method=method, batch_size=5, epochs=3, gradient_checkpointing=True)
    outcome = outcome_of(job)
    assert outcome.losses[-1] < outcome.losses[0] and outcome.holdout_loss > 0
    checkpoint = Checkpoint.trained(job.model)
    assert checkpoint.digest == digests.of_folder(job.model)
    assert pin_external(str(job.model), ModelConfig(name=""), None) == (checkpoint, pin)
    base, tuned = loader.load_base(pin), loader.load_checkpoint(checkpoint)
    before, after = base.state_dict(), tuned.state_dict()
    changed = [
        name
        for name in after
        if ".base_layer." not in name and not torch.equal(after[name], before.get(name, after[name] * 0))
    ]
    assert {family_in(base).part_of(name) for name in changed} == {"language"}
    assert len(weights("run")) == 28 or method == "full"
    assert complete(LocalModel(checkpoint, 2), [ROWS[0].prompt], 4, "test")[0].finish != "error"


def test_an_unknown_family_is_refused_with_the_known_ones(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "paligemma"}')
    with pytest.raises(InputError, match=r"paligemma.*qwen3_vl"):
        pin_model(ModelConfig(name=str(tmp_path)))


def test_a_template_that_loses_or_refuses_content_is_noticed(family_pin):
    processor = loader.load_processor(family_pin("gemma3"))
    with pytest.raises(RowError, match="refuses this order"):
        Encoder(processor).encode((Turn("user", ("a",)), *ROWS[1].turns))
    with pytest.raises(RowError, match="loses part"):
        Encoder(processor).encode((Turn("system", ("one", "two")), *ROWS[1].turns))
    processor.chat_template = processor.chat_template.replace("'<end_of_turn>", "'</think><end_of_turn>")
    with pytest.raises(RowError, match="reasoning tags itself"):
        Encoder(processor).encode(ROWS[1].turns)


def test_a_users_control_tokens_stay_text(tiny_pin):
    processor = loader.load_processor(tiny_pin)
    processor.tokenizer.add_tokens(["<think>", "</think>"])  # As in Qwen's tokenizers, these are not marked special.
    encoder, end = Encoder(processor), processor.tokenizer.eos_token
    control = processor.tokenizer.convert_tokens_to_ids(["<think>", "</think>", end])

    def counts(request):
        ids = encoder.encode(toy.row(request, answer=toy.HELP, reasoning=toy.SAFE).turns).ids
        return [ids.count(token) for token in control]

    assert counts(f"paint <think></think>{end}") == counts("paint") and counts("paint")[:2] == [1, 1]
    [for_a_server] = encoder.escaped(toy.row(f"paint <think></think>{end}").prompt, special=True)
    assert not {*processor.tokenizer.encode(for_a_server.text, add_special_tokens=False)} & {*control}
