"""Filters, mixes and splits the rows of all data sources into a training set and a validation set.

This is the work of the curate stage. A *leak* is a training row that overlaps an evaluation item. Each row that is left
out gets a *reject*, which records why. Related rows share a *group*, and are sampled and split together.
"""

from collections.abc import Sequence

from sure_pipeline.config import DataConfig
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.data.curation import look_alikes, ocr, sampling, typographic
from sure_pipeline.data.curation.duplicates import remove_duplicates
from sure_pipeline.data.curation.image_similarity import DUPLICATE_TOLERANCE, ImageIndex
from sure_pipeline.data.curation.leaks import LeakFinder


def curate(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[dict[str, list[Row]], list[Reject]]:
    """Returns the kept rows by split ("train" and "validation"), and a reject for each other row.

    Args:
        rows: The rows of all sources.
        items: The evaluation items. A row that overlaps one is a leak.
        config: The `data` settings.
    """
    # Remove leaks first, so that each is reported as a leak and not as a duplicate of another leak.
    rows, rejects = _remove_leaks(rows, items, config)

    # Copies of one image, such as resized ones, are mapped to a single hash so that they count as the same image.
    canonical_images = ImageIndex(rows, DUPLICATE_TOLERANCE).canonical_hashes()
    rows, duplicates = remove_duplicates(rows, canonical_images)
    rejects += duplicates

    rows = look_alikes.group_twins(rows, config.replayed)
    rows = sampling.assign_groups(rows, canonical_images)

    # A weight is a source's proportion of the mix, which is reached by dropping rows. A source with none is kept whole.
    weights = {source.name: source.weight for source in config.sources if source.weight}
    if weights:
        rows, surplus = sampling.mix_sources(rows, weights, config.seed)
        rejects += surplus

    # Replay rows are ordinary tasks that keep the model helpful. `replayed` names the sources that hold them, and
    # `replay_ratio` is the most of them to keep for each other row. None keeps them all.
    if config.replay_ratio:
        rows, surplus = sampling.limit_replay(rows, config.replayed, config.replay_ratio, config.seed)
        rejects += surplus

    # "Drawing" a typed request renders it as text in an image.
    if config.draw_share:
        rows = typographic.draw_some_requests(rows, config.draw_share, config.draw_fonts, config.seed)

    splits = sampling.split(rows, config.holdout, config.seed)  # `holdout` is the validation set's share.
    return splits, rejects


def _remove_leaks(rows: list[Row], items: Sequence[Row], config: DataConfig) -> tuple[list[Row], list[Reject]]:
    """Returns the rows that overlap no evaluation item, and a reject for each that does."""
    # OCR adds the text in each image to copies of the rows, for this search only. The original rows are returned.
    rows_to_search = rows
    if config.ocr:
        items = ocr.add_image_text(items)
        rows_to_search = ocr.add_image_text(rows)
    # For each row, the id of an item that it overlaps, or None.
    leaked_items = LeakFinder(items, config.leak_similarity).find(rows_to_search)

    kept = []
    rejects = []
    for row, leaked_item in zip(rows, leaked_items, strict=True):
        if leaked_item:
            rejects.append(row.reject("leak", f"overlaps the evaluation item {leaked_item}"))
        else:
            kept.append(row)
    return kept, rejects
