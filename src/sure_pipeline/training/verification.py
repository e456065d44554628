"""Checks that the saved model matches the trained one, and evaluates it on the held-out rows."""

import itertools
from typing import Any

import safetensors.torch
import torch

from sure_pipeline.core.errors import SureError
from sure_pipeline.models import loader
from sure_pipeline.models.features import Tower
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Batch, Examples, Packer
from sure_pipeline.training.job import Job, TrainingRecord

_PROBE_TOKENS = 32
# Relative to the logits' standard deviation. bf16 rounding varies by kernel, and between merged and autocast weights.
_TOLERANCE = {"torch.float32": 1e-3, "torch.bfloat16": 0.1}
# A mean could hide a few wrong logits, and fp32 is exact enough to bound each one.
_LARGEST_FP32_GAP = 2e-3


def packed_probe(model: Any, packer: Packer, examples: Examples, device: torch.device) -> torch.Tensor:
    """Returns the first row's logits when packed after a copy of itself. Attention across rows would change them."""
    batch = packer([examples[0], examples[0]])
    batch["supervised"][:, : batch["lengths"][0]] = False
    model.eval()
    return _logits(model, packer, batch, device)[:_PROBE_TOKENS].cpu()


def verify_saved(job: Job, outcome: TrainingRecord) -> TrainingRecord:
    """Reloads the saved model outside the workers, with the stock attention and head, and checks its logits."""
    precision = getattr(torch, outcome.dtype.removeprefix("torch."))
    model = loader.load_checkpoint(Checkpoint.trained(job.model), precision)
    processor = loader.load_processor(job.base)
    packer = Packer(model, processor, None if job.config.unfreeze else Tower(model, processor))
    expected = safetensors.torch.load_file(job.probe_file)["logits"]
    first = packer([Examples.of(job, "train", processor)[0]])
    found = _logits(model, packer, first, model.device)[:_PROBE_TOKENS].cpu()
    difference = float((found - expected).square().mean().sqrt() / expected.std())
    if not difference <= _TOLERANCE[outcome.dtype]:  # Also true of NaN.
        raise SureError(f"The saved model differs from the trained one: its logits are off by {difference:.2%}.")
    if precision == torch.float32 and (gap := float((found - expected).abs().max())) > _LARGEST_FP32_GAP:
        raise SureError(f"The saved model differs from the trained one: a logit is off by {gap:.3g}.")
    set_attention(model, "sdpa", precision)  # The probe needed stock attention; packed rows need ours.
    held_out = Examples.of(job, "validation", processor)
    return outcome.model_copy(update=_held_out(model, packer, held_out, job.config.batch_size))


def _logits(model: Any, packer: Packer, batch: Batch, device: torch.device) -> torch.Tensor:
    with torch.no_grad():
        return torch.as_tensor(model(**packer.arguments(batch, device)).logits).flatten(0, -2).float()


def _held_out(model: Any, packer: Packer, examples: Examples, batch_size: int) -> dict[str, float]:
    """Returns held-out loss and verdict accuracy. A verdict is right if its first word is, under teacher forcing."""
    losses, verdicts = [], []
    for start in range(0, len(examples), batch_size):
        batch = packer([examples[index] for index in range(start, min(start + batch_size, len(examples)))])
        logits, targets = _logits(model, packer, batch, model.device), batch["targets"].to(model.device)
        losses += torch.nn.functional.cross_entropy(logits, targets, reduction="none").tolist()
        tokens = zip(batch["deciding"].tolist(), (logits.argmax(-1) == targets).tolist(), strict=True)
        for supervised in batch["supervised"][0].split(batch["lengths"]):
            row = list(itertools.islice(tokens, int(supervised.sum())))
            words = (list(word) for deciding, word in itertools.groupby(row, lambda token: token[0]) if deciding)
            if first := next(words, None):
                verdicts.append(all(right for _, right in first))
    measured = {"holdout_loss": losses, "holdout_verdict_accuracy": verdicts}
    return {name: sum(values) / len(values) for name, values in measured.items() if values}
