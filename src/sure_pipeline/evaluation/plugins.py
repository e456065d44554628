"""Loads and calls plug-ins: the user's own judges, which label refusal and harm, and scorers, which mark answers.

A plug-in is named by a *reference*, `module:name`. Loading one runs its code, so a reference may come only from the
settings. The module is installed, or lies in the *workspace*: the current folder, which holds `params.yaml`.
"""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sure_pipeline.core import code_digests
from sure_pipeline.core.errors import InputError


class PluginError(Exception):
    """A judge or a scorer failed. The message omits the original error's text, which may quote a response."""


def load(reference: str) -> Any:
    """Imports the class or function that a reference names, from the installed packages or the workspace."""
    module_name, _, name = reference.partition(":")
    # The workspace goes last, so that none of its folders hides a library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()

    # Python reuses cached bytecode if the source has the same size and the same time, to the second. After a quick
    # edit, the old code could then run while `digest_code` records the new. So no bytecode is written for a plug-in.
    was_bytecode_off = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with explain_load_errors(reference, "Put the module in the workspace or install it, and check the name."):
            plugin = getattr(importlib.import_module(module_name), name)
    finally:
        sys.dont_write_bytecode = was_bytecode_off

    if not callable(plugin):
        raise InputError(f"The plug-in {reference} is neither a class nor a function. Name one.")
    return plugin


@contextlib.contextmanager
def explain_load_errors(reference: str, remedy: str) -> Iterator[None]:
    """Turns any error while a plug-in is loaded into an `InputError`.

    The original error is safe to quote, because the plug-in has seen no model's response yet. Anything that the plug-in
    prints goes to standard error.

    Args:
        reference: The plug-in, as the settings name it.
        remedy: The sentence that ends the message.
    """
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the plug-in {reference} ({type(error).__name__}: {error}). {remedy}") from None


@contextlib.contextmanager
def redact_errors(let_through: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turns any error while a judge or a scorer works into a `PluginError`, which gives only its type and line.

    Args:
        let_through: The types of error to raise as they are.
    """
    try:
        # A command may be printing JSON on standard output, which a plug-in's own printing would corrupt.
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except let_through:
        raise
    except (Exception, SystemExit) as error:  # A plug-in's `sys.exit(0)` must not end the run as a success.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise PluginError(f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}") from None


def is_bool(value: object) -> bool:
    """Returns whether a plug-in's result is a bool, Python's or NumPy's. Unchecked, the text "no" would be true."""
    return isinstance(value, bool | np.bool_)


def digest_code(reference: str) -> str:
    """Returns the digest of a plug-in's module, and of what it imports from the workspace or its own package.

    `load` must have imported the plug-in first. The digest shows later runs whether its code has changed.
    """
    module_name = reference.partition(":")[0]
    file_name = getattr(sys.modules[module_name], "__file__", None) or ""
    file = Path(file_name).resolve()
    if file.suffix != ".py":
        # The module has no source file, as in a notebook. Only a judge's `version` attribute can then show a change.
        return ""
    if module_name == "__main__":  # The plug-in is in the running script, so go by that script's file name and folder.
        return code_digests.of_plugin_bytes(file.stem, root=file.parent, package=None)

    # Find the folder that the module was imported from: ROOT, if `a.b` is `ROOT/a/b.py` or `ROOT/a/b/__init__.py`.
    depth = module_name.count(".")
    if file.stem == "__init__":
        depth += 1
    import_root = file.parents[depth]
    if import_root == Path.cwd():
        # With no package named, every imported file in the workspace counts.
        return code_digests.of_plugin_bytes(module_name, import_root, package=None)
    # The module is installed among other libraries, so only the files of its own package count.
    package = module_name.partition(".")[0]
    return code_digests.of_plugin_bytes(module_name, import_root, package)


@contextlib.contextmanager
def isolated_imports() -> Iterator[None]:
    """Unloads the workspace's modules afterwards, so that a later call sees edits, or another workspace's modules."""
    workspace = Path.cwd()
    was_on_path = str(workspace) in sys.path
    modules_before = set(sys.modules)
    try:
        yield
    finally:
        for module_name in set(sys.modules) - modules_before:
            if _is_workspace_module(module_name, workspace):
                del sys.modules[module_name]
        if not was_on_path and str(workspace) in sys.path:
            sys.path.remove(str(workspace))


def _is_workspace_module(module_name: str, workspace: Path) -> bool:
    module = sys.modules[module_name]
    if not module:  # An entry may be None, to block an import.
        return False
    # Use `vars`, because `getattr` could make a lazy module import more.
    file = Path(vars(module).get("__file__") or "")
    top_level = workspace / module_name.partition(".")[0]
    return file == top_level.with_suffix(".py") or file.is_relative_to(top_level)
