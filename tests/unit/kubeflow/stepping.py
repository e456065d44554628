"""Runs the components' own functions in this process, each with a folder under `RUN` for its artifacts."""

from pathlib import Path

from kfp import dsl

from components.annotate import annotate
from components.curate import curate
from components.resolve import resolve
from components.train import train
from components.validate import validate
from sure_pipeline.kubeflow.pod import placement

POOL = {"memory": "64Gi", "node_selector": {"pool": "gpu"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}


def artifact(run, name, kind=dsl.Artifact):
    return kind(uri=str(Path(run, name).absolute()))


def run_resolve(*overrides, run="run", **parameters):
    """Runs `resolve`, and returns each model stage's placement, from the outputs that the component declares."""
    defaults = {"image": "large", "cpu_image": "small", **POOL}
    values = resolve.python_func(artifact(run, "plans"), overrides=list(overrides), **defaults | parameters)
    outputs = dict(zip(resolve.python_func.__annotations__["return"]._fields, values, strict=True))
    placements = {}
    for stage in placement.MODEL_STAGES:
        fields = {field: outputs[f"{stage}_{field}"] for field in placement.Placement._fields}
        placements[stage] = placement.Placement(**fields)
    return placements


def run_curate(run="run"):
    curate.python_func(artifact(run, "plans"), artifact(run, "rows"), artifact(run, "suites"))


def run_annotate(run="run"):
    annotate.python_func(artifact(run, "plans"), artifact(run, "rows"), artifact(run, "dataset"))


def run_validate(run="run"):
    """Runs `validate`, and returns its metrics."""
    metrics = artifact(run, "validate-metrics", dsl.Metrics)
    validate.python_func(*(artifact(run, name) for name in ("plans", "dataset", "suites", "validation")), metrics)
    return metrics.metadata


def run_train(run="run"):
    """Runs `train`, and returns its metrics."""
    metrics = artifact(run, "train-metrics", dsl.Metrics)
    train.python_func(*(artifact(run, name) for name in ("plans", "dataset", "validation", "model")), metrics)
    return metrics.metadata
