"""`sure serve`: checks a version, serves it with the settings that it was gated with, and follows the registry."""

import contextlib
import signal
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sure_pipeline.config import Config, GenerateConfig, params
from sure_pipeline.core import env, processes
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import GenerationProtocol
from sure_pipeline.evaluation.arms import as_gated, gated_precision
from sure_pipeline.inference.servers import programs
from sure_pipeline.models.model_digests import is_export
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import exports, release
from sure_pipeline.registry.store import known_versions, open_registry
from sure_pipeline.serving import listener

if TYPE_CHECKING:
    from sure_pipeline.serving.service import Service

SECONDS_BETWEEN_CHECKS = 30.0
_GATED = ("system_prompt", "temperature", "top_p", "max_new_tokens", "engine")


class Options(NamedTuple):
    host: str
    port: int
    trust_gateway: bool
    max_queue: int
    max_temperature: float | None
    max_top_p: float | None


class Found(NamedTuple):
    name: str
    checkpoint: Checkpoint
    settings: GenerateConfig


def serve(reference: str, overrides: Sequence[str], options: Options) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exported = bool(reference) and is_export(Path(reference))
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        port = stack.enter_context(listener.listen(options.host, options.port, trust_gateway=options.trust_gateway))
        stack.enter_context(processes.environment({env.FEATURE_STORE_GB: "0"}))  # Nothing of a user's image is kept.
        config = params.load_optional(overrides) if exported else params.load_config(overrides)
        found = find(config, reference or config.gate.alias, overrides)
        # These load torch.
        from sure_pipeline.serving.app import server_for
        from sure_pipeline.serving.deployment import Caps, Deployment
        from sure_pipeline.serving.service import Service

        service = Service(Deployment(*found, Caps(options.max_temperature, options.max_top_p)))
        stack.callback(lambda: service.deployment.close())
        if not exported:
            stack.callback((done := threading.Event()).set)
            follower = Follower(service, config, reference or config.gate.alias, overrides)
            threading.Thread(target=follower.run, args=[done], daemon=True).start()
        address = f"{f'[{options.host}]' if ':' in options.host else options.host}:{port.getsockname()[1]}"
        say(f"Serving {found.name} on {found.settings.engine} at http://{address}/v1")
        server_for(service, options.max_queue).run([port])


def find(config: Config, reference: str, overrides: Sequence[str]) -> Found:
    """Refuses a version or an export that may not ship."""
    if is_export(folder := Path(reference)):
        checked, name = exports.verify(config.registry, folder), folder.resolve().name
    else:
        with open_registry(config.registry) as registry:
            version = registry.require(reference)
            with release.checked(registry, version) as (checked, _):
                folder, name = registry.fetch_model(version), f"{config.registry.name}-{version.version}"
    for finding in checked.findings:
        say(f"  {finding}")
    protocol = checked.decision.protocol
    assert protocol, "Only a gate that ran the model registers it."
    settings = _settings(config, protocol, overrides)
    programs.require(settings.engine)
    return Found(name, as_gated(Checkpoint.trained(folder), protocol), settings)


class Follower:
    """Follows an alias to its new version, and takes a version out of service once it may no longer ship."""

    def __init__(self, service: "Service", config: Config, reference: str, overrides: Sequence[str]) -> None:
        self._service, self._config, self._reference, self._overrides = service, config, reference, overrides

    def run(self, done: threading.Event) -> None:
        while not done.wait(SECONDS_BETWEEN_CHECKS):
            self.check()

    def check(self) -> None:
        service, prefix = self._service, f"{self._config.registry.name}-"
        try:
            versions = {f"{prefix}{each.version}": each for each in known_versions(self._config.registry)}
            if service.deployment.name not in versions:
                raise SureError("It does not list this version.")
        except Exception as error:  # A database or a connection may fail in any way, and the server must go on.
            service.registry_is_up = False
            say(f"Warning: the registry cannot be reached. Still serving {service.deployment.name}. {_cause(error)}")
            return
        service.registry_is_up = True
        wanted = next((name for name, each in versions.items() if self._reference in each.aliases), None)
        if wanted not in (None, service.deployment.name):
            try:
                service.replace(*find(self._config, self._reference, self._overrides))
                say(f"`{self._reference}` has moved. Now serving {service.deployment.name}.")
            except Exception as error:
                say(f"Warning: `{self._reference}` has moved to {wanted}, which cannot be served. {_cause(error)}")
        served = versions.get(service.deployment.name)
        reasons = release.withdrawals(served.digest, served, list(versions.values())) if served else {}
        service.withdrawn = bool(reasons)
        if reasons:
            say(f"Refusing all requests. {' '.join(reasons.values())}")


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, SureError) else f"({type(error).__name__})"


def _settings(config: Config, protocol: GenerationProtocol, overrides: Sequence[str]) -> GenerateConfig:
    """Returns the settings that the version was gated with.

    params.yaml may already describe next week's model, so it chooses only the engine.
    """
    gated = protocol.model_dump(include={*_GATED}, exclude_none=True) | {"precision": gated_precision(protocol)}
    chosen = params.apply_overrides({}, [each for each in overrides if each.startswith("generate")]).get("generate", {})
    chosen = {key: getattr(config.generate, key) for key in {*chosen} | ({"engine"} & config.generate.model_fields_set)}
    for key, value in gated.items():
        if chosen.get(key, value) != value:
            say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")
    return config.generate.model_copy(update=gated | chosen)
