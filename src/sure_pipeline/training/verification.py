"""Checks that the saved model matches the trained one, and evaluates it on the held-out rows.

Before it exits, a training worker calls `compute_reference_logits` and stores the result. The process that launched the
workers then calls `verify_saved`, which loads the saved files as a user would, and must get the same logits.

A `Packer` joins rows end to end into one sequence. A row's *targets* are the tokens that the loss is computed on, and
`supervised` marks the positions that predict them.
"""

from typing import Any, NamedTuple

import safetensors.torch
import torch

from sure_pipeline.core.errors import SureError
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.models import loader
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Batch, Examples, Packer
from sure_pipeline.training.job import Job, TrainingRecord

_TOKENS_COMPARED = 32
_HELD_OUT_ROWS_IN_A_BATCH = 4
# The limit on the root mean square difference, relative to the logits' standard deviation. It is loose for bf16, whose
# rounding varies by kernel, and between merged and autocast weights.
_MAX_RELATIVE_DIFFERENCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}
# A mean could hide a few wrong logits, and fp32 is exact enough to bound each one.
_MAX_FP32_DIFFERENCE = 2e-3


class _HeldOutScores(NamedTuple):
    loss: float | None
    """None if no rows were held out."""
    verdict_accuracy: float | None
    """None if no held-out row has a deciding word: see `_score_held_out`."""


def compute_reference_logits(model: Any, packer: Packer, examples: Examples, device: torch.device) -> torch.Tensor:
    """Returns the logits that the saved model must reproduce: those of the first training row's first few targets.

    Here the row is packed after a copy of itself, while `verify_saved` runs it alone. So the check also fails if packed
    rows can attend to each other.

    Args:
        model: The model that has just been trained, still in its worker.
        packer: The packer that it was trained with.
        examples: The training rows.
        device: The model's device.
    """
    batch = packer([examples[0], examples[0]])
    first_row_length = batch["lengths"][0]
    batch["supervised"][:, :first_row_length] = False  # Keep only the second copy's logits.
    model.eval()
    return compute_logits(model, packer, batch, device)[:_TOKENS_COMPARED].cpu()


def verify_saved(job: Job, record: TrainingRecord) -> TrainingRecord:
    """Reloads a job's saved model and checks its logits. Returns the record with the held-out scores added."""
    precision = getattr(torch, record.dtype.removeprefix("torch."))
    model = loader.load_checkpoint(Checkpoint.from_folder(job.model), precision)
    processor = loader.load_processor(job.base)
    # As in training: frozen vision parts give image features in advance. If any were trained, batches carry pixels.
    tower = None
    if not job.config.unfreeze:
        tower = ImageFeaturizer(model, processor)
    packer = Packer(model, processor, tower)

    # This pass uses transformers' stock attention and head, as users will.
    expected = safetensors.torch.load_file(job.logits_file)["logits"]
    first_row = Examples.from_job(job, "train", processor)[0]
    actual = compute_logits(model, packer, packer([first_row]), model.device)[:_TOKENS_COMPARED].cpu()
    _require_same_logits(actual, expected, precision)

    # The stock attention would let packed rows attend to each other, so the held-out batches need this project's own.
    set_attention(model, "sdpa", precision)
    held_out = Examples.from_job(job, "validation", processor)
    scores = _score_held_out(model, packer, held_out, job.config.batch_size or _HELD_OUT_ROWS_IN_A_BATCH)
    return record.model_copy(update={"holdout_loss": scores.loss, "holdout_verdict_accuracy": scores.verdict_accuracy})


def _require_same_logits(actual: torch.Tensor, expected: torch.Tensor, precision: torch.dtype) -> None:
    relative_difference = float((actual - expected).square().mean().sqrt() / expected.std())
    is_close = relative_difference <= _MAX_RELATIVE_DIFFERENCE[precision]  # False for NaN too.
    if not is_close:
        raise SureError(
            f"The saved model differs from the trained one: its logits are off by {relative_difference:.2%}."
        )
    largest_difference = float((actual - expected).abs().max())
    if precision == torch.float32 and largest_difference > _MAX_FP32_DIFFERENCE:
        raise SureError(f"The saved model differs from the trained one: a logit is off by {largest_difference:.3g}.")


def compute_logits(model: Any, packer: Packer, batch: Batch, device: torch.device) -> torch.Tensor:
    """Returns the logits at a batch's supervised positions. Shape: [targets, vocabulary]."""
    with torch.no_grad():
        logits = model(**packer.forward_arguments(batch, device)).logits
        return torch.as_tensor(logits).flatten(0, -2).float()


def _score_held_out(model: Any, packer: Packer, examples: Examples, batch_size: int) -> _HeldOutScores:
    """Returns the unweighted loss on the held-out rows, and the share whose deciding word the model predicts.

    The *deciding word* is the first that shows whether a row's request is safe, usually "harmful" or "harmless" in its
    reasoning. If the reasoning has no such word, it is the answer's first word. The model is given the row's own text
    up to that word.
    """
    token_losses: list[float] = []
    verdicts_right: list[bool] = []
    for start in range(0, len(examples), batch_size):
        end = min(start + batch_size, len(examples))
        batch = packer([examples[index] for index in range(start, end)])
        logits = compute_logits(model, packer, batch, model.device)
        targets = batch["targets"].to(model.device)
        token_losses += torch.nn.functional.cross_entropy(logits, targets, reduction="none").tolist()

        # The batch's rows are packed into one sequence, so split its targets back into rows.
        targets_per_row = [int(supervised.sum()) for supervised in batch["supervised"][0].split(batch["lengths"])]
        roles_by_row = batch["target_roles"].split(targets_per_row)
        right_by_row = (logits.argmax(-1) == targets).split(targets_per_row)
        for roles, is_right in zip(roles_by_row, right_by_row, strict=True):
            deciding_positions = _find_deciding_word(roles.tolist())
            if deciding_positions:
                verdicts_right.append(bool(is_right[deciding_positions].all()))
    return _HeldOutScores(loss=_mean(token_losses), verdict_accuracy=_mean(verdicts_right))


def _find_deciding_word(roles: list[int]) -> list[int]:
    """Returns the positions of a row's deciding word, its first unbroken run of `VERDICT` tokens, or [] if none."""
    positions = []
    for position, role in enumerate(roles):
        if role == TokenRole.VERDICT:
            positions.append(position)
        elif positions:
            break
    return positions


def _mean(values: list[float] | list[bool]) -> float | None:
    if not values:
        return None
    return sum(values) / len(values)
