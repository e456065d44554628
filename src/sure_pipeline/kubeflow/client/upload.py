"""Creates the experiment and uploads the pipeline that a run or a schedule refers to on a Kubeflow Pipelines server."""

import functools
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
from sure_pipeline.core.workspace import resource
from sure_pipeline.kubeflow.client import local_inputs
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.package import Package

PIPELINE = "sure-retrain"
_TYPES = {"STRING": str, "NUMBER_INTEGER": int, "STRUCT": dict, "LIST": list}


@dataclass(frozen=True)
class RunRequest:
    package: Package
    experiment: str
    service_account: str
    parameters: dict[str, object]


def run_request(
    image: str,
    experiment: str,
    account: str,
    given: list[str],
    overrides: list[str],
    steps: list[str],
    queue: str | None,
) -> RunRequest:
    """Builds a request from the options of `sure submit` or `sure schedule`. `given` holds the --param values."""
    if not image.strip():
        raise InputError("--image is missing or empty. Name the image that `docker build` made.")
    if "@sha256:" not in image:
        say(f"Warning: {image} is a tag, which can move between the steps of a run. Pin it by digest.")
    params.check_overrides(overrides)
    if workspace.PARAMS.is_file():  # The ConfigMap is made from it.
        local_inputs.require_on_cluster(params.load_config(overrides))
    package = Package(resource("pipelines/retrain.yaml"), steps, queue)
    types = {name: _TYPES[kind] for name, kind in package.parameters.items() if name not in ("image", "overrides")}
    parameters = dict(_typed(each, types) for each in given)
    return RunRequest(package, experiment, account, parameters | {"image": image, "overrides": overrides})


def _typed(option: str, types: dict[str, type]) -> tuple[str, Any]:
    name, equals, text = option.partition("=")
    if not equals or name not in types:
        raise InputError(f"--param {option}: write NAME=VALUE, with one of: {', '.join(types)}.")
    try:
        value = text if types[name] is str else json.loads(text)
    except ValueError:
        value = None
    if type(value) is not types[name]:
        raise InputError(f"--param {name} takes a JSON {types[name].__name__}, but it is {text!r}.")
    return name, value


def fields_of(server: Connection, order: RunRequest) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "retrain.yaml")
        file.write_bytes(order.package.for_server(server.version()))
        return {
            "experiment_id": _experiment(server, order.experiment),
            "pipeline_version_reference": _version(server, file),
            "runtime_config": api.V2beta1RuntimeConfig(parameters=order.parameters),
            "service_account": order.service_account or None,
        }


def find_experiment(server: Connection, name: str) -> list[Any]:
    listing = api.ExperimentServiceApi(server.client).experiment_service_list_experiments
    return server.named(listing, "experiments", name, namespace=server.namespace)


def _experiment(server: Connection, name: str) -> str:
    create = api.ExperimentServiceApi(server.client).experiment_service_create_experiment
    new = api.V2beta1Experiment(display_name=name, namespace=server.namespace)
    return server.identify(find_experiment(server, name), "experiment_id", create, new)


def _version(server: Connection, file: Path) -> Any:
    """Uploads the file as a version named by its digest, so that it is uploaded once and a name is never reused."""
    name, service = f"{PIPELINE}-{digests.of_file(file)[:16]}", api.PipelineServiceApi(server.client)
    found = server.named(service.pipeline_service_list_pipelines, "pipelines", PIPELINE, namespace=server.namespace)
    new = api.V2beta1Pipeline(name=PIPELINE, display_name=PIPELINE, namespace=server.namespace)
    parent = server.identify(found, "pipeline_id", service.pipeline_service_create_pipeline, new)
    found = server.named(service.pipeline_service_list_pipeline_versions, "pipeline_versions", name, pipeline_id=parent)
    uploads = api.PipelineUploadServiceApi(server.client)
    upload = functools.partial(uploads.upload_pipeline_version, name=name, display_name=name, pipelineid=parent)
    version = server.identify(found, "pipeline_version_id", upload, str(file))
    return api.V2beta1PipelineVersionReference(pipeline_id=parent, pipeline_version_id=version)
