"""Finds the files and libraries that a module can reach, by reading its source. Nothing is imported.

`code_digests.py` hashes those files for cache keys. modulefinder and grimp cannot do this job: they follow whole
modules, and miss the worker modules and templates that the code names only in a string.

The walk goes name by name. `from plans import TrainPlan` leads to that class and to what it uses, but not to the
imports that only the other classes in `plans.py` use. Otherwise each stage would reach the code of all the others.
"""

import ast
import functools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# Two special values of `_Reference.name`, which no real definition can have.
_WHOLE_MODULE = "*"  # Every statement of the module.
_RUN_ON_IMPORT = ""  # The top-level statements that are not filed under one name, such as a call or `import x`.
# A longer string is not tried as the name of a file, since the file system may refuse it with an error.
_MAX_FILE_NAME_BYTES = 100


class _Reference(NamedTuple):
    """A top-level name in a module."""

    module: str
    name: str


@dataclass
class Reach:
    """All that some code can reach."""

    files: set[Path] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    """The top-level packages that it imports, such as `torch`."""


@dataclass
class _Definition(Reach):
    """What one top-level name reaches directly, and the names that it uses in turn."""

    references: set[_Reference] = field(default_factory=set)


class ImportWalker:
    """Walks the modules under one folder. It remembers what it has read, so make a new one to see an edit."""

    def __init__(self, root: Path, only_package: str | None, ignored: Collection[str] = ()) -> None:
        """Sets the bounds of the walk.

        Args:
            root: The folder from which the modules are imported.
            only_package: The only top-level package to enter, or None for all that lie under `root`.
            ignored: The exact names of modules not to enter. The modules under an ignored package are still entered.
        """
        self._root = root
        self._only_package = only_package
        self._ignored = ignored
        self._find_file_cached = functools.cache(self._find_file)
        self._read_definition_cached = functools.cache(self._read_definition)

    def walk(self, module: str) -> Reach:
        """Returns all that a module can reach, itself included."""
        reach = Reach()
        visited = set()
        to_visit = {_Reference(module, _WHOLE_MODULE)}
        while to_visit:
            reference = to_visit.pop()
            visited.add(reference)
            definition = self._read_definition_cached(reference)
            reach.files |= definition.files
            reach.packages |= definition.packages
            to_visit |= definition.references - visited
        return reach

    def _find_file(self, module: str) -> Path | None:
        """Returns a module's file, or None if it is outside the bounds of the walk."""
        parts = module.split(".")
        is_in_other_package = self._only_package is not None and parts[0] != self._only_package
        if module in self._ignored or is_in_other_package:
            return None
        if not all(part.isidentifier() for part in parts):
            return None
        path = self._root.joinpath(*parts)
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return file
        return None

    def _read_definition(self, reference: _Reference) -> _Definition:
        """Reads the statements that define one name, and returns the files, packages and names that they use."""
        definition = _Definition()
        module = reference.module

        # In `from package import name`, the name may be a module.
        submodule = f"{module}.{reference.name}"
        if self._find_file_cached(submodule):
            definition.references.add(_Reference(submodule, _WHOLE_MODULE))

        file = self._find_file_cached(module)
        if file is None:
            return definition
        definition.files.add(file)

        # Importing any name runs the module's top level, and that of its parent.
        parent = module.rpartition(".")[0]
        definition.references.add(_Reference(module, _RUN_ON_IMPORT))
        definition.references.add(_Reference(parent, _RUN_ON_IMPORT))

        # A relative import starts at the file's package. For an `__init__.py`, that is the module itself.
        relative_to = module if file.stem == "__init__" else parent
        for statement in _find_statements(file, reference.name):
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    # Any name is tried as a top-level name. A local or a builtin has no statement there, and adds none.
                    definition.references.add(_Reference(module, node.id))
                elif isinstance(node, ast.Import | ast.ImportFrom):
                    _follow_import(node, relative_to, definition)
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    _follow_string(node.value, file.parent, definition)
        return definition


@functools.cache
def parse(source: bytes) -> ast.Module:
    """Returns the syntax tree of a file's content. The tree is shared, so it must not be changed."""
    return ast.parse(source)


def _follow_import(node: ast.Import | ast.ImportFrom, relative_to: str, definition: _Definition) -> None:
    """Adds the imported names to `definition`. A relative import starts at the package `relative_to`."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            imported = _Reference(alias.name, _WHOLE_MODULE)
        else:
            imported = _Reference(_absolute_module(node, relative_to), alias.name)
        definition.references.add(imported)
        definition.packages.add(imported.module.partition(".")[0])


def _absolute_module(node: ast.ImportFrom, relative_to: str) -> str:
    """Returns the full name of the module in a `from ... import`, whose leading dots start at `relative_to`."""
    parts = []
    if node.level and relative_to:
        # `level` is the number of leading dots. One means `relative_to` itself, and each further dot goes up by one.
        parts.append(relative_to.rsplit(".", node.level - 1)[0])
    if node.module:
        parts.append(node.module)
    return ".".join(parts)


def _follow_string(text: str, folder: Path, definition: _Definition) -> None:
    """Adds what a string may name: a module that is started as a process, or a file in `folder`, such as a template."""
    # A module's dotted name and a file's name both have a dot. A path that starts with "/" or "." may leave `folder`.
    if "." not in text or text.startswith(("/", ".")):
        return
    if len(text.encode(errors="replace")) >= _MAX_FILE_NAME_BYTES or not text.isprintable():
        return
    definition.references.add(_Reference(text, _WHOLE_MODULE))  # This adds nothing if no module has that name.
    if (folder / text).is_file():
        definition.files.add(folder / text)


def _find_statements(file: Path, name: str) -> list[ast.stmt]:
    """Returns the top-level statements of a file that define a name."""
    source = file.read_bytes()
    if name == _WHOLE_MODULE:
        return parse(source).body
    return _statements_by_name(source).get(name, [])


@functools.cache
def _statements_by_name(source: bytes) -> dict[str, list[ast.stmt]]:
    """Files each top-level statement under the name that it defines, or else under `_RUN_ON_IMPORT`."""
    statements: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in parse(source).body:
        match statement:
            case ast.ImportFrom(module=module, names=aliases, level=level) if aliases[0].name != "*":
                # One statement for each name, so that using one does not reach the others.
                for alias in aliases:
                    statements[alias.asname or alias.name].append(ast.ImportFrom(module, [alias], level))
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                statements[name].append(statement)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                statements[name].append(statement)
            case _:
                statements[_RUN_ON_IMPORT].append(statement)
    return dict(statements)
