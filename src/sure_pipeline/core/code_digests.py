"""The digest of the source that a module can reach, for cache keys. It reads the files and imports none of them.

A file counts whole, comments included, once any of its names is reached. Only the imports that those names use are
followed, so sharing a file with another stage's schema does not tie a stage to that stage's code.
"""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import digests

_OUR_ROOT = Path(__file__).parents[2]
_OURS = "sure_pipeline"
# These hold the version number or report progress, so they cannot change a result.
_WITHOUT_EFFECT = (_OURS, f"{_OURS}.core.progress", f"{_OURS}.core.metrics", f"{_OURS}.pipeline.tracking")
_EVERYTHING, _ON_IMPORT = "*", ""
_LONGEST_FILE_NAME = 100
# A module, and a name in it.
_Use = tuple[str, str]


def of_module(module: str, root: Path = _OUR_ROOT, package: str | None = _OURS) -> str:
    """Returns the digest of a module and all that it imports under `root`, or only from `package` if that is given."""
    files = _our_files(module) if (root, package) == (_OUR_ROOT, _OURS) else files_of(module, root, package)
    return digests.of_value(sorted(map(digests.of_file, files)))


@functools.cache
def _our_files(module: str) -> frozenset[Path]:
    """A plug-in may gain an import while a process runs, but this package is loaded only once."""
    return frozenset(files_of(module))


@functools.cache
def for_cache(module: str) -> str:
    """For a cache whose key already holds its settings by value, so that a new setting discards nothing."""
    files = (file for file in _our_files(module) if not file.is_relative_to(_OUR_ROOT / _OURS / "config"))
    return digests.of_value(sorted(map(digests.of_file, files)))


def files_of(module: str, root: Path = _OUR_ROOT, package: str | None = _OURS) -> set[Path]:
    @functools.cache
    def locate(name: str) -> Path | None:
        parts = name.split(".")
        if name in _WITHOUT_EFFECT or package not in (None, parts[0]) or not all(map(str.isidentifier, parts)):
            return None
        stem = root.joinpath(*parts)
        return next((file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None)

    read = functools.cache(Path.read_bytes)
    files: set[Path] = set()
    waiting, seen = [(module, _EVERYTHING)], set()
    while waiting:
        if (use := waiting.pop()) in seen:
            continue
        seen.add(use)
        owner, name = use
        waiting += [(f"{owner}.{name}", _EVERYTHING)] if locate(f"{owner}.{name}") else []
        if (file := locate(owner)) is None:
            continue
        files.add(file)
        waiting += [(owner, _ON_IMPORT), (owner.rpartition(".")[0], _ON_IMPORT)]
        home = owner if file.stem == "__init__" else owner.rpartition(".")[0]
        uses, texts = _mentions(read(file), name, owner, home)
        # A module that is started as a process, or a file that lies beside this one, such as a template.
        waiting += [*uses, *((text, _EVERYTHING) for text in texts)]
        files.update(filter(Path.is_file, (file.parent / text for text in texts)))
    return files


@functools.cache
def _mentions(source: bytes, name: str, owner: str, home: str) -> tuple[frozenset[_Use], frozenset[str]]:
    """Returns the names that a definition uses, and its string literals that could name a module or a file."""
    bound = _bindings(source)
    statements = (each for key in (bound if name == _EVERYTHING else [name]) for each in bound.get(key, ()))
    nodes = [node for statement in statements for node in ast.walk(statement)]
    texts = frozenset(text for text in map(_short_text, nodes) if text and "." in text)
    return frozenset(use for node in nodes for use in _uses(node, owner, home)), texts


def _short_text(node: ast.AST) -> str | None:
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    fits = len(text.encode(errors="replace")) < _LONGEST_FILE_NAME and text.isprintable()
    return text if fits and not text.startswith(("/", ".")) else None


def _uses(node: ast.AST, owner: str, home: str) -> Iterator[_Use]:
    if isinstance(node, ast.Name):
        yield owner, node.id
    elif isinstance(node, ast.Import):
        yield from ((alias.name, _EVERYTHING) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = home.rsplit(".", node.level - 1)[0] if node.level else ""
        source = ".".join(filter(None, [start, node.module]))
        yield from ((source, alias.name) for alias in node.names)


@functools.cache
def _bindings(source: bytes) -> dict[str, list[ast.AST]]:
    """The top-level statements, by the name that each defines."""
    bound: dict[str, list[ast.AST]] = defaultdict(list)
    for statement in ast.parse(source).body:
        match statement:
            case ast.ImportFrom(module=module, names=aliases, level=level) if aliases[0].name != "*":
                for alias in aliases:
                    bound[alias.asname or alias.name].append(ast.ImportFrom(module, [alias], level))
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                bound[name].append(statement)
            case _:
                bound[_ON_IMPORT].append(statement)
    return dict(bound)
