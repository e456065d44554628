"""Reads a model's chat template and added tokens from its files, without transformers.

Exports are verified with these functions. So no change here may change what they return.
"""

from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import chat_templates

PROCESSOR_CONFIG = "processor_config.json"
TEMPLATE = "chat_template.jinja"
LEGACY_TEMPLATE = "chat_template.json"


class AddedTokens(NamedTuple):
    """The tokens that a tokenizer matches as a whole."""

    ids: dict[str, int]
    special: set[str]
    named: dict[str, str]
    """Some of the special ones, by a name such as `eos_token`."""


def read_template(originals: Path, tokenizer: Path) -> str:
    """Returns the chat template that `loader.load_processor` would take, of the four places that may hold one."""
    template = read_optional_json(originals / PROCESSOR_CONFIG).get("chat_template")
    if not template:
        template = read_optional_json(originals / LEGACY_TEMPLATE).get("chat_template")
    if not template and (originals / TEMPLATE).exists():
        template = (originals / TEMPLATE).read_text(encoding="utf-8")
    if not template:
        template = read_optional_json(tokenizer / "tokenizer_config.json").get("chat_template", "")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}
    if isinstance(template, dict):
        template = template["default"]
    return chat_templates.remove_system_prompt(template)


def read_added_tokens(folder: Path) -> AddedTokens:
    """Reads the added tokens of the tokenizer in a folder."""
    config = read_optional_json(folder / "tokenizer_config.json")
    entries = read_optional_json(folder / "tokenizer.json").get("added_tokens", [])
    for token_id, entry in config.get("added_tokens_decoder", {}).items():
        entries.append(entry | {"id": int(token_id)})
    ids = {entry["content"]: entry["id"] for entry in entries}
    special = {entry["content"] for entry in entries if entry.get("special")}

    named = {}
    for name, token in (read_optional_json(folder / "special_tokens_map.json") | config).items():
        if isinstance(token, dict):
            token = token.get("content")
        if name.endswith("_token") and isinstance(token, str) and token in ids:
            named[name] = token
    return AddedTokens(ids, special | set(named.values()), named)


def find_terminator(template: str, tokens: AddedTokens) -> int | None:
    """Returns the token that ends an answer in training, as `Encoder.terminator` does. The gate stops at it too."""
    try:
        after_answer = chat_templates.render_after_answer(template, tokens.named)
    except jinja2.TemplateError as error:
        raise InputError(f"The model's chat template fails on one request and its answer ({error}). Fix it.") from None
    written = [token for token in tokens.special if token in after_answer]
    if not written:
        return tokens.ids.get(tokens.named.get("eos_token", ""))
    first = min(written, key=lambda token: (after_answer.index(token), -len(token)))
    return tokens.ids[first]


def read_optional_json(file: Path) -> dict[str, Any]:
    """Reads a JSON object. A missing file counts as an empty one."""
    if not file.exists():
        return {}
    return artifacts.read_json(file, dict)
