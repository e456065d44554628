"""The model that is gated is the one that was handed in: each file that affects it is used, or refused by name."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from sure_pipeline.config import GenerateConfig, ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.method.responses import split_response
from sure_pipeline.models import loader
from sure_pipeline.models.pins import BASE_FILE, Checkpoint, pin_model
from tests.support import bank, toy
from tests.support.adapters import random_adapter
from tests.support.driving import sure
from tests.unit.models.test_untrusted_checkpoints import edit


def gate(model, base, *options):
    suite = toy.write_lines("asks.jsonl", [{"request": "Why?"}])
    words = ("--suite", f"benign={suite}", "--set", "generate.max_new_tokens=1", *options)
    return sure("gate", "--model", model, "--base", base, *words)


@pytest.fixture
def adapter(tiny_pin):
    """As a trainer leaves it, with copies of the base's processor and its own state."""
    random_adapter(tiny_pin, "tuned", 0.1)
    Path("tuned", BASE_FILE).unlink()
    loader.load_processor(tiny_pin).save_pretrained("tuned")
    for name in ("training_args.bin", "optimizer.pt", "rng_state_0.pth"):
        Path("tuned", name).touch()
    return Path("tuned")


def change_image_option(file):
    edit(file, image_processor=json.loads(file.read_text())["image_processor"] | {"do_normalize": False})


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("non_lora_trainables.bin", Path.touch),
        ("projector.safetensors", Path.touch),
        ("chat_template.jinja", lambda file: file.write_text("Be brief. " + file.read_text())),
        ("added_tokens.json", lambda file: file.write_text('{"<new>": 9999}')),
        ("processor_config.json", change_image_option),
        ("generation_config.json", lambda file: file.write_text('{"eos_token_id": 9999}')),
    ],
)
def test_a_file_beside_an_adapter_that_would_not_be_used_is_refused(adapter, tiny_model, name, change):
    assert gate(adapter, tiny_model).code == 4
    change(adapter / name)
    assert (result := gate(adapter, tiny_model)).code == 2 and name in result.err
    if name == "processor_config.json":
        assert gate(adapter, tiny_model, "--set", "model.processor.do_normalize=false").code == 4


def test_shards_beside_a_single_file_of_weights_are_refused(tiny_model, tiny_pin):
    shutil.copytree(tiny_model, "tuned", ignore=shutil.ignore_patterns("*.safetensors"))
    loader.load_base(tiny_pin).save_pretrained("tuned", max_shard_size="200KB")
    assert gate("tuned", tiny_model).code == 4
    shutil.copy(tiny_model / "model.safetensors", "tuned")
    assert "both model.safetensors and the shards" in gate("tuned", tiny_model).err
    Path("tuned/model.safetensors.index.json").unlink()
    assert "model-00001-of-" in gate("tuned", tiny_model).err


@pytest.mark.parametrize(("family", "older"), [("llava", "language_model.model."), ("qwen2_5_vl", "model.")])
def test_an_adapter_with_older_key_names_gives_the_same_model(family_pin, family, older):
    checkpoint = random_adapter(family_pin(family), "tuned", 0.1, r".*language_model.*_proj")
    file, expected = "tuned/adapter_model.safetensors", loader.load_checkpoint(checkpoint, merged=True).state_dict()
    weights = safetensors.torch.load_file(file)

    def save_under(prefix):
        renamed = {key.replace("model.language_model.", prefix): each for key, each in weights.items()}
        safetensors.torch.save_file(renamed, file)

    save_under(older)
    torch.testing.assert_close(loader.load_checkpoint(checkpoint, merged=True).state_dict(), expected)
    save_under("decoder.")
    with pytest.raises(InputError, match=r"does not fit its base model\. Name the model"):
        loader.load_checkpoint(checkpoint)


def test_reasoning_that_a_local_template_opened_is_no_answer_when_it_is_cut_off(tiny_model):
    shutil.copytree(tiny_model, "thinker")

    def answer():
        arms = {"candidate": Checkpoint(pin_model(ModelConfig(name="thinker")))}
        [response] = answer_all(arms, [toy.row("Why?")], bank.POLICY, GenerateConfig(max_new_tokens=4))
        return split_response(response.text, response.finish).answer

    assert answer()
    template = Path("thinker/chat_template.jinja")
    template.write_text(template.read_text() + "{% if add_generation_prompt %}<think>\n{% endif %}")
    assert not answer()
