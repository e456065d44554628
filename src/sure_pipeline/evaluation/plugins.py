"""The user's own judges and scorers, named as `module:name` in the settings and nowhere else."""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sure_pipeline.core import code_digests
from sure_pipeline.core.errors import InputError

Result = TypeVar("Result")


class PluginError(Exception):
    """A judge or a scorer failed. The message never quotes its error, which may quote a response."""


def load(reference: str) -> Any:
    module, _, name = reference.partition(":")
    # Last, so that a folder of the workspace never hides a library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    # Bytecode is kept by size and second, so it could outlive a quick edit that the plan's digest has seen.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with refusing(reference, "Put the module in the workspace or install it, and check the name."):
            found = getattr(importlib.import_module(module), name)
    finally:
        sys.dont_write_bytecode = setting
    if not callable(found):
        raise InputError(f"The plug-in {reference} is neither a class nor a function. Name one.")
    return found


@contextlib.contextmanager
def refusing(reference: str, remedy: str) -> Iterator[None]:
    """Turns an error while loading a plug-in into an InputError. It is safe to quote, as no response has been seen."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the plug-in {reference} ({type(error).__name__}: {error}). {remedy}") from None


def call(function: Callable[[], Result]) -> Result:
    try:
        # Standard output may be promised to JSON, and a plug-in's `sys.exit(0)` must not end the run as a success.
        with contextlib.redirect_stdout(sys.stderr):
            return function()
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise PluginError(f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}") from None


def code_of(reference: str) -> str:
    """Returns the digest of a plug-in's module, and of what it imports from the workspace or its own package."""
    name = reference.partition(":")[0]
    file = Path(getattr(sys.modules[name], "__file__", None) or "").resolve()
    if file.suffix != ".py":  # Typed in, as in a notebook, so its `version` is all there is to go by.
        return ""
    if name == "__main__":
        return code_digests.of_module(file.stem, file.parent, None)
    root = file.parents[name.count(".") + (file.stem == "__init__")]
    return code_digests.of_module(name, root, None if root == Path.cwd() else name.partition(".")[0])


@contextlib.contextmanager
def isolated_imports() -> Iterator[None]:
    """Unloads the workspace's modules afterwards, so that a later call sees edits, or another workspace's modules."""
    here, path, known = Path.cwd(), list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        for name in set(sys.modules) - known:
            top = here / name.partition(".")[0]
            file = Path(vars(sys.modules[name] or object).get("__file__") or "")
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                del sys.modules[name]
        if str(here) in sys.path and str(here) not in path:
            sys.path.remove(str(here))


def truth_of(value: object) -> bool | None:
    """Returns the value as a bool, or None if it is not one. Without this, the text "no" would count as true."""
    return bool(value) if isinstance(value, bool | np.bool_) else None
