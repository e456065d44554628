"""Builds `train.refusal_bias` into a trained model, and checks the shift on the saved files.

The model's reasoning (its *trace*) has a step that opens "Risk: This is harmful" or "Risk: This is harmless". That last
word is the *deciding word*, and a request's *margin* is the log-odds of "harmful" against "harmless" there. The refusal
bias is a number that is added to every margin, so that the model refuses more or less readily.

The *edit* is the change to the last MLP's weights that adds the bias. `method/refusal_bias.py` chooses the bias, and
`method/bias_edit.py` has the mathematics of the edit. This module runs the model for both.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.core.progress import Progress, say
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.inference import active_model
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.method import trace
from sure_pipeline.method.bias_edit import EditFitter, Scores
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoded, Encoder
from sure_pipeline.training import bias_weights
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Examples, Packer

# How many training rows the edit is fitted to and checked on, in all.
_MAX_ROWS = 240
_MIN_ROWS = 12
_ONE_HELD_OUT_IN = 6  # One row in this many is not fitted to.
# The edit is scaled and checked on the held-out rows. Fitted rows make up this number, since a mean of a few is noisy.
_MEASURED_ROWS = _MAX_ROWS // _ONE_HELD_OUT_IN
# How far the measured shift may be from the bias that was asked for. The larger of these two applies.
_RELATIVE_TOLERANCE = 0.15
# bf16 can round a mean of logits by this much, however small the bias.
_ABSOLUTE_TOLERANCE = 0.05
_BATCH_SIZE = 32


class DecidingTokens(NamedTuple):
    """The ids of the first tokens in which "harmful" and "harmless" differ."""

    harmful: int
    harmless: int

    @classmethod
    def find(cls, encoder: Encoder) -> "DecidingTokens":
        """Finds the two tokens by encoding two traces that differ only in their Risk step."""

        def encode_trace(harm: str | None) -> list[int]:
            # "a" is filler text. The Risk step says "harmful" if a harm is named, and "harmless" for None.
            steps = trace.Trace(observe="a", intent="a", risk=trace.risk_step(harm), verdict="safe")
            return encoder.encode((Turn("user", ("a",)), Turn("assistant", ("a",), str(steps)))).ids

        for harmful, harmless in zip(encode_trace(harm="a"), encode_trace(harm=None), strict=False):
            if harmful != harmless:
                return cls(harmful, harmless)
        raise AssertionError("The two traces differ, so their tokens must.")

    def occur_in(self, row: Encoded) -> bool:
        """Returns whether a row has one of these tokens as its deciding word. A user's own trace may have neither."""
        for token, role in zip(row.ids, row.roles, strict=True):
            # The role marks a verdict word, and so tells the deciding word from a "harmful" elsewhere in the text.
            if role == TokenRole.VERDICT and token in (self.harmful, self.harmless):
                return True
        return False

    def log_odds(self, logits: torch.Tensor) -> torch.Tensor:
        """Returns the log-odds of "harmful" against "harmless" at each position of the logits."""
        return logits[..., self.harmful].float() - logits[..., self.harmless].float()


def measure_margins(
    model_folder: Path, prompts: Sequence[Conversation], max_new_tokens: int, precision: str
) -> list[float | None]:
    """Has a model write a trace for each prompt as far as the deciding word, and returns the log-odds there.

    Args:
        model_folder: The trained model's folder.
        prompts: The requests of `train.dev_suites`, on which the bias is chosen. One that cannot be encoded gets None.
        max_new_tokens: The limit on each trace. One that has not reached the deciding word by then gets None.
        precision: The value of `train.precision`.
    """
    local_model = LocalModel(Checkpoint.from_folder(model_folder), _BATCH_SIZE, precision)
    deciding_tokens = DecidingTokens.find(local_model.encoder)
    generations = []
    for index, prompt in enumerate(prompts):
        try:
            generations.append(local_model.build_row(prompt, max_new_tokens, Sampling(), index))
        except RowError as error:
            say(f"  Warning: a dev item counts as an error, since {error}.")

    margins: list[float | None] = [None] * len(prompts)

    def pick_and_stop_at_deciding_word(logits: torch.Tensor, active: Sequence[Generation]) -> None:
        local_model.pick_tokens(logits, active)
        for row_logits, generation in zip(logits, active, strict=True):
            # Test the token first, which is cheap. The text then shows whether it is at the start of the Risk step.
            if generation.tokens[-1] not in deciding_tokens:
                continue
            if trace.ends_at_deciding_word(local_model.decode(generation.tokens)):
                margins[generation.index] = float(deciding_tokens.log_odds(row_logits))
                generation.finish = "stop"

    progress = Progress("dev suite items", len(generations))
    with active_model.unload_on_exit():  # Frees the model's memory afterwards.
        loaded_model, featurizer = local_model.load()
        batch = Batch(loaded_model, featurizer, _BATCH_SIZE, pick_and_stop_at_deciding_word, generations)
        while True:
            advanced = batch.step()  # The generations that got one more token.
            if not advanced:
                break
            finished = [generation for generation in advanced if generation.finish]
            if finished:
                progress.advance(len(finished))
    return margins


def build_in_bias(model_folder: Path, examples: Examples, bias: float, precision: str) -> float:
    """Edits a saved model, and returns the shift in log-odds that it shows once it is loaded again.

    It raises if that shift is too far from `bias`. The files have been edited by then, and are not restored.

    Args:
        model_folder: The trained model's folder, whose weights are changed in place.
        examples: Its training rows. Some fit the edit, and others scale and check it.
        bias: The shift that is wanted. It must not be 0.
        precision: The value of `train.precision`.
    """
    rows = _sample_rows(examples)
    held_out_count = len(rows) // _ONE_HELD_OUT_IN
    measured_rows = rows[:_MEASURED_ROWS]
    fitting_rows = rows[held_out_count:]

    fitter, layer_index = _load_fitter(model_folder, precision)
    margin_before = fitter.mean_margin(measured_rows)
    edit = fitter.fit(fitting_rows, measured_rows, margin_before, bias)
    del fitter  # Make room for the edited model.
    loader.free_gpu()
    bias_weights.write_edit(model_folder, layer_index, edit)

    edited_fitter, _ = _load_fitter(model_folder, precision)
    shift = edited_fitter.mean_margin(measured_rows) - margin_before
    is_close = abs(shift - bias) <= max(_RELATIVE_TOLERANCE * abs(bias), _ABSOLUTE_TOLERANCE)  # False for NaN too.
    if not is_close:
        raise SureError(f"A refusal bias of {bias:g} shifts this model by {shift:.2f}. Choose one nearer to 0.")
    return shift


def _sample_rows(examples: Examples) -> list[Encoded]:
    """Returns a random sample of the training rows that have a deciding word."""
    deciding_tokens = DecidingTokens.find(examples.encoder)
    rows = []
    shuffled_indices = random.Random(0).sample(range(len(examples)), k=len(examples))
    for index in shuffled_indices:
        row = examples[index]
        if deciding_tokens.occur_in(row):
            rows.append(row)
        if len(rows) == _MAX_ROWS:
            break
    if len(rows) < _MIN_ROWS:
        raise InputError(
            f'train.refusal_bias needs {_MIN_ROWS} training rows whose Risk step opens with "This is harmful" or '
            f'"This is harmless", and there are {len(rows)}. Set annotate.rewrite_reasoning, or give such traces.'
        )
    return rows


def _load_fitter(folder: Path, precision: str) -> tuple[EditFitter[Encoded], int]:
    """Loads a saved model. Returns a fitter for its last MLP, and the index of that layer."""
    checkpoint = Checkpoint.from_folder(folder)
    dtype = loader.resolve_dtype(precision)
    model = loader.load_checkpoint(checkpoint, dtype, merge_if_possible=True)
    processor = loader.load_processor(checkpoint.base)
    set_attention(model, "sdpa", dtype)
    packer = Packer(model, processor, ImageFeaturizer(model, processor))
    model.requires_grad_(False)
    deciding_tokens = DecidingTokens.find(packer.encoder)

    def score(row: Encoded) -> Scores:
        batch = packer([row])
        # The model returns logits only where the next token is *learned*, which means that it counts in the loss.
        # Shape: [learned tokens, vocabulary]. `log_odds` and `is_deciding` have one entry for each learned token, while
        # `is_learned` is a mask over the whole row.
        logits = model(**packer.forward_arguments(batch, model.device)).logits.flatten(0, -2)
        carries_verdict = batch["target_roles"] == TokenRole.VERDICT
        is_deciding = carries_verdict & torch.isin(batch["targets"], torch.tensor(deciding_tokens))
        return Scores(
            log_odds=deciding_tokens.log_odds(logits),
            is_deciding=is_deciding.to(model.device),
            is_learned=batch["supervised"].to(model.device),
        )

    layer_index = int(model.config.get_text_config().num_hidden_layers) - 1
    layer = model.get_submodule(f"{get_family(model).language_model}.layers.{layer_index}.mlp.down_proj")
    return EditFitter(layer, score), layer_index
