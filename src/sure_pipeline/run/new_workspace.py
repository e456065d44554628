"""`sure init`: copies a profile's settings and data into a new workspace.

A *workspace* is the folder that holds params.yaml, in which the other commands run. A *profile* is a packaged set of
settings to start from.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.run import dvc


class _Profile(NamedTuple):
    """The packaged files that set one profile apart."""

    settings: str
    """The file that is copied as params.yaml."""
    data: tuple[str, ...] = ()


_PROFILES = {
    "quickstart": _Profile("params.yaml", data=("data/starter",)),
    "cpu-full": _Profile("profiles/cpu-full.yaml", data=("data/starter",)),
    # It has no starter data, since the user fills in their own.
    "production": _Profile("profiles/production.yaml"),
}
_IN_EVERY_PROFILE = ("policy.yaml", "params.schema.json", "dvc.yaml", "data/open-ended", "data/other-languages")
# signing.pem is where the docs put the private key that signs registered versions.
_GIT_IGNORES = (f"/{workspace.STATE}/", f"/{workspace.ARTIFACTS}/", "/dvc_plots/", "/signing.pem")
_DVC_IGNORES = (f"/{workspace.STATE}/", "/.venv/")


def create_workspace(folder: Path, profile: str) -> str:
    """Makes a workspace, and returns a line for each setting that the user must still fill in, or "" if none.

    Args:
        folder: Where to make it. It may hold other files already.
        profile: A key of `_PROFILES`. The command's `--profile` option has refused any other name.
    """
    names = [*_PROFILES[profile].data, *_IN_EVERY_PROFILE]
    # Each copy's name, mapped to its packaged original. Only the settings file may change its name.
    resources = {str(workspace.PARAMS): _PROFILES[profile].settings}
    for name in names:
        resources[name] = name

    with _explain_write_errors():
        _copy_resources(folder, resources)
        _add_missing_lines(folder / ".gitignore", _GIT_IGNORES)
        _add_missing_lines(folder / ".dvcignore", _DVC_IGNORES)
        if not (folder / workspace.DVC_METRICS).exists():
            artifacts.write_json(folder / workspace.DVC_METRICS, {"passed": 0})
        dvc.prepare(folder)  # Makes the folder a DVC project.
    return params.describe_blanks(params.read_yaml(folder / workspace.PARAMS))


def _copy_resources(folder: Path, resources: Mapping[str, str]) -> None:
    """Copies packaged files and folders. If any destination exists, it copies none.

    Args:
        folder: The workspace.
        resources: The name of each packaged file or folder, by the name that its copy gets.
    """
    for name in resources:
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists, and nothing was changed. Choose another folder.")

    folder.mkdir(parents=True, exist_ok=True)
    for name, resource in resources.items():
        source = workspace.resource(resource)
        if source.is_dir():
            shutil.copytree(source, folder / name)
        else:
            shutil.copyfile(source, folder / name)


def _add_missing_lines(file: Path, wanted: Sequence[str]) -> None:
    lines = []
    if file.exists():
        lines = file.read_text().splitlines()
    for line in wanted:
        if line not in lines:
            lines.append(line)
    file.write_text("\n".join(lines) + "\n")


@contextlib.contextmanager
def _explain_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
