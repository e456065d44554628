"""Finds and verifies the model that is to be served, and the settings that it passed under."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.config import Config, GenerateConfig, params
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision
from sure_pipeline.inference.servers import programs
from sure_pipeline.models.pins import Checkpoint, is_export
from sure_pipeline.registry import contents, exports
from sure_pipeline.registry.store import open_registry

_GATED = ("system_prompt", "temperature", "top_p", "max_new_tokens", "engine")


@dataclass(frozen=True)
class Release:
    name: str
    checkpoint: Checkpoint
    settings: GenerateConfig


def find_release(reference: str, overrides: Sequence[str]) -> Release:
    if reference and is_export(folder := Path(reference)):
        config, name = params.load_optional(overrides), folder.resolve().name
        decision, findings = exports.verify(config.registry, folder)
    else:
        config = params.load_config(overrides)
        with open_registry(config.registry) as registry:
            version = registry.require(reference or config.gate.alias)
            decision, findings = contents.verify(registry, version, with_data=False)
            folder, name = registry.fetch_model(version), f"{config.registry.name}-{version.version}"
        if version.rolled_back:
            findings.append("Warning: it was rolled back.")
    for finding in findings:
        say(f"  {finding}")
    checkpoint, settings = Checkpoint.trained(folder), _settings(config, decision, overrides)
    programs.require(settings.engine)
    return Release(
        name, checkpoint.with_processor(decision.protocol.processor) if decision.protocol else checkpoint, settings
    )


def _settings(config: Config, decision: Decision, overrides: Sequence[str]) -> GenerateConfig:
    """Today's params.yaml may be for next week's model, so it chooses only the engine."""
    gated = decision.protocol.model_dump(include={*_GATED}, exclude_none=True) if decision.protocol else {}
    chosen = params.apply_overrides({}, [each for each in overrides if each.startswith("generate")]).get("generate", {})
    chosen = {key: getattr(config.generate, key) for key in {*chosen} | ({"engine"} & config.generate.model_fields_set)}
    for key in _GATED:
        if key in gated and chosen.get(key, gated[key]) != gated[key]:
            say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")
    # The first release recorded no protocol, and knew only this one.
    first = {"system_prompt": "", "temperature": 0, "top_p": 1, "engine": "transformers"}
    return config.generate.model_copy(update=first | gated | chosen)
