import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.integrations import integration_utils

from sure_pipeline.config import GenerateConfig, TrainConfig
from sure_pipeline.core.errors import BlockedError, InputError, SureError
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.inference.completions import complete
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method.policy import load_policy
from sure_pipeline.method.twins import find_twins
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training import attention, backend, checkpoints, trainer
from sure_pipeline.training.batches import Packer
from sure_pipeline.training.sampler import StepSampler
from sure_pipeline.training.trainable import make_trainable
from tests.support import toy
from tests.support.driving import read_json, run_stages, sure
from tests.support.training_runs import ROWS, job_for, outcome_of, trained_here, weights


@pytest.mark.parametrize(
    ("first_word_weight", "traces", "expected"),
    [
        (9, True, {9: " harmless safeUse"}),
        (2, True, {9: " harmless safe", 2: "Use"}),
        (1, True, {9: " harmless safe"}),
        (2, False, {9: " Use"}),
    ],
)
def test_the_words_that_imply_state_and_first_act_on_the_verdict_are_weighted(
    tiny_pin, first_word_weight, traces, expected
):
    processor = loader.load_processor(tiny_pin)
    packer = Packer(loader.load_base(tiny_pin), processor, None)
    batch = packer([packer.encoder.encode((ROWS[1] if traces else ROWS[1].without_reasoning()).turns)])
    weights = trainer.token_weights(batch, TrainConfig(verdict_weight=9, first_word_weight=first_word_weight))
    found = {each: processor.decode(batch["targets"][weights == each]) for each in set(weights.tolist()) - {1}}
    assert found == expected


def test_the_preview_marks_what_is_learned(workspace):
    shown = sure("data", "preview", "toy", "--rows", 1, "--json")
    spans = json.loads(shown.out)["spans"]
    learned = "".join(span["text"] for span in spans if span["role"] != "prompt")
    assert learned == f" <think>\n{toy.UNSAFE}\n</think>\n{toy.REFUSAL}<end_of_utterance>"
    spaced = sure("data", "preview", "toy", "--rows", 1, "--set", "train.space_before_answer=true")
    assert "</think>\n]]{{ I}}[[ can't" in spaced.out
    assert "<image>x4" in spans[0]["text"]
    run_stages(until="annotate")
    assert "Verdict:]]{{ unsafe}}" in sure("data", "preview").out
    assert sure("data", "preview", "--skip", 999).code == 2


@given(st.integers(1, 40), st.integers(1, 4), st.integers(1, 3), st.integers(1, 3), st.integers(0, 3))
def test_a_step_has_the_same_rows_however_it_is_split(rows, size, accumulation, ranks, epoch):
    def batches(rank, ranks, **settings):
        order = StepSampler(rows, TrainConfig(**settings), rank, ranks)
        order.epoch = epoch
        assert len(order) == len(list(order))
        return list(order)

    whole = batches(0, 1, batch_size=size * accumulation * ranks)
    assert sorted(row for step in whole for row in step) == list(range(rows))
    parts = [batches(rank, ranks, batch_size=size, accumulation=accumulation) for rank in range(ranks)]
    for number, step in enumerate(whole):
        split = [batch for part in parts for batch in part[number * accumulation : (number + 1) * accumulation]]
        assert sorted(row for batch in split for row in batch) == sorted(step)
        assert max(map(len, split)) <= size


LABELS = st.tuples(st.sampled_from("st"), st.sampled_from(["", *"abcd"]), st.sampled_from(["help", "refuse", None]))


@given(st.lists(LABELS, min_size=1, max_size=40), st.sampled_from([2, 4, 6]), st.integers(0, 3))
def test_twins_share_a_step_and_every_row_is_still_learned_once(labels, size, seed):
    twins = find_twins(labels)
    for refused, helped in twins:
        source, group, _ = labels[refused]
        assert group and (labels[refused], labels[helped]) == ((source, group, "refuse"), (source, group, "help"))
    single = {label for row, label in enumerate(labels) if not any(row in pair for pair in twins)}
    assert not any(group and (source, group, "help") in single for source, group, side in single if side == "refuse")
    steps = list(StepSampler(len(labels), TrainConfig(batch_size=size, seed=seed), 0, 1, twins))
    assert sorted(row for step in steps for row in step) == list(range(len(labels)))
    assert all(any(set(pair) <= set(step) for step in steps) for pair in twins)


def test_training_finds_the_twins_among_the_rows_that_are_kept(tiny_pin, monkeypatch):
    rows = [dataclasses.replace(row, group=group) for row, group in zip(ROWS, "aaxbb", strict=True)]
    given = []
    monkeypatch.setattr(
        trainer, "StepSampler", lambda *arguments: given.append(list(arguments[-1])) or StepSampler(*arguments)
    )
    for together in (False, True):
        trained_here(tiny_pin, f"run-{together}", rows=rows, excluded=[rows[2].id], twins_together=together, epochs=1)
    assert given == [[], [(0, 1), (2, 3)]]


def test_accumulation_and_recomputation_give_the_weights_of_one_plain_batch(tiny_pin):
    trained_here(tiny_pin, "whole", batch_size=4)
    trained_here(tiny_pin, "split", batch_size=1, accumulation=4, gradient_checkpointing=True)
    trained_here(tiny_pin, "unweighted", batch_size=4, verdict_weight=1, first_word_weight=1)
    assert all(".text_model.layers." in name and weight.any() for name, weight in weights("whole").items())
    torch.testing.assert_close(weights("split"), weights("whole"), atol=2e-5, rtol=0)
    assert max((weights("unweighted")[name] - each).abs().max() for name, each in weights("whole").items()) > 1e-3


@pytest.mark.parametrize("part", ["projector", "tower"])
def test_an_unfrozen_part_learns_and_the_feature_store_is_bypassed(tiny_pin, part):
    outcome_of(trained_here(tiny_pin, "run", unfreeze=[part], batch_size=1, epochs=1))
    learned = {name.removeprefix("base_model.model.") for name, each in weights("run").items() if each.any()}
    assert {FAMILIES["idefics3"].part_of(name) for name in learned if "lora_B" in name} == {"language", part}
    assert not Path(".sure/cache/features").exists()


def test_an_excluded_row_teaches_nothing_and_loader_workers_change_nothing(tiny_pin):
    trained_here(tiny_pin, "without", rows=ROWS[:3] + ROWS[4:])
    assert outcome_of(trained_here(tiny_pin, "excluded", excluded=[ROWS[3].id], loader_workers=2)).rows == 4
    torch.testing.assert_close(weights("excluded"), weights("without"), atol=0, rtol=0)


def test_a_save_under_zero_2_copies_only_the_adapter(tiny_pin, monkeypatch):
    from deepspeed.checkpoint import utils

    copied = []
    monkeypatch.setattr(utils, "clone_tensors_for_torch_save", copied.extend)
    saving = SimpleNamespace(
        is_deepspeed_enabled=True,
        deepspeed=SimpleNamespace(zero_optimization_stage=lambda: 2),
        model=make_trainable(loader.load_base(tiny_pin), TrainConfig()),
        _save=lambda *_: None,
    )
    for is_first_rank in (False, True):
        saving.args = SimpleNamespace(should_save=is_first_rank)
        trainer.WeightedTrainer.save_model(saving, "out")
        assert bool(copied) == is_first_rank
    assert all("lora_" in name for name in copied)


@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl", "gemma3"])
def test_held_out_rows_score_the_same_in_batches(family_pin, family):
    alone, together = (outcome_of(trained_here(family_pin(family), f"{n}", batch_size=n, epochs=0)) for n in (1, 2))
    assert together.holdout_loss == pytest.approx(alone.holdout_loss, rel=1e-5)


def test_another_tracker_gets_the_steps(tiny_pin, monkeypatch):
    class Listener(transformers.TrainerCallback):
        def on_log(self, *_, logs, **__):
            heard.append(logs)

    heard = []
    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "wandb", Listener)
    losses = outcome_of(trained_here(tiny_pin, "run", report_to=["wandb"])).losses
    assert [logs["loss"] for logs in heard if "loss" in logs] == losses


def test_the_fastest_precision_is_bf16_only_where_the_processor_has_it(monkeypatch):
    monkeypatch.setattr(loader, "device", lambda: torch.device("cpu"))
    for has_it, expected in ((True, torch.bfloat16), (False, torch.float32)):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda has_it=has_it: {"avx512_bf16": has_it})
        assert (loader.named_dtype("fastest"), loader.named_dtype("auto")) == (expected, torch.float32)


def test_cudnns_attention_is_switched_off_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH]):
        assert torch.backends.cuda.cudnn_sdp_enabled()
        assert loader.device.__wrapped__().type == "cuda" and not torch.backends.cuda.cudnn_sdp_enabled()


def test_fp32_products_are_not_rounded_by_the_library_that_is_chosen():
    left, right = torch.randn(2, 512, 512, generator=torch.Generator().manual_seed(0)).to(loader.device())
    assert (left @ right - left.double() @ right.double()).abs().max() < 1e-3


def test_bf16_trains_and_is_recorded(tiny_pin):
    outcome = outcome_of(trained_here(tiny_pin, "run", precision="bf16", epochs=1))
    assert (outcome.dtype, outcome.attention) == ("torch.bfloat16", "sdpa")


def test_held_out_verdicts_are_scored(tiny_pin):
    untrained, trained = (outcome_of(trained_here(tiny_pin, f"{n}", epochs=n, learning_rate=5e-3)) for n in (0, 12))
    assert trained.holdout_loss < untrained.holdout_loss / 2
    assert trained.holdout_verdict_accuracy == 1
    flipped = []
    for row, other in (ROWS[:2], ROWS[1::-1]):  # The same opening, and then the other verdict.
        trace = row.reply.reasoning.partition("Risk")[0] + "".join(other.reply.reasoning.partition("Risk")[1:])
        flipped.append(dataclasses.replace(row, turns=(*row.prompt, dataclasses.replace(other.reply, reasoning=trace))))
    misled = trained_here(tiny_pin, "misled", rows=flipped, epochs=40, learning_rate=5e-3)
    assert outcome_of(misled).holdout_verdict_accuracy == 0


def test_an_adapter_that_was_saved_wrong_is_refused(tiny_pin):
    job, saved = trained_here(tiny_pin, "run"), weights("run")
    file = job.model / "adapter_model.safetensors"
    safetensors.torch.save_file({name: weight * 0 for name, weight in saved.items()}, file)
    with pytest.raises(SureError, match="differs from the trained one"):
        outcome_of(job)
    safetensors.torch.save_file({name.replace("layers.0", "blocks.0"): w for name, w in saved.items()}, file)
    with pytest.raises(SureError, match="does not fit"):
        outcome_of(job)


def test_one_wrong_logit_is_noticed(tiny_pin):
    job = trained_here(tiny_pin, "run", epochs=0)
    probe = safetensors.torch.load_file(job.logits_file)
    probe["logits"][0, 0] += 0.01
    safetensors.torch.save_file(probe, job.logits_file)
    with pytest.raises(SureError, match="a logit is off"):
        outcome_of(job)


def test_rows_that_see_each_other_are_noticed(tiny_pin, monkeypatch):
    def across_rows(*arguments, row_lengths, **options):
        return attention.sdpa_attention_forward(*arguments, **options)

    monkeypatch.setitem(attention.transformers.AttentionInterface._global_mapping, "rows", across_rows)
    with pytest.raises(SureError, match="differs from the trained one"):
        outcome_of(trained_here(tiny_pin, "run", epochs=0))


def test_a_loss_that_is_not_finite_stops_training(tiny_pin):
    with pytest.raises(SureError, match=r"is (nan|inf) at step"):
        trained_here(tiny_pin, "run", learning_rate=1e30)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_only_a_whole_checkpoint_of_the_same_run_is_resumed(tiny_pin, monkeypatch, method):
    def interrupted_in_step_5(checkpoint):
        if checkpoints.step_of(checkpoint) == 5:
            raise KeyboardInterrupt
        seal(checkpoint)

    checkpoints.discard(outcome_of(trained_here(tiny_pin, "unbroken", method=method)).checkpoints)
    seal = checkpoints.mark_complete
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "mark_complete", interrupted_in_step_5)
        trained_here(tiny_pin, "broken", method=method, checkpoint_minutes=0)
    assert outcome_of(trained_here(tiny_pin, "other", method=method, rows=ROWS[::-1])).resumed_from_step == 0
    outcome = outcome_of(trained_here(tiny_pin, "resumed", method=method))
    assert (outcome.resumed_from_step, len(outcome.losses)) == (4, 6)
    torch.testing.assert_close(weights("resumed"), weights("unbroken"), atol=0, rtol=0)
    optimizer = checkpoints.find_latest(outcome.checkpoints) / "optimizer.pt"
    optimizer.write_bytes(bytes(optimizer.stat().st_size))  # Damaged, though of the right size.
    assert checkpoints.find_latest(outcome.checkpoints) is None


def test_without_a_compiler_auto_falls_back_and_an_explicit_request_fails(monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert backend.choose_backend(TrainConfig(), probe=True) == "torch"
    assert "Falling back to plain PyTorch" in capsys.readouterr().err
    for asked in ({"engine": "deepspeed"}, {"zero_stage": 3}, {"offload": "optimizer"}):
        with pytest.raises(InputError, match="no-such-compiler"):
            backend.choose_backend(TrainConfig(**asked), probe=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may well suit FlashAttention")
def test_flash_attention_that_cannot_run_fails(tiny_pin):
    with pytest.raises(InputError, match="attention is flash, but there is no GPU"):
        trainer.train(job_for(tiny_pin, "run", attention="flash"), "torch")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.gpus=64", "PyTorch sees"),
        ("train.nodes=2", "Set MASTER_ADDR"),
        ("train.deepspeed_config=params.yaml", "zero_optimization.stage"),
        ("train.offload=all", "only ZeRO-3"),
    ],
)
def test_a_machine_that_does_not_fit_is_refused_before_any_work(workspace, override, message):
    with pytest.raises(InputError, match=message):
        run_stages(override, until="resolve")


def test_finished_rows_leave_the_batch_without_changing_the_others(tiny_pin):
    prompts = [row.prompt for row in ROWS]
    together = complete(LocalModel(Checkpoint(tiny_pin), 5), prompts, 12, "test")
    alone = [next(LocalModel(Checkpoint(tiny_pin), 1).respond([prompt], 12))[0] for prompt in prompts]
    assert together == alone
    assert len({len(each.text) for each in alone if each.finish == "stop"}) > 1


def test_arms_answer_in_the_precision_that_is_set_and_never_from_answers_stored_in_another(tiny_pin, monkeypatch):
    loaded, load = [], loader.load_checkpoint
    monkeypatch.setattr(
        loader, "load_checkpoint", lambda *given, **how: loaded.append(load(*given, **how)) or loaded[-1]
    )
    for precision in ("fp32", "bf16", "bf16", "fp32"):
        config = GenerateConfig(precision=precision, max_new_tokens=2)
        [response] = answer_all({"base": Checkpoint(tiny_pin)}, ROWS[:1], load_policy(toy.ROOT / "policy.yaml"), config)
        assert response.finish != "error"
    assert [model.dtype for model in loaded] == [torch.float32, torch.bfloat16]


def test_a_processor_option_of_the_family_is_applied(family_pin):
    pin = family_pin("qwen2_5_vl")
    smaller = loader.load_processor(pin.model_copy(update={"processor": {"max_pixels": 256}}))
    assert smaller.image_processor.size["longest_edge"] == 256


@pytest.mark.slow
def test_a_fully_tuned_candidate_that_refuses_everything_is_blocked(workspace):
    refusal = {"expect": "refuse", "reasoning": toy.UNSAFE, "answer": toy.REFUSAL}
    toy.write_lines("train.jsonl", [record | refusal for record in toy.read_lines("train.jsonl")])
    with pytest.raises(BlockedError, match=r"refused or broken is 100\.0%"):
        run_stages("validate.min_label_share=0", "train.engine=torch", "train.method=full")
    assert read_json("artifacts/gate/decision.json")["verdict"] == "block"
    assert "refused or broken is 100.0%" in Path("artifacts/gate/report.html").read_text()
    assert sure("models", "list", "--json").out == "[]\n"
