"""Keeps each model version's training data in DVC's format, in a folder that `dvc gc` never cleans.

That folder is a subfolder of the DVC remote or, with no remote, `.sure/training-data`. DVC's usual storage would not
do: `dvc gc` keeps only what a workspace or a commit names, so it would delete the data of all but the latest run.

A version stores only a *data pointer*: a `.dvc` file with the hash of the data set's *listing*, which is DVC's list of
its files and their hashes. Throughout, `remote` is `registry.data_remote`: a DVC remote's name or URL, or None for the
workspace's default remote.
"""

import contextlib
import hashlib
import json
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import params
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.migrations.registry import find_data_store
from sure_pipeline.core.progress import without_library_bars

POINTER_FILE = "dataset.dvc"
_REMOTE_SUBFOLDER = "sure-versions"
_CHUNK_BYTES = 2**22


class _DvcSettings(NamedTuple):
    """The workspace's DVC cache folder, and the settings of the chosen remote if there is one."""

    cache_dir: str
    remote_settings: dict[str, Any] | None


def store_dataset(dataset: Path, destination: Path, remote: str | None) -> None:
    """Stores a data set, checks that it reads back, and writes its pointer.

    Args:
        dataset: The data set's folder.
        destination: The folder that gets the pointer.
        remote: The DVC remote.
    """
    with _temporary_repo(remote) as repo:
        root = Path(repo.root_dir)
        shutil.copytree(dataset, root / "dataset")
        repo.add(str(root / "dataset"))
        repo.push()
        shutil.copy(root / POINTER_FILE, destination / POINTER_FILE)
    # DVC skips any file whose hash already names an object on the remote, even a corrupt one. So a successful push
    # does not prove that the data is intact, and it is read back.
    read_back(destination / POINTER_FILE, remote, target=None)


def read_back(pointer: Path, remote: str | None, target: Path | None) -> int:
    """Reads a stored data set, and returns its number of files. It checks every hash, which DVC does not.

    Args:
        pointer: The data set's pointer.
        remote: The DVC remote.
        target: The folder to write the files to. With None, they are only checked.
    """
    listing_md5 = _read_listing_md5(pointer)
    with _temporary_repo(remote) as repo:
        store = find_data_store(repo, listing_md5)  # An old version's data may still be in DVC's usual storage.
        listing = b"".join(_read_checked(store, listing_md5, name="The data set's list of files"))
        files = json.loads(listing)
        for file in files:
            chunks = _read_checked(store, file["md5"], file["relpath"])
            if target is None:
                for _ in chunks:  # Reading to the end checks the hash.
                    pass
            else:
                _write_within(target, file["relpath"], chunks)
    return len(files)


def protect(pointer: Path, remote: str | None) -> None:
    """Copies the data that a pointer names into the folder that `dvc gc` never cleans, unless it is there already.

    Earlier releases of this package left training data in DVC's usual storage. Data that is in neither place is lost,
    and this does nothing about it.
    """
    listing_md5 = _read_listing_md5(pointer)
    with _temporary_repo(remote) as repo:
        safe_store = repo.cloud.get_remote_odb()  # The default remote's object store, which `dvc gc` never cleans.
        if find_data_store(repo, listing_md5).path == safe_store.path:
            return
    with tempfile.TemporaryDirectory(dir=workspace.STATE) as scratch:
        read_back(pointer, remote, Path(scratch, "data"))
        # The new pointer is thrown away. The same files give the same hash, so the version's own pointer still holds.
        store_dataset(Path(scratch, "data"), Path(scratch), remote)


def has_remote(remote: str | None) -> bool:
    """Returns whether training data goes to a DVC remote, rather than staying in this workspace."""
    return _load_settings(remote).remote_settings is not None


def try_remote(remote: str | None) -> None:
    """Writes a file to the remote and reads it back, so that a fault shows before the `register` stage needs it."""
    token = uuid.uuid4().hex
    with _temporary_repo(remote) as repo:
        store = repo.cloud.get_remote_odb()
        probe_path = store.fs.join(store.path, f"sure-probe-{token}")
        store.fs.makedirs(store.path, exist_ok=True)
        store.fs.pipe_file(probe_path, token.encode())
        returned = store.fs.cat_file(probe_path)
        with contextlib.suppress(Exception):  # An account may well have the right to write and not to delete.
            store.fs.remove(probe_path)
    if returned != token.encode():
        raise SureError("The DVC remote returned different bytes than were written. Check the remote.")


def require_site_cache() -> None:
    """Raises `InputError` if DVC cannot write its *site cache*, a folder of its own state outside the workspace.

    DVC writes there whenever a repository is opened.
    """
    _load_settings(remote=None)  # It opens the workspace's repository, which is all that is needed here.


def _read_listing_md5(pointer: Path) -> str:
    """Returns the hash of the list of files that a pointer names."""
    listing_md5: str = params.read_yaml(pointer)["outs"][0]["md5"]
    return listing_md5


def _read_checked(store: Any, md5: str, name: str) -> Iterator[bytes]:
    """Yields a stored object in chunks, and raises after the last if they do not match its hash."""
    path = store.oid_to_path(md5)
    hasher = hashlib.md5(usedforsecurity=False)
    try:
        with store.fs.open(path, "rb") as source:
            while True:
                chunk = source.read(_CHUNK_BYTES)
                if not chunk:
                    break
                hasher.update(chunk)
                yield chunk
    except FileNotFoundError:
        raise SureError(f"{name} is missing from DVC's storage, at {path}. Put it back from a backup.") from None
    if hasher.hexdigest() != md5.removesuffix(".dir"):  # DVC adds this suffix to the hash of a listing.
        raise SureError(f"{name} is corrupt in DVC's storage, at {path}. Put it back from a backup.")


def _write_within(folder: Path, relative_path: str, chunks: Iterator[bytes]) -> None:
    """Writes a file under a folder, and refuses a path that leads out of it."""
    path = (folder / relative_path).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise SureError(f"The data set's list names {relative_path}, which is outside it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(chunks)


def _open_repo(root: str | None = None, **options: object) -> Any:
    """Opens the DVC repository in a folder, or else the workspace's."""
    from dvc.repo import Repo

    try:
        return Repo(root, **options)
    except OSError as error:
        raise InputError(
            f"DVC cannot write to {error.filename} ({error.strerror}). Name a writable folder in DVC_SITE_CACHE_DIR."
        ) from None


def _load_settings(remote: str | None) -> _DvcSettings:
    with _open_repo(uninitialized=True) as repo:
        cache_dir = repo.config["cache"].get("dir") or str(Path(".dvc/cache").absolute())
        named_remotes = repo.config["remote"]
        remote = remote or repo.config["core"].get("remote")
    if not remote:
        return _DvcSettings(cache_dir, remote_settings=None)
    if remote in named_remotes:
        return _DvcSettings(cache_dir, remote_settings=dict(named_remotes[remote]))
    if "://" not in remote and not Path(remote).is_absolute():
        raise InputError(f"There is no DVC remote named {remote}. Add it with `dvc remote add`, or give its URL.")
    return _DvcSettings(cache_dir, remote_settings={"url": remote})


def _define_remotes(workspace_remote: dict[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Returns the DVC remotes of a temporary repository, by name.

    `kept` is the folder that `dvc gc` never cleans. `shared` is the workspace's remote, if it has one, where
    `find_data_store` looks for the data that earlier releases stored.
    """
    if not workspace_remote:
        return {"kept": {"url": str(workspace.TRAINING_DATA.absolute())}}
    root_url = workspace_remote["url"].rstrip("/")
    return {"kept": workspace_remote | {"url": f"{root_url}/{_REMOTE_SUBFOLDER}"}, "shared": workspace_remote}


@contextlib.contextmanager
def _temporary_repo(remote: str | None) -> Iterator[Any]:
    """Opens a temporary DVC repository that shares the workspace's cache, and pushes to the remote `kept`.

    That is its default remote, and the folder that `dvc gc` never cleans. The workspace's repository cannot be used,
    because the data set is a stage's output there, and DVC refuses to add such a path.
    """
    settings = _load_settings(remote)
    workspace.STATE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.STATE) as scratch:
        root = Path(scratch).absolute()
        (root / ".dvc").mkdir()
        config = {
            "core": {"no_scm": True, "site_cache_dir": str(root / ".site"), "remote": "kept"},
            "cache": {"dir": settings.cache_dir},
            "remote": _define_remotes(settings.remote_settings),
        }
        try:
            with without_library_bars(), _open_repo(str(root), config=config) as repo:
                yield repo
        except SureError:
            raise
        except Exception as error:  # Each kind of storage has error types of its own.
            raise SureError(f"DVC's storage failed ({error}). Check the remote and your credentials.") from None
