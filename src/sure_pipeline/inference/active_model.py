"""Keeps one model loaded at a time, since two large ones do not fit, and a server such as vLLM fills a whole GPU.

The model that is loaded now is the *active* one. Each class that loads one to answer prompts calls `activate` first.
"""

import contextlib
from collections.abc import Iterator
from typing import Protocol


class Unloadable(Protocol):
    """Whatever holds a model in memory: this process, a pool of workers, or a server."""

    def close(self) -> None:
        """Unloads the model to free its memory. A later request loads it again."""


_active: Unloadable | None = None


def activate(model: Unloadable) -> None:
    """Makes `model` the active model, and unloads the previous one."""
    global _active
    if model is _active:
        return
    previous = _active
    _active = model
    if previous is not None:
        previous.close()


def detach() -> None:
    """Forgets the active model without unloading it. The caller must close that model later.

    `sure serve` uses this to keep answering with the current model while it loads the next one.
    """
    global _active
    _active = None


@contextlib.contextmanager
def unload_on_exit() -> Iterator[None]:
    """Unloads whichever model is active at the end of this block."""
    try:
        yield
    finally:
        model = _active
        detach()
        if model is not None:
            model.close()
