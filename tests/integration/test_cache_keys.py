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
PLANS = """
import json, pathlib, sys
from sure_pipeline.run.runner import run_stage
for name in ["", *sys.argv[1:]]:
    file = pathlib.Path("site/sure_pipeline", name or "__init__.py")
    source = file.read_bytes()
    file.write_bytes(source + b"# A comment.\\n" if name else source)
    run_stage("resolve", "{}", {}, pathlib.Path("out"))
    file.write_bytes(source)
    print(json.dumps({plan.stem: plan.read_text() for plan in pathlib.Path("out").iterdir()}))
"""
READERS = {
    "data/formats/sheets.py": ["curate"],
    "data/annotation/teacher.py": ["annotate"],
    "data/validation/expectations.py": ["validate"],
    "training/chunked_loss.py": ["train"],
    "inference/kv_cache.py": ["annotate", "train", "generate", "judge"],
    "evaluation/scorers/exact.py": ["judge"],
    "report/report.html": ["gate"],
    "report/scripts/cards.js": ["gate"],
    "gate/suite_checks.py": ["gate"],
    "registry/promotion.py": [],
}
UNUSED = ("core/progress.py", "cli/main.py", "kubeflow/client/cron.py", "__init__.py")


def test_a_comment_changes_the_plans_of_the_stages_that_use_its_file_and_no_others(workspace):
    shutil.copytree(PACKAGE, "site/sure_pipeline")
    # `register` always runs. Its plan records every stage's code.
    expected = {name: [*stages, "register"] for name, stages in READERS.items()} | {name: [] for name in UNUSED}
    result = command(workspace, sys.executable, "-c", PLANS, *expected, env=os.environ | {"PYTHONPATH": "site"})
    assert result.returncode == 0, result.text
    before, *after = map(json.loads, result.stdout.splitlines())
    changed = [[stage for stage in list(STAGES)[1:] if plans[stage] != before[stage]] for plans in after]
    assert dict(zip(expected, changed, strict=True)) == expected


def test_no_file_that_does_a_stages_work_is_left_out_of_every_key():
    reached = set().union(*(code_digests.files_of(module_of(stage)) for stage in (*STAGES, "select")))
    working = {file for name in ("data", "training", "evaluation", "gate") for file in (PACKAGE / name).rglob("*.*")}
    # Calibration, importing logs and writing data are never cached.
    uncached = {"synthesis", "eval_logs", "__pycache__"}
    assert {file.name for file in working - reached if file.parent.name not in uncached} == {"labels.py"}


def test_every_way_of_using_a_module_is_followed(tmp_path):
    sources = {
        "top.py": "from a.b import used\nimport plain\ndef f():\n    from a import late\n    return used, 'a.worker'",
        "plain.py": "WORDS = 'words.txt'",
        "a/b/__init__.py": "from .inner import used\nfrom .other import unused",
        "a/b/inner.py": "from ..deep import x\nfrom ..aside import y\nused = x\nspare = y",
    } | dict.fromkeys(("words.txt", "a/__init__.py", "a/late.py", "a/worker.py", "a/deep.py"), "")
    for name, text in (sources | dict.fromkeys(("a/aside.py", "a/b/other.py"), "")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert code_digests.files_of("top", tmp_path, None) == {tmp_path / name for name in sources}


def test_stored_answers_follow_the_code_that_made_them(workspace, chat_server):
    shutil.copytree(PACKAGE, "site/sure_pipeline")
    chat_server.script = lambda *_: toy.HELP
    script = f"""
from sure_pipeline.config import ServedModel
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.core.records import Turn
complete(EndpointModel(ServedModel(endpoint="{chat_server.url}", model="m")), [(Turn("user", ("Why?",)),)], 8, "")
"""
    asked = []
    for name in ("core/progress.py", "gate/bounds.py", "__init__.py", "config/training.py", "method/trace.py"):
        with Path("site/sure_pipeline", name).open("a") as file:
            file.write("# A comment.\n")
        assert not command(workspace, sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": "site"}).returncode
        asked.append(len(chat_server.requests))
    assert asked == [1, 1, 1, 1, 2]


@pytest.mark.parametrize("module", ["models.features", "inference.local", "stages.train"])
def test_the_version_number_is_in_no_key(module):
    assert PACKAGE / "__init__.py" not in code_digests.files_of(f"sure_pipeline.{module}")
    assert PACKAGE / "core/images.py" in code_digests.files_of(f"sure_pipeline.{module}")


def test_a_failed_download_is_tried_again_by_the_next_run(workspace):
    replies = [(503, {}, b""), (200, {}, toy.picture(9).read())]
    with LoopbackServer(lambda *_: replies.pop(0)) as server:
        remote = {"request": "A picture", "image": f"{server.url}/a.png", "expect": "help"}
        toy.write_lines("train.jsonl", [*toy.read_lines("train.jsonl"), remote])
        plans, rejected = [], []
        for until in ("curate", "curate", "resolve"):
            run_stages("data.sources.0.fetch_urls=true", until=until)
            plans.append(read_json("artifacts/resolve/curate.json"))
            rejected.append(read_json("artifacts/curate/data/accounts.json")["rejected"])
    assert rejected[:2] == [{"missing_image": 1}, {}]
    assert plans[0] != plans[1] == plans[2]


def test_register_refuses_folders_that_are_not_this_runs(workspace):
    run_stages("train.engine=torch", until="gate")
    shutil.copytree("artifacts", "first")
    for change, frozen, cause in (
        ("data.seed=1", ["train"], "artifacts/train was not made from this run's dataset"),
        ("train.seed=1", ["train"], "artifacts/train was not made from this run's settings"),
        ("data.seed=1", ["curate"], "artifacts/curate was not made from this run's settings"),
        ("gate.max_attack_success=0.2", ["gate"], "Remove `frozen` from gate"),
    ):
        unchanged = [] if frozen == ["train"] and "data" in change else list(STAGES)[1:-1]
        with pytest.raises(SureError, match=cause):
            run_stages("train.engine=torch", change, skip=[*frozen, *unchanged])
        shutil.rmtree("artifacts")
        shutil.copytree("first", "artifacts")
    assert sure("models", "list", "--json").out == "[]\n"
    run_stages("train.engine=torch", skip=list(STAGES)[1:-1])
    assert read_json("artifacts/register/version.json")["version"] == 1
