"""`dvc.yaml`, the Kubeflow pipeline and the stage table describe one graph."""

import fnmatch
import json
import re
import tomllib

import pytest
import yaml
from kfp import compiler

from components.compile import write as compile_components
from pipelines.release_gate import checkpoint_gate, release_gate
from pipelines.retrain import retrain
from sure_pipeline.config.params import read_yaml
from sure_pipeline.core import digests
from sure_pipeline.kubeflow.client.package import MOST_HOURS
from sure_pipeline.run.graph import STAGES
from tests.support.toy import ROOT

SPEC, PLATFORM = yaml.safe_load_all((ROOT / "pipelines/retrain.yaml").read_text())
DAGS = [each for each in (SPEC["root"], *SPEC["components"].values()) if "dag" in each]
TASKS = {name: task for each in DAGS for name, task in each["dag"]["tasks"].items()}
LATER = list(STAGES)[1:]


def producer(source):
    """The task and the output behind an input. Within a condition, both are in the name that it is passed down by."""
    [(kind, value)] = source.items()
    if kind.startswith("componentInput"):
        return tuple(value.removeprefix("pipelinechannel--").split("-"))
    return value["producerTask"], value.get("outputArtifactKey") or value["outputParameterKey"]


@pytest.mark.parametrize(
    ("name", "pipeline"), [("retrain", retrain), ("release_gate", release_gate), ("checkpoint_gate", checkpoint_gate)]
)
def test_the_compiled_pipeline_is_current(tmp_path, name, pipeline):
    compiler.Compiler().compile(pipeline, str(tmp_path / "fresh.yaml"))
    assert (tmp_path / "fresh.yaml").read_text() == (ROOT / f"pipelines/{name}.yaml").read_text(), (
        "Run `make pipelines`."
    )


def test_the_compiled_components_are_current(tmp_path):
    compile_components(tmp_path)
    assert digests.of_files(tmp_path) == digests.of_files(ROOT / "components/compiled"), "Run `make pipelines`."


def test_only_a_step_that_runs_a_model_may_take_the_large_image():
    images = {name[5:]: each["container"]["image"] for name, each in SPEC["deploymentSpec"]["executors"].items()}
    placed = {name for name, image in images.items() if "--place" in image}
    assert placed == {"annotate", "train", "generate", "judge"}
    assert all("small-image" in images[name] for name in images.keys() - placed if "choose-image" not in name)


def test_dvc_has_the_stages_and_inputs_of_the_table():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]
    assert list(stages) == list(STAGES)
    for name in LATER:
        parts = [f"artifacts/{part.stage}/{part.folder}".rstrip("/") for part in STAGES[name].values()]
        assert stages[name]["deps"] == [f"artifacts/resolve/{name}.json", *parts]
    assert [name for name, stage in stages.items() if stage.get("always_changed")] == ["resolve", "register"]


def test_kubeflow_has_the_stages_and_inputs_of_the_table():
    for name in LATER:
        inputs = TASKS[name]["inputs"]
        producers = {key: producer(value) for key, value in inputs.get("artifacts", {}).items()}
        # A step that needs only the suites is not sent the training images.
        outputs = {part.stage: "suites" if part.folder == "suites" else "out" for part in STAGES[name].values()}
        assert producers == {stage: (stage, output) for stage, output in outputs.items()}
        assert producer(inputs["parameters"]["plan"]) == ("resolve", name)
    assert "require-valid" in TASKS["train"]["dependentTasks"]
    cached = {name for name, task in TASKS.items() if task.get("cachingOptions", {}).get("enableCache")}
    assert cached == set(STAGES) - {"resolve", "gate", "register"}


def test_every_step_has_requests_and_a_deadline_that_its_retries_outlast():
    pods = PLATFORM["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    for name, executor in SPEC["deploymentSpec"]["executors"].items():
        assert {"resourceCpuRequest", "resourceMemoryRequest"} <= executor["container"]["resources"].keys()
        assert int(pods[name]["activeDeadlineSeconds"]) >= 3600
        assert any("sizeLimit" in each for each in pods[name]["emptyDirMounts"])
    for retry in (TASKS[name]["retryPolicy"] for name in STAGES):
        assert float(retry["backoffMaxDuration"][:-1]) > (retry["maxRetryCount"] + 1) * MOST_HOURS * 3600


def test_the_prometheus_rule_holds_the_alerts():
    rule = yaml.safe_load((ROOT / "manifests/monitoring/prometheus-rule.yaml").read_text())
    assert rule["spec"] == yaml.safe_load((ROOT / "manifests/monitoring/alerts.yaml").read_text())


def test_the_image_gets_all_that_the_wheel_holds_and_compiles_before_it_gets_the_source():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    let_in = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    assert all(any(fnmatch.fnmatch(name, each) for each in let_in) for name in (*wheel["force-include"], "docker"))
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert dockerfile.index("then docker/flash-attn") < dockerfile.index("COPY src")


def test_only_the_steps_that_run_models_ask_for_gpus_and_every_stage_has_the_volume():
    containers = {name[5:]: each["container"] for name, each in SPEC["deploymentSpec"]["executors"].items()}
    pods = {name[5:]: each for name, each in PLATFORM["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items()}
    asking = {name for name, each in containers.items() if "accelerator" in each.get("resources", {})}
    assert (
        asking == {"annotate", "train", "generate", "judge"} == {name for name in pods if "nodeSelector" in pods[name]}
    )
    assert all(pods[name]["emptyDirMounts"][-1]["medium"] == "Memory" for name in asking)
    assert all(pods[name]["pvcMount"][0]["mountPath"] == "/workspace" for name in STAGES)


def test_no_parameter_is_left_dangling():
    executors = SPEC["deploymentSpec"]["executors"]
    for dag in DAGS:
        for name, task in dag["dag"]["tasks"].items():
            given = task["inputs"].get("parameters", {})
            assert set(re.findall(r"inputs\.parameters\['(.+?)'\]", json.dumps(executors.get(f"exec-{name}")))) <= set(
                given
            )
            passed = {each["componentInputParameter"] for each in given.values() if "componentInputParameter" in each}
            assert passed <= set(dag["inputDefinitions"]["parameters"])
