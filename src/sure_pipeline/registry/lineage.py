"""Puts a version's training data into the workspace's DVC cache, whichever engine made it."""

import shutil
import tempfile
from pathlib import Path

from sure_pipeline import workspace

POINTER = "dataset.dvc"


def store_dataset(dataset: Path, destination: Path) -> None:
    """Writes the `.dvc` file that names the data's hashes into `destination`."""
    from dvc.repo import Repo

    with Repo(uninitialized=True) as here:
        cache = here.config["cache"].get("dir") or str(Path(".dvc/cache").absolute())
    # A repository of its own, since DVC will not add a path that is already a stage's output.
    with tempfile.TemporaryDirectory(dir=workspace.STATE) as scratch:
        root = Path(scratch).absolute()
        (root / ".dvc").mkdir()
        shutil.copytree(dataset, root / "dataset")
        config = {"core": {"no_scm": True, "site_cache_dir": str(root / ".site")}, "cache": {"dir": cache}}
        with Repo(str(root), config=config) as repo:
            repo.add(str(root / "dataset"))
        shutil.copy(root / POINTER, destination / POINTER)
