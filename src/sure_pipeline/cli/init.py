"""`sure init`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Profile(StrEnum):
    quickstart = "quickstart"
    cpu_full = "cpu-full"
    production = "production"


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if it does not exist.")] = Path(),
    profile: Annotated[Profile, typer.Option(help="The settings to start from.")] = Profile.quickstart,
) -> None:
    """Make a new workspace."""
    from sure_pipeline.commands.init import create_workspace

    blanks = create_workspace(folder, profile)
    print(f"Made a {profile} workspace in {folder.resolve()}.")
    if blanks:
        print(f"Fill in these keys of its params.yaml:{blanks}")
    print("Run `sure run` there.")
