"""`sure init`: creates a workspace from a *profile*, which is a ready-made set of settings and starter files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.core import installation
from sure_pipeline.core.errors import InputError


class Profile(StrEnum):
    """The choices of `--profile`."""

    quickstart = "quickstart"
    cpu_full = "cpu-full"
    production = "production"


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder. It is created if needed.")] = Path(),
    profile: Annotated[Profile, typer.Option(help="The settings to start from.")] = Profile.quickstart,
    kubeflow: Annotated[
        bool, typer.Option("--kubeflow", help="Add the Kubernetes manifests, also to an existing workspace.")
    ] = False,
    pipeline: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --kubeflow: a name for its objects there. Default: sure.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="With --kubeflow: the namespace. Default: sure.")] = None,
    volume_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="With --kubeflow: its volume's size. Default: 20Gi or 1Ti.")
    ] = None,
) -> None:
    """Create a workspace: a folder with settings, a policy and starter data."""
    if not kubeflow:
        if pipeline or namespace or volume_size:
            raise InputError("--pipeline, --namespace and --volume-size are for a cluster. Add --kubeflow.")
        _create_workspace(folder, profile)
        return

    from sure_pipeline.kubeflow.client import kustomization
    from sure_pipeline.kubeflow.pod.mounts import DEFAULT_NAME

    pipeline = pipeline or DEFAULT_NAME
    namespace = namespace or DEFAULT_NAME
    kustomization.check_options(folder, pipeline, namespace, volume_size)
    if not (folder / "params.yaml").exists():
        _create_workspace(folder, profile)
    is_small = kustomization.add_to_workspace(folder, pipeline, namespace, volume_size)
    size = "a small cluster with no GPU" if is_small else "a cluster with GPUs"
    print(f"Added kustomization.yaml and manifests, for the namespace {namespace} of {size}.")


def _create_workspace(folder: Path, profile: Profile) -> None:
    from sure_pipeline.run.new_workspace import create_workspace

    # One line for each setting that the user must still fill in. Each line starts with a line break.
    blank_settings = create_workspace(folder, profile)
    print(f"Created a {profile} workspace in {folder.resolve()}.")
    if blank_settings:
        print(f"Fill in these keys of its params.yaml:{blank_settings}")
    if profile != Profile.production:
        print("Its settings and policy suit its small model and starter data. For your own, use --profile production.")
    if installation.is_skinny():
        print(f"`sure gate` can test served models there. `sure run` needs more. {installation.REMEDY}")
    else:
        print("Next, in that folder: `sure doctor` checks the set-up, and `sure run` starts the pipeline.")
