"""`sure init`"""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.errors import InputError
from sure_pipeline.resources import resource

_COPIED = ("params.yaml", "policy.yaml", "dvc.yaml", "data/starter")
_IGNORED = {".gitignore": ("/.sure/", "/artifacts/", "/dvc_plots/"), ".dvcignore": ("/.sure/", "/.venv/")}


class Profile(StrEnum):
    quickstart = "quickstart"


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if it does not exist.")] = Path(),
    profile: Annotated[Profile, typer.Option(help="The settings to start from.")] = Profile.quickstart,
) -> None:
    """Make a new workspace."""
    from sure_pipeline.engines import dvc

    if taken := [name for name in _COPIED if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists, and nothing was changed. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _COPIED:
            copy = shutil.copytree if resource(name).is_dir() else shutil.copyfile
            copy(resource(name), folder / name)
        for name, patterns in _IGNORED.items():
            present = (folder / name).read_text().splitlines() if (folder / name).exists() else []
            (folder / name).write_text("\n".join([*present, *(line for line in patterns if line not in present), ""]))
        dvc.prepare(folder)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    print(f"Made a {profile} workspace in {folder.resolve()}. Run `sure run` there.")
