"""Keeps one model loaded at a time, since a server takes all of a GPU's memory and two large models do not fit."""

import contextlib
from collections.abc import Iterator
from typing import Protocol


class Resident(Protocol):
    def close(self) -> None:
        """Unloads the model to free its memory. A later request loads it again."""


_holder: Resident | None = None


def claim(resident: Resident | None) -> None:
    global _holder
    if _holder is not resident:
        leaving, _holder = _holder, resident
        if leaving:
            leaving.close()


def detach() -> None:
    """Leaves the loaded model to its owner, so that a server can load the next one while this one still answers."""
    global _holder
    _holder = None


@contextlib.contextmanager
def released_after() -> Iterator[None]:
    try:
        yield
    finally:
        claim(None)
