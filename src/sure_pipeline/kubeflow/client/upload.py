"""Prepares a run or a schedule on Kubeflow Pipelines: checks its options, and uploads its pipeline and experiment.

A *step* is one task of the pipeline, and runs in its own pod. A `Package` is the compiled pipeline's YAML.
"""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kfp_server_api as api

from sure_pipeline.config import params
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.kubeflow.client import local_inputs
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.package import Package
from sure_pipeline.kubeflow.pod import placement, texts
from sure_pipeline.kubeflow.pod.input_parameters import build_input_overrides

# All parameters go into one argument of a pod's command, and Linux takes none of over 128 KiB.
_MAX_PARAMETER_BYTES = 100_000
# Only the types that the parameters of `retrain.yaml` have, by Kubeflow's names for them.
_PYTHON_TYPES = {"STRING": str, "NUMBER_INTEGER": int, "STRUCT": dict, "LIST": list}


@dataclass(frozen=True)
class RunRequest:
    """All that a run is started with, whether at once or on a schedule."""

    package: Package
    experiment: str
    service_account: str
    parameters: dict[str, object]


def build_run_request(
    *,
    pipeline: str,
    image: str,
    experiment: str,
    service_account: str,
    param_options: list[str],
    overrides: list[str],
    step_options: list[str],
    queue: str | None,
) -> RunRequest:
    """Checks the options of `sure submit` or `sure schedule`, and builds a request from them. It calls no server.

    Args:
        pipeline: The pipeline's name on the cluster.
        image: The container image of the steps.
        experiment: The name of the Kubeflow experiment.
        service_account: The account that the steps run as. Empty to let the server choose.
        param_options: The values of `--param`, each of the form `NAME=VALUE`.
        overrides: The values of `--set`, each of which overrides a setting of `params.yaml`.
        step_options: The values of `--step`, which change single steps of the compiled pipeline.
        queue: Kueue's LocalQueue for the steps that run a model. None leaves the pipeline as it was compiled.
    """
    if not image.strip():
        raise InputError("--image is missing or empty. Name the image that `docker build` made.")
    if "@sha256:" not in image:
        say(f"Warning: {image} is a tag, which can move between the steps of a run. Pin it by digest.")
    params.check_overrides(overrides)
    package = Package(workspace.resource("pipelines/retrain.yaml"), pipeline, step_options, queue)
    parameters = _parse_param_options(param_options, package)
    parameters["image"] = image
    _check_parameters(parameters, overrides)
    if parameters.get("cpu_image"):
        package.set_first_image(parameters["cpu_image"])

    parameters["overrides"] = [texts.encode(override) for override in overrides]
    for name in ("model", "data"):
        if name in parameters:
            parameters[name] = texts.encode(parameters[name])
    if len(json.dumps(parameters, ensure_ascii=False).encode(errors="replace")) > _MAX_PARAMETER_BYTES:
        raise InputError(
            f"--set and --param come to over {_MAX_PARAMETER_BYTES:,} bytes, which a pod's command cannot hold. "
            "Put the long text in params.yaml."
        )
    return RunRequest(package, experiment, service_account, parameters)


def _check_parameters(parameters: dict[str, Any], overrides: list[str]) -> None:
    """Raises an error for what would fail a run later: a value that Kubernetes refuses, or a file that a pod lacks."""
    placement.read_hardware(parameters)
    if parameters.get("nodes", -1) != -1 and parameters["nodes"] < 1:
        raise InputError("--param nodes takes 1 or more, or -1 for train.nodes.")
    if parameters.get("cache_days", 0) < 0:
        raise InputError("--param cache_days takes 0 or more.")
    # The cluster's settings are made from `params.yaml`, so check that a pod will have every file that it names.
    if workspace.PARAMS.is_file():
        input_overrides = build_input_overrides(parameters.get("model", ""), parameters.get("data", ""))
        local_inputs.require_on_cluster(params.load_config([*overrides, *input_overrides]))


def _parse_param_options(options: list[str], package: Package) -> dict[str, Any]:
    """Returns the value of each `--param`, in the type that the pipeline declares for it."""
    types = {}
    for name, kubeflow_type in package.parameter_types.items():
        if name not in ("image", "overrides"):  # These are set with `--image` and `--set`.
            types[name] = _PYTHON_TYPES[kubeflow_type]

    parameters = {}
    for option in options:
        name, equals_sign, text = option.partition("=")
        if not equals_sign or name not in types:
            raise InputError(f"--param {option}: write NAME=VALUE, with one of: {', '.join(types)}.")
        parameters[name] = _parse_param_value(name, text, types[name])
    return parameters


def _parse_param_value(name: str, text: str, expected_type: type) -> object:
    if expected_type is str:
        return text
    try:
        value = json.loads(text)
    except ValueError:
        value = None  # No parameter has this type, so the check below refuses it.
    if type(value) is not expected_type:  # `isinstance` would take `true` for an int.
        raise InputError(f"--param {name} takes a JSON {expected_type.__name__}, but it is {text!r}.")
    return value


def upload_and_get_run_fields(server: Connection, request: RunRequest) -> dict[str, Any]:
    """Puts the request's experiment and pipeline on the server, unless they are there already.

    Returns:
        The API fields that a run and a schedule (Kubeflow's "recurring run") have in common.
    """
    pipeline_yaml = request.package.to_yaml(server.get_version())
    experiment_id = _find_or_create_experiment(server, request.experiment)
    pipeline_id = _find_or_create_pipeline(server, request.package.display_name)
    version_id = _find_or_upload_version(server, pipeline_id, request.package.display_name, pipeline_yaml)
    version = api.V2beta1PipelineVersionReference(pipeline_id=pipeline_id, pipeline_version_id=version_id)
    return {
        "experiment_id": experiment_id,
        "pipeline_version_reference": version,
        "runtime_config": api.V2beta1RuntimeConfig(parameters=request.parameters),
        "service_account": request.service_account or None,
    }


def find_experiment(server: Connection, name: str) -> Any:
    """Returns the experiment of this name in the server's namespace, or None."""
    method = api.ExperimentServiceApi(server.client).experiment_service_list_experiments
    return server.find_by_name(method, "experiments", name, namespace=server.namespace)


def _find_or_create_experiment(server: Connection, name: str) -> str:
    """Returns the experiment's id."""
    experiment = find_experiment(server, name)
    if experiment is None:
        service = api.ExperimentServiceApi(server.client)
        body = api.V2beta1Experiment(display_name=name, namespace=server.namespace)
        experiment = server.call(service.experiment_service_create_experiment, body)
    return server.require_id(experiment.experiment_id)


def _find_or_create_pipeline(server: Connection, name: str) -> str:
    """Returns the id of the pipeline, which on a server is only a name under which versions are kept."""
    service = api.PipelineServiceApi(server.client)
    method = service.pipeline_service_list_pipelines
    pipeline = server.find_by_name(method, "pipelines", name, namespace=server.namespace)
    if pipeline is None:
        body = api.V2beta1Pipeline(name=name, display_name=name, namespace=server.namespace)
        pipeline = server.call(service.pipeline_service_create_pipeline, body)
    return server.require_id(pipeline.pipeline_id)


def _find_or_upload_version(server: Connection, pipeline_id: str, pipeline_name: str, pipeline_yaml: bytes) -> str:
    """Returns the id of the pipeline version that holds this YAML."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "retrain.yaml")  # The client uploads only from a file.
        file.write_bytes(pipeline_yaml)
        # A version is named by its digest, so that it is uploaded once and a name is never reused.
        name = f"{pipeline_name}-{digests.of_file(file)[:16]}"
        method = api.PipelineServiceApi(server.client).pipeline_service_list_pipeline_versions
        version = server.find_by_name(method, "pipeline_versions", name, pipeline_id=pipeline_id)
        if version is None:
            upload = api.PipelineUploadServiceApi(server.client).upload_pipeline_version
            version = server.call(upload, str(file), name=name, display_name=name, pipelineid=pipeline_id)
    return server.require_id(version.pipeline_version_id)
