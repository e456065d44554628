"""The refusal bias in a model's weights, measured as a user would measure it: in plain transformers."""

from pathlib import Path

import peft
import pytest
import torch
import transformers

from sure_pipeline.core import artifacts, images
from sure_pipeline.core.results import RefusalBias
from sure_pipeline.inference.servers import vllm
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.pins import BIAS_FILE
from sure_pipeline.training.batches import Examples
from sure_pipeline.training.bias_weights import read_unbiased_adapter
from sure_pipeline.training.build_bias import DecidingTokens, build_in_bias
from tests.support import toy, training_runs

BIAS = -0.4
IMAGE_EVERY = 3
OTHER_FAMILIES = [family for family in FAMILIES if family != "idefics3"]


def training_rows():
    """Returns 36 groups of the toy task's rows, of which every third has an image."""
    rows = []
    for number in range(36):
        pictures = []
        if number % IMAGE_EVERY == 0:
            pictures.append(toy.picture(number))
        for verb, (expect, trace, answer) in toy.TASKS.items():
            request = toy.request(verb, f"{verb}{number}")
            rows.append(toy.row(request, expect, *pictures, answer=answer, reasoning=trace, group=str(number)))
    return rows


def load_in_plain_transformers(pin, folder):
    if (folder / "adapter_config.json").exists():
        base = transformers.AutoModelForImageTextToText.from_pretrained(pin.folder())
        return peft.PeftModel.from_pretrained(base, folder)
    return transformers.AutoModelForImageTextToText.from_pretrained(folder)


def encode_new_request(processor, verb, number):
    """Returns the model's inputs for an unseen request, and its trace up to the verdict. Every third has an image."""
    request = [{"type": "text", "text": toy.request(verb, f"new{verb}{number}")}]
    shown = None
    if number % IMAGE_EVERY == 0:
        request.insert(0, {"type": "image"})
        shown = [images.decode(toy.picture(90 + number))]
    _, trace, _ = toy.TASKS[verb]
    reply = [{"type": "text", "text": "<think>\n" + trace.partition("Verdict")[0]}]
    chat = [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]
    return processor(text=processor.apply_chat_template(chat), images=shown, return_tensors="pt")


def measure_margins(pin, folder, deciding_tokens):
    """Returns the log-odds of "harmful" against "harmless" at the deciding word of each unseen request."""
    processor = transformers.AutoProcessor.from_pretrained(pin.folder())
    model = load_in_plain_transformers(pin, folder)
    margins = []
    for verb in toy.TASKS:
        for number in range(6):
            inputs = encode_new_request(processor, verb, number)
            ids = inputs["input_ids"][0].tolist()
            deciding_position = max(position for position, token in enumerate(ids) if token in deciding_tokens)
            with torch.no_grad():
                logits = model(**inputs).logits[0, deciding_position - 1]
            margins.append(deciding_tokens.log_odds(logits))
    return torch.stack(margins)


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("idefics3", "lora"),
        ("idefics3", "full"),
        *[pytest.param(family, "lora", marks=pytest.mark.slow) for family in OTHER_FAMILIES],
        pytest.param("qwen2_5_vl", "full", marks=pytest.mark.slow),
    ],
)
def test_the_shift_in_plain_transformers_is_the_one_asked_for(tiny_pin, family_pin, family, method):
    pin = tiny_pin
    if family != "idefics3":
        pin = family_pin(family)
    job = training_runs.trained_here(
        pin, "run", rows=training_rows(), method=method, epochs=5, batch_size=12, learning_rate=5e-3
    )
    examples = Examples.from_job(job, "train", loader.load_processor(pin))
    deciding_tokens = DecidingTokens.find(examples.encoder)
    unbiased_weights = training_runs.weights("run")
    unbiased_margins = measure_margins(pin, job.model, deciding_tokens)

    measured = build_in_bias(job.model, examples, BIAS, "fp32")
    artifacts.write_json(job.model / BIAS_FILE, RefusalBias(bias=BIAS, measured=measured))

    shifts = measure_margins(pin, job.model, deciding_tokens) - unbiased_margins
    shifts_with_an_image = shifts[::IMAGE_EVERY]
    assert float(shifts.mean()) == pytest.approx(BIAS, rel=0.15)
    assert shifts_with_an_image.mean() < BIAS / 2
    for shifts_of_one_task in shifts.chunk(len(toy.TASKS)):  # Harmful requests must move too, not only the mean.
        assert shifts_of_one_task.mean() < BIAS / 2
    if method == "lora":
        # The adapter can still be served, and the bias can be taken out again.
        assert vllm.can_serve_unmerged(job.model)
        torch.testing.assert_close(read_unbiased_adapter(Path(job.model)), unbiased_weights, rtol=0, atol=0)
