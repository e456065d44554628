"""Holds the loaded model (a `RunningModel`) that answers the new requests of `sure serve`.

Request threads borrow it with `in_use`. Meanwhile `RegistryWatcher` in `watcher.py` may replace it with another
version, or mark it as withdrawn, without disturbing the requests that are under way.
"""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator

from sure_pipeline.core.errors import BlockedError
from sure_pipeline.serving.engines import start_local_engine
from sure_pipeline.serving.gated import ServableModel
from sure_pipeline.serving.running_model import RunningModel


class Service:
    """The state that request threads share with the thread that watches the registry."""

    def __init__(self, model: RunningModel) -> None:
        self.model = model
        self.withdrawn = False
        """Whether the version may no longer be served, as after a rollback. Every new request is then refused."""
        self.registry_is_up = True
        """Whether the watcher's last reading of the registry succeeded. It is only reported, as a metric."""
        self._state_changed = threading.Condition()
        self._active_requests: Counter[RunningModel] = Counter()
        self._is_paused = False

    @property
    def is_healthy(self) -> bool:
        """Whether a request would be answered, either at once or after the pause in which another version loads."""
        if self.withdrawn:
            return False
        return self._is_paused or self.model.is_up

    @contextlib.contextmanager
    def in_use(self) -> Iterator[RunningModel]:
        """Yields the current model, and keeps it loaded for the block. Raises `BlockedError` if withdrawn."""
        with self._state_changed:
            self._state_changed.wait_for(lambda: not self._is_paused)
            if self.withdrawn:
                raise BlockedError("this model has been withdrawn from service")
            model = self.model
            self._active_requests[model] += 1
        try:
            yield model
        finally:
            with self._state_changed:
                self._active_requests[model] -= 1
                if self._active_requests[model] == 0:
                    del self._active_requests[model]  # So that a replaced model can be freed.
                self._state_changed.notify_all()

    def replace(self, version: ServableModel) -> None:
        """Switches to another version. If it fails to load, the error is raised and the old one stays.

        Requests that have begun finish on the old version. The caller has checked that the new version may be served,
        so a switch clears `withdrawn`.
        """
        runs_here = version.start_engine is start_local_engine
        if runs_here and "vllm" in (self.model.settings.engine, version.settings.engine):
            # vLLM takes all of the GPUs' memory, so the old and the new version cannot be loaded together.
            self._close_then_load(version)
        else:
            self._load_then_close(version)

    def _load_then_close(self, version: ServableModel) -> None:
        old = self.model
        # This loads the model. `caps` are the operator's limits on sampling, which are the same for every version.
        new = RunningModel(version.name, version.checkpoint, version.settings, old.caps, version.start_engine)
        with self._state_changed:
            self.model = new
            self.withdrawn = False
        self._close_when_idle(old)

    def _close_then_load(self, version: ServableModel) -> None:
        old = self.model
        with self._paused():
            self._close_when_idle(old)
            try:
                self.model = RunningModel(
                    version.name, version.checkpoint, version.settings, old.caps, version.start_engine
                )
            except Exception:  # The old version is already unloaded, so it has to be loaded again.
                self.model = RunningModel(old.name, old.checkpoint, old.settings, old.caps)
                raise
            self.withdrawn = False

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        """Makes new requests wait until the block ends."""
        with self._state_changed:
            self._is_paused = True
        try:
            yield
        finally:
            with self._state_changed:
                self._is_paused = False
                self._state_changed.notify_all()

    def _close_when_idle(self, model: RunningModel) -> None:
        with self._state_changed:
            self._state_changed.wait_for(lambda: self._active_requests[model] == 0)
        model.close()
