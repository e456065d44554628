"""The deployment that answers now. It can be replaced, or withdrawn, while requests are under way."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import BlockedError
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.deployment import Deployment


class Service:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.withdrawn = False
        """The version may no longer ship, so every request is refused."""
        self.registry_is_up = True
        self._changed, self._users, self._is_paused = threading.Condition(), Counter[Deployment](), False

    @property
    def is_healthy(self) -> bool:
        return not self.withdrawn and (self._is_paused or self.deployment.is_up)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Deployment]:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_paused)
            if self.withdrawn:
                raise BlockedError("this model has been withdrawn from service")
            self._users[deployment := self.deployment] += 1
        try:
            yield deployment
        finally:
            with self._changed:
                self._users -= Counter([deployment])
                self._changed.notify_all()

    def replace(self, name: str, checkpoint: Checkpoint, settings: GenerateConfig) -> None:
        """Requests that have begun finish on the old version. If the new one fails to load, the old one stays."""
        old = self.deployment
        if "vllm" not in (old.settings.engine, settings.engine):
            new = Deployment(name, checkpoint, settings, old.caps)
            with self._changed:
                self.deployment, self.withdrawn = new, False
            self._close(old)
            return
        # vLLM takes all of the GPUs' memory, so the two cannot overlap. New requests wait meanwhile.
        with self._changed:
            self._is_paused = True
        try:
            self._close(old)
            try:
                self.deployment, self.withdrawn = Deployment(name, checkpoint, settings, old.caps), False
            except Exception:
                self.deployment = Deployment(old.name, old.checkpoint, old.settings, old.caps)
                raise
        finally:
            with self._changed:
                self._is_paused = False
                self._changed.notify_all()

    def _close(self, deployment: Deployment) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._users[deployment])
        deployment.close()
