"""`dvc.yaml`, the Kubeflow pipeline and the stage table describe one graph."""

import fnmatch
import importlib
import inspect
import json
import re
import tomllib

import pytest
import yaml
from kfp import compiler

from components.compile import compile_components
from pipelines.release_gate import checkpoint_gate, register_gated, release_gate
from pipelines.retrain import retrain
from sure_pipeline.config.params import read_yaml
from sure_pipeline.core import digests
from sure_pipeline.kubeflow.client import kustomization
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
OUTPUT_BY_STAGE = {
    "curate": "rows",
    "annotate": "dataset",
    "validate": "validation",
    "train": "model",
    "generate": "responses",
    "judge": "judgements",
    "gate": "decision",
}
MODEL_STAGES = {"annotate", "train", "generate", "judge"}


def find_producer(source):
    """Returns the task and the output behind an input."""
    [(kind, value)] = source.items()
    if kind.startswith("componentInput"):  # Within a condition, both are in the name that it is passed down by.
        return tuple(value.removeprefix("pipelinechannel--").split("-"))
    return value["producerTask"], value.get("outputArtifactKey") or value["outputParameterKey"]


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [
        ("retrain", retrain),
        ("release_gate", release_gate),
        ("checkpoint_gate", checkpoint_gate),
        ("register_gated", register_gated),
    ],
)
def test_the_compiled_pipeline_is_current(tmp_path, name, pipeline):
    compiler.Compiler().compile(pipeline, str(tmp_path / "fresh.yaml"))

    committed = (ROOT / f"pipelines/{name}.yaml").read_text()
    assert (tmp_path / "fresh.yaml").read_text() == committed, "Run `make pipelines`."


def test_the_compiled_components_are_current(tmp_path):
    compile_components(tmp_path)

    assert digests.of_files(tmp_path) == digests.of_files(ROOT / "components/compiled"), "Run `make pipelines`."


def test_the_repositorys_kustomization_is_current():
    fresh = kustomization.render("sure", namespace="sure", volume_size=None, is_small=True)

    assert (ROOT / "kustomization.yaml").read_text() == fresh, "Run `make pipelines`."


def test_only_a_step_that_runs_a_model_may_take_the_large_image():
    for name in CONTAINERS.keys() - {"resolve"}:
        output = f"{name}_image" if name in MODEL_STAGES else "cpu_image"
        assert f"--resolve-{output}'" in CONTAINERS[name]["image"]


def count_pods(dag):
    """Returns the most pods that a run of a DAG can have, given that only one of a task's branches is taken."""
    pods = 0
    in_branches = [0]
    for task in dag["dag"]["tasks"].values():
        component = SPEC["components"][task["componentRef"]["name"]]
        pods += 1  # Its driver, which runs even for a branch that is not taken.
        own_pods = count_pods(component) if "dag" in component else 1
        if "triggerPolicy" in task:
            in_branches.append(own_pods)
        else:
            pods += own_pods
    return pods + max(in_branches)


def test_a_run_has_25_pods_at_most():
    assert 1 + count_pods(SPEC["root"]) == 25  # The first is the root's driver.


def test_every_pod_is_labelled_with_its_pipeline_and_stage():
    for name, pod in PODS.items():
        stage = {"require-valid": "validate", "verdict-block": "verdict", "verdict-inconclusive": "verdict"}.get(
            name, name
        )
        assert pod["podMetadata"]["labels"] == {"sure-pipeline/name": "sure", "sure-pipeline/stage": stage}


@pytest.mark.parametrize(
    ("pipeline", "holders"),
    [
        ("retrain", ["register"]),
        ("release_gate", []),
        ("checkpoint_gate", []),
        ("register_gated", ["register-checkpoint"]),
    ],
)
def test_only_registering_gets_the_signing_key(pipeline, holders):
    _, platform = yaml.load_all((ROOT / f"pipelines/{pipeline}.yaml").read_text(), yaml.CSafeLoader)
    pods = by_task_name(platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"])

    assert [name for name, pod in pods.items() if "signing-key" in json.dumps(pod)] == holders


@pytest.mark.parametrize("name", [*STAGES, "select"])
def test_each_input_and_artifact_of_a_component_is_documented(name):
    function = getattr(importlib.import_module(f"components.{name}"), name).python_func

    for parameter in inspect.signature(function).parameters:
        assert f"  {parameter}: " in function.__doc__


def test_dvc_has_the_stages_and_inputs_of_the_table():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]

    assert list(stages) == list(STAGES)
    for name in STAGES_AFTER_RESOLVE:
        plan, *listed = stages[name]["deps"]
        inputs = {as_path(part) for part in STAGES[name].values()}
        assert plan == f"artifacts/resolve/{name}.json"
        assert set(listed) <= inputs
        assert inputs <= list_covered_inputs(listed) or stages[name].get("always_changed")


def as_path(part):
    return f"artifacts/{part.stage}/{part.folder}".rstrip("/")


def list_covered_inputs(paths):
    """Returns the paths, and all those whose digests they hold, so that they change with any of them."""
    covered = set(paths)
    for path in paths:
        stage = path.removeprefix("artifacts/")
        if stage in STAGES:  # The whole folder, with its manifest.
            covered |= list_covered_inputs([as_path(part) for part in STAGES[stage].values()])
        if path == "artifacts/validate/approval":
            covered.add("artifacts/annotate/dataset")
    return covered


def test_dvc_always_runs_resolve_and_register():
    stages = read_yaml(ROOT / "dvc.yaml")["stages"]

    assert [name for name, stage in stages.items() if stage.get("always_changed")] == ["resolve", "register"]


@pytest.mark.parametrize("name", STAGES_AFTER_RESOLVE)
def test_a_kubeflow_task_has_its_plan_and_the_inputs_of_the_table(name):
    expected = {("resolve", "plans")}
    for part in STAGES[name].values():
        # A step that needs only the suites is not sent the training images.
        expected.add((part.stage, "suites" if part.folder == "suites" else OUTPUT_BY_STAGE[part.stage]))

    assert {find_producer(source) for source in TASKS[name]["inputs"]["artifacts"].values()} == expected


def test_no_users_text_is_a_parameter_of_any_step_but_the_first():
    for name in TASKS.keys() & CONTAINERS.keys() - {"resolve"}:
        parameters = SPEC["components"][f"comp-{name}"]["inputDefinitions"].get("parameters", {})
        assert parameters.keys() <= {"image", "cpu_image", "run_id"}


def test_training_waits_for_validation_to_pass():
    assert "require-valid" in TASKS["train"]["dependentTasks"]


def test_kubeflows_own_cache_is_off_for_every_step():
    assert not [name for name in CONTAINERS if TASKS[name].get("cachingOptions", {}).get("enableCache")]


def test_every_step_has_requests_a_deadline_and_a_disk_limit():
    for name, container in CONTAINERS.items():
        assert {"resourceCpuRequest", "resourceMemoryRequest"} <= container["resources"].keys()
        assert int(PODS[name]["activeDeadlineSeconds"]) >= 3600
        assert any("sizeLimit" in mount for mount in PODS[name]["emptyDirMounts"])


def test_the_window_for_retries_outlasts_every_attempt():
    for name in CONTAINERS:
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
    [stage] = [stage for stage in dockerfile.split("\nFROM ") if "then docker/flash-attn" in stage]

    assert "COPY src" in dockerfile
    assert "COPY src" not in stage
    assert "--from=wheels" not in stage
