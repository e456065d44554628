"""A run's settings, steps and rates, sent as it goes to the registry's MLflow. No failure here fails a stage.

The registry's address passes through the workspace's history, since in a plan a new one would train the model again.
"""

import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pydantic import BaseModel

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.progress import say

if TYPE_CHECKING:
    from sure_pipeline.registry.store import Registry

SECONDS_BETWEEN_SENDS = 15.0
_MOST_VALUES_IN_A_REQUEST = 1000


class _Address(BaseModel):
    registry: RegistryConfig
    run: str = ""


class Tracker:
    """Logs to an MLflow run. It keeps the values that it could not send, and retries them with the next ones."""

    def __init__(self, key: str, settings: Mapping[str, object] | None = None) -> None:
        """`key` is the digest of a train plan that `direct` was given, or of a model that `finish` was."""
        file = workspace.HISTORY / f"{key}.tracked"
        self._address = artifacts.read_json(file, _Address) if file.exists() else None
        self._settings = settings or {}
        self._waiting: list[tuple[str, float, int, int]] = []
        self._sent, self._warned = -SECONDS_BETWEEN_SENDS, False

    def log(self, values: Mapping[str, float], step: int = 0) -> None:
        self._waiting += [(name, value, int(time.time() * 1000), step) for name, value in values.items()]
        if time.monotonic() - self._sent >= SECONDS_BETWEEN_SENDS:
            self._send()

    def finish(self, model: str | None) -> None:
        """Ends the run. `model` is the trained model's digest, or None if training failed."""
        if self._send() and self._address:
            with self._forgiven(), self._open() as registry:
                if model:
                    registry.client.set_tag(self._address.run, "sure.digest", model)
                    artifacts.write_json(workspace.HISTORY / f"{model}.tracked", self._address)
                registry.client.set_terminated(self._address.run, "FINISHED" if model else "FAILED")

    def _send(self) -> bool:
        if self._address is None:
            return False
        from mlflow.entities import Metric, Param

        with self._forgiven(), self._open() as registry:
            self._address.run = self._address.run or registry.start_run()
            params = [Param(name, str(value)) for name, value in self._settings.items()]
            if params:
                registry.client.log_batch(self._address.run, params=params)
                self._settings = {}
            while batch := self._waiting[:_MOST_VALUES_IN_A_REQUEST]:
                registry.client.log_batch(self._address.run, [Metric(*each) for each in batch])
                del self._waiting[: len(batch)]
        self._sent = time.monotonic()
        return bool(self._address.run)

    def _open(self) -> contextlib.AbstractContextManager["Registry"]:
        from sure_pipeline.registry.store import open_registry

        assert self._address
        return open_registry(self._address.registry)

    @contextlib.contextmanager
    def _forgiven(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._warned:
                self._warned = True
                say(f"  Warning: MLflow did not take this run's figures ({type(error).__name__}). The run goes on.")


def direct(train_plan: BaseModel, registry: RegistryConfig) -> None:
    artifacts.write_json(workspace.HISTORY / f"{digests.of_value(train_plan)}.tracked", _Address(registry=registry))
