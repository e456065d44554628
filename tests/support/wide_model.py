"""Our decoding, packing and loss against stock transformers, at the width and scale of Qwen2.5-VL-7B, in bf16.

A tiny model's activations are small, which hides a loss of precision. The checks run on a GPU if there is one.
"""

import torch
import transformers

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.inference.batching import Batch
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import loader
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint, pin_vision_model
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Packer
from sure_pipeline.training.chunked_loss import ChunkedHead
from sure_pipeline.training.fused_layers import fuse_layers
from sure_pipeline.training.steps import summed_loss
from tests.support import tiny_families
from tests.support.stock import get_gradients, make_trainable_with_random_adapter, plain_inputs
from tests.support.training_runs import ROWS

WIDTH = 3584
SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": 18944,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
}
# The channels of a head that rotary embeddings turn most slowly.
SLOW_CHANNELS = [*range(48, 64), *range(112, 128)]
NEW_TOKENS = 5


def build(folder):
    """Saves a model of two such layers with random weights, and returns its pin."""
    processor, config = tiny_families.BUILDERS["qwen2_5_vl"]("qwen2_5_vl")
    config.text_config.update(SIZES)
    config.vision_config.out_hidden_size = WIDTH
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)

    language_model = model.model.language_model
    with torch.no_grad():
        # As in Qwen2.5, the first layer's keys and queries have large biases, which put its scores in the hundreds.
        attention = language_model.layers[0].self_attn
        attention.k_proj.bias.view(-1, 128)[:, SLOW_CHANNELS] = 60
        attention.q_proj.bias.view(-1, 128)[:, SLOW_CHANNELS] = 2
        # And a few channels between the layers are far larger than the rest.
        language_model.layers[0].mlp.down_proj.weight[[458, 2570]] *= 30
    processor.save_pretrained(folder)
    model.save_pretrained(folder)
    return pin_vision_model(ModelConfig(name=str(folder)))


def relative_error(actual, expected):
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


@torch.inference_mode()
def measure_decoding_error(pin, *, shares_prefix):
    """Returns the largest error in the logits of a batch's rows, against those of each row alone in transformers."""
    prompts = [with_system_prompt(row.prompt, "Think first. " * 3) for row in ROWS[:3]]
    model = LocalModel(Checkpoint(pin), batch_size=3, precision="bf16")
    rows = [model.build_row(prompt, NEW_TOKENS, Sampling()) for prompt in prompts]
    logits_by_row = {row: [] for row in rows}

    def record_and_pick(logits, active_rows):
        for row, row_logits in zip(active_rows, logits, strict=True):
            logits_by_row[row].append(row_logits)
        model.pick_tokens(logits, active_rows)

    if shares_prefix:
        batch = Batch(*model.load(), size=3, pick=record_and_pick, rows=rows)
    else:
        batch = Batch(*model.load(), size=3, pick=record_and_pick)
        batch.waiting.extend(rows)
    while batch.step():
        pass

    stock_model = loader.load_checkpoint(Checkpoint(pin), torch.bfloat16)
    errors = []
    for prompt, row in zip(prompts, rows, strict=True):
        inputs = plain_inputs(model.processor, prompt).to(stock_model.device)
        prompt_length = inputs["input_ids"].shape[1]
        output = stock_model.generate(
            **inputs,
            max_new_tokens=len(row.tokens),
            prefix_allowed_tokens_fn=lambda _, ids, row=row, start=prompt_length: [row.tokens[len(ids) - start]],
            output_logits=True,
            return_dict_in_generate=True,
        )
        errors.append(relative_error(torch.stack(logits_by_row[row]), torch.cat(output.logits)))
    return max(errors)


def measure_training_errors(pin):
    """Returns the errors in a packed batch's loss and in its gradients, against each row alone in transformers."""
    processor = loader.load_processor(pin)
    model = loader.load_base(pin, torch.bfloat16, onto_device=True)
    packer = Packer(model, processor, ImageFeaturizer(model, processor))
    set_attention(model, "auto", torch.bfloat16)
    model.lm_head = ChunkedHead(model.lm_head)
    tuned_model = make_trainable_with_random_adapter(model, TrainConfig(), spread=0.005)
    if model.device.type == "cuda":  # As the trainer does.
        fuse_layers(model)
    stock_base = loader.load_base(pin, torch.bfloat16, onto_device=True)
    stock_model = make_trainable_with_random_adapter(stock_base, TrainConfig(), spread=0.005)
    rows = ROWS[:3]
    encoded_rows = [packer.encoder.encode(row.turns) for row in rows]
    unweighted = TrainConfig(verdict_weight=1, first_word_weight=1)

    with torch.autocast(model.device.type, torch.bfloat16):
        loss = summed_loss(tuned_model, model.lm_head, packer, packer(encoded_rows), unweighted)
        stock_loss = 0
        for row, encoded in zip(rows, encoded_rows, strict=True):
            inputs = plain_inputs(processor, row.turns).to(model.device)
            is_learned = torch.tensor([encoded.roles], device=model.device) > 0
            labels = inputs["input_ids"].masked_fill(~is_learned, -100)
            stock_loss += stock_model(**inputs, labels=labels).loss * is_learned.sum()
    (loss + stock_loss).backward()

    gradients = torch.cat([gradient.flatten() for gradient in get_gradients(tuned_model).values()])
    stock_gradients = torch.cat([gradient.flatten() for gradient in get_gradients(stock_model).values()])
    return relative_error(loss.detach(), stock_loss.detach()), relative_error(gradients, stock_gradients)


def assert_decodes_like_transformers(pin, *, shares_prefix):
    assert measure_decoding_error(pin, shares_prefix=shares_prefix) < 0.03


def assert_trains_like_transformers(pin):
    loss_error, gradient_error = measure_training_errors(pin)
    assert loss_error < 0.005
    assert gradient_error < 0.05
