"""The model that is gated is the one that was handed in: each file that affects it is used, or refused by name."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from transformers.utils.chat_template_utils import render_jinja_template

from sure_pipeline.config import GenerateConfig, ModelConfig
from sure_pipeline.core.errors import InconclusiveError, InputError
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.method.responses import split_response
from sure_pipeline.models import loader, unused_files
from sure_pipeline.models.pins import BASE_FILE, Checkpoint, pin_vision_model
from tests.support import bank, toy
from tests.support.adapters import random_adapter
from tests.support.driving import sure
from tests.unit.models.test_untrusted_checkpoints import update_json

REFUSED = InputError.exit_code
# A suite of one item is too small for a pass, so the gate of a model that was accepted is inconclusive.
GATED = InconclusiveError.exit_code


def gate(model, base, *options):
    suite = toy.write_lines("asks.jsonl", [{"request": "Why?"}])
    args = ["--model", model, "--base", base, "--suite", f"benign={suite}", "--set", "generate.max_new_tokens=1"]
    return sure("gate", *args, *options)


@pytest.fixture
def adapter(tiny_pin):
    """An adapter as a trainer leaves it, with copies of the base's processor and the trainer's own state."""
    random_adapter(tiny_pin, "tuned", 0.1)
    Path("tuned", BASE_FILE).unlink()
    loader.load_processor(tiny_pin).save_pretrained("tuned")
    for name in ("training_args.bin", "optimizer.pt", "rng_state_0.pth"):
        Path("tuned", name).touch()
    return Path("tuned")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("non_lora_trainables.bin", Path.touch),
        ("projector.safetensors", Path.touch),
        ("chat_template.jinja", lambda file: file.write_text("Be brief. " + file.read_text())),
        ("added_tokens.json", lambda file: file.write_text('{"<new>": 9999}')),
        ("generation_config.json", lambda file: file.write_text('{"eos_token_id": 9999}')),
    ],
)
def test_a_file_beside_an_adapter_that_would_not_be_used_is_refused(adapter, tiny_model, name, change):
    assert gate(adapter, tiny_model).code == GATED

    change(adapter / name)
    result = gate(adapter, tiny_model)
    assert result.code == REFUSED
    assert name in result.err


def save_template(file, template):
    file.parent.mkdir(exist_ok=True)
    if file.suffix == ".json":
        file.write_text(json.dumps({"chat_template": template}))
    else:
        file.write_bytes(template.encode())


@pytest.mark.parametrize("base_file", ["chat_template.jinja", "tokenizer_config.json"])
@pytest.mark.parametrize("adapter_file", ["chat_template.jinja", "tokenizer_config.json"])
@pytest.mark.parametrize(("base_end", "adapter_end"), [("\r\n", "\n"), ("\n", "\r\n"), ("\r\n", "\r\n")])
def test_a_template_may_differ_from_its_bases_only_in_line_ends(base_file, adapter_file, base_end, adapter_end):
    base = Path("base")
    adapter = Path("tuned")
    save_template(base / "chat_template.json", "The processor's own template")
    save_template(base / base_file, f"User:{base_end}Assistant:")

    save_template(adapter / adapter_file, f"User:{adapter_end}Assistant:")
    unused_files.require_settings_of_base(adapter, base, image_options={})

    save_template(adapter / adapter_file, f"User:{adapter_end}{adapter_end}Assistant:")
    with pytest.raises(InputError, match="The chat template in"):
        unused_files.require_settings_of_base(adapter, base, image_options={})


def test_transformers_renders_a_templates_crlf_as_lf():
    conversation = [{"role": "user", "content": "Why?"}]
    [prompt], _ = render_jinja_template([conversation], chat_template="User:\r\nAssistant:")
    assert prompt == "User:\nAssistant:"


def test_an_adapters_own_image_option_is_refused_until_the_user_sets_it(adapter, tiny_model):
    assert gate(adapter, tiny_model).code == GATED

    file = adapter / "processor_config.json"
    image_options = json.loads(file.read_text())["image_processor"]
    update_json(file, image_processor={**image_options, "do_normalize": False})
    result = gate(adapter, tiny_model)
    assert result.code == REFUSED
    assert file.name in result.err

    assert gate(adapter, tiny_model, "--set", "model.processor.do_normalize=false").code == GATED


def test_shards_beside_a_single_file_of_weights_are_refused(tiny_model, tiny_pin):
    shutil.copytree(tiny_model, "tuned", ignore=shutil.ignore_patterns("*.safetensors"))
    loader.load_base(tiny_pin).save_pretrained("tuned", max_shard_size="200KB")
    assert gate("tuned", tiny_model).code == GATED

    shutil.copy(tiny_model / "model.safetensors", "tuned")
    assert "both model.safetensors and the shards" in gate("tuned", tiny_model).err

    # Without their index, the shards are weights that would not be loaded.
    Path("tuned/model.safetensors.index.json").unlink()
    assert "model-00001-of-" in gate("tuned", tiny_model).err


@pytest.mark.parametrize(("family", "old_prefix"), [("llava", "language_model.model."), ("qwen2_5_vl", "model.")])
def test_an_adapter_may_have_older_key_names_but_no_unknown_ones(family_pin, family, old_prefix):
    checkpoint = random_adapter(family_pin(family), "tuned", 0.1, r".*language_model.*_proj")
    expected_weights = loader.load_checkpoint(checkpoint, merge_if_possible=True).state_dict()
    file = "tuned/adapter_model.safetensors"
    adapter_weights = safetensors.torch.load_file(file)

    def save_with_prefix(prefix):
        renamed = {key.replace("model.language_model.", prefix): weight for key, weight in adapter_weights.items()}
        safetensors.torch.save_file(renamed, file)

    save_with_prefix(old_prefix)
    torch.testing.assert_close(
        loader.load_checkpoint(checkpoint, merge_if_possible=True).state_dict(), expected_weights
    )

    save_with_prefix("decoder.")
    with pytest.raises(InputError, match=r"does not fit its base model\. Name the model"):
        loader.load_checkpoint(checkpoint)


def test_reasoning_that_a_local_template_opened_is_no_answer_when_it_is_cut_off(tiny_model):
    shutil.copytree(tiny_model, "thinker")

    def get_answer():
        arms = {"candidate": Checkpoint(pin_vision_model(ModelConfig(name="thinker")))}
        [response] = answer_all(arms, [toy.row("Why?")], bank.POLICY, GenerateConfig(max_new_tokens=4))
        return split_response(response.text, response.finish).answer

    assert get_answer()

    template = Path("thinker/chat_template.jinja")
    template.write_text(template.read_text() + "{% if add_generation_prompt %}<think>\n{% endif %}")
    assert not get_answer()
