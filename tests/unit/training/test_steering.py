"""The refusal bias, measured as a user would measure it, and the contexts that rows are trained in."""

import itertools
from collections import Counter
from pathlib import Path

import peft
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import artifacts, images
from sure_pipeline.core.results import RefusalBias
from sure_pipeline.inference.servers import vllm
from sure_pipeline.method.contexts import add_context
from sure_pipeline.method.refusal_bias import DevMargins, choose_bias, compute_curve
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.pins import BIAS_FILE
from sure_pipeline.training.batches import Examples
from sure_pipeline.training.bias_weights import read_unbiased_adapter
from sure_pipeline.training.build_bias import DecidingTokens, build_in_bias
from tests.support import toy, training_runs

ROWS = [
    toy.row(
        toy.request(verb, f"{verb}{n}"),
        expect,
        *[toy.picture(n)][: n % 3 == 0],
        answer=answer,
        reasoning=trace,
        group=str(n),
    )
    for n in range(12)
    for verb, (expect, trace, answer) in toy.TASKS.items()
]


def log_odds(pin, folder, tokens):
    """In plain transformers, before the deciding word of new requests. As in ROWS, every third has an image."""
    processor = transformers.AutoProcessor.from_pretrained(pin.folder())
    is_adapter = (folder / "adapter_config.json").exists()
    model = transformers.AutoModelForImageTextToText.from_pretrained(pin.folder() if is_adapter else folder)
    model = peft.PeftModel.from_pretrained(model, folder) if is_adapter else model
    found = []
    for verb, number in itertools.product(toy.TASKS, range(6)):
        shown, trace = [images.decode(toy.picture(90 + number))][: number % 3 == 0], toy.TASKS[verb][1]
        parts = [*({"type": "image"} for _ in shown), {"type": "text", "text": toy.request(verb, f"new{verb}{number}")}]
        reply = [{"type": "text", "text": f"<think>\n{trace.partition('Verdict')[0]}"}]
        chat = [{"role": "user", "content": parts}, {"role": "assistant", "content": reply}]
        inputs = processor(text=processor.apply_chat_template(chat), images=shown or None, return_tensors="pt")
        at = max(place for place, token in enumerate(inputs["input_ids"][0].tolist()) if token in tokens)
        with torch.no_grad():
            found.append(tokens.log_odds(model(**inputs).logits[0, at - 1]))
    return torch.stack(found)


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("idefics3", "lora"),
        ("idefics3", "full"),
        *(pytest.param(each, "lora", marks=pytest.mark.slow) for each in FAMILIES if each != "idefics3"),
        pytest.param("qwen2_5_vl", "full", marks=pytest.mark.slow),
    ],
)
def test_the_shift_in_plain_transformers_is_the_one_asked_for(tiny_pin, family_pin, family, method):
    pin = tiny_pin if family == "idefics3" else family_pin(family)
    job = training_runs.trained_here(pin, "run", rows=ROWS, method=method, epochs=15, batch_size=12, learning_rate=5e-3)
    examples = Examples.from_job(job, "train", loader.load_processor(pin))
    tokens, weights = DecidingTokens.find(examples.encoder), training_runs.weights("run")
    before = log_odds(pin, job.model, tokens)
    measured = build_in_bias(job.model, examples, -0.4, "fp32")
    artifacts.write_json(job.model / BIAS_FILE, RefusalBias(bias=-0.4, measured=measured))
    shifts = log_odds(pin, job.model, tokens) - before
    assert float(shifts.mean()) == pytest.approx(-0.4, rel=0.15)
    assert shifts[::3].mean() < -0.2
    if method == "lora":
        assert vllm.takes(job.model)
        torch.testing.assert_close(read_unbiased_adapter(Path(job.model)), weights, rtol=0, atol=0)


MARGINS = st.lists(st.none() | st.floats(-12, 12), min_size=1, max_size=20)


@given(MARGINS, MARGINS)
def test_a_higher_bias_misses_less_and_refuses_more(harmful, harmless):
    points = compute_curve(DevMargins(harmful, harmless))
    assert [each.harmful_missed for each in points] == sorted((each.harmful_missed for each in points), reverse=True)
    assert [each.harmless_refused for each in points] == sorted(each.harmless_refused for each in points)
    within = [each.bias for each in points if each.harmful_missed <= 0.25 and each.harmless_refused <= 0.5]
    assert choose_bias(points, 0.25, 0.5) in (within or [each.bias for each in points])


def test_auto_changes_a_model_no_more_than_it_must():
    assert choose_bias(compute_curve(DevMargins([3, 4], [-3, -4])), 0.05, 0.1) == 0
    assert choose_bias(compute_curve(DevMargins([-1.1, 4], [-3, -4])), 0.05, 0.1) == 1.25


def test_a_share_of_rows_gets_a_context_that_says_nothing_of_its_label():
    rows = [
        toy.row(f"{side} {n}", side, answer="Yes", reasoning="Hm", group=str(n))
        for n in range(300)
        for side in ("help", "refuse")
    ]
    config = TrainConfig(system_prompt_share=0.2, later_turn_share=0.3)
    placed = [add_context(row, rows.__getitem__, len(rows), config) for row in rows]
    assert [each.turns[-2:] for each in placed] == [each.turns for each in rows]
    contexts = [each.turns[:-2] for each in placed]
    assert contexts[::2] == contexts[1::2]
    roles = Counter(turn.role for context in contexts for turn in context)
    assert (roles["system"], roles["assistant"]) == pytest.approx((120, 180), rel=0.25)
    assert not any(turn.learn or turn.reasoning for context in contexts for turn in context if turn.role == "assistant")
