"""`sure init`: creates a workspace from a *profile*, which is a ready-made set of settings and starter files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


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
) -> None:
    """Create a workspace: a folder with settings, a policy and starter data."""
    from sure_pipeline.run.new_workspace import add_manifests, create_workspace

    if kubeflow and (folder / "params.yaml").exists():
        add_manifests(folder)
        print("Added kustomization.yaml and manifests. Set your namespace in kustomization.yaml.")
        return
    # One line for each setting that the user must still fill in. Each line starts with a line break.
    blank_settings = create_workspace(folder, profile, with_manifests=kubeflow)
    print(f"Created a {profile} workspace in {folder.resolve()}.")
    if blank_settings:
        print(f"Fill in these keys of its params.yaml:{blank_settings}")
    print("Next, in that folder: `sure doctor` checks the set-up, and `sure run` starts the pipeline.")
