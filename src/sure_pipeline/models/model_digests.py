"""Computes the digest (a hash) that identifies a model.

There are two sorts. `of_tensors` and `of_configuration` say which model it is, wherever and however it was saved. They
go into its *deployment* (`core/deployments.py`). The others hash files byte for byte, and show that none has changed.

A *version* is a model that the registry stores, and an *export* is a copy of one that `sure models export` wrote. Since
digests are stored and compared later, no change to this module may change their values.
"""

import fnmatch
import hashlib
import json
import mmap
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError

LOADED_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
"""Patterns for the files of a model's folder that transformers may read."""
# An export adds these to a model's own files: the model card, and a folder of records about the release.
CARD = "README.md"
RELEASE_DIR = "release"
CARRIED_BASE_DIR = f"{RELEASE_DIR}/base"
"""Where the export of an adapter has its base, if that was a local folder."""
BASE_FILE = "base_model.json"

# The files, beside the weights, that can change a model's answers.
_CONFIGURATION_FILES = (
    "config.json", "adapter_config.json", "*processor_config.json", "generation_config.json", "chat_template.*",
    "tokenizer*", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model",
)  # fmt: skip
# How the keys end that say only where a model came from, and what saved it.
_METADATA_KEY_ENDINGS = ("name_or_path", "_version", "revision", "_commit_hash", "_from_model_config")
_HEADER_SIZE_BYTES = 8


def of_tensors(folder: Path) -> str:
    """Returns the digest of the tensors in a folder's safetensors files.

    It does not depend on how they are split into files, nor on their names, which transformers changes now and then.
    """
    tensor_digests: set[str] = set()
    with ThreadPoolExecutor() as pool:
        for file_digests in pool.map(_hash_each_tensor, folder.glob("*.safetensors")):
            tensor_digests.update(file_digests)
    return digests.of_value(sorted(tensor_digests))


def of_configuration(*models: Iterable[Path]) -> str:
    """Returns the digest of the settings, chat template and tokenizer, without any metadata.

    Args:
        models: The files that transformers may read, of a full model, or of a base and then of its adapter.
    """
    contents = []
    for files in models:
        for file in sorted(set(files), key=lambda file: file.name):
            if not any(fnmatch.fnmatchcase(file.name, pattern) for pattern in _CONFIGURATION_FILES):
                continue
            if file.name == "generation_config.json":  # The gate ignores its sampling, but stops where it says.
                contents.append(artifacts.read_json(file, dict).get("eos_token_id"))
            elif file.name.endswith("config.json"):
                contents.append(_without_metadata(artifacts.read_json(file, dict)))
            else:
                contents.append(digests.of_file(file))
    return digests.of_value(contents)


def _hash_each_tensor(file: Path) -> list[str]:
    """Hashes the type, shape and bytes of each tensor in a file. The safetensors library needs torch to read bf16."""
    tensor_digests = []
    try:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # The file starts with the size of its header. That JSON gives each tensor's offsets in what follows it.
            header_end = _HEADER_SIZE_BYTES + int.from_bytes(data[:_HEADER_SIZE_BYTES], "little")
            header = json.loads(data[_HEADER_SIZE_BYTES:header_end])
            header.pop("__metadata__", None)
            for tensor in header.values():
                start, end = tensor["data_offsets"]
                values = hashlib.sha256(memoryview(data)[header_end + start : header_end + end]).hexdigest()
                tensor_digests.append(digests.of_value([tensor["dtype"], tensor["shape"], values]))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{file} is damaged, or is not in the safetensors format. Save or download it again."
        ) from None
    return tensor_digests


def _without_metadata(settings: dict[str, object]) -> dict[str, object]:
    kept = {}
    for key, value in settings.items():
        if key.endswith(_METADATA_KEY_ENDINGS):
            continue
        if isinstance(value, dict):
            value = _without_metadata(value)
        elif key.endswith("_modules") and isinstance(value, list):
            value = sorted(value)  # PEFT saves these from a set, in any order.
        kept[key] = value
    return kept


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
