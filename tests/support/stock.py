"""What transformers and PEFT do by themselves, to compare our faster ways with."""

import torch

from sure_pipeline.core import images
from sure_pipeline.method import trace
from sure_pipeline.training.trainable import make_trainable
from tests.support import tiny_families


def plain_inputs(processor, turns):
    """Returns the model's inputs for a conversation, as transformers alone would prepare them."""
    messages = []
    for turn in turns:
        parts = turn.parts
        if turn.role == "assistant":
            response = trace.write_response(turn.reasoning, turn.text)
            if processor.chat_template == tiny_families.LLAVA_TEMPLATE:
                response += "</s>"  # That template writes no stop token.
            parts = [response]
        content = []
        for part in parts:
            if isinstance(part, str):
                content.append({"type": "text", "text": part})
            else:
                content.append({"type": "image", "image": images.decode(part)})
        messages.append({"role": turn.role, "content": content})
    return processor.apply_chat_template(
        messages, add_generation_prompt=turns[-1].role == "user", tokenize=True, return_dict=True, return_tensors="pt"
    )


def make_trainable_with_random_adapter(model, config, spread=0.05):
    """A new adapter is all zeros in `lora_B`, which would leave `lora_A` without a gradient."""
    torch.manual_seed(0)
    model = make_trainable(model, config)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=spread)
    return model


def get_gradients(model):
    return {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
