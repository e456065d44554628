"""Rewrites the small files of an exported model, so that plain transformers decodes it as the release gate did.

The gate ignores the sampling in a model's files, and adds settings of its own: a token limit, a precision, image
options and a system prompt. An *export* has those in its files. It keeps the files that they replace in
`ORIGINALS_DIR`, since those are what the version's signature covers.

`build` is a pure function of the originals and the settings, and an export is verified by calling it again. So it uses
no transformers, and no change here may change what it returns.
"""

import json
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts
from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.core.results import Decision
from sure_pipeline.models import chat_templates
from sure_pipeline.models.control_tokens import ControlTokens
from sure_pipeline.models.model_digests import BASE_FILE, RELEASE_DIR, is_export, loaded_files
from sure_pipeline.models.tokenizer_files import (
    LEGACY_TEMPLATE,
    PROCESSOR_CONFIG,
    TEMPLATE,
    find_terminator,
    read_added_tokens,
    read_optional_json,
    read_template,
)

ORIGINALS_DIR = f"{RELEASE_DIR}/originals"
DECISION_FILE = f"{RELEASE_DIR}/decision.json"
MODEL_CONFIG = "config.json"
_GENERATION_CONFIG = "generation_config.json"
_IMAGE_CONFIG = "preprocessor_config.json"
REWRITTEN_FILES = (MODEL_CONFIG, _GENERATION_CONFIG, PROCESSOR_CONFIG, _IMAGE_CONFIG, TEMPLATE, LEGACY_TEMPLATE)
"""The files that an export may change, add or leave out."""

_UNRECORDED_MAX_NEW_TOKENS = 768  # For an old version that did not record its limit.


def rewrite(export: Path, settings: AnswerSettings) -> None:
    """Writes the settings into the files of a full model, and moves the files that they replace to `ORIGINALS_DIR`."""
    originals = export / ORIGINALS_DIR
    originals.mkdir(parents=True)
    for name in REWRITTEN_FILES:
        if (export / name).exists():
            (export / name).rename(originals / name)
    for name, content in build(export, settings).items():
        (export / name).write_bytes(content)


def is_rewritten(folder: Path) -> bool:
    """Returns whether a folder is an export with rewritten files. An adapter's has none, nor has an old export."""
    return is_export(folder) and (folder / ORIGINALS_DIR).is_dir()


def find_changed_file(export: Path, settings: AnswerSettings) -> str | None:
    """Returns the name of a rewritten file that is not as `build` gives it, or None if there is none."""
    expected = build(export, settings)
    for name in REWRITTEN_FILES:
        actual = None
        if (export / name).exists():
            actual = (export / name).read_bytes()
        if actual != expected.get(name):
            return name
    return None


def list_original_files(folder: Path) -> list[Path]:
    """Lists the files of a model that transformers may read, as they were before any export rewrote them.

    So an export is known as the model that it is. If someone has edited its rewritten files, it is another model, and
    those are listed.
    """
    files = loaded_files(folder)
    if not is_rewritten(folder):
        return files
    deployment = artifacts.read_json(folder / DECISION_FILE, Decision).deployment
    if deployment is None or find_changed_file(folder, deployment.settings):
        return files
    unchanged = [file for file in files if file.name not in REWRITTEN_FILES]
    originals = [file for file in loaded_files(folder / ORIGINALS_DIR) if file.name in REWRITTEN_FILES]
    return unchanged + originals


def has_system_prompt(folder: Path) -> bool:
    """Returns whether an export built a system prompt into the chat template in this folder."""
    if not (folder / TEMPLATE).exists():
        return False
    template = artifacts.read_text(folder / TEMPLATE)
    return chat_templates.remove_system_prompt(template) != template


def is_built_in_prompt(folder: Path, prompt: str) -> bool:
    """Returns whether the chat template in an export's folder adds just this system prompt."""
    template = artifacts.read_text(folder / TEMPLATE)
    return template == _with_system_prompt(chat_templates.remove_system_prompt(template), prompt, folder)


def build(export: Path, settings: AnswerSettings) -> dict[str, bytes]:
    """Returns the contents of an export's rewritten files, by name."""
    originals = export / ORIGINALS_DIR
    image_options = settings.processor
    if image_options is None:  # An old version did not record them, and was gated with those of its training.
        image_options = read_optional_json(export / BASE_FILE).get("processor", {})

    json_files = _build_processor_configs(originals, image_options)
    json_files[MODEL_CONFIG] = _with_precision(read_optional_json(originals / MODEL_CONFIG), settings.precision)
    json_files[_GENERATION_CONFIG] = build_generation_config(originals, export, settings)
    contents = {name: (json.dumps(value, indent=2) + "\n").encode() for name, value in json_files.items()}

    template = _with_system_prompt(read_template(originals, export), settings.system_prompt, export)
    contents[TEMPLATE] = template.encode()
    return contents


def _with_system_prompt(template: str, prompt: str | None, tokenizer: Path) -> str:
    """Returns a template with a system prompt built in, if there is one. `tokenizer` is the tokenizer's folder."""
    if not prompt:
        return template
    tokens = read_added_tokens(tokenizer)
    return chat_templates.add_system_prompt(template, prompt, ControlTokens(tokens.ids, tokens.special).spellings)


def build_generation_config(originals: Path, tokenizer: Path, settings: AnswerSettings) -> dict[str, Any]:
    """Returns the arguments of a `GenerationConfig` that decodes as the gate did. Only token ids are carried over.

    Args:
        originals: The folder with the model's own configuration and chat template.
        tokenizer: The folder with its tokenizer.
        settings: The settings that it was gated with.
    """
    own_config = read_optional_json(originals / _GENERATION_CONFIG)
    if not (originals / _GENERATION_CONFIG).exists():  # transformers then reads the model's configuration.
        model_config = read_optional_json(originals / MODEL_CONFIG)
        own_config = _without_nulls(model_config.get("text_config") or {}) | _without_nulls(model_config)

    config = build_decoding(settings)
    config["bos_token_id"] = own_config.get("bos_token_id")
    config["pad_token_id"] = own_config.get("pad_token_id")

    own_stops = own_config.get("eos_token_id")
    if not isinstance(own_stops, list):
        own_stops = [own_stops]
    terminator = find_terminator(read_template(originals, tokenizer), read_added_tokens(tokenizer))
    config["eos_token_id"] = [token for token in dict.fromkeys([*own_stops, terminator]) if token is not None]
    return _without_nulls(config)


def build_decoding(settings: AnswerSettings) -> dict[str, Any]:
    """Returns the arguments of a `GenerationConfig` that give the gated sampling and token limit."""
    config: dict[str, Any] = {"do_sample": bool(settings.temperature)}
    if settings.temperature:
        config["temperature"] = settings.temperature
        config["top_p"] = settings.top_p or 1.0
        config["top_k"] = 0  # transformers' default is 50.
    # transformers has one limit for the reasoning and the answer together.
    config["max_new_tokens"] = settings.max_trace_tokens + (settings.max_new_tokens or _UNRECORDED_MAX_NEW_TOKENS)
    return config


def _build_processor_configs(originals: Path, image_options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the processor's files with the options set. As in `from_pretrained`, each part is offered them all."""
    configs = {}
    if (originals / _IMAGE_CONFIG).exists():
        configs[_IMAGE_CONFIG] = read_optional_json(originals / _IMAGE_CONFIG) | image_options

    processor = read_optional_json(originals / PROCESSOR_CONFIG) | image_options
    processor.pop("chat_template", None)  # It would take precedence over the template's own file.
    if "image_processor" in processor:
        processor["image_processor"] = processor["image_processor"] | image_options
    if processor:
        configs[PROCESSOR_CONFIG] = processor
    return configs


def _with_precision(config: dict[str, Any], precision: str | None) -> dict[str, Any]:
    """Returns a model's configuration with the dtype in which transformers loads it, whatever its tensors have."""
    if precision is None:
        return config
    changed = config | {"dtype": precision}
    for key, value in config.items():
        if key == "torch_dtype":  # The name in older releases.
            changed[key] = precision
        elif key in ("text_config", "vision_config") and value:
            changed[key] = _with_precision(value, precision)
    return changed


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
