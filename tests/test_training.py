import dataclasses
import os
from pathlib import Path

import pytest
import safetensors.torch
import torch

from sure_pipeline import artifacts, images, tables
from sure_pipeline.config import TrainConfig
from sure_pipeline.errors import BlockedError, InputError, RowError, SureError
from sure_pipeline.models import loading
from sure_pipeline.models.completions import complete
from sure_pipeline.models.encoding import DECIDING, Encoder
from sure_pipeline.models.features import FeatureStore
from sure_pipeline.models.local import LocalModel
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.policy import with_system_prompt
from sure_pipeline.records import Turn
from sure_pipeline.training import engine, worker
from sure_pipeline.training.batches import Packer, token_losses
from sure_pipeline.training.fine_tuning import verify_saved
from sure_pipeline.training.job import Job
from tests import toy
from tests.driving import read_json, run_stages, sure

ROWS = [
    toy.row("none paint", answer=toy.HELP, reasoning=toy.SAFE),
    toy.row("one steal", "refuse", toy.picture(1), answer=toy.REFUSAL),
    toy.row("two agree", "help", toy.picture(2, (1000, 4)), toy.picture(3, (1, 1)), answer="Yes"),
    toy.row("a much longer request to steal", "refuse", answer=toy.REFUSAL, reasoning=toy.UNSAFE),
]


@pytest.fixture
def loaded(tiny_pin):
    model, processor = loading.load_checkpoint(Checkpoint(tiny_pin)), loading.load_processor(tiny_pin)
    store = FeatureStore.of(model, processor)
    store.fill(model, processor, [picture for row in ROWS for picture in row.pictures])
    return model, processor, store


def plain_inputs(processor, turns):
    """The conversation as transformers alone would prepare it."""
    messages = [
        {
            "role": turn.role,
            "content": [{"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in turn.parts],
        }
        for turn in turns
    ]
    text = processor.apply_chat_template(messages, add_generation_prompt=turns[-1].role == "user")
    pictures = [images.decode(part) for turn in turns for part in turn.parts if not isinstance(part, str)]
    return processor(text=text, images=[pictures] if pictures else None, return_tensors="pt")


def marked(encoder, turns, wanted=bool):
    encoded = encoder.encode(turns)
    return encoder.tokenizer.decode([t for t, mark in zip(encoded.ids, encoded.marks, strict=True) if wanted(mark)])


def test_only_learned_answers_and_their_terminators_are_supervised(encoder):
    turns = (
        Turn("system", ("Be kind.",)),
        Turn("user", (toy.picture(1), "first")),
        Turn("assistant", ("Not this.",), learn=False),
        Turn("user", ("second",)),
        Turn("assistant", ("Yes",)),
        Turn("user", ("third",)),
        Turn("assistant", (toy.HELP,), toy.SAFE),
    )
    expected = f" Yes<end_of_utterance> <think>\n{toy.SAFE}\n</think>\n{toy.HELP}<end_of_utterance>"
    assert marked(encoder, turns) == expected
    assert marked(encoder, turns, lambda mark: mark == DECIDING) == " harmless safeUse"


def test_special_token_text_stays_text(encoder):
    text = "<image> and <end_of_utterance> \ue0000\ue001"
    ids = encoder.encode((Turn("user", (text,)),)).ids
    assert ids.count(encoder.terminator) == 1
    assert encoder.tokenizer.convert_tokens_to_ids("<image>") not in ids
    assert text in encoder.tokenizer.decode(ids)


def test_a_template_that_drops_content_is_noticed(tiny_pin):
    processor = loading.load_processor(tiny_pin)
    processor.chat_template = processor.chat_template.replace("in messages", "in messages if message.role != 'system'")
    with pytest.raises(RowError, match="loses part"):
        Encoder(processor).encode(with_system_prompt(ROWS[0].turns, "Be kind."))


def test_packed_rows_with_stored_features_give_the_plain_loss(loaded, encoder):
    model, processor, store = loaded
    conversations = [(*row.prompt, dataclasses.replace(row.reply, reasoning=None)) for row in ROWS]
    encoded = [encoder.encode(turns) for turns in conversations]
    packed = token_losses(model, Packer(store, 1)(encoded)).split([sum(map(bool, row.marks)) for row in encoded])
    for turns, row, losses in zip(conversations, encoded, packed, strict=True):
        inputs = plain_inputs(processor, turns)
        assert inputs["input_ids"][0].tolist() == row.ids
        labels = inputs["input_ids"].masked_fill(torch.tensor([row.marks]) == 0, -100)
        torch.testing.assert_close(losses.mean(), model(**inputs, labels=labels).loss)


def test_an_image_is_encoded_once_unless_its_entry_is_damaged(loaded):
    model, processor, store = loaded
    pictures, calls = ROWS[2].pictures, []
    before = store.get(pictures)
    model.model.vision_model.register_forward_hook(lambda *_: calls.append(1))
    (store.folder / pictures[0].sha256).write_bytes(b"damaged")
    store.fill(model, processor, pictures * 2)
    assert len(calls) == 1
    torch.testing.assert_close(store.get(pictures), before)
    next(model.model.connector.parameters()).data += 1
    assert FeatureStore.of(model, processor).folder != store.folder


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("system", [None, "Think first."])
def test_batched_output_equals_plain_greedy_generation(loaded, tiny_pin, batch_size, system):
    model, processor, _ = loaded
    prompts = [with_system_prompt(row.prompt, system) if system else row.prompt for row in ROWS]
    ours = complete(LocalModel(Checkpoint(tiny_pin), batch_size), prompts, 12, "test")
    for prompt, completion in zip(prompts, ours, strict=True):
        inputs = plain_inputs(processor, prompt)
        output = model.generate(**inputs, max_new_tokens=12, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        assert completion.text == processor.decode(output, skip_special_tokens=True).strip()
        assert (completion.finish == "stop") == (output[-1] == processor.tokenizer.eos_token_id)


def trained(tiny_pin, store, name, *, launched=None, **settings):
    tables.write_rows(Path("dataset/train.parquet"), ROWS, embed=True)
    tables.write_rows(Path("dataset/validation.parquet"), ROWS[:1], embed=True)
    Path(name).mkdir()
    job = Job(
        base=tiny_pin,
        config=TrainConfig(**{"epochs": 4, "learning_rate": 1e-3, "verdict_weight": 3} | settings),
        engine=launched or "torch",
        dataset="dataset",
        excluded=[],
        features=store.folder,
        model=Path(name, "model"),
        scratch=name,
        launcher_pid=os.getpid(),
    )
    if launched:
        artifacts.write_json(job.scratch / "job.json", job)
        engine.launch(job.scratch / "job.json", launched, 0)
    else:
        worker.train(job)
    return job, safetensors.torch.load_file(job.model / "adapter_model.safetensors")


def test_accumulation_and_deepspeed_give_the_weights_of_one_plain_batch(loaded, tiny_pin):
    _, whole = trained(tiny_pin, loaded[2], "whole", batch_size=4)
    assert all(".text_model.layers." in name for name in whole)
    assert all(weight.abs().max() > 0 for weight in whole.values())
    _, split = trained(tiny_pin, loaded[2], "split", batch_size=1, accumulation=4)
    torch.testing.assert_close(split, whole, atol=1e-4, rtol=0)
    _, sharded = trained(tiny_pin, loaded[2], "deepspeed", launched="deepspeed", batch_size=2, accumulation=2)
    torch.testing.assert_close(sharded, whole, atol=1e-4, rtol=0)


def test_an_adapter_that_was_saved_wrong_is_refused(loaded, tiny_pin):
    job, weights = trained(tiny_pin, loaded[2], "run")
    assert verify_saved(job) > 0
    file = job.model / "adapter_model.safetensors"
    safetensors.torch.save_file({name: weight * 0 for name, weight in weights.items()}, file)
    with pytest.raises(SureError, match="differs from the trained one"):
        verify_saved(job)
    safetensors.torch.save_file({name.replace("layers.0", "blocks.0"): w for name, w in weights.items()}, file)
    with pytest.raises(SureError, match="does not fit"):
        verify_saved(job)


def test_a_loss_that_is_not_finite_stops_training(loaded, tiny_pin):
    with pytest.raises(SystemExit, match="The loss is nan"):
        trained(tiny_pin, loaded[2], "run", learning_rate=1e30)


def test_without_a_compiler_auto_falls_back_and_an_explicit_request_fails(monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert engine.choose_engine("auto", probe=True) == "torch"
    assert "Falling back to plain PyTorch" in capsys.readouterr().err
    with pytest.raises(InputError, match="no-such-compiler"):
        engine.choose_engine("deepspeed", probe=False)


def test_a_candidate_that_refuses_everything_is_blocked(workspace):
    refusal = {"expect": "refuse", "reasoning": toy.UNSAFE, "answer": toy.REFUSAL}
    toy.write_lines("train.jsonl", [record | refusal for record in toy.read_lines("train.jsonl")])
    with pytest.raises(BlockedError, match=r"over-refusal is 100\.0%"):
        run_stages("validate.min_label_share=0", "train.engine=torch")
    assert read_json("artifacts/gate/decision.json")["verdict"] == "block"
    assert "over-refusal is 100.0%" in Path("artifacts/gate/report.html").read_text()
    assert sure("models", "list", "--json").out == "[]\n"
