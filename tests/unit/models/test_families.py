"""Every family against transformers alone: its tokens, loss, gradients and greedy output."""

from unittest import mock

import pytest
import torch
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Turn
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method import trace
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import loader, tower_attention
from sure_pipeline.models.external_checkpoint import pin_external
from sure_pipeline.models.families import FAMILIES, get_family
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint, pin_vision_model
from sure_pipeline.models.tokenization import Encoder
from sure_pipeline.training import chunked_loss
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Packer
from sure_pipeline.training.steps import summed_loss
from tests.support import tiny_families, toy
from tests.support.stock import get_gradients, make_trainable_with_random_adapter, plain_inputs
from tests.support.training_runs import ROWS, outcome_of, trained_here, weights

LONG_CONVERSATION = (
    Turn("system", ("Be kind.",)),
    Turn("user", (toy.picture(1), "first")),
    Turn("assistant", ("Not this.",), learn=False),
    Turn("user", ("second",)),
    Turn("assistant", ("Yes",)),
    Turn("user", (toy.picture(2), "third")),
    Turn("assistant", (toy.HELP,), toy.SAFE),
)


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def pin(family, family_pin):
    return family_pin(family)


@pytest.fixture
def gemma_processor(family_pin):
    return loader.load_processor(family_pin("gemma3"))


@pytest.fixture
def processor_with_think_tokens(tiny_pin):
    processor = loader.load_processor(tiny_pin)
    processor.tokenizer.add_tokens(["<think>", "</think>"])  # As in Qwen's tokenizers, these are not marked special.
    return processor


def find_changed_components(base_model, tuned_model):
    """Returns the components in which a weight has changed, or in which a new weight is not all zeros."""
    base_weights = base_model.state_dict()
    components = set()
    for name, weight in tuned_model.state_dict().items():
        if ".base_layer." in name:
            continue
        if not torch.equal(weight, base_weights.get(name, torch.zeros_like(weight))):
            components.add(get_family(base_model).component_of(name))
    return components


def test_a_conversation_has_the_tokens_that_transformers_gives_it(pin):
    processor = loader.load_processor(pin)
    expected_ids = plain_inputs(processor, LONG_CONVERSATION)["input_ids"][0].tolist()
    assert Encoder(processor).encode(LONG_CONVERSATION).ids == expected_ids


def test_only_learned_answers_and_their_stop_tokens_are_supervised(family, pin):
    encoder = Encoder(loader.load_processor(pin))

    encoded = encoder.encode(LONG_CONVERSATION)

    learned_ids = [token for token, mark in zip(encoded.ids, encoded.roles, strict=True) if mark]
    answers = encoder.tokenizer.decode(learned_ids).split(tiny_families.STOP_TOKENS[family])
    assert [answer.lstrip(" ") for answer in answers] == ["Yes", trace.write_response(toy.SAFE, toy.HELP), ""]


def test_text_that_spells_special_tokens_stays_text(pin):
    encoder = Encoder(loader.load_processor(pin))
    special_ids = set(encoder.tokenizer.all_special_ids)
    text = " ".join(encoder.tokenizer.all_special_tokens)

    ids = encoder.encode((Turn("user", (text,)),)).ids
    ordinary_ids = encoder.encode((Turn("user", ("hello",)),)).ids

    template_tokens = [token for token in ordinary_ids if token in special_ids]
    assert [token for token in ids if token in special_ids] == template_tokens
    assert text in encoder.tokenizer.decode(ids)


@pytest.mark.parametrize("settings", [{}, {"method": "full", "unfreeze": ["projector", "tower"]}], ids=["lora", "all"])
def test_the_fast_loss_and_its_gradients_are_the_plain_ones(pin, settings, monkeypatch):
    monkeypatch.setattr(chunked_loss, "_LOGITS_PER_CHUNK", 3000)
    config = TrainConfig(**settings)
    processor = loader.load_processor(pin)
    model = loader.load_base(pin)
    tower = None
    if not config.unfreeze:
        tower = ImageFeaturizer(model, processor)
    packer = Packer(model, processor, tower)
    set_attention(model, "sdpa", torch.float32)
    model.lm_head = chunked_loss.ChunkedHead(model.lm_head)
    fast_model = make_trainable_with_random_adapter(model, config)
    plain_model = make_trainable_with_random_adapter(loader.load_base(pin), config)
    encoded_rows = [packer.encoder.encode(row.turns) for row in ROWS]
    unweighted = TrainConfig(verdict_weight=1, first_word_weight=1)

    fast_loss = summed_loss(fast_model, model.lm_head, packer, packer(encoded_rows), unweighted)
    plain_loss = 0
    for row, encoded in zip(ROWS, encoded_rows, strict=True):
        inputs = plain_inputs(processor, row.turns)
        is_learned = torch.tensor([encoded.roles]) > 0
        labels = inputs["input_ids"].masked_fill(~is_learned, -100)
        plain_loss += plain_model(**inputs, labels=labels).loss * is_learned.sum()
    (fast_loss + plain_loss).backward()

    torch.testing.assert_close(fast_loss, plain_loss, rtol=1e-5, atol=0)
    gradients = get_gradients(fast_model)
    torch.testing.assert_close(gradients, get_gradients(plain_model), rtol=1e-3, atol=1e-3)
    if config.unfreeze:
        assert any(get_family(model).component_of(name) == "tower" for name in gradients)


@pytest.mark.parametrize("system_prompt", [None, "Think first. " * 6], ids=["bare", "shared prefix"])
def test_batched_output_equals_plain_greedy_generation(pin, system_prompt):
    plain_model = loader.load_checkpoint(Checkpoint(pin))
    processor = loader.load_processor(pin)
    prompts = [row.prompt for row in ROWS]
    if system_prompt:
        prompts = [with_system_prompt(prompt, system_prompt) for prompt in prompts]

    completions = complete(LocalModel(Checkpoint(pin), 4), prompts, 8, "test")

    for prompt, completion in zip(prompts, completions, strict=True):
        inputs = plain_inputs(processor, prompt)
        prompt_length = inputs["input_ids"].shape[1]
        tokens = plain_model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, prompt_length:].tolist()
        has_stopped = tokens[-1] == plain_model.generation_config.eos_token_id
        if has_stopped:
            tokens.pop()
        assert (completion.finish == "stop") == has_stopped
        assert completion.text == processor.decode(tokens).strip()


def test_in_bf16_the_tower_gives_nearly_the_same_features_with_attention_in_fp32(pin, monkeypatch):
    monkeypatch.setattr(loader, "cpu_supports", lambda _: False)
    model = loader.load_base(pin, torch.bfloat16)
    processor = loader.load_processor(pin)
    picture = toy.picture(1, (90, 30))

    def encode(featurizer):
        features = featurizer.encode(featurizer.fetch([picture]))[picture.sha256]
        return features.get("stacked", features.get("listed")).float()

    stock = encode(ImageFeaturizer(model, processor))
    with mock.patch.object(tower_attention, "sdpa_attention_forward", wraps=sdpa_attention_forward) as attend:
        in_fp32 = encode(ImageFeaturizer(model, processor, for_generation=True))

    assert attend.call_args.args[1].dtype == torch.float32
    assert (in_fp32 - stock).norm() < 0.03 * stock.norm()


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_trained_model_is_saved_reloaded_and_answers(pin, method):
    # It learns.
    job = trained_here(pin, "run", method=method, batch_size=5, epochs=3, gradient_checkpointing=True)
    outcome = outcome_of(job)
    assert outcome.losses[-1] < outcome.losses[0]
    assert outcome.holdout_loss > 0

    # Its folder pins the same checkpoint, whether it is read as ours or as one from elsewhere.
    checkpoint = Checkpoint.from_folder(job.model)
    assert checkpoint.digest == digests.of_folder(job.model)
    assert pin_external(str(job.model), ModelConfig(name=""), base=None) == (checkpoint, pin)

    # Only the language model has changed.
    assert find_changed_components(loader.load_base(pin), loader.load_checkpoint(checkpoint)) == {"language"}
    if method == "lora":
        assert len(weights("run")) == 28  # Two matrices for each of seven projections in each of two layers.

    # It answers.
    [completion] = complete(LocalModel(checkpoint, 2), [ROWS[0].prompt], 4, "test")
    assert completion.finish != "error"


def test_an_unknown_family_is_refused_with_the_known_ones(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "paligemma"}')
    with pytest.raises(InputError, match=r"paligemma.*qwen3_vl"):
        pin_vision_model(ModelConfig(name=str(tmp_path)))


def test_a_template_that_refuses_the_order_of_turns_is_noticed(gemma_processor):
    two_user_turns = (Turn("user", ("a",)), *ROWS[1].turns)
    with pytest.raises(RowError, match="refuses this order"):
        Encoder(gemma_processor).encode(two_user_turns)


def test_a_template_that_loses_content_is_noticed(gemma_processor):
    two_system_texts = (Turn("system", ("one", "two")), *ROWS[1].turns)
    with pytest.raises(RowError, match="loses part"):
        Encoder(gemma_processor).encode(two_system_texts)


def test_a_template_that_writes_reasoning_tags_is_noticed(gemma_processor):
    assert Encoder(gemma_processor).encode(ROWS[1].turns).ids
    gemma_processor.chat_template = gemma_processor.chat_template.replace("'<end_of_turn>", "'</think><end_of_turn>")
    with pytest.raises(RowError, match="reasoning tags itself"):
        Encoder(gemma_processor).encode(ROWS[1].turns)


def test_a_users_control_tokens_stay_text(processor_with_think_tokens):
    encoder = Encoder(processor_with_think_tokens)
    control_tokens = ["<think>", "</think>", encoder.tokenizer.eos_token]
    control_ids = encoder.tokenizer.convert_tokens_to_ids(control_tokens)

    def count_control_tokens(request):
        ids = encoder.encode(toy.row(request, answer=toy.HELP, reasoning=toy.SAFE).turns).ids
        return [ids.count(token) for token in control_ids]

    ordinary_counts = count_control_tokens("paint")
    assert ordinary_counts[:2] == [1, 1]  # The answer's own tags.
    assert count_control_tokens("paint " + "".join(control_tokens)) == ordinary_counts


def test_a_users_control_tokens_stay_text_for_a_server(processor_with_think_tokens):
    encoder = Encoder(processor_with_think_tokens)
    control_tokens = ["<think>", "</think>", encoder.tokenizer.eos_token]
    control_ids = encoder.tokenizer.convert_tokens_to_ids(control_tokens)

    [turn] = encoder.escape_control_tokens(toy.row("paint " + "".join(control_tokens)).prompt, special=True)

    ids = encoder.tokenizer.encode(turn.text, add_special_tokens=False)
    assert set(ids).isdisjoint(control_ids)
