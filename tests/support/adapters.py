"""Adapters that need no training."""

from pathlib import Path

import peft
import torch

from sure_pipeline.core import artifacts
from sure_pipeline.models import loader
from sure_pipeline.models.pins import BASE_FILE, Checkpoint


def random_adapter(pin, folder, spread, layers=r".*text_model.*_proj"):
    """Saves a LoRA adapter with random weights, and returns its checkpoint.

    Args:
        pin: The base model.
        folder: Where to save the adapter.
        spread: The standard deviation of its weights. The higher, the more it changes the model.
        layers: A regex for the names of the modules to adapt.
    """
    torch.manual_seed(0)
    model = peft.get_peft_model(loader.load_base(pin), peft.LoraConfig(r=4, target_modules=layers))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=spread)
    model.save_pretrained(folder, save_embedding_layers=False)
    artifacts.write_json(Path(folder, BASE_FILE), pin)
    return Checkpoint(pin, Path(folder))
