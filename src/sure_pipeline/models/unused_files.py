"""Refuses a checkpoint that holds a file which other tools would apply, but which this package does not load.

Examples are an extra file of weights, and a chat template beside an adapter, which is always run with the template of
its base model. If such a file were ignored, the release gate would evaluate and pass a different model from the one
that the user handed in.
"""

import fnmatch
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError

WEIGHT_PATTERNS = ["*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt", "*.npz"]
"""Patterns for every file that may hold weights."""
_TRAINER_STATE = ("training_args.bin", "optimizer*", "scheduler*", "scaler*", "rng_state*", "random_states*")
_SINGLE_FILE = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"

# A *section* is our name for the settings in one of a model's JSON files. Two folders are compared section by section,
# and not file by file, because image options may be in either of two files.
_PROCESSOR_SECTION = "processor"
_SECTION_BY_FILE = {
    "config.json": "model",
    "preprocessor_config.json": _PROCESSOR_SECTION,
    "processor_config.json": _PROCESSOR_SECTION,
    "generation_config.json": "generation",
}
# Patterns for the keys in which an adapter's files may differ from its base's.
_IGNORED_SETTINGS = (
    # These say how a model was saved.
    "_*",
    "*_class",
    "*_type",
    "*dtype",
    "architectures",
    "transformers_version",
    "use_cache",
    "pad_token_id",
    # These say how it is sampled, which the gate's own settings decide.
    "do_sample",
    "temperature",
    "top_[kp]",
    "repetition_penalty",
    "max_*length",
    "max_new_tokens",
)


class _Setting(NamedTuple):
    """One value in a model's JSON files."""

    file_name: str
    section: str
    keys: tuple[str, ...]
    """The keys that lead to the value through nested objects."""
    value: Any


def harmless_weight_patterns(*, is_adapter: bool) -> list[str]:
    """Returns patterns for the weight files that may go unused.

    They are a trainer's own state, and the pickled copy of the weights. Every loader ignores that copy when there are
    safetensors files.
    """
    pickled_copy = "adapter_model.bin" if is_adapter else "pytorch_model*.bin"
    return [*_TRAINER_STATE, pickled_copy]


def require_one_set_of_weights(folder: Path) -> None:
    """Refuses a folder with both a single file of weights and shards. transformers loads one, and vLLM the other."""
    if not (folder / _SINGLE_FILE).exists():
        return
    shards = _read_shard_names(folder)
    if shards and shards != {_SINGLE_FILE}:
        raise InputError(
            f"{folder} holds both {_SINGLE_FILE} and the shards of {_SHARD_INDEX}. Delete whichever is out of date."
        )


def require_weights_used(folder: Path, *, is_adapter: bool) -> None:
    """Refuses a folder with a file of weights that would not be loaded.

    Args:
        folder: The checkpoint's folder.
        is_adapter: Whether it holds an adapter, and not a full model.
    """
    if is_adapter:
        loaded_names = {_ADAPTER_WEIGHTS}
    else:
        # A folder with both forms has already been refused, by `require_one_set_of_weights`.
        loaded_names = _read_shard_names(folder) or {_SINGLE_FILE}
    allowed_patterns = [*loaded_names, *harmless_weight_patterns(is_adapter=is_adapter)]

    weight_files: list[Path] = []
    for pattern in WEIGHT_PATTERNS:
        weight_files.extend(folder.glob(pattern))
    for file in sorted(weight_files):
        if not _matches_any(file.name, allowed_patterns):
            raise InputError(
                f"{file} holds weights that would not be loaded. If they belong to the model, merge them into it and "
                "gate the result. Otherwise move the file out of the folder."
            )


def require_settings_of_base(adapter: Path, base: Path, image_options: dict[str, Any]) -> None:
    """Refuses an adapter whose chat template, vocabulary or settings differ from its base's.

    An adapter is always run with its base model's template, vocabulary and settings. Trainers save copies of these
    beside the adapter. A copy that differs suggests that the adapter was trained with something that would be ignored.

    Args:
        adapter: The adapter's folder.
        base: The folder of its base model.
        image_options: The setting `model.processor`. The two folders may differ on an option that is set there, since
            it overrides both.
    """
    template_files = _find_different_templates(adapter, base)
    vocabulary_files = _find_different_vocabularies(adapter, base)
    if template_files:
        raise _build_mismatch_error("chat template", adapter / template_files[0])
    if vocabulary_files:
        raise _build_mismatch_error("vocabulary", adapter / vocabulary_files[0])
    _require_same_settings(adapter, base, image_options)


def _build_mismatch_error(what: str, file: Path) -> InputError:
    return InputError(
        f"The {what} in {file} is not its base's, and would not be used. Merge the adapter and gate the "
        "result, or save the base with that file and name it with --base."
    )


def _find_different_templates(adapter: Path, base: Path) -> list[str]:
    """Returns the names of the adapter's files that hold a chat template which its base does not have."""
    base_templates = set(_read_templates(base).values())
    # `_read_templates` leaves out the base tokenizer's template if the base's processor has one. A trainer may still
    # have saved the tokenizer's template beside the adapter, so accept it too.
    tokenizer_template = _read_json(base / "tokenizer_config.json").get("chat_template")
    if tokenizer_template:
        base_templates.add(_normalize_template(str(tokenizer_template)))
    return [name for name, template in _read_templates(adapter).items() if template not in base_templates]


def _read_templates(folder: Path) -> dict[str, str]:
    """Returns a folder's chat templates by file name. The tokenizer's counts only where the processor has none."""
    templates = {}
    jinja_file = folder / "chat_template.jinja"
    if jinja_file.exists():
        templates[jinja_file.name] = artifacts.read_text(jinja_file)
    for name in ("chat_template.json", "processor_config.json"):
        template = _read_json(folder / name).get("chat_template")
        if template:
            templates[name] = str(template)
    tokenizer_template = _read_json(folder / "tokenizer_config.json").get("chat_template")
    if tokenizer_template and not templates:
        templates["tokenizer_config.json"] = str(tokenizer_template)
    return {name: _normalize_template(template) for name, template in templates.items()}


def _normalize_template(template: str) -> str:
    """Returns a template in the form in which it is compared.

    CRLF line ends make no difference to a prompt. transformers reads a .jinja file in text mode, which turns them into
    LF, and Jinja does the same for a template that comes from JSON.
    """
    return template.replace("\r\n", "\n").strip()


def _find_different_vocabularies(adapter: Path, base: Path) -> list[str]:
    """Returns the names of the adapter's files with a token that its base lacks, or has under another id.

    If the base has no tokenizer.json, there is nothing to compare with, and the list is empty.
    """
    base_vocabulary = _read_vocabularies(base)["tokenizer.json"]
    file_names = []
    for name, vocabulary in _read_vocabularies(adapter).items():
        if base_vocabulary and vocabulary.items() - base_vocabulary.items():
            file_names.append(name)
    return file_names


def _read_vocabularies(folder: Path) -> dict[str, dict[str, int]]:
    """Returns, for each file that lists tokens, the id of each of them."""
    tokenizer = _read_json(folder / "tokenizer.json")
    listed_tokens = tokenizer.get("model", {}).get("vocab", {})
    if isinstance(listed_tokens, dict):
        vocabulary = dict(listed_tokens)
    else:
        # A unigram model lists its tokens in order, each with a score.
        vocabulary = {token: token_id for token_id, (token, _score) in enumerate(listed_tokens)}
    for added_token in tokenizer.get("added_tokens", ()):
        vocabulary[added_token["content"]] = added_token["id"]
    return {"tokenizer.json": vocabulary, "added_tokens.json": _read_json(folder / "added_tokens.json")}


def _require_same_settings(adapter: Path, base: Path, image_options: dict[str, Any]) -> None:
    """Refuses a setting that both folders have, but with different values."""
    base_values = {}
    for setting in _read_settings(base):
        base_values[setting.section, setting.keys] = setting.value

    for setting in _read_settings(adapter):
        # A setting that the base lacks defaults to the adapter's value, so it counts as equal.
        base_value = base_values.get((setting.section, setting.keys), setting.value)
        if base_value == setting.value:
            continue
        if setting.section == _PROCESSOR_SECTION:
            option = setting.keys[0]
            if option in image_options:
                continue
            remedy = f"Choose its value with --set model.processor.{option}=VALUE"
        else:
            remedy = "Merge the adapter and gate the result"
        file = adapter / setting.file_name
        raise InputError(f"In {file}, `{'.'.join(setting.keys)}` is not its base's, and would not be used. {remedy}.")


def _read_settings(folder: Path) -> Iterator[_Setting]:
    for file_name, section in _SECTION_BY_FILE.items():
        for keys, value in _flatten(_read_json(folder / file_name), parent_keys=()):
            yield _Setting(file_name, section, keys, value)


def _flatten(settings: dict[str, Any], parent_keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields the keys and the value of each setting in nested objects, apart from those that are ignored or null."""
    for key, value in settings.items():
        if value is None or _matches_any(key, _IGNORED_SETTINGS):
            continue
        if key == "image_processor":
            # processor_config.json nests the image options under this key, and preprocessor_config.json does not.
            # Dropping the key makes the two comparable.
            keys = parent_keys
        else:
            keys = (*parent_keys, key)
        if isinstance(value, dict):
            yield from _flatten(value, keys)
        else:
            yield keys, value


def _read_shard_names(folder: Path) -> set[str]:
    file_by_weight = _read_json(folder / _SHARD_INDEX).get("weight_map", {})
    return set(file_by_weight.values())


def _read_json(file: Path) -> dict[str, Any]:
    """Reads a JSON object. A missing file counts as an empty one."""
    if not file.is_file():
        return {}
    return artifacts.read_json(file, dict[str, Any])


def _matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
