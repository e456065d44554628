"""The entry points through which the Kubeflow components run each stage.

A *stage* is a unit of the pipeline's work, such as `train`, and a *step* is a Kubeflow task. The first stage checks the
set-up and writes a *plan* for each later stage: JSON with all the settings that the stage uses. That first stage is
`resolve` when the run trains a model, and `select` when it only evaluates a model that was trained elsewhere.

The same code runs on a cluster and, under `sure run`, on the user's machine through `kfp.local`. Either way, the
current folder is the *workspace*, which holds params.yaml and what is kept between runs. Under `sure run`, each
step also adds how it ended to the *journal*, a file from which that command learns the result. On a cluster, the
workspace is on a *volume* that all steps share. `runner.record_and_exit_on_error` writes the journal's entry, and turns
a `SureError` into the step's exit code. Work that belongs to no stage is recorded as `journal.PREPARING`.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.core import artifacts, code_digests, digests, env, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.kubeflow.pod import mounts, placement
from sure_pipeline.models import untrusted
from sure_pipeline.run import graph, journal, runner
from sure_pipeline.run.graph import STAGES

_SECONDS_PER_DAY = 24 * 3600


class StepPlacement(NamedTuple):
    """What a step's pod asks Kubernetes for, and its container image: the outputs of the `place` component."""

    gpus: str
    memory: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]
    cpu: str
    image: str


def write_plans(stage: str, options: dict[str, Any], out: str, plan_files: dict[str, str]) -> None:
    """Runs `resolve` or `select`, and hands each later stage's plan to Kubeflow.

    Args:
        stage: "resolve" or "select".
        options: What the run was started with, as the fields of a `ResolvePlan` or a `SelectPlan`.
        out: The path of the step's output artifact.
        plan_files: The file of each output parameter, by the stage whose plan goes there. As a parameter, a plan
            becomes part of its step's cache key.
    """
    # `kfp.local` replaces "python3" with its interpreter's path throughout a step's command, parameters included. That
    # would corrupt an override such as a path, so `sure run` passes its overrides in the environment instead.
    overrides = [*options["overrides"], *journal.read_overrides()]
    options_json = json.dumps(options | {"overrides": overrides, "on_cluster": mounts.on_cluster()})
    with mounts.volume_lock():
        with runner.record_and_exit_on_error(journal.PREPARING, folders={}):
            mounts.set_up_workspace()
        _run_stage_holding_lock(stage, options_json, out, inputs={})
    for later_stage, file in plan_files.items():
        plan = Path(out, f"{later_stage}.json").read_text(encoding="utf-8")
        # The plan becomes a parameter too. JSON reads \u0033 as "3", but `kfp.local` finds no "python3" to replace.
        escaped_plan = plan.replace("python3", "python\\u0033")
        Path(file).write_text(escaped_plan, encoding="utf-8")


def hardware_overrides(gpus: int, nodes: int) -> list[str]:
    """Returns the pipeline's `gpus` and `nodes` parameters as overrides of params.yaml. A negative one is unset."""
    overrides = []
    if gpus >= 0:
        overrides.append(f"train.gpus={int(gpus)}")
    if nodes >= 0:
        overrides.append(f"train.nodes={int(nodes)}")
    return overrides


def cache_period(days: int) -> int:
    """Returns a cache key part that changes every `days` days, as Kubeflow's cache can outlive its artifacts.

    With `days` of 0 or less, the value is always new, so no run reuses another's outputs. With any other `days`, it
    changes only on a cluster. Elsewhere it is always 0.
    """
    if days <= 0:
        return time.time_ns()  # Different on every run.
    if not mounts.on_cluster():
        return 0
    return int(time.time() // (days * _SECONDS_PER_DAY))


def locate_candidate(model: str, checkpoint: str | None) -> str:
    """Returns the name or path by which later steps can load the candidate, which is the model to evaluate.

    Args:
        model: A folder, a Hub id, or a registered version's number or alias. Empty if `checkpoint` is given.
        checkpoint: The path of an input artifact, or None. It exists only in this pod, so it is copied to the volume.
    """
    with runner.record_and_exit_on_error(journal.PREPARING, folders={}):
        if checkpoint is None:
            return model
        if model:
            raise InputError("Name the candidate once: with `model`, or with `checkpoint`.")
        folder = Path(checkpoint)
        if (folder / artifacts.MANIFEST).exists():  # It is the train stage's output, with the model in a subfolder.
            folder = folder / "model"
        if not folder.is_dir():
            raise InputError("The `checkpoint` artifact is not a folder. Write it with `save_pretrained(model.path)`.")
        untrusted.check_links(folder)
        return str(_copy_model_to_volume(folder))


def place_step(stage: str, plan: str, *, gpus: int, image: str, cpu_image: str, pool: placement.Pool) -> StepPlacement:
    """Returns where a step should run, and in which image.

    Args:
        stage: One of annotate, train, generate and judge.
        plan: That stage's plan.
        gpus: The pipeline's `gpus` parameter. If it is negative, the plan gives the number.
        image: The image for a step that runs a model.
        cpu_image: The image for a step that does not.
        pool: The pipeline's parameters for a pod that runs a model.
    """
    mounts.export_variables()
    with runner.record_and_exit_on_error(journal.PREPARING, folders={}):
        parsed_plan = json.loads(plan)
        if not placement.runs_model(stage, parsed_plan):
            return StepPlacement(**placement.ANYWHERE._asdict(), image=cpu_image)
        gpu_count = placement.count_gpus(stage, parsed_plan, gpus)
        return StepPlacement(**placement.on_pool(gpu_count, pool)._asdict(), image=image)


def expect_gpus(count: str) -> None:
    """Makes it an error for a model to fall back on the CPU, if the pod was given any GPUs."""
    if mounts.on_cluster() and int(count):
        os.environ[env.REQUIRE_GPU] = "1"


def export_run_identity(run_id: str, image: str) -> None:
    """Exports the run id, the image and what started the run, so that `register` can record them on its version."""
    # `sure run` has already set these variables for the containers that it starts.
    if mounts.on_cluster() and not journal.is_under_sure_run():
        from sure_pipeline.kubeflow.pod import cluster

        os.environ[env.RUN_ID] = run_id
        os.environ[env.IMAGE] = cluster.add_pulled_digest(image)
        os.environ.setdefault(env.STARTED_BY, _describe_kubeflow_run(run_id))


def _describe_kubeflow_run(run_id: str) -> str:
    """Names the run, with this pod's workflow and service account if the pod may read them.

    Kubeflow tells a pod neither the user nor the schedule. But it names a schedule's workflows after the schedule.
    """
    from sure_pipeline.kubeflow.pod import cluster

    description = f"Kubeflow run {run_id}"
    try:
        pod = cluster.connect().read_own_pod()
    except (InputError, *cluster.API_ERRORS):
        return description
    if pod is None:
        return description
    workflow = (pod.metadata.labels or {}).get("workflows.argoproj.io/workflow")
    if workflow:
        description += f", in the workflow {workflow}"
    if pod.spec.service_account_name:
        description += f", as {pod.metadata.namespace}/{pod.spec.service_account_name}"
    return description


def optional_path(artifact: Any) -> str | None:
    """Returns the path of an optional input artifact, or None if the pipeline gave none."""
    if artifact is None:
        return None
    return str(artifact.path)


def run_step(stage: str, plan: str, out: str, **inputs: str | None) -> None:
    """Runs a stage. The step succeeds once the output is written, even if that output reports a failed validation.

    Kubeflow uploads only the logs of a failed task, so failing here would lose the validation's report. A separate
    task calls `require_valid` to fail the run.

    Args:
        stage: The stage's name.
        plan: Its plan.
        out: The path of the step's output artifact.
        inputs: The path of each input artifact, by the stage that wrote it. None for one that is absent.
    """
    with mounts.volume_lock():
        _run_stage_holding_lock(stage, plan, out, inputs)


def train(
    plan: str, out: str, *, annotate: str, validate: str, image: str, accelerator: str, pool: placement.Pool
) -> None:
    """Runs the train stage: in this pod or, if it takes several nodes of a cluster, in a Kubeflow Trainer TrainJob.

    Args:
        plan: The stage's plan.
        out: The path of the step's output artifact.
        annotate: The path of the annotate stage's output, which is the training data.
        validate: The path of the validate stage's output, which is its report on that data.
        image: The container image of a TrainJob's nodes.
        accelerator: Kubernetes' name for the GPU resource, such as `nvidia.com/gpu`.
        pool: The pipeline's parameters for a pod that runs a model.
    """
    settings = json.loads(plan)["train"]
    if settings["nodes"] == 1 or not mounts.on_cluster():
        run_step("train", plan, out, annotate=annotate, validate=validate)
        return

    from sure_pipeline.kubeflow.pod.nodes import train_on_nodes

    mounts.export_variables()
    folders = {"annotate": Path(annotate), "validate": Path(validate), "train": Path(out)}
    with mounts.volume_lock(), runner.record_and_exit_on_error("train", folders):
        place = placement.on_pool(settings["gpus"] or 0, pool)  # On a cluster, `resolve` has always set a number.
        train_on_nodes(plan, folders, image, accelerator, place)


def copy_suites(curated: str, suites: str) -> None:
    """Copies the suites (the sets of test requests) from curate's output to a separate artifact.

    Kubeflow copies an input whole into each pod, and most steps need none of the training images.

    The manifest, which lists the hashes of all of curate's files, is copied unchanged. The copy still passes its check,
    because the stages that read it verify only the subfolder `suites`.
    """
    shutil.copytree(Path(curated, "suites"), Path(suites, "suites"), dirs_exist_ok=True)
    shutil.copyfile(Path(curated, artifacts.MANIFEST), Path(suites, artifacts.MANIFEST))


def show_gate(out: str, summary: str, report: str, metrics: Any) -> str:
    """Fills the artifacts that the Kubeflow UI displays, and returns the verdict.

    Args:
        out: The gate's folder.
        summary: The path of the Markdown artifact.
        report: The path of the HTML artifact.
        metrics: Kubeflow's Metrics artifact.
    """
    shutil.copyfile(Path(out, "summary.md"), summary)
    shutil.copyfile(Path(out, "report.html"), report)
    values = json.loads(Path(out, "metrics.json").read_bytes())
    for name, value in values.items():
        metrics.log_metric(name, value)
    return read_decision(Path(out)).verdict


def require_valid(validation: str) -> None:
    """Exits with an error unless the validation in this folder passed."""
    from sure_pipeline.stages import validate

    folder = _relative_to_workspace(validation)
    with runner.record_and_exit_on_error("validate", {"validate": folder}):
        validate.check(folder)


def require_pass(gate: str) -> None:
    """Exits with the verdict's exit code unless the decision in this folder is a pass."""
    folder = _relative_to_workspace(gate)
    with runner.record_and_exit_on_error("gate", {"gate": folder}):
        read_decision(folder).require_pass()


def _run_stage_holding_lock(stage: str, plan: str, out: str, inputs: dict[str, str | None]) -> None:
    """Runs a stage in this process, or exits if it comes after `--until`. The caller holds `mounts.volume_lock`."""
    mounts.export_variables()
    if not journal.is_under_sure_run():  # On a cluster, the pod's log is the only record of the step.
        os.environ.setdefault(env.VERBOSE, "1")

    folders = {}
    for name, path in {**inputs, stage: out}.items():
        if path:
            folders[name] = _relative_to_workspace(path)

    # `sure run --until` must stop early, but a compiled pipeline stops only when a step fails. Skipping the work would
    # not do, as Kubeflow would cache the empty output. So exit with 1 for Kubeflow, and record 0 in the journal, which
    # is what `sure run` reads, to say that nothing went wrong.
    if _is_past_last_stage(stage):
        journal.record(journal.Ending(stage=journal.STOPPED, exit_code=0))
        sys.exit(1)

    with runner.record_and_exit_on_error(stage, folders):
        _require_same_release(stage, plan)
        runner.run_stage(stage, plan, folders, folders[stage], raise_after_seal=False)


def _is_past_last_stage(stage: str) -> bool:
    """Returns whether a stage comes after the one that `sure run --until` names."""
    order = list(STAGES)
    if stage not in order:  # `select` is no part of `sure run`.
        return False
    last_stage = os.environ.get(env.LAST_STAGE, order[-1])
    return order.index(stage) > order.index(last_stage)


def _require_same_release(stage: str, plan: str) -> None:
    """Raises an error if this image's code for the stage differs from that of the image that wrote the plan.

    The plan's digest of the code goes into the step's cache key and into the record of how the model was made. Both
    would be false if other code did the work.
    """
    planned_code = json.loads(plan).get("code")  # The options of `resolve` and `select` have no such field.
    if planned_code and planned_code != code_digests.of_code(graph.module_of(stage)):
        raise InputError("This step's image holds another release than resolve's. Build image and cpu_image together.")


def _copy_model_to_volume(folder: Path) -> Path:
    """Copies a model to the shared volume, atomically and under its digest, and returns the copy's path."""
    copy = workspace.MODELS / digests.of_folder(folder)
    if not copy.exists():
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
            partial_copy = Path(scratch, "model")
            shutil.copytree(folder, partial_copy, symlinks=True)
            partial_copy.rename(copy)
    return copy


def _relative_to_workspace(path: str) -> Path:
    """Returns the path relative to the workspace if it lies inside it, as a stage's paths are when DVC runs it."""
    resolved = Path(path).resolve()
    workspace_folder = Path.cwd()
    if resolved.is_relative_to(workspace_folder):
        return resolved.relative_to(workspace_folder)
    return resolved
