"""Upgrades the settings of an earlier release, in memory. The file on disk is not changed.

This runs before the settings are validated. So a value of the wrong type is skipped here, for the schema to report.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

Schema = TypeVar("Schema", bound=BaseModel)


def read_stored_settings(schema: type[Schema], stored: Any) -> Schema:
    """Reads settings that a run stored, such as a stage's plan. It ignores any key that has since been removed."""
    return schema.model_validate(stored, extra="ignore")


def upgrade_params(tree: dict[str, Any]) -> dict[str, Any]:
    """Rewrites the parsed file in place so that its old settings keep their meaning, and returns it."""
    _upgrade_harmless_answers(tree)
    _upgrade_first_word_weight(tree)
    return tree


def _upgrade_harmless_answers(tree: dict[str, Any]) -> None:
    """Upgrades `harmless_answers: base`, under which the base model wrote only the harmless rows' missing answers.

    Its successor, `replace`, also overwrites the answers that came with the data, except in a data source with
    `keep_answers`. So that is set on every source.
    """
    annotate = tree.get("annotate")
    if not isinstance(annotate, dict) or annotate.get("harmless_answers") != "base":
        return
    annotate["harmless_answers"] = "replace"

    data = tree.get("data")
    if not isinstance(data, dict) or not isinstance(data.get("sources"), list):
        return
    # Each source is copied, since a YAML anchor may share its dict with a test suite, which takes no `keep_answers`.
    sources = []
    for source in data["sources"]:
        if isinstance(source, dict):
            sources.append(source | {"keep_answers": True})
        else:
            sources.append(source)
    data["sources"] = sources


def _upgrade_first_word_weight(tree: dict[str, Any]) -> None:
    """Upgrades a null `first_word_weight`, a loss weight. Null meant "the same as `verdict_weight`".

    The fallback of 1 is the default that `verdict_weight` had then, not the one that it has now.
    """
    train = tree.get("train")
    if isinstance(train, dict) and "first_word_weight" in train and train["first_word_weight"] is None:
        train["first_word_weight"] = train.get("verdict_weight", 1)
