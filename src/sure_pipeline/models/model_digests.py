"""Computes the digest (a hash) that identifies a model.

The release gate records the digest of the model that it evaluated, and the registry records the digest of each
*version*, which is a model that it stores. An *export* is a copy of a version that `sure models export` wrote. Since
digests are stored and compared later, no change to this module may change their values.
"""

from pathlib import Path

from sure_pipeline.core import digests

LOADED_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
"""Patterns for the files of a model's folder that transformers may read."""
# An export adds these to a model's own files: the model card, and a folder of records about the release.
CARD = "README.md"
RELEASE_DIR = "release"


def of_hub_model(name: str, revision: str | None) -> str:
    """Returns the digest of a model on the Hub, whose commit already fixes its files."""
    return digests.of_value([name, revision])


def of_full_model(folder: Path) -> str:
    """Returns the digest of a full model in a local folder, from only the files that transformers may read."""
    names = {file.name for file in loaded_files(folder)}
    return digests.of_value(digests.of_files(folder, lambda name: name in names))


def of_adapter(folder: Path) -> str:
    """Returns the digest of an adapter. Exporting an adapter does not change its digest."""
    return digests.of_value(own_file_hashes(folder))


def of_version(folder: Path) -> str:
    """Returns the digest under which a model's folder is registered, from every file in it.

    The release gate evaluates a model under `of_full_model` or `of_adapter`, and the model is registered only if this
    digest equals that one. They are equal as long as the folder has no file that those functions leave out.
    """
    return digests.of_folder(folder)


def loaded_files(folder: Path) -> list[Path]:
    """Lists the files of a model's folder that transformers may read."""
    files: list[Path] = []
    for pattern in LOADED_FILES:
        files.extend(folder.glob(pattern))
    return files


def own_file_hashes(folder: Path) -> dict[str, str]:
    """Returns the hash of each of a model's files, leaving out what an export adds."""
    if is_export(folder):
        return digests.of_files(folder, lambda name: name.partition("/")[0] not in (CARD, RELEASE_DIR))
    return digests.of_files(folder)


def is_export(folder: Path) -> bool:
    """Returns whether a folder was written by `sure models export`."""
    # "seal" is the folder in which the registry keeps a version's checksums.
    return (folder / RELEASE_DIR / "seal").is_dir()
