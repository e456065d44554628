"""`sure submit` and `sure schedule`"""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sure_pipeline.cli.options import Overrides
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.workspace import resource

if TYPE_CHECKING:
    from sure_pipeline.engines.kubeflow.server import RunRequest, Server

Endpoint = Annotated[str, typer.Option(metavar="URL", help="The Kubeflow Pipelines API.")]
Image = Annotated[str, typer.Option(metavar="REF", help="The image of every step. Pin it by digest.")]
Namespace = Annotated[str | None, typer.Option(help="Your profile's, on a multi-user server.")]
Token = Annotated[str | None, typer.Option(envvar="SURE_KFP_TOKEN", help="A bearer token.")]
Experiment = Annotated[str, typer.Option(help="Made if it does not exist.")]
Account = Annotated[str, typer.Option(help="Empty for the server's default, which cannot train on several nodes.")]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A parameter of the pipeline, such as gpus=8.")
]
_TYPES = {"STRING": str, "NUMBER_INTEGER": int, "STRUCT": dict, "LIST": list}
_TIMES_SHOWN = 3


def submit(
    endpoint: Endpoint,
    image: Image,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run, and exit with its verdict's code.")] = False,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="How long to wait.")] = None,
    namespace: Namespace = None,
    token: Token = None,
    experiment: Experiment = "sure",
    service_account: Account = "sure-pipeline",
    parameters: Parameters = None,
    overrides: Overrides = None,
) -> None:
    """Start one run on a cluster."""
    order = _order(image, experiment, service_account, parameters or [], overrides or [])
    server = _server(endpoint, namespace, token)
    run = server.submit(order)
    print(f"Started {server.link(run)}", flush=True)
    if wait:
        server.wait(run, timeout)
        print("The model passed, and is registered.")


def schedule(
    endpoint: Endpoint,
    image: Image,
    cron: Annotated[str, typer.Option(metavar="EXPR", help="Five fields: minute, hour, day, month, weekday.")],
    name: Annotated[str, typer.Option(help="A recurring run of this name is replaced.")] = "sure-retrain",
    namespace: Namespace = None,
    token: Token = None,
    experiment: Experiment = "sure",
    service_account: Account = "sure-pipeline",
    parameters: Parameters = None,
    overrides: Overrides = None,
) -> None:
    """Create or update the recurring run on a cluster."""
    from sure_pipeline.engines.kubeflow.cron import for_kubeflow, next_times

    times = next_times(cron, _TIMES_SHOWN)
    order = _order(image, experiment, service_account, parameters or [], overrides or [])
    done = _server(endpoint, namespace, token).schedule(order, name, for_kubeflow(cron))
    print(f"{done} the recurring run {name}. Next, if the server keeps its default time zone:")
    print(*(f"  {time:%a %F %R} UTC" for time in times), sep="\n")


def _server(endpoint: str, namespace: str | None, token: str | None) -> "Server":
    from sure_pipeline.engines.kubeflow.server import Server

    if not endpoint.startswith(("http://", "https://")):
        raise InputError(f"--endpoint {endpoint}: give a URL that starts with https:// or http://.")
    return Server(endpoint, namespace, token)


def _order(image: str, experiment: str, account: str, given: list[str], overrides: list[str]) -> "RunRequest":
    from ruamel.yaml import YAML

    from sure_pipeline.config import params
    from sure_pipeline.engines.kubeflow.server import RunRequest

    if not image.strip():
        raise InputError("--image is empty. Name the image that `docker build` made.")
    if "@sha256:" not in image:
        say(f"Warning: {image} is a tag, which can move between the steps of a run. Pin it by digest.")
    params.check_overrides(overrides)
    package = resource("pipelines/retrain.yaml")
    declared = next(YAML(typ="safe").load_all(package))["root"]["inputDefinitions"]["parameters"]
    types = {
        name: _TYPES[each["parameterType"]] for name, each in declared.items() if name not in ("image", "overrides")
    }
    parameters = dict(_typed(each, types) for each in given)
    return RunRequest(package, experiment, account, parameters | {"image": image, "overrides": overrides})


def _typed(option: str, types: dict[str, type]) -> tuple[str, Any]:
    name, equals, text = option.partition("=")
    if not equals or name not in types:
        raise InputError(f"--param {option}: write NAME=VALUE, with one of: {', '.join(types)}.")
    try:
        value = text if types[name] is str else json.loads(text)
    except ValueError:
        value = None
    if type(value) is not types[name]:
        raise InputError(f"--param {name} takes a JSON {types[name].__name__}, but it is {text!r}.")
    return name, value
