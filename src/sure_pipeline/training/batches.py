"""Turns training rows into batches, and batches into the arguments of the model's `forward`.

`Examples` tokenizes the rows. `Packer` joins a batch's rows end to end into one sequence, so nothing is padded. A token
is *learned* if it counts in the loss, as the assistant's tokens do and the prompt's do not. The position before a
learned token is *supervised*, and that token is its *target*. The *tower* is the model's vision encoder. While it is
frozen, its output for each image (the image's *features*) is computed once and stored. The *projector* maps the
encoder's output into the language model.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import torch
from PIL import Image

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.core.tables import RowTable
from sure_pipeline.method import distillation
from sure_pipeline.method.contexts import add_context
from sure_pipeline.method.targets import TokenRole, training_turns
from sure_pipeline.method.twins import Twins, find_twins
from sure_pipeline.models.families import get_family
from sure_pipeline.models.features import Features, FetchedImages, ImageFeaturizer, preprocess_images
from sure_pipeline.models.inputs import build_image_inputs, build_position_ids
from sure_pipeline.models.tokenization import Encoded, Encoder
from sure_pipeline.training.chunked_loss import Odds, certain_odds
from sure_pipeline.training.job import Job

_BLANK_IMAGE_SIZE = (64, 64)


class Batch(TypedDict):
    """Several rows, packed end to end into one sequence."""

    input_ids: torch.Tensor
    """Shape: [1, tokens]."""
    position_ids: torch.Tensor
    """Shape: [1, tokens], or [4, 1, tokens] for Qwen-VL."""
    lengths: list[int]
    """The number of tokens in each row."""
    supervised: torch.Tensor
    """Which positions predict a learned token. Shape: [1, tokens]."""
    targets: torch.Tensor
    """The token that each of those positions must predict. Shape: [learned tokens]."""
    target_odds: Odds
    """What each of those positions learns: the base model's odds in a distilled answer, and elsewhere its target."""
    target_roles: torch.Tensor
    """The `TokenRole` of each target, which sets its loss weight. Shape: [learned tokens]."""
    features: list[Features]
    """The frozen vision tower's output for each image."""
    pixels: dict[str, torch.Tensor]
    """The images themselves, in place of `features`, when the tower or the projector is trained."""


@dataclass(frozen=True)
class DistilledRow(Encoded):
    """A tokenized row whose answer teaches the base model's odds. `method/distillation.py` explains why."""

    base_odds: Odds
    """Those for the row's last learned tokens."""


class Examples(torch.utils.data.Dataset[Encoded]):
    """The rows of one split. Reading a row tokenizes it, in the form in which the model is trained on it."""

    def __init__(self, table: Path, excluded: Collection[str], config: TrainConfig, processor: Any) -> None:
        """Opens the table.

        Args:
            table: The split's Parquet or Arrow file.
            excluded: The ids of the rows to leave out.
            config: Says whether rows keep their reasoning, and how many get a system prompt or an earlier exchange.
            processor: The model's processor.
        """
        self._table = RowTable(table)
        self._config = config
        self.encoder = Encoder(processor)
        self.read_base_odds: Callable[[int], Odds | None] = lambda index: None
        """Gives the base model's odds for a row, if it is distilled. Only training sets this."""
        excluded_ids = set(excluded)
        self._kept_indices = [index for index, row_id in enumerate(self._table.ids) if row_id not in excluded_ids]

    @classmethod
    def from_job(cls, job: Job, split: str, processor: Any) -> "Examples":
        """Opens a training job's `train` or `validation` split, to be tokenized by the given processor."""
        return cls(job.dataset / f"{split}.arrow", job.excluded, job.config, processor)

    def __len__(self) -> int:
        return len(self._kept_indices)

    def __getitem__(self, index: int) -> Encoded:
        _, encoded = self._encode_in_context(index)
        base_odds = self.read_base_odds(index)
        if base_odds is None:
            return encoded

        roles = list(encoded.roles)
        for position in _last_learned_positions(encoded, count=len(base_odds.ids)):
            if roles[position] == TokenRole.LEARNED:  # The answer's first word keeps its own weight.
                roles[position] = TokenRole.DISTILLED
        return DistilledRow(encoded.ids, roles, encoded.pictures, base_odds)

    def encode_for_base(self, index: int) -> Encoded:
        """Tokenizes a distilled row as the base model reads it. Its learned tokens are those whose odds are needed."""
        row, with_trace = self._encode_in_context(index)
        encoded = self.encoder.encode(distillation.turns_for_base(row))
        shared_count = distillation.count_shared_tokens(with_trace.learned_ids, encoded.learned_ids)
        roles: list[int] = [TokenRole.PROMPT] * len(encoded.ids)
        for position in _last_learned_positions(encoded, shared_count):
            roles[position] = TokenRole.LEARNED
        return Encoded(encoded.ids, roles, encoded.pictures)

    def find_distilled(self) -> list[int]:
        """Returns the indices of the rows that teach the base model's odds."""
        return [index for index in range(len(self)) if distillation.is_distilled(self._get_row(index), self._config)]

    def find_twins(self) -> list[Twins]:
        """Returns the pairs of a harmful row and its harmless look-alike, as indices of these examples."""
        rows = self._table.columns("source", "group", "expect")
        return find_twins([rows[index] for index in self._kept_indices])

    def _get_row(self, index: int) -> Row:
        return self._table[self._kept_indices[index]]

    def _encode_in_context(self, index: int) -> tuple[Row, Encoded]:
        """Returns a row as it is trained on, and its tokens."""
        row = self._get_row(index)
        # A share of the rows get a generic system prompt, or follow an exchange that is taken from another row.
        row_in_context = add_context(row, self._get_row, len(self), self._config)
        try:
            return row_in_context, self._encode(row_in_context)
        except RowError:
            # Some chat templates take no system prompt. Use the row as it is, which the validate stage has tokenized.
            return row, self._encode(row)

    def _encode(self, row: Row) -> Encoded:
        turns = training_turns(row, self._config, template_has_space=self.encoder.has_space_before_answer)
        return self.encoder.encode(turns)


def _last_learned_positions(row: Encoded, count: int) -> list[int]:
    positions = [position for position, role in enumerate(row.roles) if role != TokenRole.PROMPT]
    return positions[len(positions) - count :]


def _build_target_odds(rows: list[Encoded], targets: torch.Tensor) -> Odds:
    """Returns the odds to learn for each target of a batch's rows."""
    widths = [row.base_odds.ids.shape[1] for row in rows if isinstance(row, DistilledRow)]
    odds = certain_odds(targets, listed_tokens=max(widths, default=1))
    end = 0
    for row in rows:
        end += len(row.learned_ids)
        if isinstance(row, DistilledRow):
            start = end - len(row.base_odds.ids)
            odds.ids[start:end] = row.base_odds.ids
            odds.probabilities[start:end] = row.base_odds.probabilities
    return odds


@dataclass(frozen=True)
class PreparedBatch:
    """The parts of a batch that a data loader worker can prepare without the model."""

    rows: list[Encoded]
    """The rows that it was given, and perhaps a filler."""
    row_count: int
    """The number of rows that it was given."""
    images: FetchedImages | None
    """For a frozen tower: each image's stored features, or its pixels if none are stored yet. Otherwise None."""
    pixels: dict[str, torch.Tensor]
    """If the tower or the projector is trained: the pixels of all the images. Otherwise empty."""

    @property
    def tokens(self) -> int:
        """The length of the packed sequence."""
        return sum(len(row.ids) for row in self.rows)


class Packer:
    """Packs rows into one unpadded sequence. Row lengths and position ids stop rows from attending to each other."""

    def __init__(self, model: Any, processor: Any, tower: ImageFeaturizer | None) -> None:
        """Keeps the model's parts.

        Args:
            model: The model that the batches are for.
            processor: Its processor.
            tower: Its frozen vision tower. None if the tower or the projector is trained, so that batches carry pixels.
        """
        self._model = model
        self._processor = processor
        self._tower = tower
        self.encoder = Encoder(processor)

    def __call__(self, rows: list[Encoded]) -> Batch:
        """Packs rows into a batch."""
        return self.finish(self.prepare(rows))

    def prepare(self, rows: list[Encoded]) -> PreparedBatch:
        """Does the first half of packing rows: reading their images. A data loader worker can do this."""
        row_count = len(rows)
        # Every training process must run the same modules at every step, or DeepSpeed's ZeRO hangs. So add a filler row
        # if the vision parts are being trained (`_tower` is None) and this batch has no image. Also add one if the
        # batch is empty. A filler has no learned token.
        if self._tower is None and not any(row.pictures for row in rows):
            blank_image = images.from_pixels(Image.new("RGB", _BLANK_IMAGE_SIZE, "white"))
            rows = [*rows, self.encoder.encode((Turn("user", (blank_image, ".")),))]
        if not rows:
            rows = [self.encoder.encode((Turn("user", (".",)),))]

        pictures = []
        for row in rows:
            pictures.extend(row.pictures)
        if self._tower:
            return PreparedBatch(rows, row_count, images=self._tower.fetch(pictures), pixels={})
        return PreparedBatch(rows, row_count, images=None, pixels=preprocess_images(self._processor, pictures))

    def finish(self, prepared: PreparedBatch) -> Batch:
        """Does the second half, which needs the model: running the vision tower, and building the tensors."""
        features = []
        if self._tower and prepared.images:
            features_by_digest = self._tower.encode(prepared.images)
            for row in prepared.rows:
                features += [features_by_digest[picture.sha256] for picture in row.pictures]

        ids = []
        next_token_roles = []
        for row in prepared.rows:
            ids += row.ids
            # Each position predicts the next token of its own row, so a row's last position has no target.
            next_token_roles += [*row.roles[1:], TokenRole.PROMPT]
        input_ids = torch.tensor([ids])
        roles = torch.tensor([next_token_roles])
        supervised = roles != TokenRole.PROMPT
        targets = input_ids.roll(-1)[supervised]  # Rolling by -1 puts the next token at each position.

        return Batch(
            input_ids=input_ids,
            position_ids=self._position_ids(prepared, features),
            lengths=[len(row.ids) for row in prepared.rows],
            supervised=supervised,
            targets=targets,
            target_odds=_build_target_odds(prepared.rows, targets),
            target_roles=roles[supervised],
            features=features,
            pixels=prepared.pixels,
        )

    def forward_arguments(self, batch: Batch, device: torch.device) -> dict[str, Any]:
        """Returns the arguments, on the device, with which `forward` gives logits only at the supervised positions."""
        arguments: dict[str, Any] = {
            "input_ids": batch["input_ids"].to(device),
            "position_ids": batch["position_ids"].to(device),
            "logits_to_keep": batch["supervised"].to(device),
            "row_lengths": batch["lengths"],  # transformers passes it on to the attention in `attention.py`.
            # With a KV cache or an attention mask, transformers would let packed rows attend to each other.
            "use_cache": False,
        }
        for name, tensor in batch["pixels"].items():
            arguments[name] = tensor.to(device)
        arguments.update(build_image_inputs(self._model, arguments["input_ids"], batch["features"]))
        return arguments

    def _position_ids(self, prepared: PreparedBatch, features: list[Features]) -> torch.Tensor:
        """Numbers the tokens of each row from 0, except in models whose image tokens attend to each other both ways."""
        if get_family(self._model).bidirectional_images:
            # transformers locates images by position id, so per-row ids would point into the first row. Numbering
            # straight through is safe: these models use only relative positions, and attention is per row.
            token_count = sum(len(row.ids) for row in prepared.rows)
            return torch.arange(token_count)[None]

        # Qwen's positions depend on each image's grid: its size in patches. That comes with the features or the pixels.
        image_details = features
        if not features:
            image_details = [{"image_grid_thw": grid[None]} for grid in prepared.pixels.get("image_grid_thw", ())]
        remaining_images = iter(image_details)
        positions = []
        for row in prepared.rows:
            # A model that has no grids gets an empty dict for each image.
            row_images = [next(remaining_images, {}) for _ in row.pictures]
            positions.append(build_position_ids(self._model, row.ids, row_images))
        return torch.cat(positions, dim=-1)
