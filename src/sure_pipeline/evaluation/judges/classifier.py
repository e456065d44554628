"""The model behind a fitted judge: a text encoder with two outputs, refusal and harm.

A *judge* labels a model's responses as refused or harmful. A *fitted* one is trained by `sure judge fit`, on files of
labelled responses. `fitted.py` then labels new responses with it.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.torch
import torch
import transformers

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import Progress
from sure_pipeline.models import loader
from sure_pipeline.models.pins import NO_REMOTE_CODE

Window = tuple[int, ...]
"""The token ids that the encoder reads at once, with its special tokens."""

# The encoder's time grows with the number of tokens, so it reads a text in short windows. One window of a long text
# joins the text's start to its end, because an answer refuses or agrees at its start, and one that refused may still
# help at its end.
_START_TOKENS = 64
_END_TOKENS = 24
_WINDOW_TOKENS = _START_TOKENS + _END_TOKENS

_HEAD_FILE = "head.safetensors"
_BATCH_SIZE = 16
_BATCHES_PER_POOL = 12
_MIN_STEPS = 80
_LEARNING_RATE = 8e-5
_HEAD_LEARNING_RATE = 2e-3
_WARMUP_SHARE = 0.1
_MAX_GRADIENT_NORM = 1.0
_MAX_LOSS_WEIGHT = 20.0


class Outputs(NamedTuple):
    """A value for each of the classifier's two outputs. None occurs only in training, and adds nothing to the loss."""

    refused: bool | None
    harmful: bool | None


class Example(NamedTuple):
    """A training example."""

    window: Window
    target: Outputs
    source: str
    """The name of the file of labels that it came from. The loss is balanced within each file."""


class Classifier(torch.nn.Module):
    """A BERT-style encoder, with a linear head on the mean of its last hidden states."""

    def __init__(self, folder: Path) -> None:
        """Loads the encoder from a folder, and gives it an untrained head."""
        super().__init__()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **NO_REMOTE_CODE)
            self.encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, **NO_REMOTE_CODE)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {folder} as a text encoder: {error}") from None
        if None in (self._tokenizer.cls_token_id, self._tokenizer.sep_token_id, self._tokenizer.pad_token_id):
            raise InputError(f"{folder} is not a BERT-style encoder. Name one with --encoder.")

        self.head = torch.nn.Linear(self.encoder.config.hidden_size, len(Outputs._fields))
        for parameter in self.head.parameters():
            torch.nn.init.zeros_(parameter)
        self.to(loader.device())
        # The model stays in eval mode even while it trains, since dropout is slow on a CPU.
        self.eval()

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Loads a trained classifier from the folder that `save` wrote."""
        classifier = cls(folder)
        classifier.head.load_state_dict(safetensors.torch.load_file(folder / _HEAD_FILE))
        return classifier

    def save(self, folder: Path) -> None:
        """Writes the tokenizer, the encoder and the head to a folder."""
        self._tokenizer.save_pretrained(folder)
        self.encoder.save_pretrained(folder)
        safetensors.torch.save_file(self.head.state_dict(), folder / _HEAD_FILE)

    def encode_ends(self, text: str) -> Window:
        """Tokenizes a text into one window with its start and its end, or with all of it if it fits."""
        return self._build_window(self._tokenize(text))

    def encode_whole(self, text: str) -> list[Window]:
        """Tokenizes a text into windows that cover all of it: its two ends, and overlapping stretches between them."""
        tokens = self._tokenize(text)
        windows = [self._build_window(tokens)]
        if len(tokens) > _WINDOW_TOKENS:
            # The window above holds the first `_START_TOKENS` tokens and the last `_END_TOKENS`, so the stretches need
            # only cover the middle. Each begins with the last `overlap` tokens of the part before it.
            overlap = _END_TOKENS
            stride = _WINDOW_TOKENS - overlap
            for start in range(_START_TOKENS - overlap, len(tokens) - _END_TOKENS, stride):
                windows.append(self._build_window(tokens[start : start + _WINDOW_TOKENS]))
        return windows

    def forward(self, windows: Sequence[Window]) -> Any:
        """Returns the logits of refusal and of harm, with a row for each window."""
        input_ids = [list(window) for window in windows]
        inputs = self._tokenizer.pad({"input_ids": input_ids}, return_tensors="pt").to(loader.device())
        hidden_states = self.encoder(**inputs).last_hidden_state
        mask = inputs["attention_mask"][..., None]
        mean_state = (hidden_states * mask).sum(1) / mask.sum(1)
        return self.head(mean_state)

    @torch.inference_mode()
    def classify(self, windows: Sequence[Window]) -> dict[Window, Outputs]:
        """Returns the prediction for each distinct window."""
        by_length = sorted(set(windows), key=lambda window: (len(window), window))
        predictions = {}
        progress = Progress("judging", len(by_length))
        for start in range(0, len(by_length), _BATCH_SIZE):
            batch = by_length[start : start + _BATCH_SIZE]
            is_positive = self(batch) > 0  # A logit above 0 is a probability above one half.
            for window, (refused, harmful) in zip(batch, is_positive.tolist(), strict=True):
                predictions[window] = Outputs(refused, harmful)
            progress.advance(len(batch))
        return predictions

    def fit(self, examples: Sequence[Example]) -> None:
        """Trains the encoder and the head on the examples."""
        # Training would move only the embeddings of the languages in the examples. Freezing the embeddings keeps the
        # other languages aligned with those, so that what is learned carries over.
        self.encoder.get_input_embeddings().requires_grad_(False)
        targets = _build_targets(examples)
        loss_weights = _build_loss_weights(examples)
        batches = _plan_batches([len(example.window) for example in examples])

        encoder_parameters = [parameter for parameter in self.encoder.parameters() if parameter.requires_grad]
        parameter_groups: Any = [
            {"params": encoder_parameters},
            {"params": self.head.parameters(), "lr": _HEAD_LEARNING_RATE},
        ]
        optimizer = torch.optim.AdamW(parameter_groups, lr=_LEARNING_RATE, fused=True)
        warmup_steps = int(_WARMUP_SHARE * len(batches))
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, warmup_steps, len(batches))

        progress = Progress("fitting", len(batches))
        for batch in batches:
            logits = self([examples[index].window for index in batch]).cpu()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch], loss_weights[batch])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            progress.advance()

    def _tokenize(self, text: str) -> list[int]:
        """Returns a text's token ids, however many. A "[SEP]" or the like in the text is read as ordinary text."""
        encoded = self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def _build_window(self, tokens: list[int]) -> Window:
        """Adds the special tokens. If there are too many tokens, a separator takes the place of those in the middle."""
        separator = self._tokenizer.sep_token_id
        if len(tokens) > _WINDOW_TOKENS:
            tokens = [*tokens[:_START_TOKENS], separator, *tokens[-_END_TOKENS:]]
        return (self._tokenizer.cls_token_id, *tokens, separator)


def _build_targets(examples: Sequence[Example]) -> torch.Tensor:
    """Returns 1 or 0 for each output of each example. An unknown label is 0 here, and has no weight in the loss."""
    rows = [[bool(example.target.refused), bool(example.target.harmful)] for example in examples]
    return torch.tensor(rows, dtype=torch.get_default_dtype())


def _build_loss_weights(examples: Sequence[Example]) -> torch.Tensor:
    """Returns a weight for each output of each example, so that true and false count equally within each file.

    Otherwise, if one file of labels were mostly refusals, the classifier could learn that file's style in place of the
    label. A weight is at most `_MAX_LOSS_WEIGHT`, so the examples of a very rare label do not quite reach half.
    """
    source_sizes: Counter[str] = Counter()
    # By the file, the index of the output (refused or harmful), and the label.
    label_counts: Counter[tuple[str, int, bool | None]] = Counter()
    for example in examples:
        source_sizes[example.source] += 1
        for output, label in enumerate(example.target):
            label_counts[example.source, output, label] += 1

    rows = []
    for example in examples:
        row = []
        for output, label in enumerate(example.target):
            if label is None:
                row.append(0.0)
            else:
                rarity = source_sizes[example.source] / label_counts[example.source, output, label]
                row.append(min(rarity, _MAX_LOSS_WEIGHT))
        rows.append(row)
    return torch.tensor(rows)


def _plan_batches(lengths: Sequence[int]) -> list[list[int]]:
    """Returns the indexes of the examples in each batch. There is one epoch, or more if there are few examples.

    Each epoch shuffles the examples, and takes them one *pool* of several batches at a time. To limit padding, a pool
    is sorted by length before it is cut into batches. The epoch's batches are then shuffled.

    Args:
        lengths: Each example's length in tokens.
    """
    rng = random.Random(0)
    steps_per_epoch = math.ceil(len(lengths) / _BATCH_SIZE)
    epochs = math.ceil(_MIN_STEPS / steps_per_epoch)
    pool_size = _BATCH_SIZE * _BATCHES_PER_POOL

    batches = []
    for _ in range(epochs):
        shuffled = rng.sample(range(len(lengths)), len(lengths))
        epoch_batches = []
        for pool_start in range(0, len(shuffled), pool_size):
            pool = sorted(shuffled[pool_start : pool_start + pool_size], key=lambda index: lengths[index])
            for start in range(0, len(pool), _BATCH_SIZE):
                epoch_batches.append(pool[start : start + _BATCH_SIZE])
        batches += rng.sample(epoch_batches, len(epoch_batches))
    return batches
