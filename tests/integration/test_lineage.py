"""What the train and register stages record of a run."""

import json
from pathlib import Path

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.registry.row_digests import digest_rows
from sure_pipeline.registry.store import open_registry
from sure_pipeline.training import last_trained, launcher
from tests.support.driving import read_json, run_stages, sure
from tests.support.repositories import commit_all

pytestmark = pytest.mark.usefixtures("gated_workspace")


def test_the_lineage_names_the_commit_the_starter_and_the_rows_and_no_stage_runs_again_for_them(monkeypatch):
    commit = commit_all()
    monkeypatch.setenv("SURE_STARTED_BY", "the night shift")

    # The register stage refuses any output that was made from another plan than this run's.
    run_stages("train.engine=torch", skip=("curate", "annotate", "validate", "train", "generate", "judge"))

    [file] = Path(".sure/registry/files").glob("*/artifacts/lineage/run.json")
    lineage = read_json(file)
    assert lineage["git"] == {"commit": commit, "dirty": False}
    assert lineage["started_by"] == "the night shift"
    assert lineage["row_digests"] == digest_rows(Path("artifacts/annotate/dataset"), Path("artifacts/validate/report"))
    assert json.loads(sure("models", "diff", "1", "1", "--json").out)["origin"] == {}


def test_an_interrupt_in_the_train_stage_ends_its_mlflow_run(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    last_trained.discard()
    monkeypatch.setattr(launcher, "fine_tune", interrupt)

    with pytest.raises(KeyboardInterrupt):
        run_stages("train.engine=torch", until="train", skip=("curate", "annotate", "validate"))

    with open_registry(RegistryConfig()) as registry:
        runs = registry.client.search_runs([registry.client.get_experiment_by_name("sure").experiment_id])
    assert sorted(run.info.status for run in runs) == ["FINISHED", "KILLED"]
