"""Builds `train.refusal_bias` into a trained model, and checks the shift on the saved files."""

import itertools
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch

from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import RowError, SureError
from sure_pipeline.core.progress import Progress, detail, say, summarize
from sure_pipeline.core.records import Conversation
from sure_pipeline.core.results import RefusalBias
from sure_pipeline.inference import active_model
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method import trace
from sure_pipeline.models import loader
from sure_pipeline.models.features import Tower
from sure_pipeline.models.pins import BIAS_FILE, Checkpoint
from sure_pipeline.models.tokenization import Encoded
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Examples, Packer
from sure_pipeline.training.steering import curve, weights
from sure_pipeline.training.steering.probe import DecidingTokens, Prober, last_layer, require_rows

_MOST_ROWS, _LEAST_ROWS, _ONE_CHECKED_IN = 240, 12, 6
# The shift may be off by this share, or by as much as bf16 rounds a mean of logits.
_TOLERANCE, _ROUNDING = 0.15, 0.05
_BATCH_SIZE = 32


def build_in(
    model: Path,
    examples: Examples,
    asked: float | Literal["auto"],
    dev_margins: tuple[curve.Margins, curve.Margins] | None,
    limits: tuple[float, float],
    precision: str,
) -> RefusalBias:
    """`dev_margins` and `limits` are those of the harmful requests, then of the harmless ones."""
    points = curve.operating_points(*dev_margins, 0 if asked == "auto" else asked) if dev_margins else []
    bias = curve.choose(points, *limits) if asked == "auto" else asked
    found = RefusalBias(bias=bias, measured=_shift(model, examples, bias, precision) if bias else 0, curve=points)
    artifacts.write_json(model / BIAS_FILE, found)
    detail(f"the refusal bias was measured as {found.measured:.2f}")
    summarize(f"refusal bias {bias:g}")
    return found


def margins(model: Path, prompts: Sequence[Conversation], max_new_tokens: int, precision: str) -> list[float | None]:
    """Has the model write each trace as far as its deciding word."""
    local = LocalModel(Checkpoint.trained(model), _BATCH_SIZE, precision)
    tokens, found, rows = DecidingTokens.of(local.encoder), dict[int, float](), []
    for index, prompt in enumerate(prompts):
        try:
            rows.append(local.generation(prompt, max_new_tokens, Sampling(), index))
        except RowError as error:
            say(f"  Warning: a dev item counts as an error, since {error}.")

    def pick(logits: torch.Tensor, moving: Sequence[Generation]) -> None:
        local.pick(logits, moving)
        for own, row in zip(logits, moving, strict=True):
            if row.tokens[-1] in tokens and trace.ends_at_deciding_word(local.decode(row.tokens)):
                found[row.index], row.finish = float(tokens.log_odds(own)), "stop"

    progress = Progress("dev suite items", len(rows))
    with active_model.released_after():
        for moved in iter(Batch(*local.load(), _BATCH_SIZE, pick, rows).step, []):
            if ended := sum(bool(row.finish) for row in moved):
                progress.advance(ended)
    return [found.get(index) for index in range(len(prompts))]


def _shift(folder: Path, examples: Examples, bias: float, precision: str) -> float:
    """Edits the saved model, and returns the shift that it shows once loaded again."""
    fitted, checked = _rows(examples)
    prober, layer = _prober(folder, precision)
    before = prober.mean_log_odds(checked)
    edit = prober.fit(fitted, checked, before, bias)
    del prober
    loader.free_gpu()
    weights.write_edit(folder, layer, edit)
    shift = _prober(folder, precision)[0].mean_log_odds(checked) - before
    if not abs(shift - bias) <= max(_TOLERANCE * abs(bias), _ROUNDING):
        raise SureError(f"A refusal bias of {bias:g} shifts this model by {shift:.2f}. Choose one nearer to 0.")
    return shift


def _rows(examples: Examples) -> tuple[list[Encoded], list[Encoded]]:
    """Rows to fit the edit to, and others to scale and check it on."""
    tokens, order = DecidingTokens.of(examples.encoder), random.Random(0).sample(range(len(examples)), len(examples))
    rows = list(itertools.islice(filter(tokens.are_in, map(examples.__getitem__, order)), _MOST_ROWS))
    require_rows(rows, _LEAST_ROWS)
    return rows[len(rows) // _ONE_CHECKED_IN :], rows[: len(rows) // _ONE_CHECKED_IN]


def _prober(folder: Path, precision: str) -> tuple[Prober, int]:
    checkpoint, dtype = Checkpoint.trained(folder), loader.named_dtype(precision)
    model, processor = loader.load_checkpoint(checkpoint, dtype, merged=True), loader.load_processor(checkpoint.base)
    set_attention(model, "sdpa", dtype)
    return Prober(model, Packer(model, processor, Tower(model, processor))), last_layer(model)
