"""Multi-node training: the code for the step and for each node, which exchange files on the shared volume.

The pipeline's train step calls `train_on_nodes`, which creates a Kubeflow Trainer TrainJob. Each of the job's nodes
runs `sure node`, which calls `run_node`. The *plan* that they pass along is the train stage's settings, as JSON.
"""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.kubeflow.pod import heartbeat, mounts, placement
from sure_pipeline.run import graph, runner
from sure_pipeline.run.plans import TrainPlan
from sure_pipeline.training import launcher, torchrun

_INPUT_STAGES = sorted({part.stage for part in graph.inputs_of("train").values()})
_PLAN_FILE = "plan.json"


def train_on_nodes(plan: str, folders: Mapping[str, Path], hardware: placement.Hardware) -> None:
    """Runs the train stage in a TrainJob, waits for it, and copies the model to the step's output.

    Args:
        plan: The train stage's plan, as JSON.
        folders: The step's input folders, by the stage that wrote each, and its output folder, under "train".
        hardware: The pipeline's parameters, which say what each node asks for.
    """
    from sure_pipeline.kubeflow.pod import cluster, train_job

    # The name is deterministic, so that a retried step finds the job and the folder that its first attempt left behind.
    # `reserve_name` deletes that job, and `_share_inputs` that folder.
    input_digests = [artifacts.verify(folders[stage]) for stage in _INPUT_STAGES]
    name = f"sure-train-{digests.of_value([plan, input_digests])[:16]}"
    shared_folder = workspace.TRAIN_JOBS / name
    kubernetes = cluster.connect()
    jobs = train_job.TrainJobs(kubernetes)
    settings = json.loads(plan)["train"]
    try:
        with jobs.reserve_name(name):
            _share_inputs(plan, folders, shared_folder)
            parent = train_job.OwnerPod.from_pod(kubernetes.read_own_pod())
            command = ["sure", "node", str(shared_folder)]
            job = train_job.build_manifest(
                name=name,
                command=command,
                nodes=settings["nodes"],
                accelerator=hardware.accelerator,
                place=placement.with_model(settings["gpus"], hardware),
                parent=parent,
            )
            with heartbeat.send(shared_folder):  # The nodes watch for this, and stop if the step has died.
                jobs.run(job)
        # A job can be reported complete though its first node saved nothing. `verify` raises in that case.
        artifacts.verify(shared_folder / "train")
        shutil.copytree(shared_folder / "train", folders["train"], dirs_exist_ok=True)
    finally:
        shutil.rmtree(shared_folder, ignore_errors=True)


def _share_inputs(plan: str, folders: Mapping[str, Path], shared_folder: Path) -> None:
    """Copies the plan and the step's inputs to the volume, where the nodes can read them."""
    shutil.rmtree(shared_folder, ignore_errors=True)
    for stage in _INPUT_STAGES:
        shutil.copytree(folders[stage], shared_folder / stage)
    (shared_folder / _PLAN_FILE).write_text(plan, encoding="utf-8")


def run_node(shared_folder: Path) -> None:
    """Runs one node of a TrainJob. The first node runs the train stage, and the others join its workers."""
    mounts.export_variables()  # Turns the mounted settings and secrets into environment variables.
    plan = (shared_folder / _PLAN_FILE).read_text(encoding="utf-8")
    folders = {stage: shared_folder / stage for stage in [*_INPUT_STAGES, "train"]}
    with runner.record_and_exit_on_error("train", folders), heartbeat.watch(shared_folder):
        if torchrun.node_rank() == 0:
            runner.run_stage("train", plan, folders, folders["train"])
        else:
            launcher.join(TrainPlan.model_validate_json(plan).train)
