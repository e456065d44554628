"""`sure init`: copies a profile's settings and data into a new workspace."""

import shutil
from pathlib import Path

from sure_pipeline.config import params
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.workspace import resource
from sure_pipeline.orchestrators import dvc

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


def create_workspace(folder: Path, profile: str) -> str:
    """Returns a line for each setting that the user must still fill in."""
    settings, *data = _PROFILES[profile]
    files = {"params.yaml": settings} | {name: name for name in (*data, *_SHARED)}
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists, and nothing was changed. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, source in files.items():
            copy = shutil.copytree if resource(source).is_dir() else shutil.copyfile
            copy(resource(source), folder / name)
        for name, patterns in _IGNORED.items():
            present = (folder / name).read_text().splitlines() if (folder / name).exists() else []
            (folder / name).write_text("\n".join([*present, *(line for line in patterns if line not in present), ""]))
        dvc.prepare(folder)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    return params.blanks_in(params.read_yaml(folder / "params.yaml"))
