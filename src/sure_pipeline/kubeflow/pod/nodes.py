"""Multi-node training: the code for the step and for each node, which exchange files on the shared volume."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.kubeflow.pod import heartbeat, mounts
from sure_pipeline.kubeflow.pod.placement import Placement
from sure_pipeline.run import runner
from sure_pipeline.run.graph import STAGES
from sure_pipeline.run.plans import TrainPlan
from sure_pipeline.training import launcher

_INPUTS = sorted({part.stage for part in STAGES["train"].values()})


def train_on_nodes(plan: str, folders: Mapping[str, Path], image: str, accelerator: str, place: Placement) -> None:
    from sure_pipeline.kubeflow.pod import cluster, train_job

    # The name is deterministic, so that a retried step finds what its first attempt left behind.
    inputs = [artifacts.verify(folders[stage]) for stage in _INPUTS]
    name = f"sure-train-{digests.of_value([plan, inputs])[:16]}"
    shared, kubernetes = workspace.TRAIN_JOBS / name, cluster.connect()
    jobs = train_job.TrainJobs(kubernetes)
    nodes = json.loads(plan)["train"]["nodes"]
    try:
        with jobs.claimed(name):
            shutil.rmtree(shared, ignore_errors=True)
            for stage in _INPUTS:
                shutil.copytree(folders[stage], shared / stage)
            (shared / "plan.json").write_text(plan, encoding="utf-8")
            command, parent = ["sure", "node", str(shared)], train_job.Parent.of(kubernetes.own_pod())
            with heartbeat.beating(shared):
                jobs.run(train_job.describe(name, image, command, nodes, accelerator, place, parent))
        # A job can be reported complete though its first node saved nothing.
        artifacts.verify(shared / "train")
        shutil.copytree(shared / "train", folders["train"], dirs_exist_ok=True)
    except SureError:
        # Publish the failure here, because a node that was killed or never started has raised no alert itself.
        with Metrics("train").published():
            raise
    finally:
        shutil.rmtree(shared, ignore_errors=True)


def run_node(shared: Path) -> None:
    mounts.enter()
    plan, folders = (shared / "plan.json").read_text(encoding="utf-8"), {s: shared / s for s in (*_INPUTS, "train")}
    with runner.as_process("train", folders), heartbeat.listening(shared):
        if launcher.node_rank():
            launcher.join(TrainPlan.model_validate_json(plan).train)
        else:
            runner.run_stage("train", plan, folders, folders["train"])
