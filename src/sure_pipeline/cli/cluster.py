"""`sure submit` and `sure schedule`"""

import json
from enum import StrEnum
from typing import Annotated

import typer

from sure_pipeline.cli.options import Account, AsJson, Namespace, Overrides, Token, TokenFile
from sure_pipeline.core.errors import InputError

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
_TIMES_SHOWN = 3


class Action(StrEnum):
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
    from sure_pipeline.kubeflow.client.connection import Connection
    from sure_pipeline.kubeflow.client.runs import Runs
    from sure_pipeline.kubeflow.client.upload import run_request

    order = run_request(image, experiment, service_account, parameters or [], overrides or [], steps or [], queue)
    runs = Runs(Connection(endpoint, namespace, token, token_file))
    run = runs.submit(order)
    print(f"Started {runs.link(run)}", flush=True)
    if wait:
        runs.wait(run, timeout)
        print("The model passed, and is registered.")


def schedule(
    endpoint: Endpoint,
    action: Annotated[Action, typer.Argument(help="`set` needs --image and --cron.")] = Action.set,
    image: Image = "",
    cron: Annotated[str, typer.Option(metavar="EXPR", help="Five fields: minute, hour, day, month, weekday.")] = "",
    name: Annotated[str, typer.Option(help="`set` replaces a recurring run of this name.")] = "sure-retrain",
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
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.kubeflow.client.connection import Connection
    from sure_pipeline.kubeflow.client.cron import for_kubeflow, next_times
    from sure_pipeline.kubeflow.client.schedules import Schedules
    from sure_pipeline.kubeflow.client.upload import run_request

    schedules = Schedules(Connection(endpoint, namespace, token, token_file))
    if action is Action.set:
        times = next_times(cron, _TIMES_SHOWN)
        order = run_request(image, experiment, service_account, parameters or [], overrides or [], steps or [], queue)
        done = schedules.put(order, name, for_kubeflow(cron))
        said = f"{done} the recurring run {name}. Next, if the server keeps its default time zone:"
        said += "".join(f"\n  {time:%a %F %R} UTC" for time in times)
    elif image or cron or parameters or steps or queue or overrides:
        raise InputError(f"`sure schedule {action}` changes no setting. Leave `{action}` out to replace the schedule.")
    elif action is not Action.list:
        getattr(schedules, action)(name)
        said = f"{action.title()}d the recurring run {name}. A run that it has started goes on."
    if as_json:
        print(json.dumps(schedules.describe()))
    elif action is Action.list:
        print_table([["name", "state", "cron", "image"], *(list(each.values()) for each in schedules.describe())])
    else:
        print(said)
