"""`sure submit`, `sure schedule` and `sure download`: start runs on a Kubeflow cluster, and fetch their results."""

import dataclasses
import json
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Account, AsJson, Namespace, Overrides, Pipeline, Token, TokenFile
from sure_pipeline.core.errors import InputError

if TYPE_CHECKING:
    from sure_pipeline.kubeflow.client.schedules import Schedule

Endpoint = Annotated[str, typer.Option(metavar="URL", help="The Kubeflow Pipelines API.")]
Image = Annotated[str, typer.Option(metavar="REF", help="The image of every step. Pin it by digest.")]
Experiment = Annotated[str, typer.Option(help="The Kubeflow experiment. It is created if needed.")]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A parameter of the pipeline, such as gpus=8.")
]
Steps = Annotated[
    list[str] | None,
    typer.Option("--step", metavar="STEP.KEY=VALUE", help="A step's cpu, memory, disk or hours, as in train.hours=12."),
]
Queue = Annotated[str | None, typer.Option(metavar="NAME", help="Kueue's LocalQueue, for the steps that run a model.")]
_NEXT_RUN_TIMES_SHOWN = 3


class Action(StrEnum):
    """What `sure schedule` is asked to do."""

    set = "set"
    list = "list"
    pause = "pause"
    resume = "resume"
    delete = "delete"


def submit(
    endpoint: Endpoint,
    image: Image,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run, and exit with its verdict's code.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="How long to wait.")] = None,
    pipeline: Pipeline = None,
    namespace: Namespace = None,
    token: Token = None,
    token_file: TokenFile = None,
    experiment: Experiment = "sure",
    service_account: Account = "sure-pipeline",
    parameters: Parameters = None,
    steps: Steps = None,
    queue: Queue = None,
    overrides: Overrides = None,
) -> None:
    """Start one run on a cluster."""
    from sure_pipeline.kubeflow.client import kustomization
    from sure_pipeline.kubeflow.client.connection import Connection
    from sure_pipeline.kubeflow.client.following import Follower
    from sure_pipeline.kubeflow.client.runs import Runs
    from sure_pipeline.kubeflow.client.upload import build_run_request

    pipeline = kustomization.find_name(pipeline)
    request = build_run_request(
        pipeline=pipeline,
        image=image,
        experiment=experiment,
        service_account=service_account,
        param_options=parameters or [],
        overrides=overrides or [],
        step_options=steps or [],
        queue=queue,
    )
    runs = Runs(Connection(endpoint, namespace, token, token_file))
    run_id = runs.submit(request)
    print(f"Started {runs.link(run_id)}", flush=True)
    if wait:
        download_command = ["sure", "download", run_id, "results", "--image", image, "--pipeline", pipeline]
        if namespace:
            download_command += ["--namespace", namespace]
        follower = Follower(runs, run_id, request.package, shlex.join(download_command))
        follower.wait(timeout)  # It raises unless the model passed.
        print("The model passed, and is registered.")


def download(
    run: Annotated[str, typer.Argument(help="The run's id, which ends its link.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    image: Annotated[str, typer.Option(metavar="REF", help="An image of the pipeline, to read its volume with.")],
    pipeline: Pipeline = None,
    namespace: Namespace = None,
) -> None:
    """Copy a run's gate folder, with its report, from the cluster. It needs kubectl."""
    from sure_pipeline.kubeflow.client import kustomization, volume

    volume.download_gates(run, folder, kustomization.find_name(pipeline), image, namespace)
    for report in sorted(folder.glob("gate*/report.html")):
        print(f"Report: {report}")


def schedule(
    endpoint: Endpoint,
    action: Annotated[Action, typer.Argument(help="`set` needs --image and --cron.")] = Action.set,
    image: Image = "",
    cron: Annotated[str, typer.Option(metavar="EXPR", help="Five fields: minute, hour, day, month, weekday.")] = "",
    name: Annotated[
        str | None, typer.Option(help="The recurring run, which `set` replaces. Default: the pipeline's name-retrain.")
    ] = None,
    pipeline: Pipeline = None,
    namespace: Namespace = None,
    token: Token = None,
    token_file: TokenFile = None,
    experiment: Experiment = "sure",
    service_account: Account = "sure-pipeline",
    parameters: Parameters = None,
    steps: Steps = None,
    queue: Queue = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Set, list, pause, resume or delete the recurring run on a cluster."""
    from sure_pipeline.kubeflow.client import kustomization
    from sure_pipeline.kubeflow.client.connection import Connection
    from sure_pipeline.kubeflow.client.cron import next_times, to_six_fields
    from sure_pipeline.kubeflow.client.schedules import Schedules
    from sure_pipeline.kubeflow.client.upload import build_run_request

    pipeline = kustomization.find_name(pipeline)
    name = name or f"{pipeline}-retrain"
    schedules = Schedules(Connection(endpoint, namespace, token, token_file))
    has_settings = any([image, cron, parameters, steps, queue, overrides])
    if has_settings and action is not Action.set:
        raise InputError(f"`sure schedule {action}` changes no setting. Leave `{action}` out to replace the schedule.")

    if action is Action.set:
        # `next_times` refuses a missing `--cron`, and `build_run_request` a missing `--image`.
        times = next_times(cron, _NEXT_RUN_TIMES_SHOWN)
        request = build_run_request(
            pipeline=pipeline,
            image=image,
            experiment=experiment,
            service_account=service_account,
            param_options=parameters or [],
            overrides=overrides or [],
            step_options=steps or [],
            queue=queue,
        )
        # Kubeflow's cron format has a sixth field, for the seconds. `put` returns "Created", "Kept" or "Updated".
        outcome = schedules.put(request, name, to_six_fields(cron))
        message = f"{outcome} the recurring run {name}. Next, if the server keeps its default time zone:"
        for time in times:
            message += f"\n  {time:%a %F %R} UTC"
    elif action is Action.pause:
        schedules.pause(name)
        message = f"Paused the recurring run {name}. A run that it has started goes on."
    elif action is Action.resume:
        schedules.resume(name)
        message = f"Resumed the recurring run {name}. A run that it has started goes on."
    elif action is Action.delete:
        schedules.delete(name)
        message = f"Deleted the recurring run {name}. A run that it has started goes on."

    # As JSON, every action prints the schedules as they now are. `list` has no `message`, and needs none.
    if as_json:
        print(json.dumps(schedules.describe(), default=dataclasses.asdict))
    elif action is Action.list:
        _print_schedules(schedules.describe())
    else:
        print(message)


def _print_schedules(schedules: list["Schedule"]) -> None:
    from sure_pipeline.cli.output import print_table

    rows = [["name", "state", "cron", "image"]]
    for entry in schedules:
        rows.append([entry.name, entry.state, entry.cron, entry.image])
    print_table(rows)
