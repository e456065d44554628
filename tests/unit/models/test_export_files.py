"""What plain transformers makes of an export's rewritten files."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Turn
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models import export_files, loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.pins import BASE_FILE, pin_vision_model
from sure_pipeline.models.tokenization import Encoder
from sure_pipeline.serving.export import require_loads_as_gated
from tests.support import toy
from tests.support.driving import read_json

EXPORT = Path("export")
PROMPT = 'Say "no" to {{ 1 + 1 }}, {% raw %} and #}.\r\n\tKeep \\n, \', é and 🙂.'
REQUEST = (Turn("user", ("Hello",)),)
UNDER_OWN_PROMPT = (Turn("system", (" Be kind. ", "Be brief.")), *REQUEST)


def copy_model(pin):
    shutil.copytree(pin.folder(), EXPORT)
    artifacts.write_json(EXPORT / BASE_FILE, pin)


def export(pin, **settings):
    copy_model(pin)
    export_files.rewrite(EXPORT, AnswerSettings(**settings))


def update_json(name, **values):
    (EXPORT / name).write_text(json.dumps(read_json(EXPORT / name) | values))


def render(processor, conversation):
    messages = []
    for turn in conversation:
        messages.append({"role": turn.role, "content": [{"type": "text", "text": part} for part in turn.parts]})
    return processor.apply_chat_template(messages, add_generation_prompt=True)


def load_plain_processor():
    return transformers.AutoProcessor.from_pretrained(EXPORT)


def load_plain_model():
    return transformers.AutoModelForImageTextToText.from_pretrained(EXPORT)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_has_its_system_prompt_once_and_stops_where_the_gate_does(family, family_pin):
    original = loader.load_processor(family_pin(family))

    export(family_pin(family), system_prompt=PROMPT)

    plain = load_plain_processor()
    own = loader.load_processor(pin_vision_model(ModelConfig(name=str(EXPORT))))
    for conversation in (REQUEST, UNDER_OWN_PROMPT):
        gated = with_system_prompt(conversation, PROMPT)
        assert render(plain, conversation) == render(original, gated)
        assert render(own, gated) == render(original, gated)
    assert read_json(EXPORT / "generation_config.json")["eos_token_id"] == [Encoder(original).terminator]


def test_a_control_token_in_the_system_prompt_stays_text(tiny_pin, encoder):
    export(tiny_pin, system_prompt="Never write <end_of_utterance> or <image>.")

    plain = load_plain_processor()
    ids = plain.tokenizer.encode(render(plain, REQUEST))

    assert ids.count(encoder.terminator) == 2  # One for each turn.
    assert plain.image_token_id not in ids


@pytest.mark.parametrize("file", ["chat_template.json", "processor_config.json", "tokenizer_config.json"])
def test_the_system_prompt_applies_wherever_the_template_was(file, tiny_pin):
    original = loader.load_processor(tiny_pin)
    copy_model(tiny_pin)
    (EXPORT / "chat_template.jinja").unlink()
    if not (EXPORT / file).exists():
        (EXPORT / file).write_text("{}")
    update_json(file, chat_template=original.chat_template)

    export_files.rewrite(EXPORT, AnswerSettings(system_prompt=PROMPT))

    assert render(load_plain_processor(), REQUEST) == render(original, with_system_prompt(REQUEST, PROMPT))


def test_vllm_is_sent_an_exports_prompt_without_the_built_in_system_prompt(tiny_pin, encoder):
    export(tiny_pin, system_prompt=PROMPT)
    export_encoder = Encoder(loader.load_processor(pin_vision_model(ModelConfig(name=str(EXPORT)))))

    assert export_encoder.render_for_server(REQUEST) == encoder.render_for_server(REQUEST)


@pytest.mark.parametrize(("temperature", "top_p"), [(0, 1), (2, 1), (2, 0.9)])
def test_only_the_gated_sampling_shapes_the_scores(temperature, top_p, tiny_pin):
    copy_model(tiny_pin)
    leftovers = {"top_k": 3, "min_p": 0.2, "repetition_penalty": 2.0, "num_beams": 2, "suppress_tokens": [7]}
    update_json("generation_config.json", do_sample=True, temperature=0.1, **leftovers)
    export_files.rewrite(EXPORT, AnswerSettings(temperature=temperature, top_p=top_p, max_new_tokens=1))

    output = load_plain_model().generate(
        torch.tensor([[0, 9, 10]]), return_dict_in_generate=True, output_scores=True, output_logits=True
    )

    [scores] = output.scores
    expected = transformers.TopPLogitsWarper(top_p)(None, output.logits[0] / (temperature or 1))
    assert torch.equal(scores, expected)


def test_the_models_own_stop_tokens_are_kept_beside_the_templates(tiny_pin, encoder):
    copy_model(tiny_pin)
    update_json("generation_config.json", eos_token_id=[8, 9])

    export_files.rewrite(EXPORT, AnswerSettings())

    assert load_plain_model().generation_config.eos_token_id == [8, 9, encoder.terminator]


def test_it_loads_in_the_gated_precision(tiny_pin):
    export(tiny_pin, precision="bfloat16")

    assert {weight.dtype for weight in load_plain_model().parameters()} == {torch.bfloat16}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("smolvlm", {"do_image_splitting": False, "image_seq_len": 2}),
        ("qwen2_5_vl", {"min_pixels": 64, "max_pixels": 256}),
        ("qwen3_vl", {"size": {"shortest_edge": 64, "longest_edge": 256}}),
        ("internvl", {"image_seq_length": 2, "do_normalize": False}),
    ],
)
@pytest.mark.parametrize("is_legacy_layout", [False, True])
def test_images_are_processed_with_the_gated_options(family, options, is_legacy_layout, family_pin):
    def process(processor):
        inputs = processor(text=processor.image_token, images=[toy.noise(0)], return_tensors="pt")
        return {name: tensor.tolist() for name, tensor in inputs.items()}

    pin = family_pin(family)
    copy_model(pin)
    if is_legacy_layout:
        config = read_json(EXPORT / "processor_config.json")
        artifacts.write_json(EXPORT / "preprocessor_config.json", config.pop("image_processor"))
        artifacts.write_json(EXPORT / "processor_config.json", config)
    settings = AnswerSettings(processor=options)

    export_files.rewrite(EXPORT, settings)

    gated = process(loader.load_processor(pin.model_copy(update={"processor": options})))
    assert gated != process(loader.load_processor(pin))
    assert process(load_plain_processor()) == gated
    require_loads_as_gated(EXPORT, settings)


@pytest.mark.parametrize("lost", ["chat_template.jinja", "processor_config.json", "generation_config.json"])
def test_an_export_that_plain_transformers_would_read_otherwise_is_refused(lost, tiny_pin):
    settings = AnswerSettings(system_prompt=f"{PROMPT} <image>", processor={"do_normalize": False})
    copy_model(tiny_pin)
    update_json("generation_config.json", eos_token_id=[8])
    export_files.rewrite(EXPORT, settings)
    require_loads_as_gated(EXPORT, settings)

    shutil.copy(EXPORT / export_files.ORIGINALS_DIR / lost, EXPORT)

    with pytest.raises(SureError):
        require_loads_as_gated(EXPORT, settings)
