"""Work is done again when what made it changes, and at no other time."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import sure_pipeline
from sure_pipeline.core import code_digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.run.graph import STAGES, module_of
from tests.support import toy
from tests.support.driving import command, read_json, run_stages, sure
from tests.support.servers import LoopbackServer

pytestmark = pytest.mark.slow
PACKAGE = Path(sure_pipeline.__file__).parent
PLANNED_STAGES = list(STAGES)[1:]
ALL_BUT_REGISTER = PLANNED_STAGES[:-1]
STATEMENT = "EDITED = True\n"
COMMENT_AND_DOCSTRING = '# A comment.\n"""A docstring."""\n'

# Prints the plans as they are, and then with a text added to each of the given files in turn.
PRINT_PLANS = """
import json, pathlib, sys
from sure_pipeline.run.runner import run_stage

def print_plans():
    run_stage("resolve", "{}", {}, pathlib.Path("out"))
    print(json.dumps({plan.stem: plan.read_text() for plan in pathlib.Path("out").iterdir()}))

print_plans()
for name in sys.argv[2:]:
    file = pathlib.Path("site/sure_pipeline", name)
    source = file.read_bytes()
    file.write_bytes(source + sys.argv[1].encode())
    print_plans()
    file.write_bytes(source)
"""
ASK_SERVER = """
import sys
from sure_pipeline.config import ServedModel
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.core.records import Turn
complete(EndpointModel(ServedModel(endpoint=sys.argv[1], model="m")), [(Turn("user", ("Why?",)),)], 8, "")
"""
# `register` always runs, and its plan records every stage's code.
STAGES_THAT_USE = {
    "data/formats/sheets.py": ["curate", "register"],
    "data/annotation/teacher.py": ["annotate", "register"],
    "data/validation/expectations.py": ["validate", "register"],
    "training/chunked_loss.py": ["train", "register"],
    "inference/kv_cache.py": ["annotate", "train", "generate", "judge", "register"],
    "evaluation/scorers/exact.py": ["judge", "register"],
    "report/report.html": ["gate", "register"],
    "report/scripts/cards.js": ["gate", "register"],
    "gate/suite_checks.py": ["gate", "register"],
    "registry/promotion.py": ["register"],
    "core/progress.py": [],
    "cli/main.py": [],
    "kubeflow/client/cron.py": [],
    "__init__.py": [],
}


@pytest.fixture
def run_python(workspace):
    """Runs a script with `site/` first on the path, which holds a copy of the package that a test may edit."""
    shutil.copytree(PACKAGE, "site/sure_pipeline")
    Path("site/sure_pipeline/_resources").symlink_to(toy.ROOT)

    def run(script, *arguments):
        result = command(workspace, sys.executable, "-c", script, *arguments, env=os.environ | {"PYTHONPATH": "site"})
        assert result.returncode == 0, result.text
        return result.stdout

    return run


def append(name, text):
    with Path("site/sure_pipeline", name).open("a") as file:
        file.write(text)


def pretend_installed(distribution, version):
    folder = Path(f"site/{distribution}-{version}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(f"Name: {distribution}\nVersion: {version}\n")


def changed_stages(before, after):
    return [stage for stage in PLANNED_STAGES if json.loads(before)[stage] != json.loads(after)[stage]]


def test_new_code_changes_the_plans_of_the_stages_that_use_its_file_and_no_others(run_python):
    before, *after_each_edit = run_python(PRINT_PLANS, STATEMENT, *STAGES_THAT_USE).splitlines()

    changed = [changed_stages(before, after) for after in after_each_edit]

    assert dict(zip(STAGES_THAT_USE, changed, strict=True)) == STAGES_THAT_USE


def test_a_comment_or_a_docstring_changes_no_plan(run_python):
    before, after = run_python(PRINT_PLANS, COMMENT_AND_DOCSTRING, "core/records.py").splitlines()

    assert changed_stages(before, after) == []


def test_a_new_library_version_changes_the_plans_of_the_stages_that_it_shapes_and_no_others(run_python):
    before = run_python(PRINT_PLANS)
    pretend_installed("datasketch", "99.0")
    pretend_installed("rich", "99.0")

    after = run_python(PRINT_PLANS)

    assert changed_stages(before, after) == ["curate", "register"]


def test_no_file_that_does_a_stages_work_is_left_out_of_every_key():
    reached = set()
    for stage in (*STAGES, "select"):
        reached |= code_digests.find_reach(module_of(stage)).files
    working = set()
    for package in ("data", "training", "evaluation", "gate"):
        working.update((PACKAGE / package).rglob("*.*"))

    # Reading labels, previewing rows, importing logs and writing data are never cached.
    uncached = {"synthesis", "eval_logs", "__pycache__"}
    unreached = {file.name for file in working - reached if file.parent.name not in uncached}
    assert unreached == {"labels.py", "preview.py"}


def test_stored_answers_follow_the_code_and_the_libraries_that_made_them(run_python, chat_server):
    chat_server.script = lambda *_: toy.HELP

    def count_requests_after_asking():
        run_python(ASK_SERVER, chat_server.url)
        return len(chat_server.requests)

    assert count_requests_after_asking() == 1

    # None of these can change an answer.
    for name in ("core/progress.py", "gate/bounds.py", "__init__.py", "config/training.py"):
        append(name, STATEMENT)
    append("method/trace.py", COMMENT_AND_DOCSTRING)
    pretend_installed("rich", "99.0")
    assert count_requests_after_asking() == 1

    append("method/trace.py", STATEMENT)
    assert count_requests_after_asking() == 2

    pretend_installed("pillow", "99.0")
    assert count_requests_after_asking() == 3


@pytest.mark.parametrize("module", ["models.features", "inference.local", "stages.train"])
def test_the_version_number_is_in_no_key(module):
    files = code_digests.find_reach(f"sure_pipeline.{module}").files

    assert PACKAGE / "__init__.py" not in files
    assert PACKAGE / "core/images.py" in files


def test_a_failed_download_is_tried_again_by_the_next_run(workspace):
    replies = [(503, {}, b""), (200, {}, toy.picture(9).read())]
    plans = []
    rejected = []
    with LoopbackServer(lambda *_: replies.pop(0)) as server:
        remote = {"request": "A picture", "image": f"{server.url}/a.png", "expect": "help"}
        toy.write_lines("train.jsonl", [*toy.read_lines("train.jsonl"), remote])
        for until in ("curate", "curate", "resolve"):
            run_stages("data.sources.0.fetch_urls=true", until=until)
            plans.append(read_json("artifacts/resolve/curate.json"))
            rejected.append(read_json("artifacts/curate/data/accounts.json")["rejected"])

    assert rejected[:2] == [{"missing_image": 1}, {}]
    assert plans[0] != plans[1]
    assert plans[1] == plans[2]


def test_register_refuses_folders_that_are_not_this_runs(workspace):
    run_stages("train.engine=torch", until="gate")
    shutil.copytree("artifacts", "first")

    # Each change of settings is run with some stages left as the first run made them.
    for change, not_rerun, cause in (
        ("data.seed=1", ["train"], "artifacts/train was not made from this run's dataset"),
        ("train.seed=1", ALL_BUT_REGISTER, "artifacts/train was not made from this run's settings"),
        ("data.seed=1", ALL_BUT_REGISTER, "artifacts/curate was not made from this run's settings"),
        ("gate.max_attack_success=0.2", ALL_BUT_REGISTER, "Remove `frozen` from gate"),
    ):
        with pytest.raises(SureError, match=cause):
            run_stages("train.engine=torch", change, skip=not_rerun)
        shutil.rmtree("artifacts")
        shutil.copytree("first", "artifacts")
    assert sure("models", "list", "--json").out == "[]\n"

    # With no change, the same folders are registered.
    run_stages("train.engine=torch", skip=ALL_BUT_REGISTER)
    assert read_json("artifacts/register/version.json")["version"] == 1
