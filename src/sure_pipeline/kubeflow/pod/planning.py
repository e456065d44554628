"""The first step of each pipeline, which writes the artifact `plans` and says where the later steps run.

That step is `resolve` when the run trains a model, and `select` when it only evaluates one that was trained elsewhere.
The artifact holds a *plan* for each later stage, which is JSON with all its settings, and one file of `RunOptions`.
"""

import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests, env, locks, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.kubeflow.pod import mounts, outages, placement, reuse, steps, texts
from sure_pipeline.kubeflow.pod.input_parameters import build_input_overrides
from sure_pipeline.kubeflow.pod.placement import Hardware, Placement
from sure_pipeline.kubeflow.pod.run_options import RunOptions
from sure_pipeline.models import untrusted
from sure_pipeline.run import graph, journal, plans, runner

_DAYS_TO_REGISTER = 28


def resolve(
    out: str, parameters: dict[str, Any], *, model: str, data: str, overrides: list[str], nodes: int, cache_days: int
) -> tuple[object, ...]:
    """Runs the stage `resolve`. `components/resolve.py` describes the named arguments, and what is returned.

    `out` is the path of the artifact `plans`, and `parameters` holds the fields of `Hardware`.
    """
    with steps.running("resolve", folders={}), Metrics("resolve").publishing_failure():
        hardware = placement.read_hardware(parameters)
        all_overrides = [
            *_decode_overrides(overrides),
            *build_input_overrides(texts.decode("model", model), texts.decode("data", data)),
            *_build_hardware_overrides(hardware.gpus, nodes),
        ]
        plan = plans.ResolvePlan(overrides=tuple(all_overrides), on_cluster=mounts.on_cluster())
        _run_first_stage("resolve", plan, Path(out))

        ready_stages = []
        if cache_days > 0:
            reuse.remove_unused(workspace.STEP_OUTPUTS, cache_days)
            ready_stages = reuse.list_ready_stages(Path(out))
        placements = _place_steps(placement.MODEL_STAGES, Path(out), hardware, ready_stages)
        RunOptions(
            hardware=hardware,
            gpus={stage: int(place.gpus) for stage, place in placements.items()},
            keeps_outputs=True,
            reuses_outputs=cache_days > 0,
            ready_stages=ready_stages,
        ).write(Path(out))
    return _list_outputs(hardware, placements)


def select(
    out: str,
    suites_out: str,
    parameters: dict[str, Any],
    *,
    model: str,
    checkpoint: str | None,
    base: str,
    suites: list[str],
    overrides: list[str],
    to_register: bool,
) -> tuple[object, ...]:
    """Runs the stage `select`. `components/select.py` describes the named arguments, and what is returned.

    `out` and `suites_out` are the paths of its two artifacts, and `parameters` holds the fields of `Hardware`.
    """
    with steps.running("select", folders={}):
        hardware = placement.read_hardware(parameters)
        plan = plans.SelectPlan(
            model=_locate_candidate(texts.decode("model", model), checkpoint),
            base=texts.decode("base", base),
            suites=tuple(texts.decode("suites", suite) for suite in suites),
            overrides=tuple(_decode_overrides(overrides)),
            to_register=to_register,
            on_cluster=mounts.on_cluster(),
        )
        # The stage works on the volume. For a model that is to be registered, later steps load the copy that it makes.
        reuse.remove_unused(workspace.SELECTED, _DAYS_TO_REGISTER)
        run_folder = workspace.SELECTED / uuid.uuid4().hex
        selected = run_folder / "select"
        _run_first_stage("select", plan, selected)

        steps.copy_suites(str(selected), suites_out)
        Path(out).mkdir(parents=True, exist_ok=True)
        for stage in graph.GATE_STAGES:
            shutil.copyfile(selected / f"{stage}.json", Path(out, f"{stage}.json"))
        if not to_register:
            shutil.rmtree(run_folder)

        if hardware.gpus < 0:  # A gate alone takes one GPU, and none if the settings ask for none.
            planned_gpus = artifacts.read_json(Path(out, "generate.json"), dict)["gpus"]
            hardware = hardware.model_copy(update={"gpus": min(planned_gpus, 1)})
        placements = _place_steps(("generate", "judge"), Path(out), hardware, ready_stages=())
        RunOptions(
            hardware=hardware,
            gpus={stage: int(place.gpus) for stage, place in placements.items()},
            run_folder=run_folder if to_register else None,
        ).write(Path(out))
    return _list_outputs(hardware, placements)


def _decode_overrides(overrides: Sequence[str]) -> list[str]:
    # `kfp.local` replaces "python3" with its interpreter's path throughout a step's command, parameters included. That
    # would corrupt an override such as a path, so `sure run` passes its overrides in the environment instead.
    return [*(texts.decode("overrides", override) for override in overrides), *journal.read_overrides()]


def _build_hardware_overrides(gpus: int, nodes: int) -> list[str]:
    """Returns the pipeline's `gpus` and `nodes` parameters as overrides of params.yaml. A negative one is unset."""
    overrides = []
    if gpus >= 0:
        overrides.append(f"train.gpus={gpus}")
    if nodes >= 0:
        overrides.append(f"train.nodes={int(nodes)}")
    return overrides


def _run_first_stage(stage: str, plan: plans.ResolvePlan, out: Path) -> None:
    """Puts the settings on the volume, and runs `resolve` or `select`."""

    def attempt() -> None:
        # These stages write the settings and the downloads that all runs share. They hold no GPU while they wait.
        with locks.exclusive("planning", "reading its settings and downloading its inputs"):
            mounts.set_up_workspace()
            overrides = plan.overrides
            if mounts.in_pod():
                overrides = _apply_cluster_settings(overrides)
            options = plan.model_copy(update={"overrides": overrides})
            runner.run_stage(stage, options.model_dump_json(), folders={}, out=out)

    outages.retry_after_outage(attempt)


def _apply_cluster_settings(overrides: tuple[str, ...]) -> tuple[str, ...]:
    """Checks the signing key's place, and returns the overrides with the cluster's number of GPUs if none is set."""
    config = params.load_config_or_defaults(overrides)
    mounts.require_private_signing_key(config.registry.signing_key)
    default_gpus = os.environ.get(env.GPUS)
    if config.train.gpus is None and default_gpus:
        return (*overrides, f"train.gpus={default_gpus}")
    return overrides


def _place_steps(
    stages: Sequence[str], plans_folder: Path, hardware: Hardware, ready_stages: Sequence[str]
) -> dict[str, Placement]:
    """Returns where each stage should run. One of `ready_stages` will only copy its earlier output."""
    placements = {}
    for stage in stages:
        plan = artifacts.read_json(plans_folder / f"{stage}.json", dict)
        if stage in ready_stages or not placement.runs_model(stage, plan):
            placements[stage] = placement.without_model(hardware)
        else:
            placements[stage] = placement.with_model(placement.count_gpus(stage, plan, hardware.gpus), hardware)
    return placements


def _list_outputs(hardware: Hardware, placements: dict[str, Placement]) -> tuple[object, ...]:
    """Returns a component's outputs in their order: the small image, and then the fields of each placement."""
    outputs: list[object] = [hardware.small_image]
    for place in placements.values():
        outputs.extend(place)
    return tuple(outputs)


def _locate_candidate(model: str, checkpoint: str | None) -> str:
    """Returns the name or path by which later steps can load the candidate, which is the model to evaluate.

    An input artifact exists only in this pod, so a `checkpoint` is copied to the volume.
    """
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


def _copy_model_to_volume(folder: Path) -> Path:
    """Copies a model to the shared volume, atomically and under its digest, and returns the copy's path."""
    copy = workspace.MODELS / digests.of_folder(folder)
    with locks.exclusive(f"model-{copy.name}", "copying this model"):
        if not copy.exists():
            artifacts.copy_atomically(folder, copy, symlinks=True)
    return copy
