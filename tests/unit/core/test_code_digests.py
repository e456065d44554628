"""What the code's part of a cache key follows, and what it ignores."""

import ast
import os
import shutil
import sys
from pathlib import Path

import pytest

import sure_pipeline
from sure_pipeline.core import code_digests, digests, libraries, workspace
from sure_pipeline.core.import_walk import ImportWalker
from sure_pipeline.run.graph import module_of
from sure_pipeline.run.plans import Plan
from tests.support.driving import command

PACKAGE = Path(sure_pipeline.__file__).parent
SOURCE = b"LIMIT = 0\nclass Row: pass\ndef join(a, b=None):\n    return [a, 'x']\n"
SAME_MEANING = {
    "comment": SOURCE + b"# A comment.\n",
    "module docstring": b'"""About it."""\n' + SOURCE,
    "attribute docstring": SOURCE.replace(b"0\n", b'0\n"""About it."""\n'),
    "function docstring": SOURCE.replace(b"    return", b'    """About it."""\n    return'),
    "formatting": SOURCE.replace(b"[a, 'x']", b'[\n        a,\n        "x",\n    ]'),
}
OTHER_MEANING = {
    "number": SOURCE.replace(b"0", b"1"),
    "false for zero": SOURCE.replace(b"0", b"False"),
    "none for zero": SOURCE.replace(b"0", b"None"),
    "text for zero": SOURCE.replace(b"0", b"'0'"),
    "string": SOURCE.replace(b"'x'", b"'y'"),
    "order": SOURCE.replace(b"a, 'x'", b"'x', a"),
    "default": SOURCE.replace(b"=None", b""),
}


def write_files(sources):
    for name, text in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def find_imported_packages(file):
    modules = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


@pytest.mark.parametrize("edit", SAME_MEANING)
def test_an_edit_that_keeps_the_meaning_keeps_the_digest(edit):
    assert SAME_MEANING[edit] != SOURCE
    assert code_digests.of_syntax(SAME_MEANING[edit]) == code_digests.of_syntax(SOURCE)


@pytest.mark.parametrize("edit", OTHER_MEANING)
def test_an_edit_that_changes_the_meaning_changes_the_digest(edit):
    assert code_digests.of_syntax(OTHER_MEANING[edit]) != code_digests.of_syntax(SOURCE)


def test_a_plug_in_counts_by_the_bytes_of_its_files(tmp_path):
    write_files({"judge.py": "import helper  # A comment.\n", "helper.py": "", "unused.py": "x = 1"})
    file_digests = sorted([digests.of_file(Path("judge.py")), digests.of_file(Path("helper.py"))])

    assert code_digests.of_plugin_bytes("judge", tmp_path, None) == digests.of_value(file_digests)


def test_every_way_of_using_a_module_is_followed(tmp_path):
    used = {
        "top.py": "from a.b import used\nimport plain\ndef f():\n    from a import late\n    return used, 'a.worker'",
        "plain.py": "WORDS = 'words.txt'",
        "words.txt": "",
        "a/__init__.py": "",
        "a/late.py": "",
        "a/worker.py": "",
        "a/deep.py": "",
        "a/b/__init__.py": "from .inner import used\nfrom .other import unused",
        "a/b/inner.py": "from ..deep import x\nfrom ..aside import y\nused = x\nspare = y",
    }
    write_files(used)
    write_files({"a/aside.py": "", "a/b/other.py": ""})

    reach = ImportWalker(tmp_path, None).walk("top")

    assert reach.files == {tmp_path / name for name in used}


def test_every_imported_library_is_listed_as_shaping_output_or_not():
    imported = set()
    for file in PACKAGE.rglob("*.py"):
        imported |= find_imported_packages(file)
    third_party = imported - sys.stdlib_module_names - {"sure_pipeline"}

    unlisted = third_party - libraries.SHAPE_OUTPUT.keys() - libraries.WITHOUT_EFFECT

    assert not unlisted, "Add each to one of the tables in core/libraries.py."


def test_no_library_is_in_both_tables():
    assert not libraries.SHAPE_OUTPUT.keys() & libraries.WITHOUT_EFFECT


def test_a_version_has_no_local_suffix_and_a_missing_library_is_left_out(monkeypatch):
    monkeypatch.setattr(libraries, "_installed_version", {"torch": "2.1.0+cpu"}.get)

    assert libraries.find_versions(["deepspeed", "mlflow", "json"]) == {"torch": "2.1.0"}


@pytest.mark.parametrize(
    ("stage", "included", "excluded"),
    [
        ("curate", {"pillow", "pyarrow", "datasketch"}, {"torch", "dvc"}),
        ("train", {"torch", "torchvision", "tokenizers", "accelerate", "peft"}, {"mlflow-skinny", "datasketch"}),
        ("judge", {"py3langid", "transformers"}, {"deepspeed", "openai"}),
    ],
)
def test_a_stage_has_the_libraries_that_shape_its_output(stage, included, excluded):
    versions = code_digests.library_versions(module_of(stage))

    assert included <= versions.keys()
    assert not excluded & versions.keys()


def test_a_plan_that_was_stored_without_libraries_loads():
    assert Plan.model_validate_json('{"code": "abc", "retry": 0}').libraries == {}


def test_a_kept_digest_is_used_only_until_a_file_changes():
    shutil.copytree(PACKAGE, "site/sure_pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    Path(".sure").mkdir()
    script = "from sure_pipeline.core.code_digests import of_code; print(of_code('sure_pipeline.core.words'))"

    def digest():
        return command(".", "python", "-c", script, env=os.environ | {"PYTHONPATH": "site"}).stdout.strip()

    first = digest()
    [kept] = workspace.CODE_DIGESTS.iterdir()
    kept.write_text(kept.read_text().replace(first, "kept"))
    assert digest() == "kept"

    with Path("site/sure_pipeline/core/words.py").open("a") as file:
        file.write("LIMIT = 1\n")
    assert digest() not in ("", "kept", first)
