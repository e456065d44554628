"""Sends training's settings and per-step figures, and then the gate's failure rates, to one run in MLflow.

The MLflow server is that of the model registry. If sending to it fails, a warning is shown and the stage goes on.

The train stage's plan (its settings) is also its cache key. If the plan held the registry's address, a change of
address would train the model again. So the address is passed in files in the workspace:

1. The first stage, `resolve`, calls `set_destination`. That files the address under the digest of the train plan.
2. The train stage logs to it. `Tracker.finish` files it again, with the MLflow run's id, under the model's digest.
3. The gate stage looks it up by the model's digest, and so adds its rates to the same MLflow run.

While that run is open, a note in the workspace names it. If the process is killed, the next training ends the run.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, digests, locks, signals, workspace
from sure_pipeline.core.migrations.settings import read_stored_settings
from sure_pipeline.core.progress import say

if TYPE_CHECKING:
    from sure_pipeline.registry.store import Registry

SECONDS_BETWEEN_SENDS = 15.0
_MAX_VALUES_IN_A_REQUEST = 1000
_OPEN_RUN_SUFFIX = ".running"


class _Address(BaseModel):
    """Where a run's figures go."""

    registry: RegistryConfig
    run: str = ""
    """The id of the MLflow run, not of the pipeline's run. It is empty until the first send starts that run."""


class _Value(NamedTuple):
    """One figure that is waiting to be sent."""

    name: str
    value: float
    time_in_ms: int
    step: int


class Tracker:
    """Logs to an MLflow run. It keeps the values that it could not send, and retries them with the next ones."""

    def __init__(self, key: str, settings: Mapping[str, object] | None = None) -> None:
        """Looks up where to log. If no address is filed under `key`, as for a model trained elsewhere, nothing is sent.

        Args:
            key: The digest of a train plan that was passed to `set_destination`, or of a model that was passed to
                `finish`.
            settings: What to send, once, as the MLflow run's parameters.
        """
        self._address = None
        if _address_file(key).exists():
            self._address = _read_address(_address_file(key))
        self._unsent_settings = settings or {}
        self._unsent_values: list[_Value] = []
        self._last_sent = -SECONDS_BETWEEN_SENDS  # So that the first values are sent at once.
        self._has_warned = False

    def log(self, values: Mapping[str, float], step: int = 0) -> None:
        """Queues `values` for a `step`, and sends the queue at most once in `SECONDS_BETWEEN_SENDS`."""
        for name, value in values.items():
            self._unsent_values.append(_Value(name, value, int(time.time() * 1000), step))
        if time.monotonic() - self._last_sent >= SECONDS_BETWEEN_SENDS:
            self._send()

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Wraps a training, which must call `finish` last. If it stops early, its MLflow run ends as KILLED or FAILED.

        It first ends any run that a killed training left open, unless another training is at work on the same volume.
        """
        open_run_notes = list(workspace.HISTORY.glob(f"*{_OPEN_RUN_SUFFIX}"))
        with locks.shared(workspace.LOCKS / "tracking") as is_only_training:
            if is_only_training:
                for note in open_run_notes:
                    self._end_abandoned_run(note)
            try:
                with signals.unwrap_interrupt():
                    yield
            except Exception:
                self._end("FAILED")
                raise
            except BaseException:  # Ctrl-C or another stop signal.
                self._end("KILLED")
                raise

    def finish(self, model_digest: str) -> None:
        """Sends what is left, and ends the MLflow run of a training that gave this model."""
        self._end("FINISHED", model_digest)

    def _end(self, status: str, model_digest: str | None = None) -> None:
        self._send()
        address = self._address
        if address is None or not address.run:  # Nothing is tracked, or the MLflow run could never be started.
            return
        with self._warn_on_error(), _open_registry(address) as registry:
            if model_digest:
                registry.client.set_tag(address.run, "sure.digest", model_digest)
                artifacts.write_json(_address_file(model_digest), address)
            registry.client.set_terminated(address.run, status)
            _open_run_note(address).unlink(missing_ok=True)

    def _end_abandoned_run(self, note: Path) -> None:
        """Marks the MLflow run in a note as killed, if it is still open. If its server is down, the note stays."""
        from sure_pipeline.registry.lease import ignore_mlflow_error

        with self._warn_on_error():
            address = _read_address(note)
            if self._address is None or self._address.registry.uri != address.registry.uri:
                note.unlink()  # That server may be gone for good, so it gets one try.
            with _open_registry(address) as registry, ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
                run = registry.client.get_run(address.run).info
                if run.status == "RUNNING" and run.lifecycle_stage == "active":
                    registry.client.set_terminated(address.run, "KILLED")
            note.unlink(missing_ok=True)

    def _send(self) -> None:
        """Starts the MLflow run if need be, and sends all that is unsent."""
        address = self._address
        if address is None:
            return
        from mlflow.entities import Metric, Param

        with self._warn_on_error(), _open_registry(address) as registry:
            if not address.run:
                address.run = registry.start_run()
                artifacts.write_json(_open_run_note(address), address)
            if self._unsent_settings:
                params = [Param(name, str(value)) for name, value in self._unsent_settings.items()]
                registry.client.log_batch(address.run, params=params)
                self._unsent_settings = {}
            while self._unsent_values:
                batch = self._unsent_values[:_MAX_VALUES_IN_A_REQUEST]
                metrics = [Metric(entry.name, entry.value, entry.time_in_ms, entry.step) for entry in batch]
                registry.client.log_batch(address.run, metrics)
                del self._unsent_values[: len(batch)]
        self._last_sent = time.monotonic()

    @contextlib.contextmanager
    def _warn_on_error(self) -> Iterator[None]:
        """Turns any error into a warning, which is shown only once."""
        try:
            yield
        except Exception as error:
            if not self._has_warned:
                self._has_warned = True
                say(f"  Warning: MLflow did not take this run's figures ({type(error).__name__}). The run goes on.")


def set_destination(train_plan: BaseModel, registry: RegistryConfig) -> None:
    """Records that the stage which runs `train_plan` is to send its figures to `registry`."""
    artifacts.write_json(_address_file(digests.of_value(train_plan)), _Address(registry=registry))


def _address_file(key: str) -> Path:
    return workspace.HISTORY / f"{key}.tracked"


def _open_run_note(address: _Address) -> Path:
    return workspace.HISTORY / f"{address.run}{_OPEN_RUN_SUFFIX}"


def _read_address(file: Path) -> _Address:
    return read_stored_settings(_Address, artifacts.read_json(file, dict))


def _open_registry(address: _Address) -> contextlib.AbstractContextManager["Registry"]:
    # Imported late, so that a process that tracks nothing does not pay for it.
    from sure_pipeline.registry.store import open_registry

    return open_registry(address.registry)
