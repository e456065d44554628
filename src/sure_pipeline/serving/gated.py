"""Sets up a registered model exactly as the release gate tested it: the same checkpoint, with the same settings.

*Gated* means "as evaluated by the gate", and has nothing to do with gated models on the Hub. A model's pass holds only
for the generation settings that the gate used, and params.yaml may have changed since. So `sure serve`, `sure ask` and
`sure models export` take those settings from the gate's stored decision, whose `protocol` records them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision
from sure_pipeline.evaluation.arms import apply_gated_image_options, gated_precision
from sure_pipeline.models.pins import Checkpoint

# The `generate` settings that a decision records under the same name, and on which its pass depends.
_GATED_SETTINGS = {"system_prompt", "temperature", "top_p", "max_new_tokens", "engine"}


class GatedModel(NamedTuple):
    """A checkpoint that preprocesses images as it did at the gate, and the settings to generate with."""

    checkpoint: Checkpoint
    settings: GenerateConfig


def configure_as_gated(
    folder: Path, decision: Decision, workspace_settings: GenerateConfig, overrides: Sequence[str] = ()
) -> GatedModel:
    """Returns a model with the settings that it was gated with, and warns of each one that the user has changed.

    Each `generate` setting comes from the first of these that has it:

    1. The user's choice: a `--set` option, or an `engine` in params.yaml.
    2. The gate's decision.
    3. The rest of params.yaml, which supplies what the decision does not record, such as the batch size.

    Args:
        folder: The model's folder.
        decision: The decision that passed it.
        workspace_settings: The `generate` section of params.yaml, with the overrides already applied.
        overrides: The `--set` options. They are read only to learn which settings the user chose.
    """
    protocol = decision.protocol
    assert protocol, "Only a gate that ran the model registers it."
    gated = protocol.model_dump(include=_GATED_SETTINGS, exclude_none=True)
    gated["precision"] = gated_precision(protocol)  # The protocol spells it differently: "bfloat16" for "bf16".

    chosen = _find_chosen_settings(workspace_settings, overrides)
    for key, gated_value in gated.items():
        if key in chosen and chosen[key] != gated_value:
            say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")

    # The gate's random seed is reused, so that its sampling can be repeated. It is added only after the warnings,
    # because a pass does not depend on the seed.
    gated["seed"] = protocol.seed
    settings = workspace_settings.model_copy(update=gated | chosen)
    return GatedModel(apply_gated_image_options(Checkpoint.from_folder(folder), protocol), settings)


def _find_chosen_settings(workspace_settings: GenerateConfig, overrides: Sequence[str]) -> dict[str, Any]:
    """Returns the settings that the user chose: those given with `--set`, and an engine that params.yaml names."""
    generate_overrides = [override for override in overrides if override.startswith("generate")]
    # Applying the overrides to empty settings leaves only the keys that they set.
    keys = set(params.apply_overrides({}, generate_overrides).get("generate", {}))
    if "engine" in workspace_settings.model_fields_set:
        keys.add("engine")
    return {key: getattr(workspace_settings, key) for key in keys}
