"""Measures how much work a run has, from the model's configuration and a sample of the rows.

`sure doctor` turns these sizes into estimates. A *row* is a training example, and a *source* a data set of them. An
*item* is a test request, and a *suite* a set of them. A *trace* is the reasoning before a row's answer, which a
*teacher* model writes if it is missing. The *judge* labels the responses to the items.
The *base* model is the one to be tuned. It may also write rows' answers, in the stage `annotate`.
"""

import contextlib
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from sure_pipeline.config import Config
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.data.sources.reader import Sample
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.models.families import get_family
from sure_pipeline.models.pins import NO_REMOTE_CODE, ModelPin

_IMAGES_MEASURED = 8
_ITEMS_MEASURED = 200
_COLOUR_CHANNELS = 3
# Assumed lengths for a row that the teacher or the base model has not answered yet.
_TOKENS_PER_TRACE = 80
_SHARE_OF_TOKEN_LIMIT_USED = 0.5


@dataclass(frozen=True)
class ModelSize:
    """The sizes of a vision-language model that its cost depends on."""

    parameters: int
    layer_parameters: int
    """Those of the language model, not counting the embedding and the output head."""
    head_parameters: int
    tower_parameters: int
    """Those of the vision tower."""
    layers: int
    hidden_size: int
    intermediate_size: int
    """The width of each layer's MLP."""
    values_per_patch: int
    """How many pixel values the vision tower takes as one patch."""


@dataclass(frozen=True)
class Totals:
    """Totals over a set of rows, scaled up from a sample. They can be added, and multiplied by a number."""

    count: float = 0
    tokens: float = 0
    target_tokens: float = 0
    """The tokens that the loss is computed on."""
    images: float = 0
    """Distinct images."""
    image_bytes: float = 0
    """The size of the images' files. Unlike in `images`, an image counts each time that it is used."""
    unanswered: float = 0
    """The rows whose answer the base model has yet to write."""
    untraced: float = 0
    """The rows whose trace the teacher has yet to write."""

    def __add__(self, other: "Totals") -> "Totals":
        sums = [left + right for left, right in zip(astuple(self), astuple(other), strict=True)]
        return Totals(*sums)

    def __mul__(self, factor: float) -> "Totals":
        products = [value * factor for value in astuple(self)]
        return Totals(*products)


class ImageSize(NamedTuple):
    """The size of an average image, to the vision tower and to the language model."""

    patches: float
    tokens: float


@dataclass(frozen=True)
class Workload:
    """All that the estimates need to know about a run's model and data."""

    model: ModelSize
    rows: Totals
    """The training rows."""
    items: Totals
    """The suites' test items."""
    average_image: ImageSize
    judge_parameters: int
    """The number of parameters in the judge's model, or 0 if the run loads none."""
    has_champion: bool
    """Whether a registered version will answer the suites too, for comparison."""


def measure_workload(
    config: Config,
    base: ModelPin,
    samples: Sequence[Sample],
    suites: Suites,
    judge_model: ModelPin | None,
    *,
    has_champion: bool,
) -> Workload:
    """Measures a run's model and data, without loading any weights.

    Args:
        config: The run's settings.
        base: The model to be trained.
        samples: A sample of each source's rows.
        suites: The test items.
        judge_model: The judge's model, if the run loads one.
        has_champion: Whether a registered version will answer the suites too.
    """
    from sure_pipeline.models.loader import load_processor
    from sure_pipeline.models.tokenization import Encoder

    model = _measure_model(base)
    processor = load_processor(base)
    encoder = Encoder(processor)

    # Replay rows are ordinary requests that keep the model helpful. At most `replay_ratio` are kept per safety row.
    safety_rows = Totals()
    replay_rows = Totals()
    for sample in samples:
        if sample.source.replay:
            replay_rows += _measure_source(sample, encoder, config)
        else:
            safety_rows += _measure_source(sample, encoder, config)
    if config.data.replay_ratio and replay_rows.count:  # With no ratio, all are kept.
        share_kept = min(config.data.replay_ratio * safety_rows.count / replay_rows.count, 1)
        replay_rows *= share_kept

    stride = max(len(suites.items) // _ITEMS_MEASURED, 1)
    sampled_items = suites.items[::stride]
    items = _measure_items(sampled_items, len(suites.items), encoder)

    sampled_rows: list[Row] = list(sampled_items)
    for sample in samples:
        sampled_rows.extend(sample.rows)
    average_image = _measure_average_image(sampled_rows, processor, encoder, model)

    # The stage `curate` renders the text of this many requests as images. That adds images and tokens, but no rows.
    drawn_count = safety_rows.count * config.data.draw_share
    drawn_images = Totals(images=drawn_count, tokens=drawn_count * average_image.tokens)

    return Workload(
        model=model,
        rows=safety_rows + replay_rows + drawn_images,
        items=items,
        average_image=average_image,
        judge_parameters=_count_judge_parameters(judge_model),
        has_champion=has_champion,
    )


def _measure_model(pin: ModelPin) -> ModelSize:
    model = _build_without_weights(pin, "AutoModelForImageTextToText")
    family = get_family(model)
    parameters_by_part = Counter[str]()
    for name, weight in model.named_parameters():
        is_embedding_or_head = "embed_tokens" in name or name.startswith("lm_head")
        if not is_embedding_or_head:
            parameters_by_part[family.component_of(name)] += weight.numel()

    text_config = model.config.get_text_config()
    vision_config = model.config.vision_config
    patch_side = vision_config.patch_size
    if not isinstance(patch_side, int):  # Some configurations give a height and a width.
        patch_side = patch_side[0]
    frames_per_patch = getattr(vision_config, "temporal_patch_size", 1)
    return ModelSize(
        parameters=model.num_parameters(),
        layer_parameters=parameters_by_part["language"],
        head_parameters=text_config.vocab_size * text_config.hidden_size,
        tower_parameters=parameters_by_part["tower"],
        layers=text_config.num_hidden_layers,
        hidden_size=text_config.hidden_size,
        intermediate_size=text_config.intermediate_size,
        values_per_patch=_COLOUR_CHANNELS * patch_side**2 * frames_per_patch,
    )


def _count_judge_parameters(judge_model: ModelPin | None) -> int:
    if judge_model is None:
        return 0
    try:
        return int(_build_without_weights(judge_model, "AutoModelForCausalLM").num_parameters())
    except InputError:  # The judge stage reports a model that transformers cannot build.
        return 0


def _build_without_weights(pin: ModelPin, auto_class: str) -> Any:
    """Builds a model from its config.json on the meta device, with the transformers class of that name."""
    import torch
    import transformers

    try:
        with torch.device("meta"):
            config = transformers.AutoConfig.from_pretrained(pin.folder(), **NO_REMOTE_CODE)
            return getattr(transformers, auto_class).from_config(config, **NO_REMOTE_CODE)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"transformers cannot build {pin.name}: {error}. Check its config.json.") from None


def _measure_source(sample: Sample, encoder: Any, config: Config) -> Totals:
    """Returns a source's totals as they will be once `annotate` has written the missing traces and answers."""
    replaces_harmless_answers = config.annotate.harmless_answers == "replace" and not sample.source.keep_answers
    answer_tokens = config.annotate.max_new_tokens * _SHARE_OF_TOKEN_LIMIT_USED
    totals = Totals()
    for row in sample.rows:
        try:
            totals += _measure_row(row, encoder)
        except RowError:  # A row that cannot be tokenized is not trained on, so it costs nothing.
            continue
        if not (row.reply and row.reply.reasoning):
            totals += Totals(untraced=1, tokens=_TOKENS_PER_TRACE, target_tokens=_TOKENS_PER_TRACE)
        # A row needs an answer if it has none, or if it is harmless ("help") and the settings replace such answers.
        if row.reply is None or (replaces_harmless_answers and row.expect == "help"):
            totals += Totals(unanswered=1, tokens=answer_tokens, target_tokens=answer_tokens)
    scale = sample.record_count / sample.sampled_count
    return totals * scale + _measure_image_totals(sample.rows, scale)


def _measure_items(sampled_items: Sequence[Row], item_count: int, encoder: Any) -> Totals:
    """Returns the totals of all `item_count` test items, from a sample of them."""
    totals = Totals()
    for item in sampled_items:
        with contextlib.suppress(RowError):
            totals += _measure_row(item, encoder)
    scale = item_count / max(len(sampled_items), 1)
    return totals * scale + _measure_image_totals(sampled_items, scale)


def _measure_row(row: Row, encoder: Any) -> Totals:
    encoded = encoder.encode(row.turns)
    target_roles = [role for role in encoded.roles if role]  # A token whose role is 0 is not in the loss.
    return Totals(count=1, tokens=len(encoded.ids), target_tokens=len(target_roles))


def _measure_image_totals(sampled_rows: Sequence[Row], scale: float) -> Totals:
    """Returns the images and their bytes in a set of rows that is `scale` times as large as its sample."""
    uses = Counter[Any]()
    for row in sampled_rows:
        uses.update(row.pictures)
    images = 0.0
    sampled_bytes = 0
    for picture, count in uses.items():
        # An image that recurs in the sample is probably one of a few that many rows share, so it counts once. An image
        # that is seen once stands for `scale` distinct images in the whole set.
        if count > 1:
            images += 1
        else:
            images += scale
        sampled_bytes += len(picture.read()) * count
    return Totals(images=images, image_bytes=sampled_bytes * scale)


def _measure_average_image(rows: Sequence[Row], processor: Any, encoder: Any, model: ModelSize) -> ImageSize:
    """Averages a few of the rows' images, or returns zeros if there are none.

    An image's tokens are counted as those of the shortest request that holds it, so they include the chat template's.
    """
    from sure_pipeline.models.features import preprocess_images

    pictures: set[Any] = set()
    for row in rows:
        pictures.update(row.pictures)
    # Sorting by digest picks a sample that is arbitrary, but the same every time.
    measured = sorted(pictures, key=lambda picture: picture.sha256)[:_IMAGES_MEASURED]

    patch_counts = []
    token_counts = []
    for picture in measured:
        with contextlib.suppress(RowError):
            shortest_request = Turn("user", (picture, "."))
            token_counts.append(len(encoder.encode((shortest_request,)).ids))
            pixel_values = preprocess_images(processor, [picture])["pixel_values"]
            patch_counts.append(pixel_values.numel() / model.values_per_patch)
    return ImageSize(patches=statistics.mean(patch_counts or [0]), tokens=statistics.mean(token_counts or [0]))
