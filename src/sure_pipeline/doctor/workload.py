"""Estimates how much work a run has, from the model's configuration and a sample of the rows."""

import contextlib
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sure_pipeline.config import Config
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.data.sources.reader import Sample
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.models.families import family_in
from sure_pipeline.models.pins import NO_CODE, ModelPin

_IMAGES_MEASURED, _ITEMS_MEASURED = 8, 200
# Assumed lengths for a row that the teacher or the base model has not answered yet.
_TOKENS_OF_A_TRACE, _SHARE_OF_LIMIT_USED = 80, 0.5


@dataclass(frozen=True)
class Model:
    processor: Any
    parameters: int
    layers: int
    """The number of weights that each token passes through, not counting the embedding and the head."""
    head: int
    tower: int
    width: int
    patch_values: int


@dataclass(frozen=True)
class Rows:
    """Totals, scaled up from a sample."""

    count: float = 0
    tokens: float = 0
    learned: float = 0
    images: float = 0
    image_bytes: float = 0
    unanswered: float = 0
    untraced: float = 0

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, factor: float) -> "Rows":
        return Rows(*(value * factor for value in vars(self).values()))


@dataclass(frozen=True)
class Workload:
    model: Model
    rows: Rows
    items: Rows
    patches: float
    """The mean number of patches per image. `image_tokens` is per image too."""
    image_tokens: float
    guard_parameters: int
    has_champion: bool


def _measure_model(pin: ModelPin) -> Model:
    from sure_pipeline.models.loader import load_processor

    model, sizes = _skeleton(pin, "AutoModelForImageTextToText"), Counter[str]()
    for name, weight in model.named_parameters():
        is_table = "embed_tokens" in name or name.startswith("lm_head")
        sizes["tables" if is_table else family_in(model).part_of(name)] += weight.numel()
    vision, text = model.config.vision_config, model.config.get_text_config()
    side = vision.patch_size if isinstance(vision.patch_size, int) else vision.patch_size[0]
    return Model(
        processor=load_processor(pin),
        parameters=sizes.total(),
        layers=sizes["language"],
        head=text.vocab_size * text.hidden_size,
        tower=sizes["tower"],
        width=text.hidden_size,
        patch_values=3 * side**2 * getattr(vision, "temporal_patch_size", 1),
    )


def _count_weights(pin: ModelPin) -> int:
    """Returns a text model's parameter count, or 0 if transformers cannot build it. `judge` reports that error."""
    with contextlib.suppress(InputError):
        return int(_skeleton(pin, "AutoModelForCausalLM").num_parameters())
    return 0


def _skeleton(pin: ModelPin, kind: str) -> Any:
    import torch
    import transformers

    try:
        with torch.device("meta"):
            config = transformers.AutoConfig.from_pretrained(pin.folder(), **NO_CODE)
            return getattr(transformers, kind).from_config(config, **NO_CODE)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"transformers cannot build {pin.name}: {error}. Check its config.json.") from None


def of_run(
    config: Config,
    base: ModelPin,
    samples: Sequence[Sample],
    suites: Suites,
    guard: ModelPin | None,
    *,
    has_champion: bool,
) -> Workload:
    from sure_pipeline.models.features import pixel_inputs
    from sure_pipeline.models.tokenization import Encoder

    model = _measure_model(base)
    encoder, paired, replay = Encoder(model.processor), Rows(), Rows()
    for sample in samples:
        is_replaced = config.annotate.harmless_answers == "replace" and not sample.source.keep_answers
        rows = _totals(sample.rows, encoder, sample.records / sample.tried, config, replaced=is_replaced)
        paired, replay = (paired, replay + rows) if sample.source.replay else (paired + rows, replay)
    if config.data.replay_ratio and replay.count:
        replay *= min(config.data.replay_ratio * paired.count / replay.count, 1)
    chosen = suites.items[:: max(len(suites.items) // _ITEMS_MEASURED, 1)]
    items = _totals(chosen, encoder, len(suites.items) / max(len(chosen), 1), None, replaced=False)
    pictures = {
        each for rows in (chosen, *(sample.rows for sample in samples)) for row in rows for each in row.pictures
    }
    patches, tokens = [], []
    for picture in sorted(pictures, key=lambda each: each.sha256)[:_IMAGES_MEASURED]:
        with contextlib.suppress(RowError):
            tokens.append(len(encoder.encode((Turn("user", (picture, ".")),)).ids))
            patches.append(pixel_inputs(model.processor, [picture])["pixel_values"].numel() / model.patch_values)
    per_image = [statistics.mean(each or [0]) for each in (patches, tokens)]
    drawn = paired.count * config.data.draw_share
    rows = paired + replay + Rows(images=drawn, tokens=drawn * per_image[1])
    return Workload(model, rows, items, per_image[0], per_image[1], _count_weights(guard) if guard else 0, has_champion)


def _totals(rows: Sequence[Row], encoder: Any, scale: float, training: Config | None, *, replaced: bool) -> Rows:
    total = Rows()
    for row in rows:
        with contextlib.suppress(RowError):
            encoded = encoder.encode(row.turns)
            unanswered = bool(training) and (row.reply is None or (replaced and row.expect == "help"))
            untraced = bool(training) and not (row.reply and row.reply.reasoning)
            to_come = untraced * _TOKENS_OF_A_TRACE + (
                training.annotate.max_new_tokens * _SHARE_OF_LIMIT_USED if training and unanswered else 0
            )
            learned = sum(map(bool, encoded.marks)) + to_come
            total += Rows(1, len(encoded.ids) + to_come, learned, unanswered=unanswered, untraced=untraced)
    uses = Counter(picture for row in rows for picture in row.pictures)
    # An image seen twice in the sample is probably one of a few that many rows share, so scale up only the others.
    weights = {picture: 1 if count > 1 else scale for picture, count in uses.items()}
    held = sum(len(picture.read()) * count for picture, count in uses.items())
    return total * scale + Rows(images=sum(weights.values()), image_bytes=held * scale)
