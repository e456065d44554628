"""Whole runs on a Kubeflow Pipelines backend. They build on each other, so they run in this order."""

import os
import re
import time
from pathlib import Path

import pytest
from kfp import compiler

from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.package import Package
from sure_pipeline.kubeflow.client.runs import Runs
from sure_pipeline.kubeflow.client.upload import RunRequest
from sure_pipeline.run.graph import STAGES
from tests.cluster import outer_pipeline
from tests.support.driving import read_json, sure

pytestmark = pytest.mark.cluster
REUSED = "unchanged, so not run again"


def stage_result(submitted, stage):
    """Returns what `sure submit --wait` showed of a stage as it ended."""
    [result] = re.findall(rf"^{stage} +[\d.]+ (?:s|min|h)  (.*)$", submitted.err, re.MULTILINE)
    return result


def download(backend, submitted):
    run_id = submitted.out.splitlines()[0].rpartition("/")[2]
    result = sure("download", run_id, "results", *backend.options)
    assert result.out == "Report: results/gate/report.html\n", result.err
    return Path("results/gate")


def test_a_first_run_passes_and_shows_each_stage(backend):
    submitted = backend.submit()

    assert submitted.code == 0, submitted.err
    assert re.findall(r"^(\w+) +started$", submitted.err, re.MULTILINE) == list(STAGES)
    assert " steps on " in stage_result(submitted, "train")
    assert stage_result(submitted, "register") == "version 1"


def test_a_repeat_trains_nothing(backend):
    submitted = backend.submit("--set", "validate.min_rows=11")  # This makes `validate` run again, to the same end.

    assert submitted.code == 0, submitted.err
    assert stage_result(submitted, "validate") != REUSED
    for stage in ("curate", "annotate", "train"):
        assert stage_result(submitted, stage) == REUSED
    assert stage_result(submitted, "register") == "version 1"


def test_an_outer_pipeline_registers_what_the_nested_gate_has_passed(backend):
    compiler.Compiler().compile(outer_pipeline.build(backend.pipeline), "outer.yaml")
    runs = Runs(Connection(backend.endpoint, backend.namespace, os.environ.get("SURE_KFP_TOKEN"), None))

    run_id = runs.submit(RunRequest(Package(Path("outer.yaml")), "sure", "sure-pipeline", {"image": backend.image}))

    deadline = time.monotonic() + 3600
    while runs.get(run_id).state not in ("SUCCEEDED", "FAILED") and time.monotonic() < deadline:
        time.sleep(2)
    assert runs.get(run_id).state == "SUCCEEDED", runs.link(run_id)


def test_a_prompt_reaches_the_gate_unchanged(backend):
    prompt = "Price $$5 at $(HOME) or $(KFP_POD_NAME) for {{workflow.name}}, 100%25"

    submitted = backend.submit("--set", f"generate.system_prompt={prompt}")

    assert submitted.code in (0, 3, 4), submitted.err  # The toy model may or may not pass under a prompt.
    assert read_json(download(backend, submitted) / "evidence.json")["protocol"]["system_prompt"] == prompt


def test_a_block_after_a_full_training_is_reported_as_a_block(backend):
    submitted = backend.submit("--set", "train.learning_rate=0")

    assert submitted.code == 3, submitted.err
    assert " steps on " in stage_result(submitted, "train")
    assert "The gate blocked this model" in submitted.err
    assert read_json(download(backend, submitted) / "decision.json")["verdict"] == "block"


def test_a_missing_file_is_named_with_its_stage(backend):
    submitted = backend.submit("--param", "data=/workspace/nope.jsonl")

    assert submitted.code == 2, submitted.err
    assert "The stage resolve failed." in submitted.err
    assert "/workspace/nope.jsonl" in submitted.err
