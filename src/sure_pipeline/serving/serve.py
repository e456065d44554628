"""`sure serve`: checks that a model version may be served, serves it, and follows changes in the registry.

The model runs with the settings that the release gate evaluated it with (see `gated.py`). A version may *ship* (be
served or exported) if it is intact, its pass at the gate still stands, and it has any approval that it needs.
`registry/release.py` checks that. An *export* is a folder from `sure models export`.

An *alias* is a movable name for a version. The setting `gate.level` says how strict the gate is. A pass at level
`release` earns the alias `champion`, and one at the less strict level `trial` earns the alias `trial`.
"""

import contextlib
import functools
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import Config, params
from sure_pipeline.core import env, machine, processes, workspace
from sure_pipeline.core.errors import require_whole_package
from sure_pipeline.core.progress import say
from sure_pipeline.inference.servers import programs
from sure_pipeline.models import cache_locks
from sure_pipeline.models.model_digests import is_export
from sure_pipeline.registry import exports, release
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving import listener
from sure_pipeline.serving.gated import ServableModel, configure_as_gated, require_gated_settings
from sure_pipeline.serving.upstream.address import Upstream, wait_until_it_answers
from sure_pipeline.serving.upstream.engine import UpstreamEngine
from sure_pipeline.serving.upstream.stored_answers import fetch_stored_answers
from sure_pipeline.serving.watcher import RegistryWatcher


class ServeOptions(NamedTuple):
    """The options of `sure serve`, under the same names."""

    host: str
    port: int
    trust_gateway: bool
    """Whether to ask for no API key, because a gateway checks every request."""
    max_queue: int
    max_temperature: float | None
    """The most that a client may ask for. None, here and in `max_top_p`, makes the value that the gate used the cap."""
    max_top_p: float | None
    upstream: Upstream | None = None
    """The server that holds the model, if it is not to be loaded here."""


def serve(reference: str, overrides: Sequence[str], options: ServeOptions) -> None:
    """Serves a model until SIGINT or SIGTERM.

    Args:
        reference: A version's number, an alias or an export's folder. Empty means the alias for `gate.level`.
        overrides: The `--set` options.
        options: Where to listen, and the limits on clients.
    """
    if options.upstream is None:
        require_whole_package("`sure serve` without --upstream")
    # SIGTERM then raises KeyboardInterrupt, like Ctrl-C, so that either signal runs the clean-up below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    machine.conserve_memory_across_threads()
    serves_export = bool(reference) and is_export(Path(reference))
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        server_socket = listener.listen(options.host, options.port, trust_gateway=options.trust_gateway)
        cleanup.enter_context(server_socket)
        # Gives the disk cache of image features no room, so that nothing of a user's image is kept.
        cleanup.enter_context(processes.temporary_environment({env.FEATURE_STORE_GB: "0"}))

        if serves_export:  # An export can be served outside a workspace, where there is no params.yaml.
            config = params.load_config_or_defaults(overrides)
        else:
            config = params.load_config(overrides)
        reference = reference or config.gate.alias
        # A model's files are read long after it is loaded, and the watcher may fetch another version at any time.
        cleanup.enter_context(cache_locks.in_use(workspace.MODELS))
        find_model = functools.partial(find_servable_model, config, reference, overrides, options.upstream)
        model = find_model()

        if options.upstream:
            wait_until_it_answers(options.upstream)

        # These imports are slow, so they wait until the checks above have passed.
        from sure_pipeline.serving.app import build_server
        from sure_pipeline.serving.running_model import RunningModel, SamplingCaps
        from sure_pipeline.serving.service import Service

        caps = SamplingCaps(options.max_temperature, options.max_top_p)
        service = Service(RunningModel(model.name, model.checkpoint, model.settings, caps, model.start_engine))
        # The lambda looks up `service.model` only at exit, because the watcher may have replaced it by then.
        cleanup.callback(lambda: service.model.close())

        alias = None if serves_export else reference  # No version has a number as its alias.
        watcher = RegistryWatcher(service, config.registry, model, alias=alias, find_model=find_model)
        cleanup.callback(watcher.stop)
        watcher.start()

        url = _format_url(options.host, port=server_socket.getsockname()[1])
        engine = "the upstream" if options.upstream else service.model.settings.engine
        say(f"Serving {service.model.name} on {engine} at {url}")
        build_server(service, options.max_queue).run([server_socket])


def find_servable_model(
    config: Config, reference: str, overrides: Sequence[str], upstream: Upstream | None = None
) -> ServableModel:
    """Returns a model to serve, and refuses a version or an export that may not ship.

    Args:
        config: The workspace's settings, with the overrides applied.
        reference: A version's number, an alias or an export's folder.
        overrides: The `--set` options. One that changes a gated setting is refused, unless that is the engine.
        upstream: The server that holds the model, or None to load it here.
    """
    if is_export(Path(reference)):
        folder = Path(reference)
        checked = exports.verify(config.registry, folder)
        name = folder.resolve().name
        contents = exports.digest_contents(folder)
    else:
        with open_registry(config.registry) as registry:
            version = registry.require(reference)
            checked = release.check_version(registry, version)
            folder = registry.fetch_model(version)
        name = f"{config.registry.name}-{version.version}"
        contents = version.contents
    for finding in checked.findings:  # A sentence for each check that passed. A failed one has raised.
        say(f"  {finding}")

    deployment = checked.decision.deployment
    assert deployment, "A decision that passed a model has one."
    require_gated_settings(deployment.settings, config.generate, overrides)
    gated = configure_as_gated(folder, deployment.settings, config.generate, overrides)
    model = ServableModel(name, gated.checkpoint, gated.settings, deployment, contents)
    if upstream is None:
        programs.require_installed(gated.settings.engine)
        return model
    stored_answers = fetch_stored_answers(config.registry, model)
    return model._replace(start_engine=functools.partial(UpstreamEngine, upstream, stored_answers))


def _format_url(host: str, port: int) -> str:
    if ":" in host:  # An IPv6 address.
        host = f"[{host}]"
    return f"http://{host}:{port}/v1"
