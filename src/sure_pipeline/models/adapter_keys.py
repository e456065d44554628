"""Maps an adapter's keys from the module paths of older transformers releases to those of the installed one.

An adapter names each weight by the path of the module that it adapts. transformers has moved some modules, so an
adapter that was trained with an older release would otherwise fail to load.
"""

import re
from pathlib import Path
from typing import Any

import safetensors

from sure_pipeline.models.pins import ADAPTER_WEIGHTS

# A key of an adapter's weights, as in `base_model.model.MODULE.lora_A.weight`.
_LORA_KEY = re.compile(r"base_model\.model\.(?P<module>.+?)\.(?:lora_\w+|base_layer)\b")
# A pattern for the start of an old module path, and what replaces it. Each is tried alone on the old path, and counts
# only if the model has the resulting path.
_MOVED_PATHS = {
    # Before transformers 4.52, these parts of a vision-language model had other paths.
    r"^language_model\.model\.": "model.language_model.",
    r"^language_model\.lm_head": "lm_head",
    r"^model\.(?=layers\.|embed_tokens)": "model.language_model.",
    r"^(?=visual\.|vision_tower\.|multi_modal_projector\.)": "model.",
    # transformers 5.0 removed `vision_model` from the paths inside the Siglip and CLIP vision towers.
    r"^(?:model\.)?vision_tower\.vision_model\.": "model.vision_tower.",
}


def build_key_mapping(model: Any, adapter: Path) -> dict[str, str]:
    """Returns PEFT's `key_mapping` for each adapted module that the model has only under another path.

    It maps a regular expression for the old path to the new path. A module that no rule can place gets no entry.

    Args:
        model: The base model.
        adapter: The adapter's folder.
    """
    model_paths = {path for path, _ in model.named_modules()}
    key_mapping = {}
    for old_path in _read_adapted_paths(adapter) - model_paths:
        for pattern, replacement in _MOVED_PATHS.items():
            new_path = re.sub(pattern, replacement, old_path)
            if new_path in model_paths:
                key_mapping[rf"^{re.escape(old_path)}\."] = f"{new_path}."
    return key_mapping


def _read_adapted_paths(adapter: Path) -> set[str]:
    """Returns the paths of the modules for which an adapter has weights."""
    with safetensors.safe_open(adapter / ADAPTER_WEIGHTS, "np") as weights:
        keys = weights.keys()
    paths = set()
    for key in keys:
        match = _LORA_KEY.match(key)
        if match:
            paths.add(match["module"])
    return paths
