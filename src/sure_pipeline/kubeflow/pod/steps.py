"""The entry points through which the Kubeflow components run each stage."""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts, code_digests, digests, env, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.kubeflow.pod import mounts, placement
from sure_pipeline.models import untrusted
from sure_pipeline.run import graph, journal, runner
from sure_pipeline.run.graph import STAGES
from sure_pipeline.run.journal import from_environment

_SECONDS_IN_A_DAY = 24 * 3600


def pin(name: str, options: dict[str, Any], out: str, parameters: dict[str, str]) -> None:
    """Runs `resolve` or `select`. As an output parameter, each plan becomes part of its step's cache key."""
    # `kfp.local` would rewrite the word python3 in a parameter, so `sure run` passes overrides in the environment.
    overrides = [*options["overrides"], *from_environment()]
    plan = json.dumps(options | {"overrides": overrides, "on_cluster": mounts.on_cluster()})
    with mounts.volume_lock():
        with runner.as_process(journal.PREPARING, {}):
            mounts.set_up_workspace()
        _run(name, plan, out)
    for stage, parameter in parameters.items():
        plan = Path(out, f"{stage}.json").read_text(encoding="utf-8")
        Path(parameter).write_text(plan.replace("python3", "python\\u0033"), encoding="utf-8")


def machine_overrides(gpus: int, nodes: int) -> list[str]:
    return [f"train.{key}={int(value)}" for key, value in (("gpus", gpus), ("nodes", nodes)) if value >= 0]


def cache_period(days: int) -> int:
    """Returns a cache key part that changes every `days` days, as Kubeflow's cache can outlive its artifacts."""
    if days <= 0:
        return time.time_ns()
    return int(time.time() // (days * _SECONDS_IN_A_DAY)) if mounts.on_cluster() else 0


def place_step(stage: str, plan: str, gpus: int, images: tuple[str, str], *pool: Any) -> tuple[Any, ...]:
    """Returns the placement, and then the image. `images` are the one for models and the one for all else."""
    mounts.enter()
    with runner.as_process(journal.PREPARING, {}):
        count = _gpus_for(stage, json.loads(plan), gpus)
        return (*placement.ANYWHERE, images[1]) if count is None else (*placement.on_pool(count, *pool), images[0])


def expect_gpus(given: str) -> None:
    if mounts.on_cluster() and int(given):
        os.environ[env.REQUIRE_GPU] = "1"


def name_run(run_id: str, image: str) -> None:
    """Exports the run id and the image, so that `register` can record them on the version that it adds."""
    if mounts.on_cluster() and not journal.is_kept():  # `sure run` names its own.
        from sure_pipeline.kubeflow.pod import cluster

        os.environ.update({env.RUN_ID: run_id, env.IMAGE: cluster.image_in_use(image)})


def _gpus_for(stage: str, plan: dict[str, Any], asked: int) -> int | None:
    """Returns the number of GPUs that a step needs, or None if the step runs no model itself."""
    if stage == "train":
        return int(plan["train"]["gpus"] or 0) if plan["train"]["nodes"] == 1 else None
    if stage == "generate":
        local = len(plan["generate"]["endpoints"]) < 2 or plan["champion"]
        return (int(asked) if asked >= 0 else plan["gpus"]) if local else None
    local = plan["runs_base"] if stage == "annotate" else plan["judge"]["model"]
    return (min(int(asked), 1) if asked >= 0 else plan["gpus"]) if local else None


def run_step(name: str, plan: str, out: str, **inputs: str | None) -> None:
    """Runs a stage without its `check`. That runs as a separate task, because a failed task uploads only its logs."""
    with mounts.volume_lock():
        _run(name, plan, out, **inputs)


def _run(name: str, plan: str, out: str, **inputs: str | None) -> None:
    mounts.enter()
    if not journal.is_kept():  # On a cluster, the pod's log is the only record of the step.
        os.environ.setdefault(env.VERBOSE, "1")
    folders = {stage: _here(path) for stage, path in (inputs | {name: out}).items() if path}
    order = list(STAGES)
    # A compiled pipeline cannot stop early, so fail this step. A step that succeeded without working would be cached.
    if name in order and order.index(name) > order.index(os.environ.get(env.LAST_STAGE, order[-1])):
        journal.record(journal.Ending(stage=journal.STOPPED, exit_code=0))
        sys.exit(1)
    with runner.as_process(name, folders):
        _require_same_release(name, plan)
        runner.run_stage(name, plan, folders, folders[name], check=False)


def _require_same_release(name: str, plan: str) -> None:
    """The plan names the code that `resolve` found in its image, and so do the cache keys and the lineage."""
    if (pinned := json.loads(plan).get("code")) and pinned != code_digests.of_module(graph.module_of(name)):
        raise InputError("This step's image holds another release than resolve's. Build image and cpu_image together.")


def copy_suites(curated: str, suites: str) -> None:
    """Kubeflow copies an input whole into each pod, so the steps that need only the suites get them apart."""
    shutil.copytree(Path(curated, "suites"), Path(suites, "suites"), dirs_exist_ok=True)
    shutil.copyfile(Path(curated, artifacts.MANIFEST), Path(suites, artifacts.MANIFEST))


def candidate_of(model: str, checkpoint: str | None) -> str:
    """An input artifact exists only in its own pod, so it is copied to the volume, where later steps find it."""
    with runner.as_process(journal.PREPARING, {}):
        if checkpoint is None:
            return model
        if model:
            raise InputError("Name the candidate once: with `model`, or with `checkpoint`.")
        # The output of our own train step has the model in a folder.
        folder = Path(checkpoint, "model") if Path(checkpoint, artifacts.MANIFEST).exists() else Path(checkpoint)
        if not folder.is_dir():
            raise InputError("The `checkpoint` artifact is not a folder. Write it with `save_pretrained(model.path)`.")
        untrusted.check_links(folder)
        if not (copy := workspace.MODELS / digests.of_folder(folder)).exists():
            workspace.MODELS.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
                Path(shutil.copytree(folder, Path(scratch, "model"), symlinks=True)).rename(copy)
        return str(copy)


def train(plan: str, folders: dict[str, str], image: str, accelerator: str, *pool: Any) -> None:
    settings = json.loads(plan)["train"]
    if settings["nodes"] == 1 or not mounts.on_cluster():
        return run_step("train", plan, folders.pop("train"), **folders)
    from sure_pipeline.kubeflow.pod.nodes import train_on_nodes

    mounts.enter()
    paths = {stage: Path(path) for stage, path in folders.items()}
    with mounts.volume_lock(), runner.as_process("train", paths):
        return train_on_nodes(plan, paths, image, accelerator, placement.on_pool(settings["gpus"], *pool))


def show_gate(out: str, summary: str, report: str, metrics: Any) -> str:
    """Fills the artifacts that the Kubeflow UI displays, and returns the verdict."""
    shutil.copyfile(Path(out, "summary.md"), summary)
    shutil.copyfile(Path(out, "report.html"), report)
    for name, value in json.loads(Path(out, "metrics.json").read_bytes()).items():
        metrics.log_metric(name, value)
    return read_decision(Path(out)).verdict


def require_valid(validation: str) -> None:
    from sure_pipeline.stages import validate

    folder = _here(validation)
    with runner.as_process("validate", {"validate": folder}):
        validate.check(folder)


def require_pass(gate: str) -> None:
    folder = _here(gate)
    with runner.as_process("gate", {"gate": folder}):
        read_decision(folder).require_pass()


def _here(path: str) -> Path:
    """Returns the path relative to the workspace if it lies inside it, to match the paths under DVC."""
    real = Path(path).resolve()
    return real.relative_to(Path.cwd()) if real.is_relative_to(Path.cwd()) else real
