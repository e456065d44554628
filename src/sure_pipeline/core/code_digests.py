"""Hashes the code that a module depends on, so that a cached result is not reused after that code has changed.

A module *reaches* the files that its imports lead to, directly or not. `import_walk.py` finds them. A whole file is
hashed even if only one of its names is reached. There are three digests, one for each kind of caller:

- `of_code` hashes our code alone. It goes into a pipeline stage's *plan*, the settings whose change reruns the stage.
  The plan lists the library versions beside it.
- `of_code_and_libraries` hashes both together, for the key of a model's cached answer or image features.
- `of_plugin_bytes` hashes the bytes of a plug-in, which is a user's own judge or scorer.
"""

import ast
import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import artifacts, digests, import_walk, libraries, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.import_walk import ImportWalker, Reach

_PACKAGE = "sure_pipeline"
_PACKAGE_FOLDER = Path(__file__).parents[1]
# These cannot change a result, so the walk does not enter them. Each name is one file, and not all that lies under it.
_UNHASHED_MODULES = (
    _PACKAGE,  # Only the top `__init__.py`. It has the version number, which would change every digest at each release.
    # These only report on a run.
    f"{_PACKAGE}.core.progress",
    f"{_PACKAGE}.core.metrics",
    f"{_PACKAGE}.run.tracking",
)
# One walker serves the whole process, since our own code, unlike a plug-in's, is loaded only once.
_WALKER = ImportWalker(_PACKAGE_FOLDER.parent, only_package=_PACKAGE, ignored=_UNHASHED_MODULES)


class _Summary(NamedTuple):
    """What the digests need to know about the code that a module reaches."""

    digest: str
    digest_without_config: str
    packages: list[str]


class _PackageFiles(NamedTuple):
    """Our files at one moment."""

    times: dict[str, int]
    """They show cheaply whether a file has been edited while this process runs."""
    digest: str
    """Of all their names and bytes."""


def of_code(module: str) -> str:
    """Returns the digest of the code that one of our modules can reach, for a stage's plan.

    Library versions are no part of it, so it is the same in all the container images of a release.
    """
    return _summarize(module).digest


def library_versions(module: str) -> dict[str, str]:
    """Returns the version of each installed library that shapes the output of one of our modules."""
    return libraries.find_versions(_summarize(module).packages)


@functools.cache
def of_code_and_libraries(module: str) -> str:
    """Returns one digest of a module's code and libraries, for the key of a stored answer or image feature.

    It leaves out the code in `config/`. Such a key already holds the values of the settings that matter to it, and
    adding an unrelated setting to the schema should not discard the stored results.
    """
    return digests.of_value([_summarize(module).digest_without_config, library_versions(module)])


def of_plugin_bytes(module: str, root: Path, package: str | None) -> str:
    """Returns the digest of the bytes of a user's module, and of the files that it can reach.

    The syntax tree would not do, since a user's code may read its own docstrings, say as a prompt.

    Args:
        module: The module's dotted name.
        root: The folder from which it is imported.
        package: Imports are followed only within this top-level package. Give it for an installed plug-in, whose
            `root` holds every other library too. None follows them to any file under `root`, as suits a workspace.
    """
    # A new walker each time, since a plug-in may gain an import while a process runs.
    files = ImportWalker(root, only_package=package, ignored=_UNHASHED_MODULES).walk(module).files
    return digests.of_value(sorted(digests.of_file(file) for file in files))


@functools.cache
def find_reach(module: str) -> Reach:
    """Returns the files and packages that one of our modules can reach."""
    return _WALKER.walk(module)


@functools.cache
def of_syntax(source: bytes) -> str:
    """Returns the digest of Python source without its comments, docstrings and formatting."""
    return digests.of_value(_describe(import_walk.parse(source)))


def _summarize(module: str) -> _Summary:
    """Summarizes a module's code. That takes seconds, so a workspace keeps the result until our files change."""
    files_at_start = _describe_package_at_start()
    kept = workspace.CODE_DIGESTS / f"{digests.of_value([module, files_at_start.digest])}.json"
    if _list_file_times() == files_at_start.times:
        with contextlib.suppress(SureError, OSError):
            return artifacts.read_json(kept, _Summary)

    reach = find_reach(module)
    outside_config = [file for file in reach.files if not file.is_relative_to(_PACKAGE_FOLDER / "config")]
    summary = _Summary(_digest_files(reach.files), _digest_files(outside_config), sorted(reach.packages))
    if workspace.STATE.is_dir() and _list_file_times() == files_at_start.times:
        with contextlib.suppress(OSError):  # The workspace may be read-only.
            artifacts.write_json(kept, summary)
    return summary


@functools.cache
def _describe_package_at_start() -> _PackageFiles:
    times = _list_file_times()
    file_digests = {os.path.relpath(file, _PACKAGE_FOLDER): digests.of_file(Path(file)) for file in times}
    return _PackageFiles(times, digests.of_value(sorted(file_digests.items())))


def _list_file_times() -> dict[str, int]:
    """Returns when each file that a walk could reach was last changed, by its path."""
    times = {}
    folders = [str(_PACKAGE_FOLDER)]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.is_file():
                times[entry.path] = entry.stat().st_mtime_ns
            elif entry.is_dir() and entry.name not in ("_resources", "__pycache__"):
                folders.append(entry.path)
    return times


def _digest_files(files: Iterable[Path]) -> str:
    """Hashes Python files by their syntax, so that a comment changes no cache key, and other files by their bytes."""
    file_digests = []
    for file in files:
        if file.suffix == ".py":
            file_digests.append(of_syntax(file.read_bytes()))
        else:
            file_digests.append(digests.of_file(file))
    return digests.of_value(sorted(file_digests))


def _describe(node: object) -> object:
    """Turns a syntax tree into JSON values. `ast.dump` would keep docstrings, and differs between Python versions."""
    if isinstance(node, list):
        return [_describe(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {}
    for name, value in ast.iter_fields(node):
        if value is None:
            continue
        described = _describe(value)
        # Skip empty fields. Newer Pythons add fields to the tree, which would change the digest of the same code.
        if described != []:
            fields[name] = described
    return [type(node).__name__, fields]


def _is_docstring(node: object) -> bool:
    """Returns whether a node is a string that stands alone as a statement, as under a function or an attribute."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
