"""`dvc.yaml`, the Kubeflow pipeline and the stage table describe one graph."""

import pytest
from kfp import compiler

from pipelines.release_gate import release_gate
from pipelines.retrain import retrain
from sure_pipeline.params import read_yaml
from sure_pipeline.stages.graph import STAGES
from tests.toy import ROOT

COMPILED = ROOT / "pipelines/retrain.yaml"
LATER = list(STAGES)[1:]


@pytest.mark.parametrize(("name", "pipeline"), [("retrain", retrain), ("release_gate", release_gate)])
def test_the_compiled_pipeline_is_current(tmp_path, name, pipeline):
    compiler.Compiler().compile(pipeline, str(tmp_path / "fresh.yaml"))
    assert (tmp_path / "fresh.yaml").read_text() == (ROOT / f"pipelines/{name}.yaml").read_text(), (
        "Run `make pipelines`."
    )


def test_dvc_has_the_stages_and_inputs_of_the_table():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]
    assert list(stages) == list(STAGES)
    for name in LATER:
        parts = [f"artifacts/{part.stage}/{part.folder}".rstrip("/") for part in STAGES[name].inputs.values()]
        assert stages[name]["deps"] == [f"artifacts/resolve/{name}.json", *parts]
    assert [name for name, stage in stages.items() if stage.get("always_changed")] == ["resolve", "register"]


def test_kubeflow_has_the_stages_and_inputs_of_the_table():
    tasks = read_yaml(COMPILED)["root"]["dag"]["tasks"]
    assert set(tasks) == {*STAGES, "require-valid"}
    for name in LATER:
        inputs = tasks[name]["inputs"]
        producers = {
            key: value["taskOutputArtifact"]["producerTask"] for key, value in inputs.get("artifacts", {}).items()
        }
        assert producers == {part.stage: part.stage for part in STAGES[name].inputs.values()}
        assert inputs["parameters"]["plan"]["taskOutputParameter"] == {
            "producerTask": "resolve",
            "outputParameterKey": name,
        }
    assert "require-valid" in tasks["train"]["dependentTasks"]
    uncached = {name for name, task in tasks.items() if not task["cachingOptions"].get("enableCache")}
    assert uncached == {"resolve", "require-valid", "gate", "register"}
