"""`sure init`: copies a profile's settings and data into a new workspace."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from sure_pipeline.config import params
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.workspace import resource
from sure_pipeline.run import dvc

_IGNORED = {
    ".gitignore": ("/.sure/", "/artifacts/", "/dvc_plots/", "/signing.pem"),
    ".dvcignore": ("/.sure/", "/.venv/"),
}
# Each profile's settings, and its own data.
_PROFILES = {
    "quickstart": ("params.yaml", "data/starter"),
    "cpu-full": ("profiles/cpu-full.yaml", "data/starter"),
    "production": ("profiles/production.yaml",),
}
_SHARED = ("policy.yaml", "params.schema.json", "dvc.yaml", "data/open-ended", "data/other-languages")
_MANIFESTS = ("kustomization.yaml", "manifests")


def create_workspace(folder: Path, profile: str, *, with_manifests: bool = False) -> str:
    """Returns a line for each setting that the user must still fill in."""
    settings, *data = _PROFILES[profile]
    names = (*data, *_SHARED, *(_MANIFESTS if with_manifests else ()))
    with _writing():
        _copy(folder, {"params.yaml": settings} | {name: name for name in names})
        for name, patterns in _IGNORED.items():
            present = (folder / name).read_text().splitlines() if (folder / name).exists() else []
            (folder / name).write_text("\n".join([*present, *(line for line in patterns if line not in present), ""]))
        dvc.prepare(folder)
    return params.blanks_in(params.read_yaml(folder / "params.yaml"))


def add_manifests(folder: Path) -> None:
    with _writing():
        _copy(folder, {name: name for name in _MANIFESTS})


def _copy(folder: Path, files: Mapping[str, str]) -> None:
    """Copies each packaged resource in `files` to its name, or none of them if a name is taken."""
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists, and nothing was changed. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in files.items():
        copy = shutil.copytree if resource(source).is_dir() else shutil.copyfile
        copy(resource(source), folder / name)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
