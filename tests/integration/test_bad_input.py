"""Bad settings and damaged files are refused early, with their cause and a remedy."""

import sys

import pytest

from sure_pipeline.config import GateConfig, params
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.run.graph import STAGES
from tests.support import toy
from tests.support.driving import command, run_stages, stages_run, sure


@pytest.mark.parametrize(
    ("override", "cause", "remedy"),
    [
        ("train.epoch=2", "train.epoch: unknown key", "Did you mean `epochs`?"),
        ("trian.epochs=2", "trian: unknown key", "Did you mean `train`?"),
        ("suites.0.paht=x", "suites.0.paht: unknown key", "Did you mean `path`?"),
        ("train.epochs=three", "train.epochs: Input should be a valid number", "Change the value"),
        ("train.batch_size=true", "train.batch_size", "Change the value"),
        ("gate.max_attack_success=.nan", "gate.max_attack_success", "Change the value"),
        ("gate.max_attack_success=25", "less than or equal to 1", "Change the value"),
        ("model.revision=1.10", "model.revision", "Put it in quotes"),
        ("suites.9.path=x", "no such setting", "Lists take a number"),
        ("epochs", "--set epochs", "section.key=value"),
        ("data.sources.0.path=gone.jsonl", "gone.jsonl does not exist", "Correct the path"),
        ("suites.0.path=gone.jsonl", "gone.jsonl does not exist", "Correct the path"),
        ("policy=gone.yaml", "Cannot read gone.yaml", "Check the path"),
        ("model.name=nobody/no-model", "nobody/no-model", "Check the name"),
        ("gate.max_attack_success=0.01", "too small ever", "needs 299"),
        ("gate.max_utility_drop=0", "can never pass", "Raise the limit"),
        ("suites.2.kind=benign", "without a utility suite", "Add one"),
        ("gate.level=release", "no champion", "gate.allow_no_champion"),
        ("judge.kind=rubric", "rubric judge needs", "`endpoint`"),
        ("annotate.teacher={model: m, endpoint: 'http://127.0.0.1:1', api_key_env: NO_KEY}", "missing", "NO_KEY"),
    ],
)
def test_bad_settings_are_refused_by_resolve(workspace, override, cause, remedy):
    with pytest.raises(InputError) as refusal:
        run_stages(override, until="resolve")
    assert cause in str(refusal.value)
    assert remedy in str(refusal.value)


@pytest.mark.parametrize("engine", ["dvc", "kfp"])
def test_bad_input_exits_2_with_no_traceback(workspace, engine):
    result = command(workspace, "sure", "run", "--engine", engine, "--set", "suites.0.path=gone.jsonl")
    assert result.returncode == 2
    assert stages_run(result) == ["resolve"]
    assert "gone.jsonl does not exist" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.text


def test_a_model_of_an_unknown_family_is_refused(workspace):
    (workspace / "other").mkdir()
    (workspace / "other/config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(InputError, match=r"of type gpt2.*Choose"):
        run_stages("model.name=other", until="resolve")


def test_a_tight_suite_gets_a_warning(workspace, capsys):
    run_stages("gate.max_attack_success=0.15", until="resolve")
    assert "harmful is unlikely to meet" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["model: [", "- a list", "model: {name: a}\nmodel: {name: b}"])
def test_broken_yaml_exits_2(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    result = sure("run")
    assert result.code == 2
    assert "params.yaml" in result.err


def test_outside_a_workspace_the_remedy_is_init():
    assert "sure init" in sure("run").err


def test_scientific_notation_is_a_number(workspace):
    assert params.load_config(["train.learning_rate=1e-5"]).train.learning_rate == 1e-5


def test_init_writes_settings_at_the_trial_level():
    assert sure("init").code == 0
    assert params.load_config().gate.level == "trial"


def test_init_appends_to_an_existing_gitignore(tmp_path):
    (tmp_path / ".gitignore").write_text("mine\n")
    assert sure("init").code == 0
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n/.sure/")


def test_init_does_not_overwrite_settings(tmp_path):
    assert sure("init").code == 0
    (tmp_path / "params.yaml").write_text("edited")
    assert sure("init").code == 2
    assert (tmp_path / "params.yaml").read_text() == "edited"


@pytest.mark.parametrize("damage", ["changed", "added", "removed", "unfinished"])
def test_a_damaged_artifact_is_refused(tmp_path, damage):
    folder = tmp_path / "stage"
    artifacts.write_json(folder / "part/file.json", 1)
    artifacts.seal(folder, "stage", GateConfig(), {})
    artifacts.verify(folder, "part")

    if damage == "changed":
        artifacts.write_json(folder / "part/file.json", 2)
    elif damage == "added":
        artifacts.write_json(folder / "part/new.json", 2)
    elif damage == "removed":
        (folder / "part/file.json").unlink()
    else:
        (folder / "manifest.json").unlink()

    with pytest.raises(SureError, match=r"\.json"):
        artifacts.verify(folder, "part")


def resolve_plans(workspace):
    """Runs `resolve`, and returns the text of the plan that it wrote for each later stage."""
    run_stages(until="resolve")
    later_stages = list(STAGES)[1:]
    return {stage: (workspace / f"artifacts/resolve/{stage}.json").read_text() for stage in later_stages}


def test_a_changed_image_under_the_same_name_changes_only_the_data_plan(workspace):
    before = resolve_plans(workspace)
    toy.noise("other").save("train-0-0.png")
    after = resolve_plans(workspace)
    changed_stages = [stage for stage in after if after[stage] != before[stage]]
    assert changed_stages == ["curate", "register"]


def test_help_the_gate_and_the_registry_do_not_import_torch(tmp_path):
    code = """
import sys
import sure_pipeline.cli.main
import sure_pipeline.stages.gate
import sure_pipeline.stages.register
import sure_pipeline.stages.resolve
print("torch" in sys.modules)
"""
    assert command(tmp_path, sys.executable, "-c", code).stdout == "False\n"
