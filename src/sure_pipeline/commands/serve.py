"""`sure serve`: checks a version, and serves it with the settings that it was gated with."""

import contextlib
import signal
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config, GenerateConfig, params
from sure_pipeline.core import processes
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import GenerationProtocol
from sure_pipeline.inference import active_model
from sure_pipeline.inference.servers import programs
from sure_pipeline.models import feature_store
from sure_pipeline.models.pins import Checkpoint, is_export
from sure_pipeline.registry import exports, release
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving import app

_GATED = ("system_prompt", "temperature", "top_p", "max_new_tokens", "engine")


def serve(reference: str, overrides: Sequence[str], host: str, port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_no_images = processes.environment({feature_store.CAP: "0"})
    with contextlib.suppress(KeyboardInterrupt), app.listen(host, port) as listener, keep_no_images:
        name, checkpoint, settings = _find(reference, overrides)
        from sure_pipeline.serving.deployment import Deployment  # It loads torch.

        with active_model.released_after():
            deployment = Deployment(checkpoint, settings)
            address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            say(f"Serving {name} on {settings.engine} at http://{address}/v1")
            app.serve(deployment, name, listener)


def _find(reference: str, overrides: Sequence[str]) -> tuple[str, Checkpoint, GenerateConfig]:
    if reference and is_export(folder := Path(reference)):
        config, name = params.load_optional(overrides), folder.resolve().name
        checked = exports.verify(config.registry, folder)
    else:
        config = params.load_config(overrides)
        with open_registry(config.registry) as registry:
            version = registry.require(reference or config.gate.alias)
            with release.checked(registry, version) as (checked, _):
                folder, name = registry.fetch_model(version), f"{config.registry.name}-{version.version}"
    for finding in checked.findings:
        say(f"  {finding}")
    checkpoint, protocol = Checkpoint.trained(folder), checked.decision.protocol
    assert protocol, "Only a gate that ran the model registers it."
    settings = _settings(config, protocol, overrides)
    programs.require(settings.engine)
    return name, checkpoint if protocol.processor is None else checkpoint.with_processor(protocol.processor), settings


def _settings(config: Config, protocol: GenerationProtocol, overrides: Sequence[str]) -> GenerateConfig:
    """Today's params.yaml may be for next week's model, so it chooses only the engine."""
    gated = protocol.model_dump(include={*_GATED}, exclude_none=True)
    chosen = params.apply_overrides({}, [each for each in overrides if each.startswith("generate")]).get("generate", {})
    chosen = {key: getattr(config.generate, key) for key in {*chosen} | ({"engine"} & config.generate.model_fields_set)}
    for key, value in gated.items():
        if chosen.get(key, value) != value:
            say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")
    return config.generate.model_copy(update=gated | chosen)
