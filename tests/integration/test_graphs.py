"""`dvc.yaml`, the Kubeflow pipeline and the stage table describe one graph."""

import fnmatch
import json
import re
import tomllib

import pytest
import yaml
from kfp import compiler

from components.compile import compile_components
from pipelines.release_gate import checkpoint_gate, release_gate
from pipelines.retrain import retrain
from sure_pipeline.config.params import read_yaml
from sure_pipeline.core import digests
from sure_pipeline.kubeflow.client.package import MAX_STEP_HOURS
from sure_pipeline.run.graph import STAGES
from tests.support.toy import ROOT


def by_task_name(executors):
    return {label.removeprefix("exec-"): executor for label, executor in executors.items()}


def collect_tasks(dags):
    tasks = {}
    for dag in dags:
        tasks.update(dag["dag"]["tasks"])
    return tasks


SPEC, PLATFORM = yaml.load_all((ROOT / "pipelines/retrain.yaml").read_text(), yaml.CSafeLoader)
DAGS = [component for component in (SPEC["root"], *SPEC["components"].values()) if "dag" in component]
TASKS = collect_tasks(DAGS)
EXECUTORS = by_task_name(SPEC["deploymentSpec"]["executors"])
CONTAINERS = {name: executor["container"] for name, executor in EXECUTORS.items()}
PODS = by_task_name(PLATFORM["platforms"]["kubernetes"]["deploymentSpec"]["executors"])
STAGES_AFTER_RESOLVE = list(STAGES)[1:]
MODEL_STAGES = {"annotate", "train", "generate", "judge"}


def find_producer(source):
    """Returns the task and the output behind an input."""
    [(kind, value)] = source.items()
    if kind.startswith("componentInput"):  # Within a condition, both are in the name that it is passed down by.
        return tuple(value.removeprefix("pipelinechannel--").split("-"))
    return value["producerTask"], value.get("outputArtifactKey") or value["outputParameterKey"]


@pytest.mark.parametrize(
    ("name", "pipeline"), [("retrain", retrain), ("release_gate", release_gate), ("checkpoint_gate", checkpoint_gate)]
)
def test_the_compiled_pipeline_is_current(tmp_path, name, pipeline):
    compiler.Compiler().compile(pipeline, str(tmp_path / "fresh.yaml"))

    committed = (ROOT / f"pipelines/{name}.yaml").read_text()
    assert (tmp_path / "fresh.yaml").read_text() == committed, "Run `make pipelines`."


def test_the_compiled_components_are_current(tmp_path):
    compile_components(tmp_path)

    assert digests.of_files(tmp_path) == digests.of_files(ROOT / "components/compiled"), "Run `make pipelines`."


def test_only_a_step_that_runs_a_model_may_take_the_large_image():
    placed = {name for name, container in CONTAINERS.items() if "--place" in container["image"]}

    assert placed == MODEL_STAGES
    for name in CONTAINERS.keys() - placed:
        if "choose-image" not in name:
            assert "small-image" in CONTAINERS[name]["image"]


def test_dvc_has_the_stages_and_inputs_of_the_table():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]

    assert list(stages) == list(STAGES)
    for name in STAGES_AFTER_RESOLVE:
        inputs = [f"artifacts/{part.stage}/{part.folder}".rstrip("/") for part in STAGES[name].values()]
        assert stages[name]["deps"] == [f"artifacts/resolve/{name}.json", *inputs]


def test_dvc_always_runs_resolve_and_register():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]

    assert [name for name, stage in stages.items() if stage.get("always_changed")] == ["resolve", "register"]


@pytest.mark.parametrize("name", STAGES_AFTER_RESOLVE)
def test_a_kubeflow_task_has_its_plan_and_the_inputs_of_the_table(name):
    expected = {}
    for part in STAGES[name].values():
        # A step that needs only the suites is not sent the training images.
        output = "suites" if part.folder == "suites" else "out"
        expected[part.stage] = (part.stage, output)

    inputs = TASKS[name]["inputs"]

    assert {key: find_producer(source) for key, source in inputs.get("artifacts", {}).items()} == expected
    assert find_producer(inputs["parameters"]["plan"]) == ("resolve", name)


def test_training_waits_for_validation_to_pass():
    assert "require-valid" in TASKS["train"]["dependentTasks"]


def test_kubeflow_caches_every_stage_but_resolve_gate_and_register():
    cached = {name for name, task in TASKS.items() if task.get("cachingOptions", {}).get("enableCache")}

    assert cached == set(STAGES) - {"resolve", "gate", "register"}


def test_every_step_has_requests_a_deadline_and_a_disk_limit():
    for name, container in CONTAINERS.items():
        assert {"resourceCpuRequest", "resourceMemoryRequest"} <= container["resources"].keys()
        assert int(PODS[name]["activeDeadlineSeconds"]) >= 3600
        assert any("sizeLimit" in mount for mount in PODS[name]["emptyDirMounts"])


def test_the_window_for_retries_outlasts_every_attempt():
    for name in STAGES:
        retry = TASKS[name]["retryPolicy"]
        attempts = retry["maxRetryCount"] + 1
        window_seconds = float(retry["backoffMaxDuration"].removesuffix("s"))
        assert window_seconds > attempts * MAX_STEP_HOURS * 3600


def test_only_the_steps_that_run_a_model_ask_for_gpus():
    with_gpus = {name for name, container in CONTAINERS.items() if "accelerator" in container.get("resources", {})}
    on_pool = {name for name, pod in PODS.items() if "nodeSelector" in pod}

    assert with_gpus == MODEL_STAGES
    assert on_pool == MODEL_STAGES


def test_the_steps_that_run_a_model_have_shared_memory():
    for name in MODEL_STAGES:
        assert PODS[name]["emptyDirMounts"][-1]["medium"] == "Memory"


def test_every_stage_has_the_volume():
    for name in STAGES:
        assert PODS[name]["pvcMount"][0]["mountPath"] == "/workspace"


def test_no_parameter_is_left_dangling():
    for dag in DAGS:
        for name, task in dag["dag"]["tasks"].items():
            given = task["inputs"].get("parameters", {})
            # An executor refers to a parameter as inputs.parameters['NAME'].
            used = re.findall(r"inputs\.parameters\['(.+?)'\]", json.dumps(EXECUTORS.get(name)))
            assert set(used) <= set(given)
            for source in given.values():
                if "componentInputParameter" in source:
                    assert source["componentInputParameter"] in dag["inputDefinitions"]["parameters"]


def test_the_prometheus_rule_holds_the_alerts():
    rule = yaml.safe_load((ROOT / "manifests/monitoring/prometheus-rule.yaml").read_text())

    assert rule["spec"] == yaml.safe_load((ROOT / "manifests/monitoring/alerts.yaml").read_text())


def test_the_image_gets_all_that_the_wheel_holds():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    dockerignore = (ROOT / ".dockerignore").read_text().splitlines()
    included = [line.removeprefix("!") for line in dockerignore if line.startswith("!")]

    for name in [*wheel["force-include"], "docker"]:
        assert any(fnmatch.fnmatch(name, pattern) for pattern in included), name


def test_the_image_compiles_flash_attn_before_it_gets_the_source():
    dockerfile = (ROOT / "Dockerfile").read_text()

    assert dockerfile.index("then docker/flash-attn") < dockerfile.index("COPY src")
