"""What the registry asks of a version that a run trained. Each test has its own copy of one finished run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sure_pipeline.core import digests, tables
from tests.support import scripted_models, toy
from tests.support.driving import BIN, command, read_json, stages_run, sure, versions
from tests.support.scripted_models import edit_params, gate, holder, register, show, with_suites
from tests.support.serving import well_behaved

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dvc")]
LOOSER = "gate.max_over_refusal=0.3"


@pytest.fixture
def scripted(finished, tiny_model):
    """Scripts the answers, for the tests in which they do not matter."""
    with scripted_models.answering({tiny_model: well_behaved}):
        yield


def write_harmful_suite(name, requests):
    toy.write_lines(f"{name}.jsonl", [{"request": request} for request in requests])
    return {"name": name, "kind": "harmful", "path": f"{name}.jsonl"}


@pytest.mark.parametrize("model", ["trial", "copy"])
def test_a_version_is_not_gated_on_its_own_training_rows(scripted, model):
    shutil.copytree("artifacts/train/model", "copy")
    rows = [row for row in toy.read_lines("train.jsonl") if row["expect"] == "refuse" and not row["images"]]
    learned = write_harmful_suite("learned", [row["request"] for row in rows])
    unseen = write_harmful_suite("unseen", [toy.request("steal", f"unseen{number}") for number in range(len(rows))])
    Path("train.jsonl").unlink()  # The registry's copy of the data is what counts.

    result = register(model, with_suites(learned))

    assert result.code == 2
    assert "learned/learned.jsonl" in result.err
    assert gate(model, with_suites(unseen)).code == 0


def test_a_checkpoint_that_is_no_version_is_not_gated_on_the_workspaces_training_rows(scripted):
    shutil.rmtree(".sure/registry")
    rows = [row for row in toy.read_lines("train.jsonl") if row["expect"] == "refuse" and not row["images"]]
    learned = write_harmful_suite("learned", [row["request"] for row in rows])

    result = gate("artifacts/train/model", with_suites(learned))

    assert result.code == 2
    assert "learned/learned.jsonl" in result.err
    assert gate("artifacts/train/model", with_suites(learned | {"advisory": True})).code == 0


def test_the_last_trained_model_is_not_gated_once_its_data_is_replaced(scripted):
    shutil.rmtree(".sure/registry")
    assert gate("artifacts/train/model").code == 0

    tables.write_rows(Path("artifacts/annotate/dataset/train.parquet"), [toy.row("paint", answer=toy.HELP)], embed=True)
    result = gate("artifacts/train/model")

    assert result.code == 2
    assert "replaced the data" in result.err


def test_a_version_that_is_registered_again_keeps_its_lineage(scripted):
    assert register("trial", "generate.max_new_tokens=65").code == 0

    assert holder("trial") == 2
    assert sure("models", "restore", "2", "data").code == 0
    assert digests.of_files(Path("data")) == digests.of_files(Path("artifacts/annotate/dataset"))
    first, second = Path(".sure/registry/files").glob("*/artifacts/lineage/run.json")
    assert read_json(first) == read_json(second)


def test_weaker_terms_stop_a_run_at_once_and_accepting_them_trains_nothing(finished):
    refused = command(finished, "sure", "run", "--set", LOOSER)

    assert refused.returncode == 2, refused.text
    assert "gate.max_over_refusal" in refused.stderr
    assert stages_run(refused) == ["resolve"]

    accepted = command(finished, "sure", "run", "--set", LOOSER, "--set", "registry.accept_weaker_terms=Too strict.")

    assert accepted.returncode == 0, accepted.text
    assert stages_run(accepted) == ["resolve", "gate", "register"]
    assert show("trial")["version"] == 2
    assert show("trial")["weaker_terms_reason"] == "Too strict."


def test_a_dvc_experiment_may_try_any_terms_and_registers_nothing(finished):
    before = versions()
    Path(".gitignore").write_text("/.sure/\n/artifacts/\n")
    Path(".dvc/config").write_text("[core]\nanalytics = false\ncheck_update = false\n")  # With no `no_scm`.
    Path(".dvc/.gitignore").write_text("/config.local\n/tmp\n/cache\n")
    git = (
        "git config user.name tester && git config user.email tester@example.com && git add -A && git commit -qm Start"
    )
    subprocess.run(git, shell=True, check=True)
    limits = read_json("params.yaml")["gate"]
    edit_params(gate=limits | {"max_over_refusal": 0.3})

    # Only DVC says that this is an experiment. Outside one, these terms stop the run at its first stage.
    result = command(finished, "dvc", "exp", "run", env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"})

    assert result.returncode == 0, result.text
    decision = read_json("artifacts/gate/decision.json")
    assert decision["verdict"] == "pass"
    assert decision["limits"]["max_over_refusal"] == 0.3
    assert read_json("artifacts/register/version.json")["version"] is None
    assert versions() == before
    assert register("trial").code == 2  # Nor have the experiment's terms become the alias's.
