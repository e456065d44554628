"""`sure serve`: checks that a model version may be served, serves it, and follows changes in the registry.

The model runs with the settings that the release gate evaluated it with (see `gated.py`). A version may *ship* (be
served or exported) if it is intact, its pass at the gate still stands, and it has any approval that it needs.
`registry/release.py` checks that. An *export* is a folder from `sure models export`.

An *alias* is a movable name for a version. The setting `gate.level` says how strict the gate is. A pass at level
`release` earns the alias `champion`, and one at the less strict level `trial` earns the alias `trial`.
"""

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
from sure_pipeline.core.versions import Version
from sure_pipeline.inference.servers import programs
from sure_pipeline.models.model_digests import is_export
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import exports, release, standing
from sure_pipeline.registry.store import open_registry, read_known_records
from sure_pipeline.serving import listener
from sure_pipeline.serving.gated import configure_as_gated

if TYPE_CHECKING:
    from sure_pipeline.serving.service import Service

SECONDS_BETWEEN_CHECKS = 30.0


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


class ServableModel(NamedTuple):
    """A model that may ship, with the name that clients see and the settings to serve it with."""

    name: str
    checkpoint: Checkpoint
    settings: GenerateConfig


def serve(reference: str, overrides: Sequence[str], options: ServeOptions) -> None:
    """Serves a model until SIGINT or SIGTERM.

    Args:
        reference: A version's number, an alias or an export's folder. Empty means the alias for `gate.level`.
        overrides: The `--set` options.
        options: Where to listen, and the limits on clients.
    """
    # SIGTERM then raises KeyboardInterrupt, like Ctrl-C, so that either signal runs the clean-up below.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
        model = find_servable_model(config, reference, overrides)

        # These imports load torch, which is slow, so they wait until the checks above have passed.
        from sure_pipeline.serving.app import build_server
        from sure_pipeline.serving.deployment import Deployment, SamplingCaps
        from sure_pipeline.serving.service import Service

        caps = SamplingCaps(options.max_temperature, options.max_top_p)
        service = Service(Deployment(model.name, model.checkpoint, model.settings, caps))
        # The lambda looks up `service.deployment` only at exit, because the watcher may have replaced it by then.
        cleanup.callback(lambda: service.deployment.close())

        if not serves_export:  # An export was checked once, above. A later rollback does not stop its server.
            watcher = RegistryWatcher(service, config, reference, overrides)
            cleanup.callback(watcher.stop)
            watcher.start()

        url = _format_url(options.host, port=server_socket.getsockname()[1])
        say(f"Serving {model.name} on {model.settings.engine} at {url}")
        build_server(service, options.max_queue).run([server_socket])


def find_servable_model(config: Config, reference: str, overrides: Sequence[str]) -> ServableModel:
    """Returns a model to serve, and refuses a version or an export that may not ship.

    Args:
        config: The workspace's settings, with the overrides applied.
        reference: A version's number, an alias or an export's folder.
        overrides: The `--set` options. A `generate` setting among them replaces the value that the gate used.
    """
    if is_export(Path(reference)):
        folder = Path(reference)
        checked = exports.verify(config.registry, folder)
        name = folder.resolve().name
    else:
        with open_registry(config.registry) as registry:
            version = registry.require(reference)
            checked = release.check_version(registry, version)
            folder = registry.fetch_model(version)
        name = _format_model_name(config, version)
    for finding in checked.findings:  # A sentence for each check that passed. A failed one has raised.
        say(f"  {finding}")

    gated = configure_as_gated(folder, checked.decision, config.generate, overrides)
    programs.require_installed(gated.settings.engine)
    return ServableModel(name, gated.checkpoint, gated.settings)


class RegistryWatcher:
    """Follows an alias to its new version, and takes a version out of service once it may no longer ship."""

    def __init__(self, service: "Service", config: Config, reference: str, overrides: Sequence[str]) -> None:
        self._service = service
        self._config = config
        self._reference = reference
        self._overrides = overrides
        self._stopped = threading.Event()

    def start(self) -> None:
        """Checks the registry at intervals, on a thread of its own."""
        threading.Thread(target=self._check_until_stopped, daemon=True).start()

    def stop(self) -> None:
        """Prevents further checks. It neither interrupts nor waits for a check that is under way."""
        self._stopped.set()

    def check(self) -> None:
        """Brings the service up to date with the registry.

        If the registry is unreachable, this warns and the same model stays. A registry that does not list the served
        version counts as unreachable.
        """
        try:
            versions = self._load_versions()
        except Exception as error:  # A database or a connection may fail in any way, and the server must go on.
            self._service.registry_is_up = False
            served_name = self._service.deployment.name
            say(f"Warning: the registry cannot be reached. Still serving {served_name}. {_describe_error(error)}")
            return
        self._service.registry_is_up = True
        self._follow_alias(versions)
        self._update_withdrawal(versions)

    def _check_until_stopped(self) -> None:
        while not self._stopped.wait(SECONDS_BETWEEN_CHECKS):
            self.check()

    def _load_versions(self) -> dict[str, Version]:
        """Returns the registered versions by served name, such as "sure-3". Raises if the served one is absent."""
        versions = {}
        for version in read_known_records(self._config.registry).versions:
            versions[_format_model_name(self._config, version)] = version
        if self._service.deployment.name not in versions:
            raise SureError("It does not list this version.")
        return versions

    def _follow_alias(self, versions: dict[str, Version]) -> None:
        """Switches to the version that has the alias, if the server was started with an alias and it has moved."""
        for name, version in versions.items():
            if self._reference in version.aliases and name != self._service.deployment.name:
                self._reload_alias(expected_name=name)
                return

    def _reload_alias(self, expected_name: str) -> None:
        """Checks and serves the version that has the alias now. If that fails, it warns, and the old version stays."""
        try:
            model = find_servable_model(self._config, self._reference, self._overrides)
            self._service.replace(model.name, model.checkpoint, model.settings)
            say(f"`{self._reference}` has moved. Now serving {self._service.deployment.name}.")
        except Exception as error:
            reason = _describe_error(error)
            say(f"Warning: `{self._reference}` has moved to {expected_name}, which cannot be served. {reason}")

    def _update_withdrawal(self, versions: dict[str, Version]) -> None:
        """Makes the service refuse all requests for as long as the served version is withdrawn.

        A version is withdrawn if it was rolled back, or if it no longer passes since a person corrected its labels.
        """
        withdrawals = {}
        # `versions` can lack the served version, if `_follow_alias` just loaded one that was registered after the list
        # was read.
        served = versions.get(self._service.deployment.name)
        if served:
            withdrawals = standing.find_withdrawals(
                served.deployment, served, standing.Records(list(versions.values()))
            )
        self._service.withdrawn = bool(withdrawals)
        if withdrawals:
            say(f"Refusing all requests. {' '.join(withdrawals.values())}")


def _format_model_name(config: Config, version: Version) -> str:
    return f"{config.registry.name}-{version.version}"


def _format_url(host: str, port: int) -> str:
    if ":" in host:  # An IPv6 address.
        host = f"[{host}]"
    return f"http://{host}:{port}/v1"


def _describe_error(error: Exception) -> str:
    """Returns the message of one of this package's errors, and only the type of any other."""
    if isinstance(error, SureError):
        return str(error)
    return f"({type(error).__name__})"
