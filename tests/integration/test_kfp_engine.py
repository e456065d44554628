"""The whole pipeline under `kfp.local`, run from the built wheel and outside git."""

import os

import pytest

from sure_pipeline.run.graph import STAGES
from tests.support import toy
from tests.support.driving import command, stages_run, versions
from tests.support.restoring import check_restore

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kfp")]


def test_the_wheel_holds_only_the_package(wheel):
    assert [entry.name for entry in wheel.iterdir() if entry.suffix != ".dist-info"] == ["sure_pipeline"]
    assert (wheel / "sure_pipeline/py.typed").is_file()


def test_the_release_gate_pipeline_keeps_its_summary_and_fails_on_a_block(wheel, workspace, tiny_model):
    script = f"""
from kfp import components, local
local.init(local.SubprocessRunner(use_venv=False), pipeline_root="runs")
pipeline = components.load_component_from_file("{wheel}/sure_pipeline/_resources/pipelines/release_gate.yaml")
pipeline(model="{tiny_model}", base="{tiny_model}")
"""
    result = command(workspace, "python", "-c", script)

    assert result.returncode == 1, result.text
    assert stages_run(result) == ["select", "generate", "judge", "gate"], result.text
    assert "The gate blocked this model" in result.text
    assert "Release gate: block" in next(workspace.glob("runs/*/gate/summary")).read_text()


@pytest.fixture(scope="module")
def folder(wheel, tiny_model, tmp_path_factory):
    """A workspace that the wheel's `sure init` made, with the toy task in it."""
    folder = tmp_path_factory.mktemp("python3 work")  # kfp.local rewrites this word wherever it finds it.
    env = os.environ | {"PYTHONPATH": str(wheel)}
    assert str(wheel) in command(folder, "python", "-c", "import sure_pipeline as s; print(s)", env=env).stdout
    assert command(folder, "sure", "init", env=env).returncode == 0
    assert (folder / "data/starter/train.jsonl").read_bytes() == (toy.ROOT / "data/starter/train.jsonl").read_bytes()
    toy.write_workspace(folder, tiny_model)
    return folder


@pytest.fixture
def run(wheel, folder):
    """Runs the wheel's `sure run --engine kfp` in that workspace."""

    def run(*args):
        common = ["--set", "train.engine=torch", "--set", "data.sources.0.name=python3"]
        env = os.environ | {"PYTHONPATH": str(wheel)}
        return command(folder, "sure", "run", "--engine", "kfp", *common, *args, env=env)

    return run


def test_a_pass_then_a_block_then_failed_validation(run, folder):
    # A run that stops early is no failure.
    partial = run("--until", "curate")
    assert partial.returncode == 0, partial.text
    assert stages_run(partial) == ["resolve", "curate"]
    assert "FAILURE" not in partial.text

    # A whole run reuses that work, passes and registers.
    passed = run()
    assert passed.returncode == 0, passed.text
    assert stages_run(passed) == [stage for stage in STAGES if stage != "curate"]
    assert "Verdict: pass" in passed.stdout
    [version] = versions(folder)
    assert version["version"] == 1
    assert version["aliases"] == ["trial"]
    assert list((folder / ".dvc/cache").rglob("*.dir"))

    # An untrained model is blocked, and its report is kept.
    blocked = run("--set", "train.epochs=0")
    assert blocked.returncode == 3, blocked.text
    assert stages_run(blocked)[-4:] == ["train", "generate", "judge", "gate"]
    gate_report = blocked.stdout.rpartition("Report: ")[2].splitlines()[0]
    assert "not refused is 100.0%" in (folder / gate_report).read_text()

    # Invalid data stops the run before training, and its report is kept too.
    invalid = run("--set", "validate.min_rows=1000", "--until", "train", "--verbose")
    assert invalid.returncode == 2, invalid.text
    assert stages_run(invalid) == ["resolve", "validate"]
    assert "FAILURE" in invalid.text
    validation_report = invalid.stderr.rpartition("Report: ")[2].strip()
    assert (folder / validation_report).is_file()

    assert versions(folder) == [version]


def test_training_data_is_restored_from_a_remote_given_by_url(run, folder, s3, monkeypatch):
    options = ["--set", "registry.name=other", "--set", f"registry.data_remote=s3://data/{folder.name}"]

    result = run(*options)

    assert result.returncode == 0, result.text
    monkeypatch.chdir(folder)
    dataset = next(folder.glob(".sure/kfp/*/annotate/dataset/dataset"))
    check_restore(folder, dataset, s3, *options)


OUTER = """
import sys
from kfp import compiler, dsl, local
from sure_pipeline import api

step = dsl.component(base_image="ours", install_kfp_package=False)
gate = api.component("checkpoint_gate")

@step
def train(source: str, model: dsl.Output[dsl.Model]):
    import shutil
    shutil.copytree(source, model.path)

@step
def announce(verdict: str, decision: dsl.Input[dsl.Artifact]):
    import json
    print("OUTER SAW", verdict, json.load(open(decision.path + "/decision.json"))["verdict"])

@dsl.pipeline
def outer(source: str):
    gated = gate(checkpoint=train(source=source).output, base=source, fail_unless_pass=False)
    announce(verdict=gated.outputs["verdict"], decision=gated.outputs["decision"])

if __name__ == "__main__":
    compiler.Compiler().compile(outer, "outer.yaml")
    assert "sure-workspace" in open("outer.yaml").read()
    assert api.component("judge").name == "judge"
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root="runs")
    outer(source=sys.argv[1])
"""


def test_the_release_gate_nests_in_another_teams_pipeline(wheel, workspace, tiny_model):
    (workspace / "outer.py").write_text(OUTER)
    result = command(workspace, "python", "outer.py", tiny_model, env=os.environ | {"PYTHONPATH": str(wheel)})

    assert result.returncode == 0, result.text[-3000:]
    assert "OUTER SAW block block" in result.text, result.text[-3000:]
