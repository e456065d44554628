"""Refuses a checkpoint that holds a file which would change the model elsewhere, but which is not loaded here.

The gate would otherwise pass another model than the one that was handed in.
"""

import fnmatch
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError

WEIGHTS = ["*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt", "*.npz"]
_TRAINER_STATE = ("training_args.bin", "optimizer*", "scheduler*", "scaler*", "rng_state*", "random_states*")
_WHOLE, _INDEX, _ADAPTER = "model.safetensors", "model.safetensors.index.json", "adapter_model.safetensors"
_SETTINGS = ("config.json", "preprocessor_config.json", "processor_config.json", "generation_config.json")
# These say how a model was saved or sampled. The gate's protocol, and not the model, sets them.
_NO_EFFECT = (
    *("_*", "*_class", "*_type", "*dtype", "architectures", "transformers_version", "use_cache", "pad_token_id"),
    *("do_sample", "temperature", "top_[kp]", "repetition_penalty", "max_*length", "max_new_tokens"),
)


def not_the_model(*, is_adapter: bool) -> list[str]:
    """Patterns for a trainer's own state, and for the pickled copy that every loader passes over for safetensors."""
    return [*_TRAINER_STATE, "adapter_model.bin" if is_adapter else "pytorch_model*.bin"]


def require_one_set_of_weights(folder: Path) -> None:
    """transformers takes the single file, and vLLM the shards."""
    if (folder / _WHOLE).exists() and (shards := _shards(folder)) and shards != {_WHOLE}:
        raise InputError(f"{folder} holds both {_WHOLE} and the shards of {_INDEX}. Delete whichever is out of date.")


def require_weights_used(folder: Path, *, is_adapter: bool) -> None:
    used = {_ADAPTER} if is_adapter else _shards(folder) or {_WHOLE}
    for file in sorted(file for pattern in WEIGHTS for file in folder.glob(pattern)):
        if not any(fnmatch.fnmatch(file.name, each) for each in (*used, *not_the_model(is_adapter=is_adapter))):
            raise InputError(
                f"{file} holds weights that would not be loaded. If they belong to the model, merge them into it and "
                "gate the result. Otherwise move the file out of the folder."
            )


def require_settings_of_base(adapter: Path, base: Path, image_options: dict[str, Any]) -> None:
    """An adapter is run with its base's template, tokenizer and settings. Trainers save copies, which must agree."""
    theirs = {*_templates(base).values(), str(_json(base / "tokenizer_config.json").get("chat_template")).strip()}
    differing = [(name, "chat template") for name, text in _templates(adapter).items() if text not in theirs]
    known = _tokens(base).get("tokenizer.json", {})
    differing += [
        (name, "vocabulary") for name, own in _tokens(adapter).items() if known and own.items() - known.items()
    ]
    for name, what in differing:
        raise InputError(
            f"The {what} in {adapter / name} is not its base's, and would not be used. Merge the adapter and gate the "
            "result, or save the base with that file and name it with --base."
        )
    settings = {key: value for _, key, value in _settings(base)}
    for name, key, value in _settings(adapter):
        if settings.get(key, value) != value and not (key[0] == "processor" and key[1] in image_options):
            option = f"Choose its value with --set model.processor.{key[1]}=VALUE"
            remedy = option if key[0] == "processor" else "Merge the adapter and gate the result"
            raise InputError(
                f"In {adapter / name}, `{'.'.join(key[1:])}` is not its base's, and would not be used. {remedy}."
            )


def _json(file: Path) -> dict[str, Any]:
    return artifacts.read_json(file, dict[str, Any]) if file.is_file() else {}


def _shards(folder: Path) -> set[str]:
    return set(_json(folder / _INDEX).get("weight_map", {}).values())


def _templates(folder: Path) -> dict[str, str]:
    """By file. The tokenizer's template counts only where the processor has none."""
    found = {file.name: artifacts.read_text(file) for file in folder.glob("chat_template.jinja")}
    for name in ("chat_template.json", "processor_config.json", "tokenizer_config.json"):
        if (template := _json(folder / name).get("chat_template")) and not (found and name.startswith("tokenizer")):
            found[name] = str(template)
    return {name: text.replace("\r\n", "\n").strip() for name, text in found.items()}


def _tokens(folder: Path) -> dict[str, dict[str, int]]:
    whole = _json(folder / "tokenizer.json")
    vocabulary = whole.get("model", {}).get("vocab", {})
    if not isinstance(vocabulary, dict):  # A unigram model lists its tokens with their scores.
        vocabulary = {token: number for number, (token, _) in enumerate(vocabulary)}
    added = {each["content"]: each["id"] for each in whole.get("added_tokens", ())}
    return {"tokenizer.json": vocabulary | added, "added_tokens.json": _json(folder / "added_tokens.json")}


def _settings(folder: Path) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """Each value with its file and its key. Image options have the same key in either of their two files."""

    def flat(tree: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        for key, value in tree.items():
            if value is not None and not any(fnmatch.fnmatch(key, pattern) for pattern in _NO_EFFECT):
                below = path if key == "image_processor" else (*path, key)
                yield from flat(value, below) if isinstance(value, dict) else [(below, value)]

    for name in _SETTINGS:
        section = "processor" if "processor" in name else name
        yield from ((name, key, value) for key, value in flat(_json(folder / name), (section,)))
