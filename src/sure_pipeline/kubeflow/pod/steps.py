"""The entry points through which the Kubeflow components run each stage after the first (see `planning.py`).

A *stage* is a unit of the pipeline's work, such as `train`, and a *step* is a Kubeflow task. The same code runs on a
cluster and, under `sure run`, on the user's machine through `kfp.local`. Either way, the current folder is the
*workspace*, which holds params.yaml and what is kept between runs. On a cluster it is on a volume that all steps share.

Under `sure run`, each step adds how it ended to the *journal*, a file from which that command learns the result. On a
cluster, a step's log is its only record, and `sure submit --wait` reads that.
"""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts, code_digests, env, locks, progress, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.versions import REGISTRATION_FILE
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.kubeflow.pod import mounts, outages, placement, reuse
from sure_pipeline.kubeflow.pod.run_options import RunOptions
from sure_pipeline.run import graph, journal, runner
from sure_pipeline.run.graph import STAGES


@contextlib.contextmanager
def running(stage: str, folders: Mapping[str, Path]) -> Iterator[None]:
    """Wraps a step that has the volume. It exports the settings, records how the step ends, and exits if it failed."""
    mounts.export_variables()
    with runner.record_and_exit_on_error(stage, folders), contextlib.ExitStack() as stack:
        if mounts.in_pod():
            os.environ.setdefault(env.VERBOSE, "1")
            # Steps work side by side, but never beside a `sure prune` or a `sure run`, which hold this lock alone.
            stack.enter_context(locks.shared(workspace.RUN_LOCK))
        yield


def optional_path(artifact: Any) -> str | None:
    """Returns the path of an optional input artifact, or None if the pipeline gave none."""
    if artifact is None:
        return None
    return str(artifact.path)


def run_step(stage: str, plans: str, out: str, **inputs: str | None) -> None:
    """Runs a stage, or reuses its earlier output. It succeeds even if that output reports a failed validation.

    Kubeflow uploads only the logs of a failed task, so failing here would lose the validation's report. A separate
    task calls `require_valid` to fail the run.

    Args:
        stage: The stage's name.
        plans: The path of the artifact that the run's first step wrote.
        out: The path of the step's output artifact.
        inputs: The path of each input artifact, by the stage that wrote it. None for one that is absent.
    """
    # `sure run --until` must stop early, but a compiled pipeline stops only when a step fails. So exit with 1 for
    # Kubeflow, and record 0 in the journal, which is what `sure run` reads, to say that nothing went wrong.
    if stage not in graph.stages_until(os.environ.get(env.LAST_STAGE, list(STAGES)[-1])):
        journal.record(journal.Ending(stage=journal.STOPPED, exit_code=0))
        sys.exit(1)

    folders = {}
    for name, path in {**inputs, stage: out}.items():
        if path:
            folders[name] = _relative_to_workspace(path)

    with running(stage, folders):
        plan = artifacts.read_text(Path(plans, f"{stage}.json"))
        options = RunOptions.read(Path(plans))
        with Metrics(stage).publishing_failure():
            _require_same_release(stage, plan)
        if options.keeps_outputs and stage in reuse.STAGES:
            _reuse_or_run(stage, plan, options, folders)
        else:
            _run(stage, plan, options, folders)


def copy_suites(curated: str, suites: str) -> None:
    """Copies the suites (the sets of test requests) from curate's output to a separate artifact.

    Kubeflow copies an input whole into each pod, and most steps need none of the training images.

    The manifest, which lists the hashes of all of curate's files, is copied unchanged. The copy still passes its check,
    because the stages that read it verify only the subfolder `suites`.
    """
    shutil.copytree(Path(curated, "suites"), Path(suites, "suites"), dirs_exist_ok=True)
    shutil.copyfile(Path(curated, artifacts.MANIFEST), Path(suites, artifacts.MANIFEST))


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


def register_gated(plans: str, gate: str, out: str) -> int:
    """Registers a checkpoint that was trained elsewhere and has passed, and returns its version's number.

    Args:
        plans: The path of the artifact that `select` wrote.
        gate: The path of the gate's folder.
        out: The path of the step's output artifact, which gets `version.json`.
    """
    from sure_pipeline.run import gate_checkpoint

    with running("register", folders={}):
        read_decision(Path(gate)).require_pass("Nothing was registered.")
        run_folder = RunOptions.read(Path(plans)).run_folder
        if run_folder is None:
            raise InputError("This gate kept no copy of its model. Run it with to_register=True.")
        registration = outages.retry_after_outage(lambda: gate_checkpoint.register_gated(Path(gate), run_folder))
        artifacts.write_json(Path(out, REGISTRATION_FILE), registration)
        progress.say(registration.message)
    assert registration.version  # Only a DVC experiment has none.
    return registration.version


def _reuse_or_run(stage: str, plan: str, options: RunOptions, folders: Mapping[str, Path]) -> None:
    """Copies the output that the same plan and inputs gave before. Without one, it runs the stage and keeps that."""
    key = reuse.compute_key(stage, plan, folders)
    with locks.exclusive(key, f"doing the very same work in {stage}"):
        earlier_output = reuse.find(key) if options.reuses_outputs else None
        if earlier_output:
            shutil.rmtree(folders[stage], ignore_errors=True)
            shutil.copytree(earlier_output, folders[stage])
            _report_reuse(stage)
            return
        if stage in options.ready_stages and stage in placement.MODEL_STAGES and mounts.in_pod():
            with Metrics(stage).publishing_failure():
                raise SureError(f"The output of {stage} was removed after this run had chosen to reuse it. Run again.")
        _run(stage, plan, options, folders)
        reuse.keep(key, folders[stage])


def _report_reuse(stage: str) -> None:
    if journal.is_under_sure_run():  # It names all such stages together, at the end.
        journal.record(journal.Ending(stage=stage, exit_code=0, was_reused=True))
        return
    with progress.stage(stage):
        progress.summarize("unchanged, so not run again")


def _run(stage: str, plan: str, options: RunOptions, folders: Mapping[str, Path]) -> None:
    """Runs a stage in this process or, if it trains on several nodes of a cluster, in a TrainJob."""
    if stage == "train" and mounts.on_cluster() and json.loads(plan)["train"]["nodes"] > 1:
        from sure_pipeline.kubeflow.pod.nodes import train_on_nodes

        # A node that was killed, or never started, has published no failure itself.
        with Metrics(stage).publishing_failure():
            train_on_nodes(plan, folders, options.hardware)
        return

    if mounts.on_cluster() and options.gpus.get(stage):  # A model must then not fall back on the CPU.
        os.environ[env.REQUIRE_GPU] = "1"
    outages.retry_after_outage(lambda: runner.run_stage(stage, plan, folders, folders[stage], raise_after_seal=False))


def _require_same_release(stage: str, plan: str) -> None:
    """Raises an error if this image's code for the stage differs from that of the image that wrote the plan.

    The plan's digest of the code goes into the key of the stage's output and into the record of how the model was made.
    Both would be false if other code did the work.
    """
    if json.loads(plan)["code"] != code_digests.of_code(graph.module_of(stage)):
        raise InputError("This step's image holds another release than resolve's. Build image and cpu_image together.")


def _relative_to_workspace(path: str) -> Path:
    """Returns the path relative to the workspace if it lies inside it, as a stage's paths are when DVC runs it."""
    resolved = Path(path).resolve()
    workspace_folder = Path.cwd()
    if resolved.is_relative_to(workspace_folder):
        return resolved.relative_to(workspace_folder)
    return resolved
