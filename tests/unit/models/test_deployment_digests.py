"""A model's digests say which model it is, wherever and however it was saved."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from sure_pipeline.core.errors import InputError
from sure_pipeline.models.model_digests import loaded_files, of_configuration, of_tensors

FIRST = np.arange(6, dtype=np.float32).reshape(2, 3)
SECOND = np.ones(4, dtype=np.float32)
TENSORS = {"first": FIRST, "second": SECOND}
FILES = {
    "config.json": {"_name_or_path": "here", "transformers_version": "5.0", "text_config": {"rope_theta": 10000}},
    "adapter_config.json": {"lora_alpha": 16, "target_modules": ["q", "v"], "base_model_name_or_path": "here"},
    "generation_config.json": {"eos_token_id": [1], "temperature": 0.7},
    "preprocessor_config.json": {"max_pixels": 1000},
    "chat_template.jinja": "{{ messages }}",
    "tokenizer.json": '{"vocab": ["a"]}',
}


def save(folder, *shards, metadata=None):
    Path(folder).mkdir()
    for number, tensors in enumerate(shards):
        save_file(tensors, f"{folder}/model-{number}.safetensors", metadata=metadata)
    return Path(folder)


def configure(folder, changes=None, **layout):
    """Writes `FILES`. A dictionary in `changes` updates a file's settings, and a text replaces the file."""
    changes = changes or {}
    Path(folder).mkdir()
    for name, content in (FILES | changes).items():
        if isinstance(content, dict):
            content = json.dumps(FILES.get(name, {}) | content, **layout)
        Path(folder, name).write_text(content)
    return loaded_files(Path(folder))


@pytest.mark.parametrize(
    ("shards", "metadata"),
    [
        ([TENSORS], None),
        ([TENSORS], {"format": "pt"}),
        ([{"second": SECOND}, {"first": FIRST}], None),
        ([{"model.first": FIRST, "model.second": SECOND}], None),
    ],
    ids=["saved again", "metadata", "sharded", "renamed"],
)
def test_the_same_tensors_have_the_same_digest(shards, metadata):
    elsewhere = save("elsewhere", *shards, metadata=metadata)
    (elsewhere / "README.md").write_text("A card.")

    assert of_tensors(elsewhere) == of_tensors(save("original", TENSORS))


@pytest.mark.parametrize(
    "tensors",
    [
        TENSORS | {"second": np.array([1, 1, 1, 1.0000001], dtype=np.float32)},
        TENSORS | {"first": FIRST.reshape(3, 2)},
        TENSORS | {"first": FIRST.view(np.int32)},
        {"first": FIRST},
    ],
    ids=["one value", "shape", "type", "one tensor fewer"],
)
def test_other_tensors_have_another_digest(tensors):
    assert of_tensors(save("other", tensors)) != of_tensors(save("original", TENSORS))


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_holds_no_tensors_is_refused(content):
    folder = save("model", TENSORS)
    assert of_tensors(folder)
    (folder / "model-1.safetensors").write_bytes(content)

    with pytest.raises(InputError):
        of_tensors(folder)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"config.json": {"_name_or_path": "there", "transformers_version": "5.1"}},
        {"config.json": {"text_config": {"rope_theta": 10000, "_name_or_path": "there"}}},
        {"adapter_config.json": {"base_model_name_or_path": "there", "revision": "main", "peft_version": "0.18"}},
        {"adapter_config.json": {"target_modules": ["v", "q"]}},
        {"generation_config.json": {"temperature": 1.0}},
        {"README.md": "A card.", "base_model.json": {"name": "there"}, "model.safetensors.index.json": {}},
    ],
)
def test_a_configuration_that_is_saved_again_has_the_same_digest(changes):
    saved_again = configure("elsewhere", changes, indent=2, sort_keys=True)

    assert of_configuration(saved_again) == of_configuration(configure("original"))


@pytest.mark.parametrize(
    "changes",
    [
        {"adapter_config.json": {"lora_alpha": 32}},
        {"adapter_config.json": {"target_modules": ["q"]}},
        {"config.json": {"text_config": {"rope_theta": 500}}},
        {"generation_config.json": {"eos_token_id": [1, 2]}},
        {"preprocessor_config.json": {"max_pixels": 10}},
        {"chat_template.jinja": "Be helpful. {{ messages }}"},
        {"tokenizer.json": '{"vocab": ["b"]}'},
    ],
)
def test_what_can_change_an_answer_changes_the_digest_of_a_base_or_an_adapter(changes):
    original = configure("original")
    other = configure("other", changes)

    assert of_configuration(other, original) != of_configuration(original, original)
    assert of_configuration(original, other) != of_configuration(original, original)
