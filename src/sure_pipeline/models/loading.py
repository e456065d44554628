"""Loads a pinned model and its processor."""

import functools
from pathlib import Path
from typing import Any

import torch
import transformers

from sure_pipeline.core.errors import InputError
from sure_pipeline.models.pins import Checkpoint, ModelPin


@functools.cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def dtype() -> torch.dtype:
    native = device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def load_processor(pin: ModelPin) -> Any:
    try:
        processor = transformers.AutoProcessor.from_pretrained(pin.folder(), **pin.processor)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot load the processor of {pin.name}: {error}. Check `model.processor`.") from None
    declared = processor.image_processor.valid_kwargs.__annotations__
    for key in pin.processor:
        # transformers drops an option that it does not know.
        if not (key in declared or hasattr(processor.image_processor, key) or hasattr(processor, key)):
            raise InputError(f"model.processor.{key}: the processor of {pin.name} has no such option. Remove it.")
    return processor


def load_base(pin: ModelPin, precision: torch.dtype | None = None) -> Any:
    model, report = transformers.AutoModelForImageTextToText.from_pretrained(
        pin.folder(), dtype=precision or dtype(), output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(f"{pin.name} lacks the weight {min(report['missing_keys'])}. Save or download it again.")
    return model


def load_checkpoint(checkpoint: Checkpoint, precision: torch.dtype | None = None) -> Any:
    model = load_base(checkpoint.base, precision)
    if checkpoint.adapter:
        model = _with_adapter(model, checkpoint.adapter)
    return model.to(device()).eval()


def _with_adapter(model: Any, folder: Path) -> Any:
    import peft

    try:
        wrapped = peft.PeftModel.from_pretrained(model, folder)
    except (ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"The adapter in {folder} does not fit its base model: {str(error)[:300]}") from None
    # PEFT only warns of a key that fits nothing, and the adapter then does nothing.
    expected = peft.get_peft_model_state_dict(wrapped, save_embedding_layers=False)
    saved = set(peft.load_peft_weights(str(folder), device="cpu"))
    stray = (set(expected) - saved) | (saved - set(expected) - set(wrapped.state_dict()))
    if stray:
        raise InputError(f"The adapter in {folder} does not fit its base model, starting with {min(stray)}.")
    return wrapped.get_base_model()
