"""Maps an adapter's keys from the module paths of older transformers releases to today's."""

import re
from pathlib import Path
from typing import Any

import safetensors

from sure_pipeline.models.pins import ADAPTER_WEIGHTS

_LORA_KEY = re.compile(r"base_model\.model\.(.+?)\.(?:lora_\w+|base_layer)\b")
# Before transformers 4.52, these parts of a vision-language model had other paths. Siglip and CLIP lost a level in 5.0.
_MOVED = (
    (r"^language_model\.model\.", "model.language_model."),
    (r"^language_model\.lm_head", "lm_head"),
    (r"^model\.(?=layers\.|embed_tokens)", "model.language_model."),
    (r"^(?=visual\.|vision_tower\.|multi_modal_projector\.)", "model."),
    (r"^(?:model\.)?vision_tower\.vision_model\.", "model.vision_tower."),
)


def renamed_for(model: Any, adapter: Path) -> dict[str, str]:
    """PEFT's `key_mapping` for each adapted module that this model has only under another path."""
    with safetensors.safe_open(adapter / ADAPTER_WEIGHTS, "np") as weights:
        adapted = {found[1] for key in weights.keys() if (found := _LORA_KEY.match(key))}  # noqa: SIM118
    modules = {path for path, _ in model.named_modules()}
    return {
        rf"^{re.escape(old)}\.": f"{new}."
        for old in adapted - modules
        for moved in _MOVED
        if (new := re.sub(*moved, old)) in modules
    }
