"""Gets a data set's files from where they are kept: on this machine, on the Hugging Face Hub or in a DVC repository.

A *location* is the part of the settings of a training data set, or of a test suite, that says where its rows are. The
settings' schema allows three forms: a local `path`, a `hub` name alone, or a `dvc` URL with a `path` inside it.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sure_pipeline.config import Location
from sure_pipeline.core import digests, tables, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import without_library_bars
from sure_pipeline.data.formats.files import SUFFIXES, format_suffix

AnyLocation = TypeVar("AnyLocation", bound=Location)

# Dot files, Office's lock files, and what macOS adds to a zip archive.
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_METADATA_FILES = ("dataset_info.json", "dataset_infos.json", "state.json", "manifest.json")


class LocalPaths(NamedTuple):
    """Where a location's files are on this machine."""

    data: Path
    """A data file, or a folder of them."""
    image_root: Path | None
    """The folder at which image paths start. If it is None, they start at the data file's folder."""

    @property
    def folder(self) -> Path:
        """The folder of data files, or the folder in which the single data file lies."""
        if self.data.is_dir():
            return self.data
        return self.data.parent


def pin(location: AnyLocation) -> AnyLocation:
    """Returns a copy of a remote location whose `revision` is the commit that its branch or tag points to now.

    Every later read then gets the same data, even if the branch moves. A local location is returned unchanged.
    """
    if not (location.hub or location.dvc):
        return location
    try:
        if location.hub:
            from huggingface_hub import HfApi

            commit = HfApi().dataset_info(location.hub, revision=location.revision).sha
        else:
            with without_library_bars(), _open_dvc_repo(location) as repo:
                commit = repo.get_rev()
    except Exception as error:  # Each client and transport has error types of its own.
        raise InputError(
            f"Cannot find {location.hub or location.dvc} at {location.revision or 'its default branch'} "
            f"({type(error).__name__}). Check the name, the revision and your credentials."
        ) from None
    return location.model_copy(update={"revision": commit})


def find_local_paths(location: Location) -> LocalPaths:
    """Returns the paths of a local or DVC location. A DVC location is downloaded first.

    Both always have a `path`. For a Hub location, callers use `load_hub_table` or `find_benchmark_folder`.
    """
    if location.dvc:
        base = _download_from_dvc(location)
    else:
        base = Path()
    data = base / Path(location.path or "").expanduser()
    if not data.exists():
        raise InputError(f"{data} does not exist. Correct the path; a relative one starts at {Path.cwd()}.")

    if not location.image_root:
        return LocalPaths(data, image_root=None)
    image_root = base / Path(location.image_root).expanduser()
    if not image_root.is_dir():
        raise InputError(f"The image root {image_root} is not a folder. Correct `image_root`.")
    return LocalPaths(data, image_root)


def list_data_files(path: Path, *, allow_outside_links: bool = True) -> list[Path]:
    """Returns the files to read, in order.

    Args:
        path: One data file, or a folder to search at any depth.
        allow_outside_links: Whether a file in the folder may be a link that leads out of it.
    """
    if not path.is_dir():
        return [path]

    split_files = [path / f"{split}.parquet" for split in tables.SPLITS]
    files_that_a_stage_writes = [*split_files, path / "accounts.json", path / "rejects.jsonl"]
    if all(file.is_file() for file in files_that_a_stage_writes):
        # This pipeline wrote the folder, so only the splits are data. The other two files count and list dropped rows.
        # The folder may also hold the dev suites: test items for tuning the model, which must never be trained on.
        candidates = split_files
    else:
        candidates = list(path.rglob("*"))

    files = []
    for file in candidates:
        if _is_data_file(file) and not is_hidden(file.relative_to(path)):
            files.append(file)
    files.sort()
    if not files:
        raise InputError(f"{path} holds no {', '.join(SUFFIXES)} file. An image folder needs a metadata file.")
    if not allow_outside_links:
        require_inside(path, files)
    return files


def is_hidden(relative_path: Path) -> bool:
    """Returns whether a file, or a folder above it, is one that a program left there and a user does not see."""
    return any(part.startswith(_HIDDEN_PREFIXES) for part in relative_path.parts)


def require_inside(folder: Path, files: Sequence[Path]) -> None:
    """Raises InputError if one of the files is a link that leads out of the folder."""
    for file in files:
        if workspace.leads_outside(folder, file):
            raise InputError(
                f"{file} is a link that leads out of {folder}. Copy the file in, or set allow_outside_root."
            )


def find_benchmark_folder(location: Location) -> Path:
    """Returns the folder that holds a benchmark's files as they were published, after downloading them if needed."""
    if not location.hub:
        return find_local_paths(location).folder
    from huggingface_hub import snapshot_download

    # Download into a folder of real files. The Hub's own cache would hold links that lead out of the folder.
    target = workspace.DOWNLOADS / digests.of_value([location.hub, location.revision])
    try:
        snapshot_download(location.hub, repo_type="dataset", revision=location.revision, local_dir=target)
    except Exception as error:
        raise InputError(f"Cannot download {location.hub} ({type(error).__name__}). Check your access to it.") from None
    return target


def load_hub_table(location: Location) -> Any:
    """Loads a split of a Hub data set as an Arrow table, with its images embedded and its class labels as names."""
    import datasets

    split = location.split or "train"
    try:
        dataset = datasets.load_dataset(location.hub, location.subset, split=split, revision=location.revision)
    except Exception as error:
        raise InputError(f"Cannot load {location.hub}: {error}. Check `subset` and `split`.") from None
    table = dataset.with_format("arrow")[:]

    # A Hub image folder keeps its images as paths into the local cache, and embedding them opens those paths.
    # They come from third-party data, so they are checked first.
    _require_only_own_files(table, str(location.hub))
    table = datasets.table.embed_table_storage(table)

    for column, feature in dataset.features.items():
        if isinstance(feature, datasets.ClassLabel):
            names = [_name_class_label(feature, number) for number in dataset[column]]
            table = table.set_column(table.column_names.index(column), column, [names])
    return table


def _is_data_file(file: Path) -> bool:
    return format_suffix(file) in SUFFIXES and file.is_file() and file.name not in _METADATA_FILES


def _name_class_label(feature: Any, number: int | None) -> Any:
    if number in (None, -1):  # `datasets` stores -1 for a row without a label.
        return None
    return feature.int2str(number)


def _require_only_own_files(table: Any, dataset_name: str) -> None:
    """Raises InputError if embedding the table's images would open a file that is not part of the data set."""
    import datasets
    import huggingface_hub

    # The last root is for a `hub` name that is a local folder, which `load_dataset` accepts too.
    roots = [Path(huggingface_hub.constants.HF_HUB_CACHE), Path(datasets.config.HF_DATASETS_CACHE), Path(dataset_name)]
    for record in tables.iter_records(table):
        for reference in _find_file_references(record):
            address = reference.rpartition("::")[2]  # A file within an archive is written as zip://file::archive.
            if "://" in address:
                is_own = address.startswith(f"hf://datasets/{dataset_name}@")
            else:
                is_own = any(not workspace.leads_outside(root, Path(address)) for root in roots)
            if not is_own:
                raise InputError(f"A row of {dataset_name} names a file outside that data set, so it was not read.")


def _find_file_references(value: object) -> list[str]:
    """Returns the paths that `datasets` would open in order to embed the images in a value."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        if value["path"] and value["bytes"] is None:
            return [value["path"]]
        return []
    if isinstance(value, dict):
        value = list(value.values())
    references = []
    if isinstance(value, list):
        for child in value:
            references += _find_file_references(child)
    return references


def _open_dvc_repo(location: Location) -> Any:
    from dvc.repo import Repo

    return Repo.open(location.dvc, rev=location.revision or "HEAD", uninitialized=True, subrepos=True)


def _download_from_dvc(location: Location) -> Path:
    """Copies the location's files into the workspace's cache, and returns the folder that stands for the repository."""
    paths = [Path(name) for name in (location.path, location.image_root) if name]
    # Without an `image_root`, a data file's images lie beside it, so the file's whole folder is needed.
    if len(paths) == 1 and format_suffix(paths[0]) in SUFFIXES:
        paths = [paths[0].parent]
    target = workspace.DOWNLOADS / digests.of_value([location.dvc, location.revision, paths])
    # A folder that exists can be reused. Callers `pin` the revision to a commit first, so it cannot be out of date, and
    # a download is renamed to `target` only once it is complete.
    if target.is_dir():
        return target
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        raise InputError(f"In the DVC source {location.dvc}, `path` and `image_root` must be inside the repository.")

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, "files")
        try:
            with without_library_bars(), _open_dvc_repo(location) as repo:
                for path in paths:
                    _copy_from_dvc(repo.dvcfs, path, partial)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot get {location.path} from {location.dvc} ({type(error).__name__}: {error}). "
                "Check the path, and that its data was pushed."
            ) from None
        partial.rename(target)
    return target


def _copy_from_dvc(file_system: Any, path: Path, destination: Path) -> None:
    """Copies a file or a folder of a DVC repository to the same path under `destination`."""
    path_in_repo = f"/{path.as_posix()}".removesuffix(".")  # The repository's root is "/", not "/.".
    if file_system.isdir(path_in_repo):
        names = file_system.find(path_in_repo)
    else:
        names = [path_in_repo]

    for name in names:
        copy = destination / name.lstrip("/")
        if workspace.leads_outside(destination, copy):
            raise InputError(f"The DVC repository lists {name}, which is outside it. Add that folder to DVC again.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        with file_system.open(name, "rb") as source, copy.open("wb") as sink:
            shutil.copyfileobj(source, sink)
        # DVC hands over a damaged object without complaint.
        if not _matches_hashes(copy, file_system.info(name).get("dvc_info", {})):
            raise InputError(f"{name} does not match its DVC hash. Push it to the remote again.")


def _matches_hashes(path: Path, recorded_hashes: dict[str, Any]) -> bool:
    """Returns whether a file matches each hash that DVC recorded. A file that only Git tracks has none, and passes."""
    from dvc_data.hashfile.hash import fobj_md5

    for algorithm in ("md5", "md5-dos2unix"):
        if algorithm in recorded_hashes:
            with path.open("rb") as file:
                if fobj_md5(file, name=algorithm) != recorded_hashes[algorithm]:
                    return False
    return True
